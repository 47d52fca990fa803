"""Plans notebooks."""

from dataclasses import dataclass, replace
from typing import final

from gke_ml.plan import names
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.grants import Grant, role_grants
from gke_ml.plan.hardware.pools import PoolPlan, find_pool
from gke_ml.plan.hardware.resources import GIB, Resources
from gke_ml.plan.manifests.core import StatefulSetSpec
from gke_ml.plan.networking.rules import GOOGLE_LOAD_BALANCER, Flow, Pods, PolicyPlan
from gke_ml.plan.pods import ray_tokens
from gke_ml.plan.pods.template import PodPlan, PodRequest, check_secrets, plan_pod, selector_of
from gke_ml.plan.pods.usage import Usage, check_standing
from gke_ml.plan.pods.warnings import check_variables
from gke_ml.plan.scope import TeamContext
from gke_ml.plan.volumes import DiskMount
from gke_ml.plan.workloads.entries import EntryPlan, plan_entry, public_name
from gke_ml.plan.workloads.protocol import Needs, Outline
from gke_ml.spec.quantity import format_mib
from gke_ml.spec.workloads import Notebook

IMAGE = "quay.io/jupyter/scipy-notebook:2026-10-12"
PORT = 8888

_HOME = "/home/jovyan"
_ON_SYSTEM_POOL = Resources(1000, 4 * GIB)
_CONSTANT_TOKENS = ("JUPYTER_TOKEN", "JUPYTER_TOKEN_FILE")


@final
@dataclass(frozen=True)
class NotebookPlan:
    name: str
    object_name: str
    settings: Notebook
    pod: PodPlan
    home_disk_type: str
    entry: EntryPlan | None
    ray_clusters: tuple[str, ...] = ()
    """Those whose tokens it gets."""

    key = "notebooks"
    kind = "notebook"
    proxies = apis = callers = ()
    restarts_on = load_balancer = None

    @property
    def home_size(self) -> str:
        return format_mib(self.settings.home_size)

    @property
    def replicas(self) -> int:
        return 0 if self.settings.stopped else 1

    @property
    def entries(self) -> dict[str, EntryPlan]:
        return {"url": self.entry} if self.entry else {}

    @property
    def outline(self) -> Outline:
        return Outline((f"notebook {self.name}",), (self.pod.pool.name,), public_name(self.entry))

    @property
    def stateful_set(self) -> StatefulSetSpec:
        return {
            "replicas": self.replicas,
            "serviceName": self.object_name,
            # The default policy never replaces a pod that is stuck on a bad image.
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": selector_of("notebook", self.name)},
            "template": self.pod.template,
        }

    @property
    def token_role(self) -> str:
        return f"ray-tokens:{self.name}"

    @property
    def token_list(self) -> str:
        """The ConfigMap that names its Ray clusters."""
        return _token_list(self.name)

    def usages(self, team: str) -> list[Usage]:
        return [Usage(team, f"notebook {self.name}", self.pod, self.replicas, self.replicas)]

    def grants(self, scope: TeamContext) -> list[Grant]:
        namespace = scope.namespace.name
        reader = ("ServiceAccount", f"{namespace}/{self.pod.kubernetes_account}")
        return role_grants(namespace, self.token_role, [reader] if self.ray_clusters else [])

    def access(self, scope: TeamContext) -> dict[str, str]:
        kubectl, pod = f"kubectl --namespace {scope.namespace.name}", f"{self.object_name}-0"
        return {
            "portForward": f"{kubectl} port-forward pod/{pod} {PORT}",
            "token": f"{kubectl} exec {pod} --container notebook -- jupyter server list",
        }


def needs(name: str, settings: Notebook) -> Needs:
    from_iap = Flow(GOOGLE_LOAD_BALANCER, [PORT])
    policy = PolicyPlan(f"notebook.{name}", Pods(selector_of("notebook", name)), [from_iap])
    return Needs(charts=[], policies=[policy] if settings.domain else [], firewall=[])


def plan_notebook(
    scope: TeamContext, pools: dict[str, PoolPlan], name: str, findings: Findings
) -> NotebookPlan:
    settings = scope.settings.notebooks[name]
    check_secrets(scope, settings.env, findings)
    check_variables(scope, settings.env, findings)
    for variable in settings.env.keys() & set(_CONSTANT_TOKENS):
        findings.at("env", variable).error("Jupyter makes a new token at each start. Remove it.")
    pool = find_pool(pools, settings.pool, findings)
    check_standing(pool, "a notebook")
    if len(disk_types := sorted({step.node.machine.boot_disk for step in pool.steps})) > 1:
        raise RefusedError(
            f"the steps of pool {pool.name} take different disks ({', '.join(disk_types)}), so the "
            "notebook's disk could not attach to all of the pool's nodes. Use a pool whose "
            "machines take the same type."
        )
    object_name = f"{name}-notebook"
    env = {"HOME": _HOME, **ray_tokens.ENVIRONMENT}
    request = PodRequest(
        workload="notebook",
        name=name,
        settings=settings,
        image=settings.image or names.mirrored(scope.stack, IMAGE),
        default_size=_ON_SYSTEM_POOL if pool.is_system else None,
        default_gpus=1,
        # As arguments, so that an image's entrypoint can still activate its environment.
        args=["jupyter", "lab", "--ip=0.0.0.0", f"--port={PORT}", "--no-browser", "--allow-root"],
        env={**env, **settings.env},
        security=settings.security_context,
        volumes=[DiskMount("home", _HOME, object_name), *ray_tokens.volumes(_token_list(name))],
        sidecars=[ray_tokens.sidecar(scope)],
        container={
            "workingDir": _HOME,
            "ports": [{"name": "http", "containerPort": PORT}],
            "readinessProbe": {"httpGet": {"path": "/api", "port": PORT}},
        },
    )
    try:
        pod = plan_pod(scope, pool, replace(request, added_by_operator=ray_tokens.SIZE), findings)
    except RefusedError:
        # A stated size may fill the node. The sidecar then lives in the margin for GKE's own pods.
        pod = plan_pod(scope, pool, request, findings)
    entry = None
    if settings.domain:
        entry = plan_entry(
            scope,
            findings,
            name=object_name,
            selector=selector_of("notebook", name),
            port=PORT,
            health_path="/api",
            domain=settings.domain,
        )
    disk_type, clusters = pool.node.machine.boot_disk, tuple(sorted(scope.settings.ray))
    return NotebookPlan(name, object_name, settings, pod, disk_type, entry, clusters)


def _token_list(notebook: str) -> str:
    return f"gke-ml.ray-tokens.{notebook}"
