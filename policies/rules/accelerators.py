"""Accelerators and cost."""

from collections import defaultdict
from collections.abc import Iterator

from ..inputs import Fields
from ..model import Resource, Stack, dig, is_set, rule, stack_rule
from . import hardware, shapes
from .shapes import CLUSTER, NODE_POOL

_QUOTA = "core/ResourceQuota"
_CLASS = "cloud.google.com/ComputeClass"
_CLASS_LABEL = "cloud.google.com/compute-class"
_LABELS = {
    CLUSTER: "resourceLabels",
    shapes.BUCKET: "labels",
    shapes.REPOSITORY: "labels",
    shapes.DATABASE: "settings.userLabels",
    "cloudrunv2.Service": "labels",
}


def _accelerator_pools(resource: Resource) -> list[Fields]:
    return [pool for pool in shapes.node_pools(resource) if hardware.per_node(pool)]


def _provisioned(resource: Resource) -> list[Fields]:
    """The accelerator limits of node auto-provisioning."""
    limits = resource.get("clusterAutoscaling.resourceLimits", [])
    return [limit for limit in limits if limit["resourceType"] not in ("cpu", "memory")]


def _worker_groups(ray: Resource) -> list[Fields]:
    groups = dig(shapes.ray_spec(ray), "workerGroupSpecs", [])
    return [group for group in groups if hardware.per_replica(group)]


def _has_autopilot(stack: Stack) -> bool:
    return any(cluster.get("enableAutopilot") for cluster in stack.of(CLUSTER))


@rule(CLUSTER, NODE_POOL)
def accelerator_ceiling(resource: Resource) -> Iterator[str]:
    """An accelerator pool has a maximum size, within `maxAcceleratorsPerPool`."""
    limit = resource.settings.max_accelerators_per_pool
    for pool in _accelerator_pools(resource):
        nodes = hardware.most_nodes(pool, resource)
        if nodes is None:
            yield "This accelerator pool has no maximum size. Set autoscaling.totalMaxNodeCount."
        elif (most := nodes * hardware.per_node(pool).total()) > limit:
            yield (
                f"The pool can grow to {most:,} accelerators, and a pool may have {limit:,}. "
                "Lower its maximum size (in a stack file, maxNodes), or raise "
                "maxAcceleratorsPerPool in the pack's settings."
            )


