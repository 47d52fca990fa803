"""Plans a service's Knative Services, and the Route that divides requests among them.

A Knative Service has one template and routes only to its own revisions, so a split could not be
made in one `up`. Each revision is a Service instead, and the proxy calls a Route of its own.

A Route whose new targets are not all ready goes on sending requests to its old ones, and keeps
them running. So no edit drops a request while the old targets exist. That is why a service with
`image` has the Route too, and why one with `revisions` keeps the Service that `image` would use.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.manifests.core import ContainerOptions, HttpGet
from gke_ml.plan.manifests.knative import RevisionSpec, ServiceSpec, TrafficTarget
from gke_ml.plan.pods.template import PodPlan
from gke_ml.plan.rounding import ceil_div
from gke_ml.plan.scope import TeamContext
from gke_ml.plan.workloads.revisions import GPU_STARTUP_SECONDS, LIVENESS
from gke_ml.spec.workloads import Service

_STARTUP_SECONDS = 600
_STARTUP_PERIOD_SECONDS = 2
_NO_FIRST_POD = {"autoscaling.knative.dev/initial-scale": "0"}


@dataclass(frozen=True)
class Routing:
    specs: dict[str, ServiceSpec]
    standby: ServiceSpec | None
    host: str
    traffic: list[TrafficTarget]


def plan_routing(
    scope: TeamContext,
    name: str,
    settings: Service,
    pods: Mapping[str | None, PodPlan],
    findings: Findings,
) -> Routing:
    """`pods` are by revision, oldest first, or under None for a service with `image`."""
    specs, standby, route = {}, None, f"{name}-split"
    traffic: list[TrafficTarget] = []
    for label, pod in pods.items():
        each = f"{name}-{label}" if label else name
        percent = settings.revisions[label].traffic if label else 100
        specs[each] = _spec(settings, pod, settings.min_instances if percent else 0)
        # A target that is not ready blocks the whole Route, even at 0%.
        if percent:
            traffic.append({"configurationName": each, "percent": percent})
    if route in specs:
        raise RefusedError(
            "a revision cannot be named `split`, which gke-ml uses for the Knative Route. Rename "
            "that revision."
        )
    # A stack may have been deployed with another service under one of these names.
    taken = _names_of_others(scope, name)
    if not settings.revisions and route in taken:
        route, traffic = name, []
    if settings.revisions and not taken & _with_first_revision(name):
        standby = _spec(settings, next(iter(pods.values())), 0)
        standby["template"]["metadata"]["annotations"] |= _NO_FIRST_POD
    services = [*specs, name] if standby else specs
    for claimed in sorted({route}.union(*map(_with_first_revision, services))):
        findings.claim("Service", f"{scope.namespace.name}/{claimed}")
    return Routing(specs, standby, route, traffic)


def _with_first_revision(service: str) -> set[str]:
    """The Kubernetes Services that Knative makes for one of its own."""
    return {service, f"{service}-00001", f"{service}-00001-private"}


def _names_of_others(scope: TeamContext, name: str) -> set[str]:
    taken = set()
    on_gke = {k: each for k, each in scope.settings.services.items() if each.platform == "gke"}
    for other, settings in (*on_gke.items(), *scope.settings.models.items()):
        if other != name:
            services = [f"{other}-{label}" for label in settings.revisions] or [other]
            taken |= {other, *([f"{other}-split"] if settings.revisions else [])}
            taken.update(*map(_with_first_revision, services))
    return taken


def startup_seconds(settings: Service, *, has_accelerators: bool) -> int:
    default = GPU_STARTUP_SECONDS if has_accelerators else _STARTUP_SECONDS
    return settings.startup_timeout_seconds or default


def probes(settings: Service, startup: int) -> ContainerOptions:
    """Without `healthPath`, Knative counts an instance as ready once its port is open."""
    if not settings.health_path:
        return {}
    get: HttpGet = {"path": settings.health_path, "port": settings.port}
    return {
        "startupProbe": {
            "httpGet": get,
            "periodSeconds": _STARTUP_PERIOD_SECONDS,
            "timeoutSeconds": _STARTUP_PERIOD_SECONDS,
            "failureThreshold": ceil_div(startup, _STARTUP_PERIOD_SECONDS),
        },
        # Without a period Knative would allow 100 ms for an answer, which a busy server misses.
        "readinessProbe": {
            "httpGet": get,
            "periodSeconds": 5,
            "timeoutSeconds": 5,
            "failureThreshold": 3,
        },
        "livenessProbe": {**LIVENESS, "httpGet": get},
    }


def _spec(settings: Service, pod: PodPlan, min_instances: int) -> ServiceSpec:
    metadata = pod.template["metadata"]
    deadline = startup_seconds(settings, has_accelerators=bool(pod.size.accelerators))
    scaling = {
        "autoscaling.knative.dev/min-scale": str(min_instances),
        "autoscaling.knative.dev/max-scale": str(settings.max_instances),
        "serving.knative.dev/progress-deadline": f"{deadline}s",
    }
    spec: RevisionSpec = {
        **pod.template["spec"],
        "containerConcurrency": settings.concurrency,
        "timeoutSeconds": settings.timeout_seconds,
        # Otherwise an answer that does not stream is cut at 300 s, whatever the timeout.
        "responseStartTimeoutSeconds": settings.timeout_seconds,
    }
    metadata = metadata | {"annotations": metadata["annotations"] | scaling}
    return {"template": {"metadata": metadata, "spec": spec}}
