"""Plans services that run on Cloud Run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import assert_never, final

from gke_ml.plan import names
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.grants import (
    INVOKE,
    PASS_IAP,
    READ_SECRET,
    REPOSITORY_ROLES,
    Grant,
    Target,
    agent_member,
)
from gke_ml.plan.hardware.pools import PoolPlan, find_pool
from gke_ml.plan.hardware.resources import GIB, Resources
from gke_ml.plan.images import project_of
from gke_ml.plan.pods.template import team_environment
from gke_ml.plan.pods.usage import Usage
from gke_ml.plan.scope import TeamContext
from gke_ml.plan.volumes import BucketMount, DiskMount, ProjectedMount, ScratchMount, Volume
from gke_ml.plan.workloads.entries import GENERATED, EntryPlan
from gke_ml.plan.workloads.protocol import Needs, Outline
from gke_ml.plan.workloads.revisions import (
    GPU_STARTUP_SECONDS,
    check_environment,
    ordered_revisions,
    versions,
)
from gke_ml.spec.problems import listing
from gke_ml.spec.workloads import SecretRef, Service

NEEDS = Needs(charts=[], policies=[], firewall=[])

_NAME_LIMIT = 49
_MOST_VARIABLES = 1000
_REGISTRIES = ("gcr.io", "docker.pkg.dev", "docker.io")
_STARTUP_SECONDS = 240
_LONGEST_STARTUP_SECONDS = 600
_ONLY_ON_GKE = {
    "ephemeral_storage": "ephemeralStorage",
    "fuse": "fuse",
    "security_context": "securityContext",
}
# The least and most memory, in MiB, by CPUs. Mounting a bucket needs at least 1 CPU and 512Mi.
_MEMORY_BY_CPUS = {
    1: (512, 4 * GIB),
    2: (512, 8 * GIB),
    4: (2 * GIB, 16 * GIB),
    6: (4 * GIB, 24 * GIB),
    8: (4 * GIB, 32 * GIB),
}


@dataclass(frozen=True)
class _Gpu:
    least: Resources
    regions: tuple[str, ...]


_GPUS = {
    "nvidia-l4": _Gpu(
        Resources(4000, 16 * GIB),
        ("asia-southeast1", "europe-west1", "europe-west4", "us-central1", "us-east4"),
    ),
    "nvidia-rtx-pro-6000": _Gpu(
        Resources(20_000, 80 * GIB),
        ("asia-south2", "asia-southeast1", "europe-west4", "us-central1"),
    ),
}


@final
@dataclass(frozen=True)
class CloudRunPlan:
    name: str
    cloud_name: str
    settings: Service
    image: str
    size: Resources
    gpu: str | None
    startup_seconds: int
    env: dict[str, str | SecretRef]
    revision: str | None
    """The name of the revision that this deployment makes."""
    traffic: dict[str, int]
    buckets: tuple[BucketMount, ...]

    key = "services"
    kind = "Cloud Run service"
    proxies = callers = ()
    restarts_on = load_balancer = None

    @property
    def max_instances(self) -> int:
        """Of all its revisions together."""
        return self.settings.max_instances * max(1, len(self.traffic))

    @property
    def secrets(self) -> frozenset[str]:
        """With those that its older revisions still read."""
        values = (value for each in versions(self.settings) for value in each.env.values())
        return frozenset(value.secret for value in values if isinstance(value, SecretRef))

    @property
    def command(self) -> list[str]:
        return versions(self.settings)[-1].command

    @property
    def entries(self) -> dict[str, EntryPlan]:
        return {}  # Cloud Run has IAP without a load balancer

    @property
    def apis(self) -> list[str]:
        wanted = {"run": True, "iap": self.settings.domain, "secretmanager": self.secrets}
        return [api for api, needed in wanted.items() if needed]

    @property
    def outline(self) -> Outline:
        where = f"on Cloud Run, {self.gpu}" if self.gpu else "on Cloud Run"
        return Outline((f"service {self.name}", where), (), self.settings.domain and "run.app name")

    def usages(self, team: str) -> list[Usage]:
        return []

    def access(self, scope: TeamContext) -> dict[str, str]:
        return {}  # Google chooses its URL

    @property
    def caller_role(self) -> str:
        return PASS_IAP if self.settings.domain else INVOKE

    def secret_id(self, secret: str) -> str:
        return f"{self.cloud_name}_{secret}"

    def grants(self, scope: TeamContext) -> Iterator[Grant]:
        project = scope.stack.project
        service = Target("Cloud Run service", (project, scope.stack.region, self.cloud_name))
        if self.settings.domain:
            yield Grant(service, INVOKE, agent_member("iap"))
        yield from (Grant(service, self.caller_role, member) for member in scope.settings.members)
        yield scope.grant("workload", self.caller_role, service)
        for name in sorted(self.secrets):
            yield scope.grant(
                "server", READ_SECRET, Target("secret", (project, self.secret_id(name)))
            )


def plan_cloud_run_service(
    scope: TeamContext, pools: dict[str, PoolPlan], name: str, findings: Findings
) -> CloudRunPlan:
    settings = scope.settings.services[name]
    check_environment(scope, settings, findings)
    if lacking := [
        key for field, key in _ONLY_ON_GKE.items() if field in settings.model_fields_set
    ]:
        raise RefusedError(f"Cloud Run has no {listing(lacking)}. Remove it, or set platform: gke.")
    if settings.domain not in (None, GENERATED):
        raise RefusedError(
            "Cloud Run has IAP only on its own run.app name. Set domain: auto, or platform: gke."
        )
    if settings.allow.namespaces or settings.allow.cidrs:
        findings.at("allow").error(
            "Cloud Run admits callers by IAM, not by namespace or address. Set platform: gke, or "
            "remove this and grant each caller's service account roles/run.invoker."
        )
    _check_reachable(scope, settings)
    newest = versions(settings)[-1]
    env = {**team_environment(scope), **newest.env}
    if len(env) > _MOST_VARIABLES:
        raise RefusedError(
            f"it has {len(env):,} variables with gke-ml's own, and Cloud Run takes "
            f"{_MOST_VARIABLES:,}. Move some from env into a file."
        )
    gpu = _gpu(scope, pools, settings, findings)
    startup = settings.startup_timeout_seconds or (GPU_STARTUP_SECONDS if gpu else _STARTUP_SECONDS)
    if startup > (longest := GPU_STARTUP_SECONDS if gpu else _LONGEST_STARTUP_SECONDS):
        raise RefusedError(
            f"Cloud Run waits at most {longest} s for this to start. Lower startupTimeoutSeconds, "
            "or set platform: gke."
        )
    cloud_name = names.fit(f"{scope.stack.name}-{scope.name}-{name}", _NAME_LIMIT)
    revisions = ordered_revisions(settings)
    image = newest.image
    if revisions:
        findings.warn(
            f"Cloud Run makes one revision at a time, here {revisions[-1][0]}, and never changes "
            "it. The other revisions must exist from an earlier `up`. To change anything but "
            "traffic, add a new revision."
        )
    _warn_about_differences(scope, settings, image, findings)
    return CloudRunPlan(
        name=name,
        cloud_name=findings.claim("Cloud Run service", cloud_name),
        settings=settings,
        image=image,
        size=_size(settings, gpu),
        gpu=gpu,
        startup_seconds=startup,
        env=env,
        revision=f"{cloud_name}-{revisions[-1][0]}" if revisions else None,
        traffic={f"{cloud_name}-{label}": revision.traffic for label, revision in revisions},
        buckets=tuple(map(_mountable, scope.mounts)),
    )


def _check_reachable(scope: TeamContext, settings: Service) -> None:
    network = scope.stack.network
    host = network.existing and network.existing.host_project
    if host and host != scope.stack.project and not (settings.domain or network.service_perimeter):
        raise RefusedError(
            "Cloud Run treats calls from a Shared VPC as external, so no pod could reach this "
            "private service. Set platform: gke, or domain: auto. If one VPC Service Controls "
            f"perimeter holds this project and {host}, set network.servicePerimeter: true."
        )


def _mountable(mount: Volume) -> BucketMount:
    match mount:
        case BucketMount():
            return mount
        case DiskMount() | ScratchMount() | ProjectedMount():
            raise RefusedError(f"Cloud Run cannot mount {mount.path}. Set platform: gke.")
        case _:
            assert_never(mount)


def _warn_about_differences(
    scope: TeamContext, settings: Service, image: str, findings: Findings
) -> None:
    if image.startswith(f"{scope.registry}/") and not scope.repository.existing:
        findings.warn("Cloud Run fails on a missing image, so push it before adding this service.")
    if not (host := names.registry_host(image)).endswith(_REGISTRIES):
        findings.warn(f"Cloud Run may refuse {host}. Copy the image to the team's repository.")
    if (project := project_of(image)) and project != scope.stack.project:
        findings.warn(
            f"unless its repository in project {project} is public, grant Cloud Run's service "
            f"agent and the deployer {REPOSITORY_ROLES.read} on it."
        )
    if scope.stack.iap and settings.domain:
        findings.warn("on Cloud Run, IAP uses Google's OAuth client, and not the one in iap.")
    if scope.settings.database:
        findings.warn(
            "a service on Cloud Run cannot reach the team's database. If it needs to, set "
            "platform: gke."
        )


def _gpu(
    scope: TeamContext, pools: dict[str, PoolPlan], settings: Service, findings: Findings
) -> str | None:
    if not settings.pool and not settings.accelerators:
        return None
    accelerator = find_pool(pools, settings.pool, findings).node.accelerator
    if not accelerator or accelerator.label not in _GPUS or settings.accelerators not in (None, 1):
        raise RefusedError(
            "on Cloud Run, pool only names the GPU: one l4 or rtx-pro-6000 per instance. Name such "
            "a pool, remove it, or set platform: gke."
        )
    if scope.stack.region not in (regions := _GPUS[accelerator.label].regions):
        findings.warn(
            f"Cloud Run is known to have {accelerator.name} only in {listing(regions, 'and')}. "
            f"Check that {scope.stack.region} has it, or set platform: gke."
        )
    return accelerator.label


def _size(settings: Service, gpu: str | None) -> Resources:
    least = _GPUS[gpu].least if gpu else Resources(1000, 512)
    if least.cpu_millis > max(_MEMORY_BY_CPUS) * 1000:
        size = Resources(settings.cpu or least.cpu_millis, settings.memory or least.memory_mib)
        if least.times_in(size):
            return size
        raise RefusedError(f"Cloud Run needs at least {least} with this GPU. Raise cpu or memory.")
    for cpus, (low, high) in _MEMORY_BY_CPUS.items():
        size = Resources(cpus * 1000, settings.memory or max(low, least.memory_mib))
        is_valid = low <= size.memory_mib <= high and least.times_in(size)
        if is_valid and settings.cpu in (None, size.cpu_millis):
            return size
    choices = [
        f"{cpus} CPU with {_memory_range(max(low, least.memory_mib), high)}"
        for cpus, (low, high) in _MEMORY_BY_CPUS.items()
        if cpus * 1000 >= least.cpu_millis
    ]
    raise RefusedError(f"Cloud Run does not offer this cpu and memory. Use {listing(choices)}.")


def _memory_range(low_mib: int, high_mib: int) -> str:
    most = f"{high_mib // GIB}Gi"
    return most if low_mib == high_mib else f"{low_mib / GIB:g} to {most}"
