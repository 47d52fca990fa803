"""Refuses a closed egress that cannot work, and warns of what it stops."""

from collections.abc import Collection, Sequence

from gke_ml.plan.findings import Findings
from gke_ml.plan.hardware.pools import PoolPlan
from gke_ml.plan.networking import downloads, google_apis
from gke_ml.plan.networking.destinations import closes_a_team
from gke_ml.plan.scope import namespace_meant_by
from gke_ml.plan.teams import TeamPlan
from gke_ml.spec import Stack
from gke_ml.spec.infrastructure import Egress
from gke_ml.spec.models import Model
from gke_ml.spec.problems import listing
from gke_ml.spec.ray_serve import Application

_GIT_HOSTS = ("github.com", "gitlab.com", "bitbucket.org")
# Its libtpu opens the chips through the node's vBAR control agent, at VBAR_CONTROL_SERVICE_URL.
_TPU_THAT_CALLS_ITS_NODE = "v6e"


def check_egress(
    stack: Stack, pools: Collection[PoolPlan], teams: Sequence[TeamPlan], findings: Findings
) -> None:
    stated = {("network", "egress"): stack.network.egress} | {
        ("teams", name, "egress"): team.egress for name, team in stack.teams.items()
    }
    sections = [(findings.at(*path), egress) for path, egress in stated.items() if egress]
    for at, egress in sections:
        _check_ranges(stack, egress, at.at("cidrs"))
        _check_names(stack, egress, at)
    if closes_a_team(stack):
        _check_network(stack, findings.at("network"))
    if with_domains := [at for at, egress in sections if egress.domains]:
        _check_domains(stack, with_domains[0].at("domains"))
    for team in teams:
        if team.egress:
            at = findings.at("teams", team.name)
            key = (
                at.at("egress") if team.scope.settings.egress else findings.at("network", "egress")
            )
            _check_pip(team.egress.listed, key)
            _check_monitoring(stack, team.egress.listed, key)
            _check_team(team, team.egress.listed, at)
    _check_tpus(pools, [team for team in teams if team.egress], findings.at("pools"))


def _check_network(stack: Stack, findings: Findings) -> None:
    network = stack.network
    if not network.policies:
        findings.at("policies").error(
            "`egress` needs network policies. Remove this, or every `egress`."
        )
    if not google_apis.owns_network(stack) and not network.google_apis:
        findings.at("googleApis").error(
            "is required with `egress` on a VPC that gke-ml does not make, or no pod could mount "
            f"its bucket. Have the VPC's owner make {google_apis.zones_in_words(stack)}. Then set "
            "this to private, or to restricted if they resolve to 199.36.153.4/30."
        )
    if network.service_perimeter and network.google_apis == "private":
        findings.at("googleApis").warn(
            "these addresses also serve the APIs that the service perimeter does not protect. "
            "Use restricted."
        )
    if stack.cluster.existing and not network.api_server_address:
        findings.at("apiServerAddress").error(
            "is required with `egress` on an existing cluster, for Ray's autoscaler and for "
            "notebooks. Copy it from `kubectl --namespace default get endpointslice kubernetes`."
        )


def _check_domains(stack: Stack, findings: Findings) -> None:
    stated = stack.network.fqdn_policies
    if stated is False:
        findings.error("domains need FQDN network policies. Remove network.fqdnPolicies: false.")
    elif stated:
        return
    elif stack.cluster.existing:
        findings.error(
            "domains need FQDN network policies, and gke-ml changes nothing on an existing "
            f"cluster. Have its owner run `gcloud container clusters update {stack.cluster_name} "
            f"--location {stack.location} --enable-fqdn-network-policy`, then set "
            "network.fqdnPolicies: true."
        )
    elif stack.autopilot:
        findings.error(
            "domains need FQDN network policies, which Autopilot can add only to a cluster that "
            "exists. Run `pulumi up` without domains first. Then add them with "
            "network.fqdnPolicies: true; the nodes may take hours to follow."
        )
    else:
        findings.warn(
            "domains switch on the cluster's FQDN network policies. If the cluster was made "
            "without those, the domains stay blocked until you run `kubectl --namespace "
            "kube-system rollout restart daemonset anetd` after `pulumi up`. Set "
            "network.fqdnPolicies: true to end this warning."
        )


def _check_ranges(stack: Stack, egress: Egress, findings: Findings) -> None:
    for cidr in egress.cidrs:
        if cidr.prefixlen < 8:
            findings.warn(f"{cidr} leaves much of the internet open. List narrower ranges.")
        elif google_apis.owns_network(stack) and cidr.subnet_of(stack.network.pod_range):
            findings.warn(
                f"{cidr} is in podRange, and on GKE no range matches a pod. List the pods' "
                "namespace in `namespaces`."
            )


