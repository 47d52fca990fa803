"""The changes that two stack files imply, for when there is no preview or it stopped early."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from gke_ml.plan import Plan, Stack, data, grants, replacement, team_access
from gke_ml.plan.cluster import ClusterPlan, plan_cluster
from gke_ml.plan.data import Guarded, OnDestroy
from gke_ml.plan.hardware.pools import PoolPlan
from gke_ml.plan.network import NetworkPlan, has_network, plan_network
from gke_ml.plan.replacement import Settings
from gke_ml.plan.scope import NamedResource, TeamContext
from gke_ml.plan.teams import TeamPlan
from gke_ml.plan.workloads.knative import KnativeServicePlan
from gke_ml.plan.workloads.protocol import Workload
from gke_ml.review.changes import Change, Grant, Pods, State

_Fixed = Mapping[Guarded, Settings]


@dataclass(frozen=True)
class _Part:
    component: str
    kind: str
    state: State
    settings: Settings = field(default_factory=dict)
    fixed: Settings = field(default_factory=dict)
    """The settings whose change replaces it."""


def forecast(base: Plan | None, head: Plan) -> list[Change]:
    before, after = _by_key(_parts(base) if base else ()), _by_key(_parts(head))
    changes = (_change(before.get(key), after.get(key)) for key in sorted(before | after))
    return [change for change in changes if change]


def _by_key(parts: Iterable[_Part]) -> dict[tuple[str, str], _Part]:
    """By what each is in the cloud or the cluster, which a rename in the file need not change."""
    return {(part.kind, part.state.name): part for part in parts}


def _change(old: _Part | None, new: _Part | None) -> Change | None:
    part = new or old
    assert part
    before, after = old.state if old else None, new.state if new else None
    subject = (part.component, part.kind, part.state.name, before, after)
    if not old or not new:
        return Change("create" if new else "delete", *subject)
    if keys := replacement.replacing(old.fixed, new.fixed):
        return Change("replace", *subject, keys)
    keys = replacement.differing(old.settings, new.settings)
    # Pods also follow from their pools and their team, and a grant from its team's members.
    return Change("update", *subject, keys) if keys or before != after else None


def _keys(section: BaseModel, *without: str) -> Settings:
    known = type(section).model_fields
    return {known[name].alias or name: value for name, value in section if name not in without}


def _decisions(plan: ClusterPlan | NetworkPlan) -> Settings:
    return {to_camel(each.name): getattr(plan, each.name) for each in fields(plan)}


def _shown(planned: Iterable[grants.Grant]) -> frozenset[Grant]:
    """As the review shows the grants that it reads from a preview."""
    return frozenset(
        Grant(g.member, f"{g.role} if {g.condition}" if g.condition else g.role, str(g.on))
        for g in planned
    )


def _guarded(on_destroy: OnDestroy, what: Guarded, name: str) -> State:
    protection = data.protection(what, on_destroy)
    retained = protection.retained or data.HOLDERS[what].outlives_deletion
    return State(name, what, protection.protected, retained)


def _parts(plan: Plan) -> Iterator[_Part]:
    stack = plan.stack
    settings = _keys(stack, "cluster", "network", "pools", "teams", "datasets")
    network = _keys(stack.network, "node_range", "pod_range", "existing", "service_perimeter")
    settings = {**settings, **{f"network.{key}": value for key, value in network.items()}}
    yield _Part("Platform", "settings", State(stack.name), settings)
    yield from _cluster_parts(plan)
    for pool in plan.pools.values():
        yield from _pool_parts(stack, pool)
    # Worked out once, since the cluster's settings depend on every team.
    fixed = {what: replacement.fixed_in(stack, what) for what in Guarded}
    for dataset in plan.datasets:
        component, settings = f"Dataset {dataset.name}", _keys(stack.datasets[dataset.name])
        yield _Part(component, "dataset", State(dataset.first_name), settings)
        yield from _owned(fixed, stack.on_destroy, component, Guarded.BUCKET, dataset.bucket)
    for team in plan.teams.values():
        yield from _team_parts(plan, team, fixed)


def _cluster_parts(plan: Plan) -> Iterator[_Part]:
    stack, cluster = plan.stack, plan_cluster(plan.stack)
    if has_network(stack):
        settings, fixed = _decisions(plan_network(stack)), replacement.fixed_in_subnet(stack)
        yield _Part("Network", "network", State(stack.name), settings, fixed)
    name, fixed = cluster.name, replacement.fixed_in_cluster(stack)
    guarded = None if cluster.existing_endpoint else Guarded.CLUSTER
    state = State(name, guarded, protected=bool(guarded) and cluster.protection.protected)
    yield _Part("Cluster", "cluster", state, _decisions(cluster), fixed)
    access = _shown(grants.cluster_grants(stack, plan.apis))
    yield _Part("Cluster", "grants", State(name, grants=access))
    for chart in plan.charts.values():
        pods = Pods("operator", chart.name, {"chart": [chart.version, chart.values]})
        settings = {"version": chart.version, "values": chart.values}
        state = State(chart.name, pods=pods)
        yield _Part(f"Operator {chart.name}", "operator", state, settings, fixed)


def _pool_parts(stack: Stack, pool: PoolPlan) -> Iterator[_Part]:
    component = f"Pool {pool.name}"
    settings = _keys(stack.cluster.system_pool if pool.is_system else pool.settings)
    yield _Part(component, "pool", State(pool.name), settings)
    for step in pool.steps:
        of_nodes = {"diskSizeGb": step.disk_size_gb, "machineType": step.node.machine.name}
        fixed = replacement.fixed_in_pool(stack, step)
        for name in step.node_pools:
            state = _guarded(stack.on_destroy, Guarded.NODE_POOL, name)
            yield _Part(component, "node pool", state, of_nodes, fixed)


def belongings(scope: TeamContext) -> Iterator[tuple[Guarded, NamedResource]]:
    yield from data.team_stores(scope)
    yield Guarded.NAMESPACE, scope.namespace
    yield Guarded.ACCOUNT, NamedResource(scope.workload.email, scope.workload.existing)


def _owned(
    fixed: _Fixed, on_destroy: OnDestroy, component: str, what: Guarded, thing: NamedResource
) -> Iterator[_Part]:
    if not thing.existing:
        yield _Part(component, what, _guarded(on_destroy, what, thing.name), fixed=fixed[what])


def _team_parts(plan: Plan, team: TeamPlan, fixed: _Fixed) -> Iterator[_Part]:
    scope, component = team.scope, f"Team {team.name}"
    state = State(scope.name, grants=_shown(team_access.team_grants(team, plan.node_account)))
    settings = {k: v for k, v in _keys(scope.settings).items() if k not in scope.settings.workloads}
    yield _Part(component, "team", state, settings)
    for what, thing in belongings(scope):
        yield from _owned(fixed, scope.on_destroy, component, what, thing)
    for workload in team.workloads:
        yield from _workload_parts(component, scope, workload, in_cluster=fixed[Guarded.NAMESPACE])


def _workload_parts(
    component: str, scope: TeamContext, workload: Workload, in_cluster: Settings
) -> Iterator[_Part]:
    namespace = scope.namespace.name
    usages = workload.usages(scope.name)
    name = f"{namespace if usages else scope.name}/{workload.name}"
    # A network policy is no grant, but it decides who gets in all the same.
    callers = {Grant(caller, "connect", f"{workload.kind} {name}") for caller in workload.callers}
    access = _shown(team_access.workload_grants(scope, workload)) | callers
    pods = Pods(workload.kind, name, _templates(scope, workload))
    state = State(name, grants=access, ray_spec=workload.restarts_on, pods=pods)
    model = workload.model if isinstance(workload, KnativeServicePlan) else None
    keys = _keys((model or workload).settings)
    yield _Part(component, workload.kind, state, keys, in_cluster if usages else {})
    for what, claim in data.disks(volume for usage in usages for volume in usage.pod.volumes):
        disk = _guarded(scope.on_destroy, what, f"{namespace}/{claim}")
        yield _Part(component, what, disk, fixed=in_cluster)


def _templates(scope: TeamContext, workload: Workload) -> Settings:
    if isinstance(workload, KnativeServicePlan):
        # Its limits and timeouts make a new revision too.
        return workload.specs | ({workload.name: workload.standby} if workload.standby else {})
    running = (usage for usage in workload.usages(scope.name) if usage.max_pods)
    return {usage.what: usage.pod.template for usage in running}
