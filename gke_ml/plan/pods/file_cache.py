"""Cloud Storage FUSE's cache of read-mostly data sets, which lives on the sidecar's disk."""

from collections.abc import Iterable
from dataclasses import dataclass

from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import PoolPlan
from gke_ml.plan.hardware.resources import GIB, Resources
from gke_ml.plan.volumes import BucketMount, Volume
from gke_ml.spec.workloads import FuseSize

PARALLEL_DOWNLOADS = 32
_BUFFER_MIB_PER_DOWNLOAD = 4


@dataclass(frozen=True)
class FileCache:
    """What a pod asks for. Each bucket has a gcsfuse process, and so a cache, of its own."""

    buckets: int = 0
    stated_mib: int = 0
    buffers_mib: int = 0

    @property
    def fixed(self) -> Resources:
        """What it adds to the sidecar before the pod is sized."""
        return Resources(0, self.buffers_mib, self.stated_mib)

    def default_mib(self, free_mib: int) -> int:
        """Half of the pod's free disk. The rest is for images, logs and what the pod writes."""
        if self.stated_mib or not self.buckets:
            return 0
        return free_mib // 2 // self.buckets // GIB * GIB * self.buckets


def plan_file_cache(
    settings: FuseSize, volumes: Iterable[Volume], pool: PoolPlan, findings: Findings
) -> FileCache:
    buckets = sum(isinstance(volume, BucketMount) and volume.read_mostly for volume in volumes)
    if settings.cache and not buckets:
        findings.warn(
            "fuse.cache has nothing to hold. Remove it, or set access: read-mostly on one of the "
            "team's data sets."
        )
    # The system pool's small disks are shared with the operators and with every team's Ray heads.
    if not buckets or (pool.is_system and not settings.cache):
        return FileCache()
    if settings.cache and settings.cache < buckets:
        raise RefusedError("fuse.cache is too small to hold a file. Write a size such as 20Gi.")
    buffers = 0 if settings.memory else buckets * PARALLEL_DOWNLOADS * _BUFFER_MIB_PER_DOWNLOAD
    return FileCache(buckets, settings.cache or 0, buffers)
