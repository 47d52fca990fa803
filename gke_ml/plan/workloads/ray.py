"""Plans Ray clusters: standing ones, and those that a RayJob brings along."""

import json
import shlex
from dataclasses import dataclass
from typing import final

from gke_ml.plan import names
from gke_ml.plan.findings import AlreadyReportedError, Findings, RefusedError
from gke_ml.plan.grants import Grant, role_grants
from gke_ml.plan.hardware.pools import PoolPlan, find_pool
from gke_ml.plan.manifests.ray import RayClusterSpec, Replicas, WorkerGroupSpec
from gke_ml.plan.networking.rules import FirewallRule
from gke_ml.plan.pods.template import PodPlan, check_secrets
from gke_ml.plan.pods.usage import Usage, check_fits_pool, check_standing, most_replicas
from gke_ml.plan.pods.warnings import check_variables
from gke_ml.plan.scope import TeamContext
from gke_ml.plan.workloads.entries import EntryPlan, plan_entry, public_name
from gke_ml.plan.workloads.protocol import Needs, Outline
from gke_ml.plan.workloads.ray_flows import HEAD_PORTS, cluster_policies
from gke_ml.plan.workloads.ray_health import DASHBOARD_PORT, HEAD_START_PARAMS
from gke_ml.plan.workloads.ray_images import check_python, stock_image, version_problem
from gke_ml.plan.workloads.ray_nodes import RayNode, plan_node
from gke_ml.plan.workloads.ray_pods import (
    CLIENT_PORT,
    HEAD_METRICS_PORTS,
    METRICS_PORT,
    SERVE_PORT,
    autoscaler_options,
    plan_head,
    plan_worker,
)
from gke_ml.spec import Stack
from gke_ml.spec.workloads import RayCluster, RaySettings, SecretRef, WorkerGroup

# With the names that the first release defined here, and that sibling modules now hold.
__all__ = [
    "CLIENT_PORT",
    "DASHBOARD_PORT",
    "HEAD_METRICS_PORTS",
    "METRICS_PORT",
    "SERVE_PORT",
    "SET_BY_KUBERAY",
    "TOKEN_KEY",
    "GroupPlan",
    "RayPlan",
    "cluster_spec",
    "head_selector",
    "needs",
    "plan_head",
    "plan_ray",
    "plan_worker",
    "restart_command",
    "stock_image",
    "version_problem",
]

TOKEN_KEY = "auth_token"

_FIRST_JOB = "import ray; ray.init(); print(ray.cluster_resources())"
# KubeRay's own group name for the head, which its autoscaler would confuse with a worker group.
_HEAD_GROUP = "headgroup"
SET_BY_KUBERAY = (
    "RAY_AUTH_MODE",
    "RAY_AUTH_TOKEN",
    "RAY_REDIS_ADDRESS",
    "RAY_enable_autoscaler_v2",
    "REDIS_USERNAME",
)


@dataclass(frozen=True)
class GroupPlan:
    name: str
    pod: PodPlan
    node: RayNode
    min_replicas: int
    max_replicas: int


