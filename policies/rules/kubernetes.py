"""Kubernetes."""

from collections.abc import Iterator

from ..inputs import Fields
from ..model import Resource, Stack, dig, rule, stack_rule
from . import shapes
from .shapes import NAMESPACES, WORKLOADS

_POLICY = "networking.k8s.io/NetworkPolicy"
_KNATIVE = "operator.knative.dev/KnativeServing"
_ROLES = ("rbac.authorization.k8s.io/Role", "rbac.authorization.k8s.io/ClusterRole")
_BINDINGS = tuple(f"{role}Binding" for role in _ROLES)
_EVERYONE = (
    "system:anonymous",
    "system:authenticated",
    "system:serviceaccounts",
    "system:unauthenticated",
)
_ENFORCE = "pod-security.kubernetes.io/enforce"


def _must_be_closed(stack: Stack) -> list[Resource]:
    """Teams' namespaces, and Knative's, whose gateway and proxies reach every team's services."""
    knative = {serving.get("metadata.namespace") for serving in stack.of(_KNATIVE)}
    return [
        namespace
        for namespace in stack.of(*NAMESPACES)
        if shapes.label(namespace, shapes.TEAM_LABEL)
        or (knative and namespace.get("metadata.name") in {*knative, "gke-ml-proxies"})
    ]


def _selects_all(selector: Fields | None) -> bool:
    return not dig(selector, "matchLabels") and not dig(selector, "matchExpressions")


def _covers_all_pods(policy: Resource) -> bool:
    is_about_ingress = "Ingress" in (policy.get("spec.policyTypes") or ["Ingress"])
    return is_about_ingress and _selects_all(policy.get("spec.podSelector"))


def _admits_everyone(policy: Resource) -> bool:
    for entry in policy.get("spec.ingress", []):
        if not (peers := dig(entry, "from")):
            return True
        for peer in peers:
            if (cidr := dig(peer, "ipBlock.cidr")) and shapes.is_the_internet(cidr):
                return True
            namespaces, pods = dig(peer, "namespaceSelector"), dig(peer, "podSelector")
            if namespaces is not None and _selects_all(namespaces) and _selects_all(pods):
                return True
    return False


@stack_rule(_POLICY, _KNATIVE, *NAMESPACES, cis="4.3.2")
def namespace_denies_ingress(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """Teams' and Knative's namespaces deny ingress by default.

    Outside production, a stack with no network policy at all is left to
    `network-policies-in-use`.
    """
    namespaces, policies = _must_be_closed(stack), stack.of(_POLICY)
    if not namespaces or not (policies or stack.root.in_production):
        return
    names, closed = {namespace.get("metadata.name") for namespace in namespaces}, set()
    for policy in policies:
        if (name := policy.get("metadata.namespace")) in names and _covers_all_pods(policy):
            closed.add(name)
            if _admits_everyone(policy):
                yield policy, "This opens every pod in its namespace to everyone. Name its sources."
    for namespace in namespaces:
        if namespace.get("metadata.name") not in closed:
            message = (
                "Any pod in the cluster can reach the pods in this namespace. Add a "
                "NetworkPolicy with an empty podSelector and no ingress rules (in a stack file, "
                "leave network.policies on)."
            )
            yield namespace, message


@stack_rule(_POLICY, _KNATIVE, *NAMESPACES, cis="4.3.2", level="advisory")
def network_policies_in_use(stack: Stack) -> Iterator[tuple[Resource, str]]:
    """A stack with teams has network policies. In production, they are mandatory."""
    if not stack.of(_POLICY) and not stack.root.in_production and _must_be_closed(stack):
        message = (
            "The stack has no network policy, so any pod can reach every team's pods. Deny "
            "ingress in each namespace (in a stack file, leave network.policies on)."
        )
        yield stack.root, message


@rule(*NAMESPACES, cis="4.2.1")
def pod_security_enforced(namespace: Resource) -> Iterator[str]:
    """A namespace enforces the baseline or restricted Pod Security level."""
    level = shapes.label(namespace, _ENFORCE)
    keeps_its_own = namespace.kind.endswith("Patch") and level is None
    if level not in ("baseline", "restricted") and not keeps_its_own:
        yield f"A pod here could take over its node. Set the label {_ENFORCE} to baseline."


@rule(*WORKLOADS, cis="4.2.1")
def no_privileged_pod(workload: Resource) -> Iterator[str]:
    """No pod is privileged, or shares its node's network, processes or files."""
    for pod in shapes.pod_specs(workload):
        fields = [field for field in ("hostNetwork", "hostPID", "hostIPC") if dig(pod, field)]
        if any(dig(volume, "hostPath") is not None for volume in dig(pod, "volumes", [])):
            fields.append("hostPath")
        if any(dig(c, "securityContext.privileged") for c in shapes.containers(pod)):
            fields.append("securityContext.privileged")
        if fields:
            yield f"A pod could take over its node. Remove {' and '.join(fields)}."


@rule(*_BINDINGS, cis="4.1.1")
def no_cluster_admin(binding: Resource) -> Iterator[str]:
    """No binding grants `cluster-admin`."""
    if binding.get("roleRef.name") == "cluster-admin":
        yield "cluster-admin may do anything. Bind a role that lists what is needed."


@rule(*_BINDINGS, cis="4.1.6, 4.1.8 to 4.1.10")
def no_binding_to_everyone(binding: Resource) -> Iterator[str]:
    """No role is bound to everyone, or to `system:masters`."""
    for subject in binding.get("subjects", []):
        if dig(subject, "kind") == "ServiceAccount":
            continue
        if (name := dig(subject, "name")) in (*_EVERYONE, "system:masters"):
            yield f"You do not control who is in {name!s}. Bind the role to a group of your own."


@rule(*_ROLES, cis="4.1.3, 4.1.7")
def no_unbounded_role(role: Resource) -> Iterator[str]:
    """No role has a wildcard, or may bind, escalate or impersonate."""
    for entry in role.get("rules", []):
        for field in ("apiGroups", "resources", "nonResourceURLs", "verbs"):
            # `*/scale` is that subresource of every kind.
            if any(name.startswith("*") for name in dig(entry, field, [])):
                yield f"The role has * among its {field}. List the ones that are needed."
        for verb in ("bind", "escalate", "impersonate"):
            if verb in dig(entry, "verbs", []):
                yield f"The verb {verb} lets a holder gain other roles. Remove it."


@rule(*WORKLOADS, cis="4.6.4", level="advisory")
def not_in_default_namespace(workload: Resource) -> Iterator[str]:
    """No workload is put in the namespace `default`."""
    if workload.get("metadata.namespace", "default") == "default":
        yield (
            "No team's quota or network policy applies in the default namespace. Set "
            "metadata.namespace."
        )
