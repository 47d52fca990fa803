"""Access from outside."""

import json
from collections import ChainMap
from collections.abc import Iterator, Mapping

from ..inputs import Fields
from ..model import Resource, Stack, dig, is_set, rule, stack_rule
from . import shapes
from .shapes import address, annotation

_SERVICE, _INGRESS = "core/Service", "networking.k8s.io/Ingress"
_BACKEND_CONFIG = "cloud.google.com/BackendConfig"
_FRONTEND_CONFIG = "networking.gke.io/FrontendConfig"
_ROUTE = "gateway.networking.k8s.io/HTTPRoute"
_BACKEND_POLICY = "networking.gke.io/GCPBackendPolicy"
_INTERNAL = ("networking.gke.io/load-balancer-type", "cloud.google.com/load-balancer-type")


def _openings(service: Fields, service_type: str | None = None) -> Iterator[str]:
    service_type = service_type or dig(service, "spec.type")
    if service_type == "NodePort":
        yield "a port on every node"
    if service_type == "LoadBalancer":
        annotations = dig(service, "metadata.annotations", {})
        is_internal = any(annotations.get(key, "").lower() == "internal" for key in _INTERNAL)
        if not is_internal and "internal" not in dig(service, "spec.loadBalancerClass", ""):
            yield "a public load balancer"
    if is_set(service, "spec.externalIPs"):
        yield "external addresses"


@rule(_SERVICE, f"{_SERVICE}Patch")
def no_public_service(service: Resource) -> Iterator[str]:
    """No Service has a public load balancer, a node port or an external address."""
    for opening in _openings(service.fields):
        yield (
            f"The Service opens {opening}, with no login. Make it a plain ClusterIP Service, and "
            "reach it through an Ingress with IAP or a port-forward."
        )


@rule(*shapes.RAY)
def ray_not_exposed(ray: Resource) -> Iterator[str]:
    """KubeRay is not asked for a public load balancer, a node port or an Ingress."""
    head = dig(shapes.ray_spec(ray), "headGroupSpec", {})
    # KubeRay puts both on the head's Service.
    annotations = ChainMap(
        dig(shapes.ray_spec(ray), "headServiceAnnotations", {}),
        dig(head, "headService.metadata.annotations", {}),
    )
    service = {"metadata": {"annotations": annotations}, "spec": dig(head, "headService.spec")}
    service_type = dig(head, "serviceType") or dig(head, "headService.spec.type")
    for opening in (
        *_openings(service, service_type),
        *_openings(ray.get("spec.serveService", {})),
    ):
        yield (
            f"Ray gets {opening}, which exposes it outside the cluster. Set its Service's type to "
            "ClusterIP."
        )
    if dig(head, "enableIngress"):
        yield "KubeRay would publish the dashboard with no IAP. Remove headGroupSpec.enableIngress."


@rule(*shapes.RAY, level="advisory")
def ray_requires_token(ray: Resource) -> Iterator[str]:
    """Ray asks its callers for a token."""
    if (spec := shapes.ray_spec(ray)) and dig(spec, "authOptions.mode") != "token":
        yield "Whoever reaches Ray's head can run code on it. Set authOptions.mode to token."


@rule("operator.knative.dev/KnativeServing")
def knative_not_exposed(serving: Resource) -> Iterator[str]:
    """Knative's Kourier gateway has no address outside the cluster."""
    path = "spec.ingress.kourier"
    if serving.get(f"{path}.enabled") and serving.get(f"{path}.service-type") != "ClusterIP":
        yield f"Kourier would serve everyone with no login. Set {path}.service-type to ClusterIP."


@rule("cloudrunv2.Service")
def cloud_run_requires_login(service: Resource) -> Iterator[str]:
    """A Cloud Run service checks its callers with IAM or IAP."""
    if service.get("invokerIamDisabled") and not service.get("iapEnabled"):
        yield "Anyone who reaches the service can call it. Remove invokerIamDisabled."


@rule("compute.BackendService", "compute.RegionBackendService")
def backend_service_has_iap(backend: Resource) -> Iterator[str]:
    """The backend of an external load balancer is behind IAP."""
    default = "EXTERNAL" if backend.kind == "compute.BackendService" else "INTERNAL"
    is_external = backend.get("loadBalancingScheme", default).startswith("EXTERNAL")
    if is_external and not backend.get("iap.enabled"):
        yield "The backend is open to the internet with no login. Set iap.enabled to true."