def _check_names(stack: Stack, egress: Egress, findings: Findings) -> None:
    """Of entries that would open nothing."""
    for name in egress.namespaces:
        if meant := namespace_meant_by(stack, name):
            findings.at("namespaces").warn(
                f"team {name} runs in the namespace {meant}. List that one to reach it."
            )
    for domain in egress.domains:
        if domain.endswith(".rep.googleapis.com") and google_apis.plan_zones(stack):
            findings.at("domains").warn(
                f"the private DNS zone of googleapis.com resolves {domain} to "
                f"{google_apis.api_range(stack)}, which serves no regional endpoint. Use the "
                "API's global endpoint, which needs no listing."
            )


def _check_tpus(
    pools: Collection[PoolPlan], closed: Sequence[TeamPlan], findings: Findings
) -> None:
    """No rule is sure to help: Cilium matches no node with a range, and a bare port is a tunnel."""
    for pool in pools:
        accelerators = {step.node.accelerator.name for step in pool.steps if step.node.accelerator}
        users = [team.name for team in closed if team.scope.settings.quota_for(pool.name) != 0]
        if users and _TPU_THAT_CALLS_ITS_NODE in accelerators:
            findings.at(pool.name).warn(
                f"a closed egress may keep {_TPU_THAT_CALLS_ITS_NODE} TPUs from starting for "
                f"{listing(users, 'and')}: on some GKE versions, libtpu connects to port 8353 of "
                "its node. Try a short job first; docs/security.md says what to do if it fails."
            )


def _check_pip(egress: Egress, findings: Findings) -> None:
    if not downloads.reaches_pypi(egress):
        findings.warn(
            "pip cannot reach PyPI from notebooks, `gke-ml run --pip` or Ray's runtime "
            "environments. Put packages in images or in a remote repository of Artifact Registry, "
            f"or add {downloads.PYPI_HOSTS} to domains."
        )
    lacking = downloads.missing(egress, downloads.HUGGING_FACE)
    if lacking and downloads.reaches(egress, "huggingface.co"):
        findings.warn(
            "Hugging Face serves its files from other hosts, and * stands for one label only. Add "
            f"{downloads.as_yaml(lacking)} to domains."
        )


def _check_monitoring(stack: Stack, egress: Egress, findings: Findings) -> None:
    urls = (
        [stack.monitoring.grafana_url, stack.monitoring.prometheus_url] if stack.monitoring else []
    )
    hosts = {downloads.host_of(url) for url in urls if url}
    if shut := sorted(host for host in hosts if not downloads.reaches(egress, host)):
        findings.warn(
            f"Ray's dashboard cannot reach {listing(shut, 'and')}, which `monitoring` names. List "
            "each in domains or cidrs, or its namespace in namespaces."
        )


def _check_team(team: TeamPlan, egress: Egress, findings: Findings) -> None:
    settings = team.scope.settings
    if settings.database and (existing := settings.database.existing):
        is_public = existing.address == "public"
        if not any(not cidr.is_private or not is_public for cidr in egress.cidrs):
            findings.at("database", "existing").error(
                "the team's egress is closed, so the Cloud SQL proxy cannot reach this instance. "
                f"Add its {existing.address} IP address to `egress.cidrs`."
            )
    if settings.builds and not any(downloads.reaches(egress, host) for host in _GIT_HOSTS):
        findings.at("builds").warn(
            "the team's egress is closed, so a build reaches only the Git hosts and registries "
            "that are listed. Add them to `egress.domains`, or build from a .tar.gz in the team's "
            "bucket, on base images in Artifact Registry."
        )
    for name, model in settings.models.items():
        _check_model(model, egress, findings.at("models", name, "source"))
    for name, ray_service in settings.ray_services.items():
        for index, application in enumerate(ray_service.applications):
            at = findings.at("rayServices", name, "applications", index)
            _check_application(application, egress, at)
    for service in team.cloud_run:
        findings.at(service.key, service.name).warn(
            "network policies do not apply to Cloud Run, so this service can reach the whole "
            "internet with the team's data. Set platform: gke to put it under `egress`."
        )


def _check_model(model: Model, egress: Egress, findings: Findings) -> None:
    if model.source.startswith(("gs://", "/")):
        return
    mirror = downloads.host_of(str(model.env.get("HF_ENDPOINT", "")))
    if lacking := downloads.missing(egress, {mirror: mirror} if mirror else downloads.HUGGING_FACE):
        findings.warn(
            f"the team's egress is closed, so vLLM cannot download {model.source}, and would fail "
            "on a node that is billed. Copy the model to the team's bucket and name that folder "
            f"here, or add {downloads.as_yaml(lacking)} to `egress.domains`."
        )


def _check_application(application: Application, egress: Egress, findings: Findings) -> None:
    for key in ("working_dir", "py_modules"):
        value = application.runtime_env.get(key, [])
        for uri in map(str, value if isinstance(value, list) else [value]):
            host = downloads.host_of(uri)
            if uri.startswith("http") and not downloads.reaches(egress, host):
                findings.at("runtime_env", key).warn(
                    f"the team's egress is closed, so Ray cannot download from {host}. Copy the "
                    "archive to the team's bucket and write file:///data/NAME.zip, or add that "
                    "host to `egress.domains`."
                )
