"""Plans the pods of a Ray cluster: its head, with the autoscaler, and its workers."""

from dataclasses import replace

from gke_ml.plan import names
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import PoolPlan
from gke_ml.plan.hardware.resources import GIB, Resources
from gke_ml.plan.manifests.core import VolumeMount
from gke_ml.plan.manifests.ray import AutoscalerOptions
from gke_ml.plan.pods import containers
from gke_ml.plan.pods.template import PodPlan, PodRequest, plan_pod
from gke_ml.plan.scope import TeamContext
from gke_ml.plan.volumes import ProjectedMount
from gke_ml.plan.workloads.ray_health import (
    AUTOSCALER_ENVIRONMENT,
    DASHBOARD_PORT,
    HEAD_ENVIRONMENT,
    LEAST_CPU_LIMIT_MILLIS,
    head_probes,
)
from gke_ml.plan.workloads.ray_images import stock_image
from gke_ml.plan.workloads.ray_nodes import host_command
from gke_ml.spec.workloads import RaySettings, WorkerGroup

CLIENT_PORT = 10001
SERVE_PORT = 8000
METRICS_PORT = 8080
HEAD_METRICS_PORTS = {"as-metrics": 44217, "dash-metrics": 44227}

_HEAD_SIZE = Resources(1000, 6 * GIB)
_AUTOSCALER_SIZE = Resources(500, 512, 100)
_LEAST_HEAD_MIB = 4 * GIB
_LEAST_WORKER_MIB = 1 * GIB

# Ray Client's server forks for each new client, and gRPC's fork handlers crash about one child in
# fifteen before it can exec: https://github.com/ray-project/ray/issues/63202
_CLIENT_ENVIRONMENT = {"GRPC_ENABLE_FORK_SUPPORT": "0"}

# Mounted only in the autoscaler. Drivers run in the head's main container, and with this token
# whoever may submit a job could patch every pod of the team.
_KUBERNETES_TOKEN = ProjectedMount(
    "kubernetes-token",
    path=None,
    sources=[
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt"}},
    ],
)
_TOKEN_MOUNT: VolumeMount = {
    "name": _KUBERNETES_TOKEN.volume,
    "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
    "readOnly": True,
}


def _request(
    scope: TeamContext, pool: PoolPlan, name: str, settings: RaySettings, standing: bool
) -> PodRequest:
    # From Ray 2.61, metrics need the token too; the network policies guard those ports.
    env = {"RAY_AUTH_SKIP_METRICS": "1"}
    if scope.stack.network.policies:
        # `serve.run` would listen on loopback. Serve has no token, so only policies can guard it.
        env["RAY_SERVE_DEFAULT_HTTP_HOST"] = "0.0.0.0"
    return PodRequest(
        workload="ray" if standing else "ray-job",
        name=name,
        settings=settings.head,
        image=settings.image or names.mirrored(scope.stack, stock_image(pool, settings.version)),
        env={**env, **settings.env},
        labels=settings.pod_labels,
        security=settings.security_context,
        reads_ray_logs=scope.stack.monitoring is not None,
    )


def plan_head(
    scope: TeamContext,
    pool: PoolPlan,
    name: str,
    settings: RaySettings,
    findings: Findings,
    *,
    standing: bool,
) -> PodPlan:
    if pool.node.accelerator or pool.capacities != {"on-demand"}:
        raise RefusedError(
            f"losing the head ends every job, so it needs on-demand CPU nodes, which pool "
            f"{pool.name} does not {'always ' if pool.chain else ''}have. "
            "Leave pool out, or name such a pool."
        )
    if settings.head.memory and settings.head.memory < _LEAST_HEAD_MIB:
        raise RefusedError(
            "with less than 4Gi, Ray's own processes can run out of memory. Raise memory."
        )
    # A head that declares any port gets a Service with only those.
    ports = {
        "gcs-server": 6379,
        "dashboard": DASHBOARD_PORT,
        "client": CLIENT_PORT,
        "serve": SERVE_PORT,
        "metrics": METRICS_PORT,
        **HEAD_METRICS_PORTS,
    }
    request = _request(scope, pool, name, settings, standing)
    for_clients = _CLIENT_ENVIRONMENT if standing else {}
    request = replace(
        request,
        default_size=_HEAD_SIZE,
        added_by_operator=_AUTOSCALER_SIZE if standing else Resources(),
        kubernetes_account=scope.head_account if standing else None,
        env={**HEAD_ENVIRONMENT, **for_clients, **_dashboard_links(scope), **request.env},
        volumes=[_KUBERNETES_TOKEN] if standing else [],
        least_cpu_limit_millis=LEAST_CPU_LIMIT_MILLIS,
        container={
            "ports": [{"name": n, "containerPort": port} for n, port in ports.items()],
            **head_probes(standing=standing),
        },
        # A RayJob's cluster goes when it ends, and its logs would go with it.
        reads_ray_logs=request.reads_ray_logs or not standing,
        # A new head would not know the job, and KubeRay would submit it again, without end.
        runs_once=not standing,
    )
    return plan_pod(scope, pool, request, findings)


def plan_worker(
    scope: TeamContext,
    pool: PoolPlan,
    name: str,
    settings: RaySettings,
    workers: WorkerGroup,
    findings: Findings,
    *,
    standing: bool,
) -> PodPlan:
    request = _request(scope, pool, name, settings, standing)
    env = {**request.env, **workers.env}
    request = replace(
        request,
        settings=workers,
        image=workers.image or request.image,
        command=host_command(pool.node, env),
        env=env,
        container={"ports": [{"name": "metrics", "containerPort": METRICS_PORT}]},
    )
    pod = plan_pod(scope, pool, request, findings)
    if pod.size.main.memory_mib < _LEAST_WORKER_MIB:
        raise RefusedError(
            f"a worker would have {pod.size.main.memory_mib}Mi, and Ray needs 1Gi. Raise memory, "
            "or use larger machines with fewer workers on each."
        )
    return pod


def _dashboard_links(scope: TeamContext) -> dict[str, str]:
    if (monitoring := scope.stack.monitoring) is None:
        return {}
    links = {
        "RAY_GRAFANA_HOST": monitoring.grafana_url,
        "RAY_GRAFANA_IFRAME_HOST": monitoring.grafana_browser_url or monitoring.grafana_url,
        "RAY_PROMETHEUS_HOST": monitoring.prometheus_url,
    }
    return {variable: url for variable, url in links.items() if url}


def autoscaler_options(settings: RaySettings) -> AutoscalerOptions:
    return {
        "version": "v2",
        "idleTimeoutSeconds": settings.idle_timeout_seconds,
        "env": containers.environment(AUTOSCALER_ENVIRONMENT),
        "resources": containers.requirements(_AUTOSCALER_SIZE),
        "volumeMounts": [_TOKEN_MOUNT],
        "securityContext": containers.security_context(settings.security_context),
    }