@stack_rule(CLUSTER, NODE_POOL)
def compute_class_ceiling(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """The node pools of one ComputeClass are together within `maxAcceleratorsPerPool`."""
    sizes: defaultdict[str, list[tuple[Resource, int]]] = defaultdict(list)
    for resource in stack.of(CLUSTER, NODE_POOL):
        for pool in _accelerator_pools(resource):
            if _CLASS_LABEL in (labels := dig(pool, "nodeConfig.labels", {})):
                nodes = hardware.most_nodes(pool, resource) or 0
                sizes[labels[_CLASS_LABEL]].append(
                    (resource, nodes * hardware.per_node(pool).total())
                )
    limit = stack.root.settings.max_accelerators_per_pool
    for pools in sizes.values():
        if len(pools) > 1 and (most := sum(size for _, size in pools)) > limit:
            message = (
                f"The {len(pools)} node pools of this pool's ComputeClass can grow to {most:,} "
                f"accelerators together, and a pool may have {limit:,}. Lower their maximum sizes "
                "(in a stack file, maxNodes of the pool and its fallback), or raise "
                "maxAcceleratorsPerPool in the pack's settings."
            )
            yield min((resource for resource, _ in pools), key=lambda each: each.name), message


@rule(*shapes.RAY)
def ray_worker_ceiling(ray: Resource) -> Iterator[str]:
    """A Ray worker group with accelerators sets `maxReplicas`."""
    for group in _worker_groups(ray):
        if dig(group, "maxReplicas") is None:
            name = dig(group, "groupName")
            yield (
                f"The worker group {name} can take any number of accelerators. Set its maxReplicas."
            )


@stack_rule(CLUSTER, NODE_POOL, *shapes.RAY)
def accelerator_budget(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """At full scale, the stack has at most `maxAccelerators` GPUs and TPU chips."""
    most = 0
    for resource in stack.of(CLUSTER, NODE_POOL):
        most += sum(int(dig(limit, "maximum", 0)) for limit in _provisioned(resource))
        for pool in _accelerator_pools(resource):
            most += (hardware.most_nodes(pool, resource) or 0) * hardware.per_node(pool).total()
    if _has_autopilot(stack):
        # It has no pools, so what can grow is the workers.
        for ray in stack.of(*shapes.RAY):
            for group in _worker_groups(ray):
                most += int(dig(group, "maxReplicas", 0)) * hardware.per_replica(group)
    if most > (limit := stack.root.settings.max_accelerators):
        message = (
            f"The stack can grow to {most:,} accelerators, and its budget is {limit:,}. Lower the "
            "maximum sizes (in a stack file, maxNodes and maxSlices, or maxReplicas on "
            "Autopilot), or raise maxAccelerators in the pack's settings."
        )
        yield stack.root, message


@rule(CLUSTER, NODE_POOL, _CLASS, *shapes.WORKLOADS)
def allowed_accelerators(resource: Resource) -> Iterator[str]:
    """Pools, ComputeClasses and pods use only the models in `allowedAccelerators`, if set."""
    if (allowed := resource.settings.allowed_accelerators) is None:
        return
    if resource.kind in (CLUSTER, NODE_POOL):
        models = [m for pool in shapes.node_pools(resource) for m in hardware.per_node(pool)]
        models += [limit["resourceType"] for limit in _provisioned(resource)]
    elif resource.kind == _CLASS:
        models = list(dict.fromkeys(hardware.of_class(resource)))
    else:
        models = [model for pod in shapes.pod_specs(resource) for model in hardware.selected(pod)]
    for model in models:
        if model not in allowed:
            yield (
                f"The accelerator {model} is not allowed here. Choose another, or add it to "
                f"allowedAccelerators in the pack's settings ({', '.join(allowed) or 'now empty'})."
            )


@rule(CLUSTER, NODE_POOL, level="advisory")
def accelerators_scale_to_zero(resource: Resource) -> Iterator[str]:
    """An idle accelerator pool has no nodes, unless a reservation is paid for anyway."""
    for pool in _accelerator_pools(resource):
        affinity = dig(pool, "nodeConfig.reservationAffinity.consumeReservationType")
        if affinity != "SPECIFIC_RESERVATION" and (idle := hardware.fewest_nodes(pool, resource)):
            yield (
                f"Accelerator nodes are billed while idle, and this pool always keeps {idle:,}. "
                "Let it autoscale from 0 (in a stack file, remove minNodes)."
            )


@stack_rule(CLUSTER, NODE_POOL)
def gpu_nodes_tainted(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """GPU nodes have a taint. GKE adds one if the cluster also has a CPU pool."""
    pools = [(owner, pool) for owner in stack.resources for pool in shapes.node_pools(owner)]
    # A cluster that is declared elsewhere has pools that this stack does not show.
    if not stack.of(CLUSTER) or not all(hardware.per_node(pool) for _, pool in pools):
        return
    for owner, pool in pools:
        has_gpus = any(model.startswith("nvidia") for model in hardware.per_node(pool))
        if has_gpus and not is_set(pool, "nodeConfig.taints"):
            message = (
                "The cluster has no CPU pool, so GKE does not taint these GPU nodes, and system "
                "pods keep them running. Add a CPU pool."
            )
            yield owner, message


@stack_rule(CLUSTER, NODE_POOL, _QUOTA, *shapes.NAMESPACES, level="advisory")
def team_accelerator_quota(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """Where teams share accelerators, each has a quota."""
    teams = [n for n in stack.of(*shapes.NAMESPACES) if shapes.label(n, shapes.TEAM_LABEL)]
    if len(teams) < 2:
        return
    if not _has_autopilot(stack) and not any(map(_accelerator_pools, stack.of(CLUSTER, NODE_POOL))):
        return
    limited = {
        quota.get("metadata.namespace")
        for quota in stack.of(_QUOTA)
        if any(key.endswith(hardware.RESOURCES) for key in quota.get("spec.hard", {}))
    }
    # The label stands for quotas that admission rules keep, where a ResourceQuota cannot.
    unlimited = [
        team.name
        for team in teams
        if not shapes.label(team, "gke-ml/quota") and team.get("metadata.name") not in limited
    ]
    if unlimited:
        more = f" and {len(unlimited) - 5} more" if len(unlimited) > 5 else ""
        message = (
            f"A team with no quota can take every accelerator: {', '.join(unlimited[:5])}{more}. "
            "Give each namespace a ResourceQuota (in a stack file, the team's quota)."
        )
        yield stack.root, message


@rule(NODE_POOL, *_LABELS, checkov=[21])
def cost_labels(resource: Resource) -> Iterator[str]:
    """Clusters and accelerator pools are labelled, and what is billed has `requiredLabels`."""
    if resource.kind == NODE_POOL:
        if _accelerator_pools(resource) and not resource.has("nodeConfig.resourceLabels"):
            yield "The bill cannot show what this pool costs. Set nodeConfig.resourceLabels."
        return
    path = _LABELS[resource.kind]
    if resource.kind == CLUSTER and not resource.has(path):
        yield f"The bill cannot show whose cluster this is. Set {path}."
    for key in resource.settings.required_labels:
        if not is_set(resource.get(path, {}), key):
            yield f"The label {key} is required. Add it to {path} (in a stack file, to labels)."