@final
@dataclass(frozen=True)
class RayPlan:
    name: str
    settings: RaySettings
    head: PodPlan
    groups: tuple[GroupPlan, ...]
    dashboard: EntryPlan | None

    key = "ray"
    kind = "Ray cluster"
    load_balancer = None
    proxies = apis = ()

    @property
    def head_service(self) -> str:
        return f"{self.name}-head-svc"

    @property
    def entries(self) -> dict[str, EntryPlan]:
        return {"dashboard": self.dashboard} if self.dashboard else {}

    @property
    def callers(self) -> list[str]:
        allow = self.settings.allow
        return [*(f"namespace {name}" for name in allow.namespaces), *map(str, allow.cidrs)]

    @property
    def restarts_on(self) -> RayClusterSpec:
        return cluster_spec(self)

    @property
    def outline(self) -> Outline:
        pods = [group.pod for group in self.groups] or [self.head]
        pools = tuple(sorted({pod.pool.name for pod in pods}))
        return Outline((f"Ray {self.name}",), pools, public_name(self.dashboard))

    def usages(self, team: str) -> list[Usage]:
        return [
            Usage(team, f"Ray {self.name} head", self.head, 1, 1),
            *(
                Usage(
                    team,
                    f"Ray {self.name} workers {group.name}",
                    group.pod,
                    group.min_replicas * group.pod.pool.node.hosts,
                    group.max_replicas * group.pod.pool.node.hosts,
                )
                for group in self.groups
            ),
        ]

    @property
    def token_readers(self) -> list[str]:
        """RBAC's groups for the namespaces that may call it."""
        return [f"system:serviceaccounts:{name}" for name in sorted(self.settings.allow.namespaces)]

    def grants(self, scope: TeamContext) -> list[Grant]:
        groups = [("Group", group) for group in self.token_readers]
        return role_grants(scope.namespace.name, f"token:{self.name}", groups)

    def access(self, scope: TeamContext) -> dict[str, str]:
        kubectl = f"kubectl --namespace {scope.namespace.name}"
        service = f"{self.head_service}.{scope.namespace.name}.svc"
        token = token_command(scope.namespace.name, self.name)
        access = {
            "address": f"http://{service}.cluster.local:{DASHBOARD_PORT}",
            "clientAddress": f"ray://{service}.cluster.local:{CLIENT_PORT}",
            "token": token,
            "portForward": f"{kubectl} port-forward service/{self.head_service} {DASHBOARD_PORT}",
            "submit": f'RAY_AUTH_MODE=token RAY_AUTH_TOKEN="$({token})" ray job submit '
            f"--address http://localhost:{DASHBOARD_PORT} -- python -c {shlex.quote(_FIRST_JOB)}",
            "restart": restart_command(scope.namespace.name, self.name),
            "podSettings": self._pods_version(),
        }
        if self.settings.allow.cidrs and (domain := names.vpc_dns_domain(scope.stack)):
            access["vpcAddress"] = f"http://{service}.{domain}:{DASHBOARD_PORT}"
        elif self.settings.allow.cidrs:
            access["headIp"] = (
                f"{kubectl} get raycluster {self.name} -o jsonpath='{{.status.head.podIP}}'"
            )
        return access

    def _pods_version(self) -> str:
        """Changes exactly when the pods' settings do, so that `up` shows what that means."""
        groups = ([g.pod.template, g.node.labels, g.node.start_params] for g in self.groups)
        version = names.digest(json.dumps([self.head.template, *groups], sort_keys=True))
        if self.settings.restart_on_change:
            return f"{version}: a change recreates every pod, which ends running jobs"
        return f"{version}: a change reaches only new pods, until you run the restart command"


def needs(stack: Stack, name: str, settings: RayCluster) -> Needs:
    cidrs = tuple(map(str, settings.allow.cidrs))
    return Needs(
        charts=["kuberay-operator"],
        policies=cluster_policies(stack, name, settings),
        firewall=[FirewallRule("ray-callers", cidrs, (SERVE_PORT, *HEAD_PORTS))] if cidrs else [],
    )


def token_command(namespace: str, secret: str) -> str:
    field = f"jsonpath='{{.data.{TOKEN_KEY}}}'"
    return f"kubectl --namespace {namespace} get secret {secret} -o {field} | base64 -d"


def restart_command(namespace: str, cluster: str) -> str:
    return f"kubectl --namespace {namespace} delete pods --selector ray.io/cluster={cluster}"


def head_selector(cluster: str) -> dict[str, str]:
    return {"ray.io/cluster": cluster, "ray.io/node-type": "head"}


def plan_ray(
    scope: TeamContext, pools: dict[str, PoolPlan], name: str, findings: Findings
) -> RayPlan:
    settings = scope.settings.ray[name]
    _check_callers(scope, settings, findings.at("allow"))
    for service in (f"{name}-head-svc", f"{name}-headless"):
        findings.claim("Service", f"{scope.namespace.name}/{service}")
    return plan_cluster(scope, pools, name, settings, head_selector(name), findings)


def plan_cluster(
    scope: TeamContext,
    pools: dict[str, PoolPlan],
    name: str,
    settings: RaySettings,
    head_labels: dict[str, str],
    findings: Findings,
) -> RayPlan:
    """The pods and the dashboard of a Ray cluster or a Ray service."""
    _check_environment(scope, settings.env, findings)
    for image in {settings.image, *(workers.image for workers in settings.workers.values())}:
        if problem := version_problem(image, settings.version):
            findings.error(f"{problem} Set version to the image's, which must be 2.52.0 or later.")
    head = None
    with findings.entry("head") as entry:
        pool = find_pool(pools, settings.head.pool, entry)
        head = plan_head(scope, pool, name, settings, entry, standing=True)
    groups = []
    for group, workers in sorted(settings.workers.items()):
        with findings.entry("workers", group) as entry:
            if group == _HEAD_GROUP:
                raise RefusedError("KubeRay uses that name for the head. Rename the group.")
            _check_environment(scope, workers.env, entry)
            check_python(settings.image, workers.image, entry.at("image"))
            pool = find_pool(pools, workers.pool, entry)
            check_standing(pool, "a long-running Ray cluster", takes_slices=True)
            pod = plan_worker(scope, pool, name, settings, workers, entry, standing=True)
            node = plan_node(group, workers, pod, settings.version, entry)
            _check_ceiling(scope.stack, workers, pool, entry)
            groups.append(_group(scope, group, workers, pod, node))
    if not settings.workers:
        findings.warn("has no workers, and the head runs no tasks. Add a group under workers.")
    dashboard = None
    if settings.dashboard:
        dashboard = plan_entry(
            scope,
            findings.at("dashboard"),
            name=f"{name}-dashboard",
            selector=head_labels,
            port=DASHBOARD_PORT,
            health_path="/api/gcs_healthz",
            domain=settings.dashboard.domain,
            guests=settings.dashboard.members,
        )
    if head is None:
        raise AlreadyReportedError
    return RayPlan(name, settings, head, tuple(groups), dashboard)


