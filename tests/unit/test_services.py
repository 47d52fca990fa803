import subprocess

import pytest

from gke_ml.plan.workloads.knative import serving_spec
from gke_ml.plan.workloads.proxy import nginx_config
from tests.support.stacks import planned, refusal, warnings_of

POOLS = {
    "l4": {"accelerator": "l4", "maxNodes": 4},
    "a100": {"accelerator": "a100", "maxNodes": 1},
}
REVISIONS = {
    "v10": {"image": "example.com/api:10", "traffic": 10},
    "v9": {"image": "example.com/api:9", "traffic": 90},
}
MANAGED = {"platform": "managed"}


def settings(service, **team):
    image = {} if "revisions" in service else {"image": "example.com/api:1"}
    return {"pools": POOLS, "teams": {"t": {"services": {"api": image | service}, **team}}}


def on_gke(service, **team):
    return planned(**settings(service, **team)).teams["t"].services[0]


def on_cloud_run(service):
    return planned(**settings(service | MANAGED)).teams["t"].cloud_run[0]


def serving(service, **team):
    plan = planned(**settings(service, **team))
    return serving_spec(plan.stack, plan.teams["t"].services)


def test_settings_reach_the_knative_service():
    service = {"pool": "l4", "port": 9000, "command": ["serve", "$X"], "concurrency": 4}
    service |= {"timeoutSeconds": 900, "minInstances": 1, "maxInstances": 2}
    template = on_gke(service).specs["api"]["template"]
    spec, annotations = template["spec"], template["metadata"]["annotations"]
    [main] = spec["containers"]
    assert (spec["containerConcurrency"], spec["timeoutSeconds"]) == (4, 900)
    assert spec["responseStartTimeoutSeconds"] == 900
    assert (main["ports"], main["command"]) == ([{"containerPort": 9000}], ["serve", "$$X"])
    assert main["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert annotations["autoscaling.knative.dev/min-scale"] == "1"
    assert annotations["autoscaling.knative.dev/max-scale"] == "2"
    assert annotations["serving.knative.dev/progress-deadline"] == "1800s"
    assert spec["serviceAccountName"] == "ml-server"
    assert spec["volumes"][0]["csi"]["readOnly"]


def test_knatives_settings_do_not_follow_the_services():
    demanding = {"pool": "l4", "timeoutSeconds": 3600}
    demanding["securityContext"] = {"addCapabilities": ["CHOWN"]}
    assert serving(demanding) == serving({})
    with_database = serving({}, database={})["config"]
    assert with_database["features"] == serving({})["config"]["features"]


def test_a_node_with_one_of_knatives_pods_can_be_drained():
    assert serving({})["podDisruptionBudgets"] == [
        {"name": f"{name}-pdb", "maxUnavailable": 1}
        for name in ("3scale-kourier-gateway", "activator", "webhook")
    ]


def test_knatives_chart_has_the_version_that_helm_pushes_to_a_mirror():
    chart = planned(mirror="example.com/mirror", **settings({})).charts["knative-operator"]
    assert chart.chart == "oci://example.com/mirror/charts/knative-operator"
    assert chart.version == "1.23.0"


def test_knative_allows_the_longest_timeout_and_has_no_public_address():
    spec = serving({})
    assert spec["config"]["defaults"]["max-revision-timeout-seconds"] == "3600"
    assert spec["config"]["deployment"]["pod-is-always-schedulable"] == "true"
    assert spec["ingress"]["kourier"]["service-type"] == "ClusterIP"


def test_the_sql_proxy_is_an_ordinary_container_since_knative_has_no_native_sidecars():
    spec = on_gke({}, database={}).specs["api"]["template"]["spec"]
    assert [container["name"] for container in spec["containers"]] == ["service", "cloud-sql-proxy"]
    assert not any("restartPolicy" in c for c in spec["containers"] + spec["initContainers"])


def test_each_revision_is_a_service_and_a_route_splits_the_traffic():
    idle = {"v8": {"image": "example.com/api:8", "traffic": 0}}
    service = on_gke({"revisions": REVISIONS | idle, "minInstances": 1})
    templates = {name: spec["template"] for name, spec in service.specs.items()}
    assert templates["api-v9"]["spec"]["containers"][0]["image"] == "example.com/api:9"
    assert service.traffic == [
        {"configurationName": "api-v9", "percent": 90},
        {"configurationName": "api-v10", "percent": 10},
    ]
    floor = "autoscaling.knative.dev/min-scale"
    floors = {
        name: template["metadata"]["annotations"][floor] for name, template in templates.items()
    }
    assert floors == {"api-v8": "0", "api-v9": "1", "api-v10": "1"}
    assert "proxy_set_header Host api-split.t.svc.cluster.local;" in service.proxy.config


def test_moving_traffic_restarts_no_revision():
    even = {name: revision | {"traffic": 50} for name, revision in REVISIONS.items()}
    assert on_gke({"revisions": even}).specs == on_gke({"revisions": REVISIONS}).specs


@pytest.mark.parametrize(
    ("service", "size"),
    [
        ({}, "1 CPU and 0.5Gi"),
        ({"memory": "12Gi"}, "4 CPU and 12Gi"),
        ({"cpu": 8}, "8 CPU and 4Gi"),
        ({"pool": "l4"}, "4 CPU and 16Gi"),
    ],
)
def test_cloud_run_sizes_are_completed_to_one_that_it_sells(service, size):
    assert str(on_cloud_run(service).size) == size


def test_cloud_run_splits_traffic_and_warns_that_older_revisions_must_exist():
    service = on_cloud_run({"revisions": REVISIONS})
    assert service.revision == "ml-t-api-v10"
    assert service.traffic == {"ml-t-api-v9": 90, "ml-t-api-v10": 10}
    warnings = warnings_of(planned(**settings({"revisions": REVISIONS} | MANAGED)))
    assert "from an earlier `up`" in warnings


def test_cloud_run_warns_about_what_it_does_differently():
    warnings = warnings_of(planned(**settings(MANAGED, database={})))
    assert "Cloud Run may refuse example.com" in warnings
    assert "cannot reach the team's database" in warnings


@pytest.mark.parametrize(
    ("service", "message"),
    [
        ({"revisions": REVISIONS, "image": "a:1"}, "exactly one of image and revisions"),
        ({"revisions": {"v1": REVISIONS["v9"]}}, "adds up to 90"),
        ({"minInstances": 4}, "minInstances (4) is above maxInstances (3)"),
        ({"pool": "l4", "maxInstances": 5}, "maxInstances is 5, but pool l4 can hold only 4"),
        ({"port": 8012}, "Knative uses ports"),
        ({"env": {"PORT": "1"}}, "Knative or Cloud Run sets this variable"),
        (MANAGED | {"fuse": {"cpu": 1}}, "Cloud Run has no fuse"),
        (MANAGED | {"domain": "api.example.com"}, "Set domain: auto"),
        (MANAGED | {"pool": "a100"}, "one l4 or rtx-pro-6000"),
        (MANAGED | {"cpu": 3}, "Cloud Run does not offer this cpu and memory"),
        (MANAGED | {"pool": "l4", "cpu": 2}, "Use 4 CPU with 16Gi, 6 CPU with 16 to 24Gi"),
        (MANAGED | {"startupTimeoutSeconds": 3000}, "Cloud Run waits at most"),
    ],
)
def test_what_a_platform_lacks_is_refused(service, message):
    assert message in refusal(**settings(service))


@pytest.mark.parametrize("service", [{}, {"revisions": REVISIONS}])
def test_the_proxy_starts_nginx_with_the_routes_host_and_no_other_change(service, tmp_path):
    proxy = on_gke(service).proxy
    (tmp_path / "given.conf").write_text(proxy.config)
    shell, flag, script = proxy.template["spec"]["containers"][0]["command"]
    script = script.replace("/config/nginx.conf", "given.conf").replace("/tmp/", "")
    script = script.replace("exec nginx -c", "cat").replace("-g 'daemon off;'", "")
    started = subprocess.check_output([shell, flag, script], cwd=tmp_path, text=True)
    assert started == nginx_config("api-split.t.svc.cluster.local", 310)
