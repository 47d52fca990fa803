"""Warns where the second cluster that upgrades a Ray service may not fit beside the first."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from gke_ml.plan.charts import ChartPlan
from gke_ml.plan.findings import Findings
from gke_ml.plan.hardware.pools import PoolPlan
from gke_ml.plan.hardware.system_pool import system_nodes
from gke_ml.plan.pods.usage import nodes_for, overfills
from gke_ml.plan.rounding import ceil_div
from gke_ml.plan.teams import TeamPlan
from gke_ml.plan.workloads.ray_service import RayServicePlan


def check_ray_upgrades(
    pools: Mapping[str, PoolPlan],
    charts: Collection[ChartPlan],
    teams: Sequence[TeamPlan],
    findings: Findings,
) -> None:
    for team in teams:
        for service in (each for each in team.ray_services if each.settings.restart_on_change):
            for name in sorted({usage.pool.name for usage in service.usages(team.name)}):
                for limit, key in _passed(team, service, pools[name], charts, teams):
                    findings.at("teams", team.name, service.key, service.name).warn(
                        f"an upgrade starts a second cluster beside the first, so {limit}. The "
                        f"upgrade would wait while the old cluster keeps serving. Raise {key}, "
                        "lower maxReplicas, or set restartOnChange: false and upgrade with "
                        "downtime."
                    )


def _passed(
    team: TeamPlan,
    service: RayServicePlan,
    pool: PoolPlan,
    charts: Collection[ChartPlan],
    teams: Sequence[TeamPlan],
) -> Iterator[tuple[str, str]]:
    """Each limit on one pool that both clusters and all else at full scale pass, with its key."""
    beyond = [usage for usage in service.left_out(team.name) if usage.pool.name == pool.name]
    if not pool.is_system:
        every = [u for each in teams for u in each.usages if u.pool.name == pool.name]
        every += beyond
        if (nodes := nodes_for(every, idle=False)) > pool.max_nodes and overfills(every):
            limit = f"pool {pool.name} could need {nodes} nodes, and it has {pool.max_nodes}"
            yield limit, f"pools.{pool.name}.{pool.limit_key}"
    elif most := team.scope.stack.cluster.system_pool.max_nodes:
        nodes = system_nodes(pool, charts, teams, idle=False) + nodes_for(beyond, idle=False)
        if nodes > most:
            limit = f"the system pool could need {nodes} nodes, and it has {most}"
            yield limit, "cluster.systemPool.maxNodes"
    own = [usage for usage in team.usages if usage.pool.name == pool.name]
    slots = sum(usage.max_slots for usage in (*own, *beyond))
    quota = team.scope.settings.quota_for(pool.name)
    if quota is not None and (wanted := ceil_div(slots, pool.shares_per_accelerator)) > quota:
        limit = (
            f"the team could need {pool.accelerators(wanted)} from pool {pool.name}, and its "
            f"quota is {quota}"
        )
        yield limit, f"teams.{team.name}.quota.{pool.name}"
