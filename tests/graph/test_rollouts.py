"""An edit of a service leaves what serves in place until what follows it is ready."""

import re

import pytest

from tests.support.graph import graph_of
from tests.support.stacks import planned, refusal, settings, warnings_of

pytestmark = pytest.mark.slow

IMAGE = "us-docker.pkg.dev/acme-ml/released/api:1"
REVISIONS = {
    "v1": {"image": IMAGE, "traffic": 90, "env": {"KEY": {"secret": "old"}}},
    "v2": {"image": IMAGE, "traffic": 10, "command": ["new"], "env": {"A": "2"}},
}
SHARED = {"command": ["serve"], "env": {"A": "1", "B": "1"}, "healthPath": "/healthz"}
SCALE = "autoscaling.knative.dev"


def keys(team=None, nodes=9, **services):
    pools = {"l4": {"accelerator": "l4", "maxNodes": nodes}}
    teams = {"t": {"services": services, **(team or {})}}
    return {"pools": pools, "secrets": ["old"], "teams": teams}


@pytest.fixture(scope="module")
def with_image():
    return graph_of(settings(**keys(api={"image": IMAGE, "minInstances": 1})))


@pytest.fixture(scope="module")
def with_revisions():
    api = {"revisions": REVISIONS, **SHARED}
    services = {"api": api | {"minInstances": 1}, "run": api | {"platform": "managed"}}
    return graph_of(settings(**keys(**services)))


def served(graph):
    kind = "serving.knative.dev/v1:Service"
    return {r["metadata"]["name"]: r for r in graph.resources if r.type.endswith(kind)}


def container(service):
    return service["spec"]["template"]["spec"]["containers"][0]


def test_going_to_revisions_deletes_nothing_and_leaves_the_proxy_alone(with_image, with_revisions):
    assert with_image.by_urn.keys() <= with_revisions.by_urn.keys()
    before, after = (graph.one("Deployment", ".api") for graph in (with_image, with_revisions))
    assert before.inputs == after.inputs
    assert with_image.one("Route")["spec"]["traffic"] == [
        {"configurationName": "api", "percent": 100}
    ]


def test_the_first_service_stands_by_without_pods_once_the_route_has_moved(with_revisions):
    standby, route = served(with_revisions)["api"], with_revisions.one("Route")
    scale = standby["spec"]["template"]["metadata"]["annotations"]
    assert (scale[f"{SCALE}/min-scale"], scale[f"{SCALE}/initial-scale"]) == ("0", "0")
    assert "api" not in [target["configurationName"] for target in route["spec"]["traffic"]]
    assert with_revisions.follows(standby, route)
    assert with_revisions.follows(with_revisions.one("Deployment", ".api"), route)


def test_the_proxy_moves_to_a_route_only_once_knative_has_read_it(with_image):
    route = with_image.one("Route")
    assert "status.observedGeneration" in route["metadata"]["annotations"]["pulumi.com/waitFor"]
    assert with_image.follows(with_image.one("Deployment", ".api"), route)


def test_the_proxys_pods_have_stopped_before_their_namespace_is_deleted(with_image):
    proxy = with_image.one("Deployment", ".api")
    waits = proxy["metadata"]["annotations"]
    grace = proxy["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]
    assert "pulumi.com/skipAwait" not in waits
    assert "status" not in waits["pulumi.com/waitFor"]
    assert int(waits["pulumi.com/timeoutSeconds"]) > grace
    assert with_image.follows(proxy, with_image.one("Namespace", "gke-ml-proxies"))


def test_an_upgrade_from_the_first_release_previews_no_service_under_the_old_config(with_revisions):
    """That release made no disruption budget, and Knative's config then refused the standby."""
    budget = with_revisions.one("PodDisruptionBudget")
    for service in served(with_revisions).values():
        assert budget.urn in service.request.propertyDependencies["spec"].urns


def test_services_that_had_these_names_first_keep_them():
    plain, split = {"image": IMAGE}, {"revisions": REVISIONS}
    plan = planned(**keys(a=plain, b=split, **{"a-split": plain, "b-v1": split}))
    a, _, b, b_v1 = plan.teams["t"].services
    assert (a.host, a.traffic) == ("a", [])
    assert b.standby
    assert not b_v1.standby


def test_a_revision_has_its_own_command_and_adds_to_the_variables(with_revisions):
    old, new = (container(served(with_revisions)[f"api-{name}"]) for name in REVISIONS)
    assert (old["command"], new["command"]) == (["serve"], ["new"])
    on_cloud_run = with_revisions.one("cloudrunv2.Service")["template"]["containers"][0]
    assert on_cloud_run["commands"] == ["new"]
    for variables in new["env"], on_cloud_run["envs"]:
        values = {each["name"]: each.get("value") for each in variables}
        assert (values["A"], values["B"], "KEY" in values) == ("2", "1", False)


def test_a_secret_that_only_an_older_revision_reads_stays(with_revisions):
    assert "old" in with_revisions.one("Secret").inputs["stringData"]
    assert with_revisions.one("secretmanager.Secret")["secretId"] == "ml-t-run_old"


def test_a_revisions_variables_are_checked_under_its_own_key():
    revision = {"image": IMAGE, "traffic": 100, "env": {"PORT": 1, "A": {"secret": "lost"}}}
    error = refusal(**keys(api={"revisions": {"v1": revision}}))
    assert "revisions.v1.env.PORT: Knative or Cloud Run sets" in error
    assert "revisions.v1.env.A: there is no secret lost" in error


def test_health_path_sets_the_probes_on_both_platforms(with_image, with_revisions):
    get = {"path": "/healthz", "port": 8080}
    on_gke = container(served(with_revisions)["api-v1"])
    on_cloud_run = with_revisions.one("cloudrunv2.Service")["template"]["containers"][0]
    for probed, seconds in (on_gke, 600), (on_cloud_run, 240):
        startup = probed["startupProbe"]
        assert startup["httpGet"] == probed["livenessProbe"]["httpGet"] == get
        assert startup["periodSeconds"] * startup["failureThreshold"] == seconds
    assert on_gke["readinessProbe"]["httpGet"] == get
    assert "livenessProbe" not in container(served(with_image)["api"])
    assert "such as /healthz" in refusal(**keys(api={"image": IMAGE, "healthPath": "healthz"}))


@pytest.mark.parametrize(
    ("nodes", "floor", "team", "raise_what"),
    [
        (1, 1, {}, "pools.l4.maxNodes to 2"),
        (3, 2, {}, "pools.l4.maxNodes to 4"),
        (2, 1, {"notebooks": {"n": {"pool": "l4"}}}, "pools.l4.maxNodes to 3"),
        (9, 1, {"quota": {"l4": 1}}, "teams.t.quota.l4 to 2"),
        (2, 1, {}, None),
        (1, 0, {}, None),
    ],
)
def test_check_warns_when_a_new_revision_has_no_room(nodes, floor, team, raise_what):
    api = {"image": IMAGE, "pool": "l4", "minInstances": floor, "maxInstances": max(floor, 1)}
    warnings = warnings_of(planned(**keys(team, nodes, api=api)))
    assert re.findall("cannot hold both.* Raise (.*), or", warnings) == (
        [raise_what] if raise_what else []
    )
