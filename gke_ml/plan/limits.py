"""Warns where a stack passes one of Google's limits that no quota request lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gke_ml.plan.cluster import node_account
from gke_ml.plan.findings import Findings
from gke_ml.plan.grants import Grant, Target, cluster_grants
from gke_ml.plan.hardware.fallback import most_nodes
from gke_ml.plan.hardware.pools import MOST_NODES_PER_ZONE, PoolPlan, zone_count
from gke_ml.plan.rounding import ceil_div
from gke_ml.plan.team_access import team_grants, workload_grants
from gke_ml.plan.teams import TeamPlan
from gke_ml.spec import Stack

_PRINCIPALS_PER_POLICY = 1500
_GROUPS_PER_POLICY = 250
_TPU_NODES_PER_ZONE = 2000
_NODES_PER_CLUSTER = 5000
_PODS_PER_CLUSTER = 200_000
_NODES_PER_INTERNAL_LOAD_BALANCER = 250
_WITH_MANY_PRINCIPALS = ("backend", "bucket", "Cloud Run service", "project", "repository")


def check_limits(
    stack: Stack,
    apis: list[str],
    pools: Sequence[PoolPlan],
    teams: Sequence[TeamPlan],
    findings: Findings,
) -> None:
    _check_policies(_grants(stack, apis, teams), findings.at("teams"))
    for pool in pools:
        for key, step in zip(pool.step_keys, pool.steps, strict=True):
            if step.node_pools:
                _check_node_pool(stack, step, findings.at(*key))
    nodes = sum(most_nodes(stack, pool) for pool in pools if pool.node_pools or not pool.is_system)
    if nodes > _NODES_PER_CLUSTER and not stack.cluster.existing:
        more = "Split the stack" if stack.autopilot else "Ask Google to raise that limit"
        findings.at("pools").warn(
            f"the pools can grow to {nodes:,} nodes, and a cluster holds {_NODES_PER_CLUSTER:,}. "
            f"{more}, or lower their maxNodes or maxSlices."
        )
    # GKE subsetting would lift this, but the provider replaces a cluster to turn it off again.
    if nodes > _NODES_PER_INTERNAL_LOAD_BALANCER and any(team.load_balancers for team in teams):
        findings.at("pools").warn(
            f"the pools can grow to {nodes:,} nodes, and past {_NODES_PER_INTERNAL_LOAD_BALANCER} "
            "the internal load balancer of allow.cidrs can lose the nodes that serve it. Lower "
            "their maxNodes or maxSlices, or serve from a stack of its own."
        )
    if (pods := sum(usage.max_pods for t in teams for usage in t.usages)) > _PODS_PER_CLUSTER:
        findings.at("teams").warn(
            f"their workloads can grow to {pods:,} pods, and a cluster holds "
            f"{_PODS_PER_CLUSTER:,}. Use fewer, larger pods."
        )


def _grants(stack: Stack, apis: list[str], teams: Sequence[TeamPlan]) -> Iterator[Grant]:
    yield from cluster_grants(stack, apis)
    nodes = node_account(stack)
    for team in teams:
        yield from team_grants(team, nodes)
        for workload in team.workloads:
            yield from workload_grants(team.scope, workload)


def _check_policies(grants: Iterable[Grant], findings: Findings) -> None:
    """IAM counts a principal once for each role that it holds, but a group once in all."""
    policies: defaultdict[Target, list[str]] = defaultdict(list)
    for grant in dict.fromkeys(grants):
        if grant.on.kind in _WITH_MANY_PRINCIPALS:
            policies[grant.on].append(grant.member)
    for target, members in policies.items():
        if len(members) > _PRINCIPALS_PER_POLICY:
            findings.warn(
                f"the IAM policy of {target} would have {len(members):,} principals, and Google "
                f"allows {_PRINCIPALS_PER_POLICY:,}. Put the users into groups."
            )
        groups = {member for member in members if member.startswith(("group:", "domain:"))}
        if len(groups) > _GROUPS_PER_POLICY:
            findings.warn(
                f"the IAM policy of {target} would have {len(groups):,} groups and domains, and "
                f"Google allows {_GROUPS_PER_POLICY}. Nest them in fewer groups, or use a second "
                "project."
            )


def _check_node_pool(stack: Stack, pool: PoolPlan, findings: Findings) -> None:
    is_slice = pool.node.hosts > 1
    nodes = pool.node.hosts if is_slice else ceil_div(pool.max_nodes, zone_count(stack, pool.zones))
    most = _TPU_NODES_PER_ZONE if pool.node.is_tpu else MOST_NODES_PER_ZONE
    if nodes > most:
        fix = "Use a smaller topology." if is_slice else "Add zones, or use fewer, larger nodes."
        findings.warn(
            f"the pool can need {nodes:,} nodes in one zone, and GKE's limit for a node pool is "
            f"{most:,}. {fix}"
        )
