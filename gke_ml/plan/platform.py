"""Plans a whole stack."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gke_ml import catalog
from gke_ml.plan import names
from gke_ml.plan.api_limits import check_api_limits
from gke_ml.plan.apis import plan_apis
from gke_ml.plan.charts import ChartPlan, is_available, plan_charts
from gke_ml.plan.cluster import node_account
from gke_ml.plan.disks import check_disks
from gke_ml.plan.findings import Findings
from gke_ml.plan.hardware.job_heads import nodes_for_job_heads
from gke_ml.plan.hardware.pools import PoolPlan, plan_pools
from gke_ml.plan.hardware.system_pool import with_ceiling
from gke_ml.plan.image_tags import is_pinned
from gke_ml.plan.images import pull_problem
from gke_ml.plan.kuberay_size import with_kuberay_size
from gke_ml.plan.limits import check_limits
from gke_ml.plan.maintenance import check_maintenance
from gke_ml.plan.networking.egress import with_egress
from gke_ml.plan.networking.egress_checks import check_egress
from gke_ml.plan.networking.firewall import plan_firewall
from gke_ml.plan.networking.ranges import check_authorized_networks, check_ranges
from gke_ml.plan.networking.rules import FirewallRule
from gke_ml.plan.pods.template import check_secret
from gke_ml.plan.pods.usage import Usage, nodes_for, overfills
from gke_ml.plan.ray_upgrades import check_ray_upgrades
from gke_ml.plan.rollouts import check_room_to_roll
from gke_ml.plan.scope import DatasetPlan, plan_datasets, plan_scope
from gke_ml.plan.sharing.shares import PoolShares, plan_shares
from gke_ml.plan.teams import TeamPlan, foreign_image_problem, named_images, plan_team
from gke_ml.spec import (
    Problem,
    RawConfig,
    Stack,
    StackFileError,
    config_from_file,
    config_from_settings,
)
from gke_ml.spec.problems import did_you_mean
from gke_ml.spec.validation import validate


@dataclass(frozen=True)
class Plan:
    """Everything that follows from a stack file, decided before any resource is declared."""

    stack: Stack
    apis: list[str]
    pools: dict[str, PoolPlan]
    charts: dict[str, ChartPlan]
    firewall: list[FirewallRule]
    datasets: list[DatasetPlan]
    teams: dict[str, TeamPlan]
    shares: dict[str, PoolShares]
    warnings: list[Problem]
    job_head_nodes: int = 0
    """The part of the system pool's ceiling that is there for the heads of RayJobs."""
    is_partial: bool = False
    """Whether Pulumi may get further settings from ESC, which this plan has not seen."""

    @cached_property
    def usages(self) -> list[Usage]:
        return [usage for team in self.teams.values() for usage in team.usages]

    @property
    def repository_owners(self) -> dict[str, str]:
        return {team.scope.repository.name: name for name, team in self.teams.items()}

    @property
    def has_knative(self) -> bool:
        return any(team.services for team in self.teams.values())

    @property
    def namespaces(self) -> set[str]:
        """Those of its teams and its own operators."""
        of_teams = {team.scope.namespace.name for team in self.teams.values()}
        of_knative = {names.KNATIVE_NAMESPACE} if self.has_knative else set()
        return of_teams | of_knative | {chart.namespace for chart in self.charts.values()}

    @property
    def node_account(self) -> str | None:
        return node_account(self.stack)


def plan_file(path: str | Path) -> Plan:
    return plan_config(config_from_file(Path(path)))


def plan_settings(settings: Stack | Mapping[str, object]) -> Plan:
    """Plans from a `Stack`, or from the stack file's keys less their `gke-ml:` prefix."""
    return plan_config(config_from_settings(settings))


def plan_config(raw: RawConfig) -> Plan:
    """Raises one StackFileError with every problem that can be found."""
    stack, problems = validate(raw.values)
    # A key that the reader withheld would be reported again as missing.
    withheld = {problem.path[0] for problem in raw.problems} - raw.values.keys()
    problems = raw.problems + [p for p in problems if not p.path or p.path[0] not in withheld]
    hints = [*raw.lookalikes, *filter(None, [raw.unseen])]
    findings = Findings(errors=problems, warnings=raw.warnings + hints)
    plan = plan_stack(stack, findings) if stack and not withheld else None
    if plan is None or findings.errors:
        errors = findings.errors + hints
        raise StackFileError(problem.located(raw.lines, raw.files) for problem in errors)
    warnings = dict.fromkeys(warning.located(raw.lines, raw.files) for warning in findings.warnings)
    return replace(plan, warnings=list(warnings), is_partial=raw.unseen is not None)


