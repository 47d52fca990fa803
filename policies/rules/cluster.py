"""Clusters."""

from collections.abc import Iterator

from ..model import Resource, dig, rule
from .shapes import CLUSTER, NODE_POOL, is_the_internet, node_pools


def _has_ip_endpoints(cluster: Resource) -> bool:
    return bool(cluster.get("controlPlaneEndpointsConfig.ipEndpointsConfig.enabled", True))


@rule(CLUSTER, NODE_POOL, cis="5.6.5", checkov=[25, 64])
def private_nodes(resource: Resource) -> Iterator[str]:
    """Nodes have no public address."""
    if resource.kind == CLUSTER and not resource.get("privateClusterConfig.enablePrivateNodes"):
        yield "The nodes get public addresses. Set privateClusterConfig.enablePrivateNodes to true."
    for pool in node_pools(resource):
        if dig(pool, "networkConfig.enablePrivateNodes") is False:
            yield "The nodes get public addresses. Set networkConfig.enablePrivateNodes to true."


@rule(CLUSTER, cis="5.6.3", checkov=[18, 20])
def control_plane_restricted(cluster: Resource) -> Iterator[str]:
    """The control plane has only its DNS endpoint, or admits only listed networks."""
    if not _has_ip_endpoints(cluster):
        return
    networks = cluster.get("masterAuthorizedNetworksConfig")
    if networks is None:
        yield (
            "Any address can reach the control plane. Set masterAuthorizedNetworksConfig, or set "
            "controlPlaneEndpointsConfig.ipEndpointsConfig.enabled to false and use the DNS "
            "endpoint."
        )
    is_public = not cluster.get("privateClusterConfig.enablePrivateEndpoint")
    if is_public and dig(networks, "gcpPublicCidrsAccessEnabled"):
        yield (
            "Anyone's machine on Google Cloud can reach the control plane. Set "
            "masterAuthorizedNetworksConfig.gcpPublicCidrsAccessEnabled to false."
        )
    for block in dig(networks, "cidrBlocks", []):
        if is_the_internet(cidr := block["cidrBlock"]):
            yield f"The control plane admits the internet in {cidr}. List only your own networks."


@rule(CLUSTER, cis="5.6.2", checkov=[23])
def vpc_native(cluster: Resource) -> Iterator[str]:
    """Pods have addresses of the VPC."""
    if cluster.get("networkingMode") == "ROUTES":
        yield "The VPC's firewall cannot tell pods from nodes. Set networkingMode to VPC_NATIVE."


@rule(CLUSTER, cis="4.3.1", checkov=[12])
def network_policy_enforced(cluster: Resource) -> Iterator[str]:
    """The cluster enforces network policies."""
    if not (
        cluster.get("enableAutopilot")
        or cluster.get("datapathProvider") == "ADVANCED_DATAPATH"
        or cluster.get("networkPolicy.enabled")
    ):
        yield "Network policies would have no effect. Set datapathProvider to ADVANCED_DATAPATH."


@rule(CLUSTER, cis="5.2.2")
def workload_identity(cluster: Resource) -> Iterator[str]:
    """Pods have identities of their own."""
    path = "workloadIdentityConfig.workloadPool"
    if not cluster.get("enableAutopilot") and not cluster.has(path):
        yield (
            f"Every pod would act as its node's service account. Set {path} to PROJECT.svc.id.goog."
        )


@rule(CLUSTER, cis="5.5.5", checkov=[71])
def shielded_nodes(cluster: Resource) -> Iterator[str]:
    """Nodes prove their identity to the control plane."""
    if cluster.get("enableShieldedNodes") is False:
        yield "A pod could pose as a node. Set enableShieldedNodes to true."


@rule(CLUSTER, cis="5.5.4", checkov=[70])
def release_channel(cluster: Resource) -> Iterator[str]:
    """The cluster is on a release channel."""
    channel = cluster.get("releaseChannel.channel", "UNSPECIFIED")
    if channel == "UNSPECIFIED" and not cluster.get("enableAutopilot"):
        yield "The cluster names no release channel. Set releaseChannel.channel to REGULAR."


@rule(CLUSTER, cis="5.8.3", checkov=[7])
def no_legacy_abac(cluster: Resource) -> Iterator[str]:
    """Only RBAC and IAM grant access to the cluster."""
    if cluster.get("enableLegacyAbac"):
        yield "Legacy authorization grants access that RBAC does not. Remove enableLegacyAbac."


@rule(CLUSTER, cis="5.8.1", checkov=[13])
def no_client_certificate(cluster: Resource) -> Iterator[str]:
    """The cluster issues no client certificate."""
    if cluster.get(path := "masterAuth.clientCertificateConfig.issueClientCertificate"):
        yield f"A client certificate cannot be revoked. Set {path} to false."


@rule(CLUSTER, cis="5.7.1", checkov=[1, 8])
def logging_and_monitoring(cluster: Resource) -> Iterator[str]:
    """The cluster sends logs and metrics."""
    for subject in ("logging", "monitoring"):
        components = cluster.get(f"{subject}Config.enableComponents")
        if cluster.get(f"{subject}Service") == "none":
            yield f"The cluster's {subject} is off. Remove {subject}Service."
        elif components is not None and not components:
            yield (
                f"The cluster's {subject} is off. "
                f"Add SYSTEM_COMPONENTS to {subject}Config.enableComponents."
            )


@rule(CLUSTER, cis="5.10.2", checkov=["CKV2_GCP_19"])
def no_alpha_cluster(cluster: Resource) -> Iterator[str]:
    """The cluster is not an alpha cluster."""
    if cluster.get("enableKubernetesAlpha"):
        yield "An alpha cluster gets no upgrades and expires. Remove enableKubernetesAlpha."


@rule(CLUSTER, checkov=[123], level="advisory")
def separate_node_pools(cluster: Resource) -> Iterator[str]:
    """Node pools are resources of their own."""
    if node_pools(cluster):
        yield (
            "A change to a pool inside the cluster's resource can replace the cluster. "
            "Set removeDefaultNodePool to true, and declare each pool as a NodePool."
        )


@rule(CLUSTER, cis="5.3.1", level="advisory")
def secrets_use_own_key(cluster: Resource) -> Iterator[str]:
    """In production, Kubernetes secrets are encrypted with a KMS key."""
    if cluster.in_production and cluster.get("databaseEncryption.state") in (None, "DECRYPTED"):
        yield (
            "Kubernetes secrets are encrypted only with Google's own key. "
            "Set databaseEncryption (in a stack file, kmsKey)."
        )
