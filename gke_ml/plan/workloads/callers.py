"""Plans how the callers in `allow` reach an HTTP server: flows, and an internal load balancer."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

from gke_ml.plan import names
from gke_ml.plan.findings import Findings
from gke_ml.plan.network import has_network
from gke_ml.plan.networking.rules import Flow, Pods
from gke_ml.plan.scope import TeamContext, namespace_meant_by
from gke_ml.spec import Stack
from gke_ml.spec.workloads import Allow

LOAD_BALANCER_PORT = 80

_WIDEST_PREFIX = 8


@dataclass(frozen=True)
class SampleRequest:
    """A request that the server answers, for the `curl` commands in the outputs."""

    path: str = "/"
    body: Mapping[str, object] | None = None
    """Posted as JSON."""
    key_variable: str | None = None
    """The shell variable in which the caller keeps the server's API key."""

    def curl(self, address: str) -> str:
        words = ["curl", f"{address}{self.path}"]
        if self.body is not None:
            words += ["-H", "Content-Type: application/json", "-d", json.dumps(self.body)]
        key = f' -H "Authorization: Bearer ${self.key_variable}"' if self.key_variable else ""
        return shlex.join(words) + key


@dataclass(frozen=True)
class InternalLoadBalancerPlan:
    """A reserved address in the nodes' subnet that leads to some pods' port.

    It needs no firewall rule of ours: GKE makes one for `sources` and one for its health checks.
    """

    name: str
    """Of its Kubernetes Service."""
    namespace: str
    cloud_name: str
    selector: dict[str, str]
    port: int
    sources: tuple[str, ...]
    sample: SampleRequest = SampleRequest()

    def access(self, ip_address: str) -> dict[str, str]:
        address = f"http://{ip_address}"
        return {"vpcAddress": address, "vpcCurl": self.sample.curl(address)}


def caller_flows(allow: Allow, port: int) -> list[Flow]:
    """For the policy of the pods that serve. The load balancer keeps each caller's address."""
    sources: list[Pods | str] = [Pods(namespace=name) for name in sorted(allow.namespaces)]
    sources += map(str, sorted(allow.cidrs))
    # A flow without sources would admit everyone.
    return [Flow(sources, [port])] if sources else []


def caller_names(allow: Allow) -> list[str]:
    """As the review shows them."""
    return [*(f"namespace {name}" for name in allow.namespaces), *map(str, allow.cidrs)]


def plan_callers(
    scope: TeamContext,
    allow: Allow,
    findings: Findings,
    *,
    name: str,
    selector: dict[str, str],
    port: int,
    sample: SampleRequest | None = None,
    namespace: str | None = None,
) -> InternalLoadBalancerPlan | None:
    """Checks `allow`, and plans the load balancer that `cidrs` need, as the Service `name`.

    `findings` are the workload's. The pods are in the team's namespace, or in `namespace`.
    """
    stack = scope.stack
    _check_namespaces(stack, allow, findings.at("allow", "namespaces"))
    if not allow.cidrs:
        return None
    at = findings.at("allow", "cidrs")
    if has_network(stack):
        for cidr in allow.cidrs:
            _check_range(stack, cidr, at)
    else:
        at.error(
            "these callers need an internal address in the cluster's VPC. Name that VPC in "
            "network.existing."
        )
    namespace, address = scope.claim_service(name, namespace, findings)
    return InternalLoadBalancerPlan(
        name=name,
        namespace=namespace,
        cloud_name=findings.claim("internal address", address),
        selector=selector,
        port=port,
        sources=tuple(map(str, sorted(allow.cidrs))),
        sample=sample or SampleRequest(),
    )


def _check_namespaces(stack: Stack, allow: Allow, findings: Findings) -> None:
    for name in allow.namespaces:
        if name in (names.KNATIVE_NAMESPACE, names.PROXY_NAMESPACE):
            findings.error(
                f"the pods in {name} pass on every team's requests. Name the namespace that the "
                "caller itself runs in."
            )
        elif meant := namespace_meant_by(stack, name):
            findings.warn(f"team {name} runs in the namespace {meant}. Name that one to admit it.")


def _check_range(stack: Stack, cidr: IPv4Network, findings: Findings) -> None:
    network = stack.network
    if cidr.prefixlen < _WIDEST_PREFIX:
        findings.error(f"{cidr} is most of the internet. Name the callers' own ranges.")
    elif cidr.is_loopback or cidr.is_link_local or cidr.is_multicast:
        findings.error(f"no caller in a VPC has an address in {cidr}. Name the callers' subnets.")
    elif cidr.overlaps(network.pod_range):
        findings.error(
            f"{cidr} overlaps the pod range {network.pod_range}, which every team's pods share. "
            "Name only the callers' subnets, and admit pods with allow.namespaces."
        )
    elif cidr.overlaps(network.node_range) and cidr.num_addresses > 1:
        findings.error(
            f"{cidr} overlaps the node range {network.node_range}, and any team's pod can appear "
            "to come from its node. Name the callers' own subnet, or each VM's reserved address "
            "as a /32."
        )
    elif cidr.is_global:
        findings.warn(
            f"{cidr} is a public range, and the internet cannot reach an internal address. Unless "
            "your network uses that range privately, name the callers' private addresses."
        )