def _backends(ingress: Resource) -> Iterator[Fields]:
    if default := ingress.get("spec.defaultBackend.service"):
        yield default
    for host in ingress.get("spec.rules", []):
        for path in dig(host, "http.paths", []):
            if backend := dig(path, "backend.service"):
                yield backend


def _backend_config_name(service: Resource, port: Fields) -> str | None:
    text = annotation(service, "cloud.google.com/backend-config") or annotation(
        service, "beta.cloud.google.com/backend-config"
    )
    try:
        choice = json.loads(text or "{}")
    except ValueError:
        return None
    # The Ingress and the annotation may each give the port's name or its number.
    name, number = dig(port, "name"), dig(port, "number")
    for offered in service.get("spec.ports", []):
        if offered.get("port") == number or (name and offered.get("name") == name):
            name, number = offered.get("name"), offered.get("port")
    by_port = dig(choice, "ports", {})
    found = by_port.get(name) or by_port.get(str(int(number or 0))) or dig(choice, "default")
    return str(found) if found else None


def _is_served_by_gke(ingress: Resource) -> bool:
    # GKE ignores ingressClassName, but another controller may answer to it.
    name = annotation(ingress, "kubernetes.io/ingress.class")
    return bool((name or ingress.get("spec.ingressClassName", "gce")).startswith("gce"))


def _by_address(stack: Stack, kind: str) -> Mapping[tuple[str, str], Resource]:
    return {address(resource): resource for resource in stack.of(kind)}


@stack_rule(_INGRESS, _SERVICE, _BACKEND_CONFIG)
def ingress_has_iap(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """Every backend of an Ingress is behind IAP."""
    if not (ingresses := stack.of(_INGRESS)):
        return
    services, configs = _by_address(stack, _SERVICE), _by_address(stack, _BACKEND_CONFIG)
    for ingress in ingresses:
        if not _is_served_by_gke(ingress):
            yield ingress, "Only GKE's own load balancer applies IAP. Use the Ingress class gce."
            continue
        namespace = ingress.get("metadata.namespace", "default")
        for backend in _backends(ingress):
            name = backend["name"]
            if not (service := services.get((namespace, name))):
                message = (
                    f"The backend {name} is not a Service of this stack, so nothing shows that it "
                    "has IAP. Declare the Service and its BackendConfig here."
                )
                yield ingress, message
                continue
            config_name = _backend_config_name(service, dig(backend, "port", {}))
            config = configs.get((namespace, config_name)) if config_name else None
            if not config or config.get("spec.iap.enabled") is not True:
                message = (
                    f"The backend {name} is served with no login. Declare a BackendConfig with "
                    "iap.enabled, and name it in the Service's annotation "
                    "cloud.google.com/backend-config."
                )
                yield ingress, message


@stack_rule(_ROUTE, _BACKEND_POLICY)
def route_has_iap(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """Every backend of a Gateway's HTTPRoute is behind IAP."""
    guarded = {
        (policy.get("metadata.namespace", "default"), policy.get("spec.targetRef.name"))
        for policy in stack.of(_BACKEND_POLICY)
        if policy.get("spec.default.iap.enabled") is True
    }
    for route in stack.of(_ROUTE):
        namespace = route.get("metadata.namespace", "default")
        for backend in (b for r in route.get("spec.rules", []) for b in dig(r, "backendRefs", [])):
            if (dig(backend, "namespace", namespace), name := backend["name"]) not in guarded:
                message = (
                    f"The backend {name} is served with no login. Declare a GCPBackendPolicy for "
                    "it with default.iap.enabled."
                )
                yield route, message


@stack_rule(_INGRESS, _FRONTEND_CONFIG, checkov=[4])
def ingress_has_tls_policy(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """An external Ingress has an SSL policy, without which it accepts TLS 1.0."""
    configs = _by_address(stack, _FRONTEND_CONFIG)
    key = "networking.gke.io/v1beta1.FrontendConfig"
    for ingress in filter(_is_served_by_gke, stack.of(_INGRESS)):
        if annotation(ingress, "kubernetes.io/ingress.class") in (None, "gce"):
            name = annotation(ingress, key)
            namespace = ingress.get("metadata.namespace", "default")
            config = configs.get((namespace, name)) if name else None
            if not config or not config.has("spec.sslPolicy"):
                message = (
                    "The load balancer accepts TLS 1.0. Declare a FrontendConfig with an "
                    f"sslPolicy, and name it in the annotation {key}."
                )
                yield ingress, message