def _check_environment(
    scope: TeamContext, env: dict[str, str | SecretRef], findings: Findings
) -> None:
    check_secrets(scope, env, findings)
    check_variables(scope, env, findings)
    for variable in env.keys() & set(SET_BY_KUBERAY):
        findings.at("env", variable).error("KubeRay manages this variable. Remove it.")


def _check_callers(scope: TeamContext, settings: RayCluster, findings: Findings) -> None:
    for cidr in settings.allow.cidrs:
        if cidr.prefixlen < 8:
            findings.error(f"{cidr} is most of the internet. Name the callers' own ranges.")
        elif cidr.overlaps(scope.stack.network.pod_range):
            findings.warn(f"{cidr} overlaps the pod range, but admits no pod. Use namespaces.")


def _check_ceiling(stack: Stack, workers: WorkerGroup, pool: PoolPlan, findings: Findings) -> None:
    if not pool.is_system or workers.max_replicas or stack.cluster.system_pool.max_nodes:
        return
    if stack.cluster.existing:
        findings.warn("this group can grow until the cluster is full. Set maxReplicas.")
        return
    other = ", or cluster.systemPool.maxNodes" if stack.makes_node_pools else ""
    raise RefusedError(
        "the system pool grows with its pods, so nothing limits this group's cost. Set "
        f"maxReplicas{other}."
    )


def most_workers(scope: TeamContext, pod: PodPlan) -> int:
    """The replicas that the pool and the team's quota hold."""
    most = most_replicas(pod)
    if pod.size.accelerators and (quota := scope.settings.quota_for(pod.pool.name)) is not None:
        slots = quota * pod.pool.shares_per_accelerator
        most = min(most, slots // (pod.size.accelerators * pod.pool.node.hosts))
    return most


def _group(
    scope: TeamContext, name: str, workers: WorkerGroup, pod: PodPlan, node: RayNode
) -> GroupPlan:
    ceiling = workers.max_replicas or most_workers(scope, pod)
    check_fits_pool(pod, ceiling, "maxReplicas")
    if workers.min_replicas > ceiling:
        raise RefusedError(
            f"minReplicas ({workers.min_replicas}) is above the most that this group can have "
            f"({ceiling}). Lower it."
        )
    return GroupPlan(name, pod, node, workers.min_replicas, ceiling)


def cluster_spec(ray: RayPlan, *, standing: bool = True) -> RayClusterSpec:
    """A RayCluster's spec. A standing one leaves `replicas` to the autoscaler."""
    spec: RayClusterSpec = {
        "rayVersion": ray.settings.version,
        "authOptions": {"mode": "token"},
        "headGroupSpec": {"rayStartParams": dict(HEAD_START_PARAMS), "template": ray.head.template},
        "workerGroupSpecs": [_group_spec(group, standing) for group in ray.groups],
    }
    if standing:
        spec["enableInTreeAutoscaling"] = True
        spec["autoscalerOptions"] = autoscaler_options(ray.settings)
        spec["upgradeStrategy"] = {"type": "Recreate" if ray.settings.restart_on_change else "None"}
    return spec


def _group_spec(group: GroupPlan, standing: bool) -> WorkerGroupSpec:
    fixed_size: Replicas = {} if standing else {"replicas": group.max_replicas}
    return {
        "groupName": group.name,
        **fixed_size,
        "minReplicas": group.min_replicas,
        "maxReplicas": group.max_replicas,
        "numOfHosts": group.pod.pool.node.hosts,
        "labels": group.node.labels,
        "rayStartParams": group.node.start_params,
        "template": group.pod.template,
    }
