"""Sizes a pod from what its node leaves after GKE, DaemonSets and sidecars."""

from dataclasses import dataclass, replace

from gke_ml import catalog
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import DAEMON_SET_PODS, PoolPlan, room_on
from gke_ml.plan.hardware.resources import GIB, Resources
from gke_ml.plan.pods.file_cache import FileCache
from gke_ml.plan.rounding import ceil_div
from gke_ml.spec.quantity import format_mib
from gke_ml.spec.workloads import Accelerated, FuseSize, Sized

_SMALLEST = Resources(100, 128)
_FUSE = Resources(250, 256, 5 * GIB)
# On Autopilot a request is a limit too, and a default-class pod has 10Gi of disk in all.
_AUTOPILOT_FUSE = Resources(250, 1 * GIB, 3 * GIB)
_AUTOPILOT_DEFAULT_CLASS_STORAGE = 6 * GIB
AUTOPILOT_STORAGE = 30 * GIB
_AUTOPILOT_MIB_PER_CPU = (1 * GIB, 13 * GIB // 2)


@dataclass(frozen=True)
class PodSize:
    main: Resources
    fuse: Resources | None
    accelerators: int
    """As the node advertises them: GPUs, shares of a GPU, or TPU chips."""
    total: Resources
    per_node: int
    cache_mib: int = 0
    """The part of `fuse` that holds cached files."""


def fuse_size(settings: FuseSize, *, autopilot: bool) -> Resources:
    default = _AUTOPILOT_FUSE if autopilot else _FUSE
    return Resources(
        settings.cpu or default.cpu_millis,
        settings.memory or default.memory_mib,
        settings.ephemeral_storage or default.storage_mib,
    )


def size_pod(
    settings: Sized,
    pool: PoolPlan,
    findings: Findings,
    *,
    fuse: Resources | None,
    cache: FileCache,
    sidecars: Resources,
    default: Resources | None,
    default_gpus: int | None,
    autopilot: bool,
) -> PodSize:
    """Sizes the main container.

    What `settings` leave open is `default` on CPU nodes. Without one, and with accelerators, it
    is the pod's share of the node. `default_gpus` of None means all of the node's.
    """
    fuse = fuse and fuse + cache.fixed
    beside = sidecars + (fuse or Resources())
    accelerators = _accelerators(settings, pool, default_gpus)
    most_pods = pool.max_pods - DAEMON_SET_PODS
    if accelerators:
        most_pods = min(most_pods, pool.slots // accelerators)
        unset = pool.share_of_node(most_pods) - beside
    elif default:
        unset = default
    else:
        asked = Resources(settings.cpu or 0, settings.memory or 0) + beside
        pods = asked.times_in(pool.room) if settings.cpu or settings.memory else 1
        unset = pool.share_of_node(min(max(pods, 1), most_pods)) - beside
    main = Resources(
        settings.cpu or max(unset.cpu_millis // 50 * 50, _SMALLEST.cpu_millis),
        settings.memory or max(unset.memory_mib // 64 * 64, _SMALLEST.memory_mib),
        settings.ephemeral_storage or 0,
    )
    if autopilot and not pool.is_system and not accelerators:
        for step in pool.steps:
            main = _within_performance_class(main, beside, settings, step)
    if autopilot:
        main = _for_autopilot(main, beside, settings, pool, most_pods, cache, findings)
    total = main + beside
    for step in pool.steps:
        if not total.times_in(step.room):
            raise RefusedError(_does_not_fit(main, beside, step, autopilot, cache))
    per_node = min(most_pods, total.times_in(pool.room))
    # Sized last, so that it never costs a node one of its pods.
    left = pool.share_of_node(per_node) - total
    spare = Resources(storage_mib=cache.default_mib(max(left.storage_mib, 0)))
    cache_mib = cache.stated_mib + spare.storage_mib
    return PodSize(main, fuse and fuse + spare, accelerators, total + spare, per_node, cache_mib)


def _accelerators(settings: Sized, pool: PoolPlan, default_gpus: int | None) -> int:
    asked = settings.accelerators if isinstance(settings, Accelerated) else None
    if not pool.slots:
        if asked:
            raise RefusedError(
                f"pool {pool.name} has no accelerators. Remove accelerators, or name a pool of "
                "GPUs or TPUs."
            )
        return 0
    if pool.node.is_tpu:
        if asked not in (None, pool.slots):
            raise RefusedError(
                f"a pod takes all {pool.slots} chips of its TPU node. Remove accelerators, or use "
                "a pool with a smaller topology."
            )
        return pool.slots
    if pool.settings.sharing and pool.shares_per_accelerator > 1:
        if asked not in (None, 1):
            raise RefusedError("a pod gets one share of a shared GPU. Remove accelerators.")
        return 1
    if asked and asked > pool.slots:
        raise RefusedError(
            f"a node of pool {pool.name} has {pool.accelerators(pool.slots)}, not {asked}. Lower "
            "accelerators, or raise the pool's gpusPerNode."
        )
    return asked or default_gpus or pool.slots


def _within_performance_class(
    main: Resources, beside: Resources, settings: Sized, pool: PoolPlan
) -> Resources:
    """The limit is on each pod. A lower `room` would resize the smaller pods too."""
    family = pool.node.machine.family
    if not (limit := catalog.autopilot_cpu_limits().get(family)):
        return main
    left = Resources(limit[0] * 1000, limit[1] * GIB) - beside
    if (settings.cpu or 0) > left.cpu_millis or (settings.memory or 0) > left.memory_mib:
        raise RefusedError(
            f"Autopilot admits at most {limit[0]} CPU and {limit[1]}Gi in a pod on {family}, which "
            f"leaves {left} after the sidecars. Lower cpu or memory, or use a larger family."
        )
    cpu, memory = min(main.cpu_millis, left.cpu_millis), min(main.memory_mib, left.memory_mib)
    return replace(main, cpu_millis=cpu, memory_mib=memory)


def _for_autopilot(
    main: Resources,
    beside: Resources,
    settings: Sized,
    pool: PoolPlan,
    most_pods: int,
    cache: FileCache,
    findings: Findings,
) -> Resources:
    """Autopilot gives a container 1Gi of disk unless told, and raises what breaks its ratio."""
    if not pool.is_system:
        pods = min(most_pods, max(1, replace(main + beside, storage_mib=0).times_in(pool.room)))
        share = (pool.share_of_node(pods) - beside).storage_mib // GIB * GIB
        share -= cache.default_mib(share)
        return replace(
            main, storage_mib=main.storage_mib or min(AUTOPILOT_STORAGE, max(share, GIB))
        )
    least, most = _AUTOPILOT_MIB_PER_CPU
    total = main + beside
    missing = Resources(
        max(0, ceil_div(total.memory_mib * 1000, most) - total.cpu_millis),
        max(0, ceil_div(total.cpu_millis * least, 1000) - total.memory_mib),
    )
    if (missing.cpu_millis and settings.cpu) or (missing.memory_mib and settings.memory):
        findings.warn(
            f"Autopilot requires 1 to 6.5Gi of memory per CPU, so this gets {main + missing}."
        )
    return replace(main + missing, storage_mib=main.storage_mib or _AUTOPILOT_DEFAULT_CLASS_STORAGE)


def _does_not_fit(
    main: Resources, beside: Resources, pool: PoolPlan, autopilot: bool, cache: FileCache
) -> str:
    left = pool.room - beside
    default_class = autopilot and pool.is_system
    node = "Autopilot's default class" if default_class else pool.node.machine.name
    if main.storage_mib > left.storage_mib:
        fix = "name a pool" if default_class else "raise the pool's diskSizeGb"
        return (
            f"{format_mib(main.storage_mib + beside.storage_mib)} of disk, sidecars included, do "
            f"not fit {node}, which leaves {pool.room.storage_mib // GIB}Gi. Lower "
            f"ephemeralStorage{' or fuse.cache' if cache.stated_mib else ''}, or {fix}."
        )
    larger = None if default_class else _larger_machine(main + beside, pool, autopilot)
    return (
        f"{main} do not fit {node}, which leaves {left} after GKE's pods and the sidecars. Lower "
        f"cpu or memory, or use {larger or 'a pool of larger machines'}."
    )


def _larger_machine(total: Resources, pool: PoolPlan, autopilot: bool) -> str | None:
    current = pool.node.machine
    siblings = (
        machine
        for machine in catalog.machines().values()
        if machine.name.rpartition("-")[0] == current.name.rpartition("-")[0]
        and machine.accelerators == current.accelerators
    )
    for machine in sorted(siblings, key=lambda machine: machine.vcpus):
        node = replace(pool.node, machine=machine)
        if total.times_in(room_on(node, pool.disk_size_gb, autopilot=autopilot)):
            return machine.name
    return None
