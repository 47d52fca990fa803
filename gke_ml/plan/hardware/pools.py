"""Plans pools: their nodes, limits and capacity mode, and the room that pods have on them."""

from dataclasses import replace

from gke_ml import catalog
from gke_ml.plan import names
from gke_ml.plan.findings import AlreadyReportedError, Findings, RefusedError
from gke_ml.plan.hardware import fallback
from gke_ml.plan.hardware.nodes import Node, derive_node
from gke_ml.plan.hardware.placement import plan_placement
from gke_ml.plan.hardware.pool_plan import PoolPlan as PoolPlan
from gke_ml.plan.hardware.resources import GIB, Resources
from gke_ml.plan.hardware.steps import check_inherited_zones, node_pool_name, step_settings
from gke_ml.plan.hardware.zones import plan_zones
from gke_ml.plan.rounding import ceil_div
from gke_ml.spec import Stack
from gke_ml.spec.pools import Pool
from gke_ml.spec.problems import did_you_mean, listing

# Estimates, with a margin, of what GKE's own pods request: networking, logs, metrics, storage
# drivers and the metadata server on every node, and device plugins and exporters beside them.
DAEMON_SETS = Resources(600, 1 * GIB)
ACCELERATOR_DAEMON_SETS = Resources(900, 3 * GIB // 2)
DAEMON_SET_PODS = 16
AUTOPILOT_DEFAULT_CLASS = Resources(30_000, 110 * GIB, 10 * GIB)
RDMA_SERIES = ("a3-ultragpu", "a4")
MOST_NODES_PER_ZONE = 1000

_REGIONAL_CLUSTER_ZONES = 3
_NOT_ON_AUTOPILOT = {
    "min_nodes": "minNodes",
    "disk_size_gb": "diskSizeGb",
    "max_run_seconds": "maxRunSeconds",
    "fast_network": "fastNetwork",
}


def plan_pools(stack: Stack, findings: Findings) -> dict[str, PoolPlan]:
    pools = {}
    with findings.entry("cluster", "systemPool") as entry:
        pools[names.SYSTEM_POOL] = _plan_system_pool(stack, entry)
    for name, pool in sorted(stack.pools.items()):
        with findings.entry("pools", name) as entry:
            if name == names.SYSTEM_POOL:
                raise RefusedError(
                    "that name is taken by the system pool. Rename this pool, or move its "
                    "settings to cluster.systemPool."
                )
            own = _plan_pool(stack, name, pool, entry)
            pools[name] = _with_fallback(stack, own, entry.at("fallback")) if pool.fallback else own
    return pools


def find_pool(pools: dict[str, PoolPlan], name: str | None, findings: Findings) -> PoolPlan:
    if (wanted := name or names.SYSTEM_POOL) in pools:
        return pools[wanted]
    if wanted == names.SYSTEM_POOL or findings.has_error_under("pools", wanted):
        raise AlreadyReportedError
    known = [pool.name for pool in pools.values() if not pool.is_system]
    fix = f"Use {listing(known)}, or add it" if known else "Add it"
    raise RefusedError(f"there is no pool {name}.{did_you_mean(wanted, known)} {fix} under pools.")


def _plan_system_pool(stack: Stack, findings: Findings) -> PoolPlan:
    system = stack.cluster.system_pool
    if system.model_fields_set and not stack.makes_node_pools:
        raise RefusedError(
            "gke-ml makes no system pool on Autopilot or on an existing cluster. Remove this."
        )
    if system.max_nodes and system.min_nodes > system.max_nodes:
        raise RefusedError("minNodes is above maxNodes. Lower the first or raise the second.")
    # The default ceiling follows from the workloads, which are planned on this pool first.
    settings = Pool.model_validate(
        {
            "machineType": system.machine_type,
            "minNodes": system.min_nodes if stack.makes_node_pools else 0,
            "maxNodes": system.max_nodes or max(system.min_nodes, MOST_NODES_PER_ZONE),
            "zones": system.zones,
        }
    )
    pool = _plan_pool(stack, names.SYSTEM_POOL, settings, findings)
    if pool.node.accelerator or pool.node.machine.arch != "amd64":
        raise RefusedError(
            f"GKE taints {system.machine_type}, so system pods could not run on it. Use an x86 CPU "
            "machine such as e2-standard-4."
        )
    zones = zone_count(stack, pool.zones)
    pool = replace(pool, initial_nodes_per_zone=ceil_div(system.min_nodes, zones))
    if (first := pool.initial_nodes_per_zone * zones) > pool.max_nodes:
        findings.warn(
            f"GKE would start {first} nodes across its zones, which is above maxNodes. Name fewer "
            "zones."
        )
    return replace(pool, room=AUTOPILOT_DEFAULT_CLASS) if stack.autopilot else pool


def _plan_pool(stack: Stack, name: str, pool: Pool, findings: Findings) -> PoolPlan:
    node = derive_node(pool, findings, autopilot=stack.autopilot)
    _check_capacity(pool, node, findings)
    _check_features(stack, pool, node)
    _warn_about_support(node, findings)
    if pool.sharing and not (pool.sharing.time_sharing or pool.sharing.mig):
        findings.at("sharing").warn("an empty section shares no GPU. Set timeSharing or mig.")
    zones = plan_zones(pool, node, stack.region, findings, standard=stack.makes_node_pools)
    disk_size_gb = pool.disk_size_gb or (200 if node.accelerator else 100)
    initial, spare = divmod(pool.min_nodes, zone_count(stack, zones))
    if spare and name != names.SYSTEM_POOL:
        findings.warn(
            f"GKE starts the same number of nodes in each zone, so the pool starts with {spare} "
            "fewer than minNodes, until pods need more. To have them all from the start, name one "
            "zone in zones."
        )
    return PoolPlan(
        name=name,
        settings=pool,
        node=node,
        zones=zones,
        max_nodes=_max_nodes(pool, node),
        initial_nodes_per_zone=initial,
        disk_size_gb=disk_size_gb,
        shares_per_accelerator=_shares_per_gpu(pool, node),
        room=room_on(node, disk_size_gb, autopilot=stack.autopilot),
        placement=plan_placement(stack, name, pool, node, zones),
        node_pools=_node_pools(stack, name, pool, node, findings),
    )


def _with_fallback(stack: Stack, own: PoolPlan, findings: Findings) -> PoolPlan:
    steps = [own]
    with findings.entry():
        fallback.check_first_step(stack, own)
        for index, stated in enumerate(own.settings.fallback):
            with findings.entry(index) as entry:
                settings = step_settings(stack, own, stated)
                node = derive_node(settings, Findings(), autopilot=stack.autopilot)
                fallback.check_kind(own.node, node)
                if stated.zones is None:
                    check_inherited_zones(stack, own.node, settings, node)
                # With claims of its own, since the name that it would take is the first step's.
                step = _plan_pool(stack, own.name, settings, replace(entry, claims={}))
                fallback.check_step(stack, steps, step, entry)
                if step.node_pools:
                    name = entry.claim("node pool", node_pool_name(stack, step, stated))
                    step = replace(step, node_pools=(name,))
                steps.append(step)
    if len(steps) <= len(own.settings.fallback):
        raise AlreadyReportedError
    return fallback.join(stack, steps, findings)


def zone_count(stack: Stack, zones: tuple[str, ...]) -> int:
    return len(zones) or (_REGIONAL_CLUSTER_ZONES if stack.location == stack.region else 1)


def most_nodes_in_one_zone(stack: Stack, pool: PoolPlan) -> int:
    """In its worst zone. At worst, the nodes that it keeps while idle are all in the others."""

    def most(zone: str | None) -> int:
        return sum(
            step.max_nodes - (step.settings.min_nodes if zone_count(stack, step.zones) > 1 else 0)
            for step in pool.steps
            if not step.zones or zone in step.zones
        )

    # None stands for a zone of the cluster that no step names.
    return min(most(zone) for step in pool.steps for zone in step.zones or [None])


def _max_nodes(pool: Pool, node: Node) -> int:
    if pool.max_slices and not node.is_tpu:
        raise RefusedError("maxSlices is for TPU pools. Use maxNodes.")
    if node.hosts > 1 and (pool.max_nodes or pool.min_nodes):
        raise RefusedError(
            f"a {node.topology} slice is {node.hosts} nodes that come and go together. Set "
            "maxSlices instead of maxNodes and minNodes. To keep a slice running, set minReplicas "
            "on a Ray worker group."
        )
    return pool.max_nodes or (pool.max_slices or 0) * node.hosts


def _node_pools(
    stack: Stack, name: str, pool: Pool, node: Node, findings: Findings
) -> tuple[str, ...]:
    if not stack.makes_node_pools:
        return ()
    suffixes = [f"-{i}" for i in range(pool.max_slices or 0)] if node.hosts > 1 else [""]
    return tuple(
        findings.claim("node pool", names.fit(f"{stack.name}-{name}{end}", names.NODE_POOL_LIMIT))
        for end in suffixes
    )


def _check_capacity(pool: Pool, node: Node, findings: Findings) -> None:
    is_flex = pool.is_flex_start
    if pool.reservation and pool.capacity != "on-demand":
        raise RefusedError(
            f"a reservation cannot be used as {pool.capacity}. Remove reservation or capacity."
        )
    if is_flex and pool.min_nodes:
        raise RefusedError(f"a {pool.capacity} pool scales from zero. Remove minNodes.")
    if pool.max_run_seconds and not is_flex:
        raise RefusedError("maxRunSeconds is for capacity: flex-start or queued. Remove it.")
    if pool.capacity == "queued" and node.is_tpu and node.hosts == 1:
        raise RefusedError("single-host TPUs cannot be queued. Set capacity: flex-start.")
    if pool.fast_network:
        findings.warn(
            "RDMA needs Google's NCCL gIB plugin. `gke-ml job` installs it, but that has not been "
            "tested on this hardware. For Ray, put the plugin in the image."
        )
    if is_flex and not node.accelerator:
        findings.warn(
            f"{pool.capacity} is known to work only with GPUs and TPUs. For a CPU pool, use "
            "capacity: on-demand or spot."
        )
    if is_flex and node.hosts > 1 and (pool.max_slices or 0) > 1:
        findings.warn(
            "flex-start does not support the pod anti-affinity that keeps slices apart. Set "
            "maxSlices: 1, or use another capacity."
        )
    if node.machine.family == "tpu7x" and pool.capacity != "on-demand":
        findings.warn(
            f"Google must allow the project to use tpu7x as {pool.capacity}. Ask Google for that "
            "before `pulumi up`."
        )


def _check_features(stack: Stack, pool: Pool, node: Node) -> None:
    unsupported = [key for field, key in _NOT_ON_AUTOPILOT.items() if getattr(pool, field)]
    if stack.autopilot and unsupported:
        raise RefusedError(
            f"Autopilot has no {listing(unsupported)}. Remove it, or set cluster.mode: standard."
        )
    if not node.is_gpu and (pool.driver or pool.sharing):
        raise RefusedError("driver and sharing are for GPU pools. Remove them.")
    if not pool.fast_network:
        return
    if not node.is_gpu or (node.machine.series not in RDMA_SERIES and not pool.machine):
        raise RefusedError(
            f"GKE's automatic network profile gives RDMA to h200 and b200, not to "
            f"{node.machine.name}. Remove fastNetwork."
        )
    if pool.sharing:
        raise RefusedError("RDMA needs whole nodes. Remove sharing, or fastNetwork.")
    if stack.network.existing and stack.network.existing.host_project:
        raise RefusedError("GKE cannot add RDMA networks on a Shared VPC. Remove fastNetwork.")


def _warn_about_support(node: Node, findings: Findings) -> None:
    if node.accelerator and node.accelerator.end_of_support:
        end = node.accelerator.end_of_support
        findings.warn(f"Google ends support for {node.accelerator.name} on {end}.")


def _shares_per_gpu(pool: Pool, node: Node) -> int:
    if not pool.sharing or not node.accelerator:
        return 1
    if node.machine.series == "g4-fractional":
        raise RefusedError(f"{node.machine.name} has only part of a GPU. Remove sharing.")
    clients, size = pool.sharing.time_sharing or 1, pool.sharing.mig
    sizes = catalog.mig_partitions(node.accelerator.label)
    if size and size not in sizes:
        fix = f"Use {listing(sizes)}." if sizes else "It has no MIG; use timeSharing."
        raise RefusedError(f"{node.accelerator.name} has no MIG partition {size}. {fix}")
    return clients * (sizes[size] if size else 1)


def room_on(node: Node, disk_size_gb: int, *, autopilot: bool) -> Resources:
    machine = node.machine
    allocatable = catalog.allocatable(machine.vcpus, machine.memory_gib)
    storage = catalog.allocatable_storage_mib(disk_size_gb, machine.local_ssds)
    daemon_sets = ACCELERATOR_DAEMON_SETS if node.accelerator else DAEMON_SETS
    room = Resources(allocatable.cpu_millis, allocatable.memory_mib, storage) - daemon_sets
    if autopilot and (limit := node.autopilot_limit):
        cpu = min(room.cpu_millis, limit.max_vcpus * 1000)
        return Resources(cpu, min(room.memory_mib, int(limit.max_memory_gib * GIB)), storage)
    return room
