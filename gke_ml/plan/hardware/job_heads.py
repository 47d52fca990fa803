"""Makes room on the system pool for the heads of RayJobs.

A RayJob's workers start, and are billed, whether or not its head has found a node.
"""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence

from gke_ml.plan import names
from gke_ml.plan.charts import ChartPlan
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import MOST_NODES_PER_ZONE, PoolPlan
from gke_ml.plan.hardware.resources import Resources
from gke_ml.plan.hardware.system_pool import SPARE_NODES, system_pods
from gke_ml.plan.networking.ranges import spare_nodes
from gke_ml.plan.pods.usage import pack
from gke_ml.plan.teams import TeamPlan
from gke_ml.plan.workloads.ray import plan_head
from gke_ml.spec import Stack
from gke_ml.spec.workloads import RayCluster


def nodes_for_job_heads(
    stack: Stack,
    pools: Mapping[str, PoolPlan],
    charts: Collection[ChartPlan],
    teams: Sequence[TeamPlan],
    findings: Findings,
) -> int:
    """The nodes to add to the system pool's ceiling. Warns if some heads would still wait."""
    system = pools[names.SYSTEM_POOL]
    jobs = sum(_most_jobs(s) for pool in pools.values() if not pool.is_system for s in pool.steps)
    if not jobs or not teams or (head := _head_size(system, teams)) is None:
        return 0
    own = system_pods(charts, teams, idle=False)

    def nodes_with(heads: int) -> int:
        return pack([*own, (head, heads)], system.room)

    by_ranges = spare_nodes(stack, pools.values(), system)
    if stack.cluster.system_pool.max_nodes:
        most, fix = 0, "Raise maxNodes, or leave it out."
    elif system.max_nodes + by_ranges < MOST_NODES_PER_ZONE:  # the pool may have only one zone
        most, fix = by_ranges, "The network's ranges have no addresses for more nodes."
    else:
        most, fix = (
            max(0, MOST_NODES_PER_ZONE - system.max_nodes),
            "A node pool can grow no further.",
        )
    # No more than could fit, so that packing stays quick however large the pools are.
    heads = min(jobs, (system.max_nodes + most) * head.times_in(system.room))
    added = min(most, max(0, nodes_with(heads) + SPARE_NODES - system.max_nodes))
    ceiling = system.max_nodes + added
    if heads < jobs or nodes_with(heads) > ceiling:
        fitting = bisect_right(range(1, heads + 1), ceiling, key=nodes_with)
        findings.warn(
            f"the system pool can hold the heads of {fitting:,} of the {jobs:,} RayJobs that the "
            "pools can run at once. The workers of the other RayJobs would be billed while they "
            f"wait for their heads. {fix} A larger machineType holds more heads."
        )
    return added


def _most_jobs(pool: PoolPlan) -> int:
    """With one worker each: on a GPU or a share of one, on a TPU slice, or on a CPU node."""
    return pool.max_nodes * pool.slots if pool.node.is_gpu else pool.max_nodes // pool.node.hosts


def _head_size(system: PoolPlan, teams: Sequence[TeamPlan]) -> Resources | None:
    """Of the largest head, or None if the machine is too small for any RayJob to be made."""
    # Teams' heads differ only in the database's sidecar.
    team = next((team for team in teams if team.scope.connection_name), teams[0])
    try:
        head = plan_head(team.scope, system, "job", RayCluster(), Findings(), standing=False)
    except RefusedError:
        return None
    return head.size.total
