"""Runs Knative Serving's real admission webhook beside a sandbox."""

import base64
import ssl

import httpx

from gke_ml.documents import merge
from gke_ml.plan.workloads.knative import IMAGES, VERSION
from gke_ml.sandbox.control_plane import credentials
from gke_ml.sandbox.gke import crds
from gke_ml.sandbox.home import LOOPBACK, free_ports
from gke_ml.sandbox.tools import golang, toolbox
from gke_ml.sandbox.waiting import wait_for
from tests.support.sandbox import KubeError

SERVING = "serving.knative.dev/v1"
PROCESS = "knative-webhook"

_MINOR, _PATCH = map(int, VERSION.split(".")[1:])
_PROGRAM = golang.GoProgram(
    name="knative-webhook",
    module="knative.dev/serving",
    version=f"v0.{_MINOR + 27}.{_PATCH}",  # Knative tags release 1.23 as v0.50 for Go
    package="knative.dev/serving/cmd/webhook",
)
# For its certificate and config. knative-serving is the stack's to make.
_NAMESPACE = "knative-under-test"
# What the webhook needs of the ConfigMaps that Knative ships, over which the operator writes ours.
_SHIPPED = {"autoscaler": {}, "deployment": {"queue-sidecar-image": IMAGES["queue-proxy"]}}
_REGISTRATION = "admissionregistration.k8s.io/v1"


def install():
    """The webhook's executable, built on first use."""
    return golang.build(_PROGRAM, toolbox.RAY_OPERATOR)


class Webhook:
    """It has no setting for its address, so its two ports are open on every one while it runs."""

    def __init__(self, sandbox, kube):
        self._sandbox, self._kube, self._config = sandbox, kube, None
        self._port, self._profiling_port = free_ports(2)
        crds.install(kube, crds.load(sandbox.home, "knative-operator"))
        kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE}})
        kube.apply(self._certificate())

    def configure(self, config):
        """Writes a KnativeServing's `config` to ConfigMaps, as Knative's operator does."""
        if config == self._config:
            return
        maps = [_config_map(name, data) for name, data in merge(_SHIPPED, config).items()]
        for config_map in maps:
            self._kube.apply(config_map)
        # It would notice by itself, but nothing would tell when.
        self._restart()
        if self._config is None:
            self._register()
            for config_map in maps:
                self._kube.apply(config_map)  # now that it judges them too
        self._config = config

    def _restart(self):
        home, processes = self._sandbox.home, self._sandbox.processes
        processes.stop(PROCESS)
        environment = {
            "KUBECONFIG": str(credentials.write_kubeconfig(home, PROCESS)),
            "KUBE_API_QPS": "500",
            "KUBE_API_BURST": "500",
            "SYSTEM_NAMESPACE": _NAMESPACE,
            "WEBHOOK_NAME": "webhook",
            "WEBHOOK_PORT": str(self._port),
            "PROFILING_PORT": str(self._profiling_port),
        }
        processes.start(PROCESS, [install(), "--disable-ha"], environment)
        trust = ssl.create_default_context(cafile=home.ca)

        def is_serving():
            processes.require(PROCESS)
            try:
                return httpx.get(self._url("/"), verify=trust, trust_env=False)
            except httpx.TransportError:
                return None

        wait_for(is_serving, f"Knative's webhook (see {processes.log(PROCESS)})")

    def _register(self):
        """Under names of our own, since it would point those it knows at a Service."""
        serving = {"apiGroups": ["serving.knative.dev"], "resources": ["services", "routes"]}
        own_config = {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": _NAMESPACE}}
        }
        for kind, path, rule, more in (
            ("Mutating", "defaulting", serving, {}),
            ("Validating", "resource-validation", serving, {}),
            (
                "Validating",
                "config-validation",
                {"apiGroups": [""], "resources": ["configmaps"]},
                own_config,
            ),
        ):
            authority = base64.b64encode(self._sandbox.home.ca.read_bytes()).decode()
            webhook = {
                "name": f"{path}.serving.knative.dev",
                "clientConfig": {"url": self._url(f"/{path}"), "caBundle": authority},
                "rules": [rule | {"apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"]}],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
            }
            self._kube.apply(
                {
                    "apiVersion": _REGISTRATION,
                    "kind": f"{kind}WebhookConfiguration",
                    "metadata": {"name": f"knative-{path}"},
                    "webhooks": [webhook | more],
                }
            )
        wait_for(self._is_called, "the API server to call Knative's webhook")

    def _is_called(self):
        meta = {"name": "probe", "namespace": _NAMESPACE}
        route = {"apiVersion": SERVING, "kind": "Route", "metadata": meta}
        route["spec"] = {"traffic": [{"configurationName": "probe", "percent": 100}]}
        defaulted = self._kube.create(route, dry_run=True)
        try:
            self._kube.create(_config_map("gc", {"min-non-active-revisions": "x"}), dry_run=True)
        except KubeError:
            return "annotations" in defaulted["metadata"]
        return False

    def _url(self, path):
        return f"https://{LOOPBACK}:{self._port}{path}"

    def _certificate(self):
        home = self._sandbox.home
        files = {
            "server-key.pem": home.keys / "tls.key",
            "server-cert.pem": home.keys / "tls.crt",
            "ca-cert.pem": home.ca,
        }
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "webhook-certs", "namespace": _NAMESPACE},
            "stringData": {key: file.read_text() for key, file in files.items()},
        }


def _config_map(name, data):
    meta = {"name": f"config-{name}", "namespace": _NAMESPACE}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta, "data": data}