def plan_stack(stack: Stack, findings: Findings) -> Plan:
    _check_stack(stack, findings)
    findings.claim("service account", names.node_account_email(stack), user="the cluster's nodes")
    pools = plan_pools(stack, findings)
    charts = plan_charts(stack, pools, findings)
    check_disks(stack, pools.values(), findings)
    datasets = plan_datasets(stack, findings)
    teams = []
    for name in sorted(stack.teams):
        with findings.entry("teams", name) as entry:
            teams.append(plan_team(plan_scope(stack, name, datasets, entry), pools, entry))
    teams = with_egress(teams)
    check_egress(stack, pools.values(), teams, findings)
    charts = with_kuberay_size(stack, charts, pools, teams, findings)
    job_head_nodes = 0
    if stack.makes_node_pools and (system := pools.get(names.SYSTEM_POOL)):
        at = findings.at("cluster", "systemPool")
        system = pools[system.name] = with_ceiling(stack, system, charts.values(), teams, at)
        if is_available(stack, "kuberay-operator", charts):
            job_head_nodes = nodes_for_job_heads(stack, pools, charts.values(), teams, at)
            pools[system.name] = replace(system, max_nodes=system.max_nodes + job_head_nodes)
    if not stack.cluster.existing:
        counted = [pool for pool in pools.values() if stack.makes_node_pools or not pool.is_system]
        check_ranges(stack, counted, findings.at("network"))
    plan = Plan(
        stack=stack,
        apis=plan_apis(stack, teams),
        pools=pools,
        job_head_nodes=job_head_nodes,
        charts=charts,
        firewall=plan_firewall(stack, charts.values()),
        datasets=datasets,
        teams={team.name: team for team in teams},
        shares=plan_shares(stack, pools, teams, findings),
        warnings=[],
    )
    _check_across_teams(plan, findings)
    check_room_to_roll(plan.teams, findings)
    check_ray_upgrades(pools, charts.values(), teams, findings)
    check_limits(stack, plan.apis, list(pools.values()), teams, findings)
    check_maintenance(stack, teams, findings.at("cluster", "maintenance"))
    check_api_limits(stack, pools.values(), teams, findings)
    return plan


def _check_stack(stack: Stack, findings: Findings) -> None:
    cluster = stack.cluster
    if stack.region not in catalog.regions():
        hint = did_you_mean(stack.region, catalog.regions())
        findings.at("gcp:region").warn(f"the catalog has no region {stack.region}.{hint}")
    if stack.region not in (stack.location, catalog.region_of(stack.location)):
        findings.at("cluster", "location").error(
            f"{stack.location} is outside {stack.region}. Use that region, or one of its zones."
        )
    elif stack.autopilot and stack.location != stack.region:
        findings.at("cluster", "location").error("Autopilot is always regional. Remove this.")
    if stack.autopilot and cluster.serial_port_logging is False:
        findings.at("cluster", "serialPortLogging").error(
            "Autopilot makes no nodes without serial port logging. Remove this, or set "
            "cluster.mode: standard."
        )
    check_authorized_networks(stack, findings.at("cluster", "authorizedNetworks"))
    if stack.kms_key and stack.kms_key.split("/")[3] != stack.region:
        findings.at("kmsKey").error(
            f"the key must be in {stack.region}, like everything that it encrypts. Name a key in "
            "that region."
        )
    if stack.iap:
        at = findings.at("iap", "clientSecret")
        check_secret(stack.secrets, stack.iap.client_secret.secret, at)
    if not stack.network.policies:
        findings.at("network", "policies").warn(
            "without network policies, every pod can reach every team's Ray ports and services. "
            "Remove this to isolate the teams."
        )
    if cluster.existing:
        _check_existing_cluster(stack, findings)


def _check_existing_cluster(stack: Stack, findings: Findings) -> None:
    fields = type(stack.cluster).model_fields
    for field in stack.cluster.model_fields_set - {"existing", "mode", "location", "system_pool"}:
        findings.at("cluster", str(fields[field].alias)).error(
            "gke-ml changes nothing on an existing cluster. Remove it."
        )
    for name, team in stack.teams.items():
        if team.database and not team.database.existing and not stack.network.existing:
            findings.at("teams", name, "database").error(
                "a database needs an address in the cluster's VPC. Name that VPC in "
                "network.existing."
            )


def _check_across_teams(plan: Plan, findings: Findings) -> None:
    owners = plan.repository_owners
    for name, team in plan.teams.items():
        on_cloud_run = {(service.key, service.name) for service in team.cloud_run}
        for path, image in named_images(team.scope.settings):
            on_nodes = path[:2] not in on_cloud_run
            if image and on_nodes and (problem := pull_problem(image, plan.stack, owners)):
                findings.at("teams", name, *path, "image").warn(problem)
            if image and (problem := foreign_image_problem(image, team.scope, owners)):
                findings.at("teams", name, *path, "image").error(problem)
            elif image and not is_pinned(image):
                findings.at("teams", name, *path, "image").warn(
                    "this image can change from one pod to the next, so the policy pack refuses "
                    "it. Give it a version tag or a digest."
                )
    for name, pool in plan.pools.items():
        usages = [usage for usage in plan.usages if usage.pool.name == name]
        needed = nodes_for(usages, idle=False)
        if needed > pool.max_nodes and not pool.is_system and overfills(usages):
            findings.at("pools", name).warn(
                f"its workloads could ask for {needed} nodes at once, and it has at most "
                f"{pool.max_nodes}. Some pods would wait. Raise the pool's {pool.limit_key}, or "
                "lower the workloads' maxReplicas or maxInstances."
            )
