"""The network policies that close a team's egress.

A policy shuts all that it does not list for the pods that it selects. So each of these lists all
that its pods may reach, and no connection is lost between the making of one and the next.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from ipaddress import IPv4Network

from gke_ml.plan import names
from gke_ml.plan.manifests.gke import FqdnNetworkPolicySpec
from gke_ml.plan.networking import flows, google_apis
from gke_ml.plan.networking.destinations import listed_for
from gke_ml.plan.networking.rules import EgressPlan, EgressPolicy, EgressRule, Pods, PolicyPlan
from gke_ml.plan.scope import TeamContext
from gke_ml.plan.teams import TeamPlan
from gke_ml.spec import Stack
from gke_ml.spec.infrastructure import Egress

HTTPS = 443
RAY_HEADS = Pods({"ray.io/node-type": "head"})

_NOTEBOOKS = Pods({names.WORKLOAD_LABEL: "notebook"})
_METADATA_SERVER = "169.254.169.254/32"
_NODE_LOCAL_DNS = "169.254.20.10/32"
_DNS_PODS = [
    Pods({"k8s-app": app}, namespace="kube-system") for app in ("kube-dns", "node-local-dns")
]
# The proxy dials this port, and not PostgreSQL's own.
_CLOUD_SQL_PORT = 3307


def with_egress(teams: Sequence[TeamPlan]) -> list[TeamPlan]:
    """What one team may reach depends on what the others admit, so it is planned last."""
    listed = [listed_for(team.scope.stack, team.scope.settings) for team in teams]
    twins = _twins(flows.every_policy(teams) if any(listed) else ())
    return [
        replace(team, egress=_plan(team, egress, twins[team.scope.namespace.name]))
        if egress
        else team
        for team, egress in zip(teams, listed, strict=True)
    ]


def api_server_range(stack: Stack) -> IPv4Network:
    """GKE gives the control plane an address of the nodes' subnet, unless it is told otherwise."""
    return stack.network.api_server_address or stack.network.node_range


def _plan(team: TeamPlan, listed: Egress, twins: Iterable[EgressRule]) -> EgressPlan:
    scope = team.scope
    rules = [*_platform_rules(scope), *twins]
    named: list[Pods | str] = [Pods(namespace=name) for name in listed.namespaces]
    named += map(str, listed.cidrs)
    # A rule without destinations would allow every one.
    if named:
        rules.append(EgressRule(named))
    # For Ray's autoscaler, and for the sidecar that copies Ray's tokens into a notebook.
    callers = {"ray-heads": RAY_HEADS} | ({"notebooks": _NOTEBOOKS} if team.notebooks else {})
    with_api_server = [*rules, EgressRule([str(api_server_range(scope.stack))], [HTTPS])]
    return EgressPlan(
        listed=listed,
        of_some_pods=[
            EgressPolicy(f"egress.{name}", pods, with_api_server) for name, pods in callers.items()
        ],
        of_all_pods=EgressPolicy("egress", Pods(), rules),
        of_domains={_policy_name(domain): _domain_policy(domain) for domain in listed.domains},
    )


def _platform_rules(scope: TeamContext) -> Iterator[EgressRule]:
    stack = scope.stack
    # Cloud DNS, with or without a cache on the node, and kube-dns.
    yield EgressRule([_METADATA_SERVER, _NODE_LOCAL_DNS, *_DNS_PODS], [53], ["UDP", "TCP"])
    yield EgressRule([_METADATA_SERVER], [80, 8080])
    if stack.cluster.existing:
        # Without Dataplane V2, a policy sees the address that the node has translated it to.
        yield EgressRule(["169.254.169.252/32"], [987, 988])
    yield EgressRule([str(google_apis.api_range(stack))], [HTTPS])
    yield EgressRule([google_apis.DIRECT_RANGE])
    if (database := scope.settings.database) and not database.existing:
        # Its endpoint gets an address of the nodes' subnet, which no preview knows.
        yield EgressRule([str(stack.network.node_range)], [_CLOUD_SQL_PORT])


def _twins(table: Iterable[tuple[str, PolicyPlan]]) -> defaultdict[str, list[EgressRule]]:
    """By namespace, a rule for each flow that starts there.

    The rule holds for all of its pods: the policy at the other end decides which get in.
    """
    rules: defaultdict[str, list[EgressRule]] = defaultdict(list)
    # A shared namespace has a rule for every team, which is too many to search for each new one.
    seen = set()
    for home, policy in table:
        target = replace(policy.target, namespace=home)
        pods = (home, frozenset(target.labels.items()), frozenset(target.without.items()))
        for flow in policy.flows:
            starts = {each.namespace or home for each in flow.sources if isinstance(each, Pods)}
            for start in starts:
                if (key := (start, pods, tuple(flow.ports))) not in seen:
                    seen.add(key)
                    rules[start].append(EgressRule([target], list(flow.ports)))
    return rules


def _domain_policy(domain: str) -> FqdnNetworkPolicySpec:
    return {
        "podSelector": {"matchLabels": {}},
        "egress": [{"matches": [{"pattern": domain} if "*" in domain else {"name": domain}]}],
    }


def _policy_name(domain: str) -> str:
    readable = domain.replace("*", "any").replace(".", "-")
    return f"egress.{names.fit(readable, 40)}-{names.digest(domain)}"
