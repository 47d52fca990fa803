from typing import get_args, get_origin

import pytest

from gke_ml import catalog
from gke_ml.plan.workloads.ray import cluster_spec
from gke_ml.spec.model import section_in
from gke_ml.spec.teams import Team
from tests.support.hardware import all_hardware
from tests.support.images import REGISTRY
from tests.support.stacks import planned, refusal, warnings_of

POOLS = {
    "cpu": {"machineType": "n2-standard-16", "maxNodes": 2},
    "l4": {"accelerator": "l4", "maxNodes": 4},
    "l4x4": {"accelerator": "l4", "gpusPerNode": 4, "maxNodes": 2},
    "shared": {"accelerator": "l4", "maxNodes": 1, "sharing": {"timeSharing": 4}},
    "queued": {"accelerator": "a100", "maxNodes": 1, "capacity": "queued"},
    "slice": {"accelerator": "v6e", "topology": "4x4", "maxSlices": 2},
}


def team(**keys):
    return {"pools": POOLS, "secrets": ["hf"], "teams": {"t": keys}}


def ray(group=None, **cluster):
    return team(ray={"r": {"workers": {"w": group or {"pool": "l4"}}, **cluster}})


def ray_plan(*args, **kwargs):
    return planned(**ray(*args, **kwargs)).teams["t"].ray[0]


def test_a_full_node_worker_uses_at_least_85_percent_of_every_large_machine():
    pools = all_hardware()
    workers = {name: {"pool": name} for name in pools}
    plan = planned(pools=pools, teams={"t": {"ray": {"r": {"workers": workers}}}})
    large = [g for g in plan.teams["t"].ray[0].groups if g.pod.pool.node.machine.vcpus >= 16]
    assert len(large) > 50
    for group in large:
        machine, size = group.pod.pool.node.machine, group.pod.size.main
        node = catalog.allocatable(machine.vcpus, machine.memory_gib)
        assert size.cpu_millis >= 0.85 * node.cpu_millis, machine.name
        assert size.memory_mib >= 0.85 * node.memory_mib, machine.name


@pytest.mark.parametrize(
    ("group", "per_node", "accelerators", "max_replicas"),
    [
        ({"pool": "l4x4"}, 1, 4, 2),
        ({"pool": "l4x4", "accelerators": 1}, 4, 1, 8),
        ({"pool": "shared"}, 4, 1, 4),
        ({"pool": "cpu", "cpu": 3}, 4, 0, 8),
        ({"pool": "cpu", "memory": "16Gi"}, 3, 0, 6),
        ({"pool": "slice"}, 1, 4, 2),
    ],
)
def test_unset_sizes_are_the_workers_share_of_its_node(group, per_node, accelerators, max_replicas):
    [plan] = ray_plan(group).groups
    assert (plan.pod.size.per_node, plan.pod.size.accelerators) == (per_node, accelerators)
    assert plan.max_replicas == max_replicas


def test_the_worker_that_ai_on_gke_ships_does_not_fit_and_the_error_names_one_that_does():
    error = refusal(**ray({"pool": "l4", "cpu": 8, "memory": "32G"}))
    assert error.startswith("teams.t.ray.r.workers.w: 8 CPU and 29.8Gi do not fit g2-standard-8")
    assert error.endswith("Lower cpu or memory, or use g2-standard-12.")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ray({"pool": "l4", "maxReplicas": 5}), "maxReplicas is 5, but pool l4 can hold only 4"),
        (ray({"pool": "slice", "maxReplicas": 3}), "raise the pool's maxSlices"),
        (ray({"pool": "l4", "minReplicas": 3, "maxReplicas": 2}), "minReplicas (3) is above"),
        (ray({"pool": "l5"}), "there is no pool l5"),
        (ray({"pool": "queued"}), "only jobs from `gke-ml job` make it grow"),
        (ray({"pool": "l4", "accelerators": 2}), "has 1 GPU, not 2"),
        (ray({"pool": "cpu", "accelerators": 1}), "has no accelerators"),
        (ray({"pool": "slice", "accelerators": 1}), "takes all 4 chips"),
        (ray({"pool": "shared", "accelerators": 2}), "one share of a shared GPU"),
        (ray({"pool": "l4", "ephemeralStorage": "200Gi"}), "raise the pool's diskSizeGb"),
        (ray({"pool": "l4", "memory": "512Mi"}), "Ray needs 1Gi"),
        (ray(version="2.51.2"), "teams.t.ray.r.version: Ray 2.51.2 has no token authentication"),
        (ray(image="rayproject/ray:2.9.3-py310"), "holds Ray 2.9.3"),
        (ray(head={"pool": "l4"}), "needs on-demand CPU nodes"),
        (ray(head={"memory": "2Gi"}), "less than 4Gi"),
        (ray(head={"memory": "20Gi"}), "use e2-standard-8"),
        (ray(env={"RAY_AUTH_MODE": "disabled"}), "KubeRay manages this variable"),
        (ray(env={"A": {"secret": "hff"}}), "env.A: there is no secret hff. Did you mean hf?"),
        (ray(allow={"cidrs": ["0.0.0.0/0"]}), "most of the internet"),
        (ray(podLabels={"ray.io/cluster": "x"}), "a pod label that you may set"),
        (ray(securityContext={"addCapabilities": ["SYS_ADMIN"]}), "baseline allows"),
        (ray(dashboard={"domain": "https://ray.example.com"}), "no wildcard, scheme or path"),
        (team(notebooks={"n": {"pool": "slice"}}), "cannot use part of a 4x4 slice"),
        (team(notebooks={"n": {"env": {"JUPYTER_TOKEN": "x"}}}), "a new token at each start"),
        (team(namespace="kube-system"), "is reserved"),
        (team(namespace="knative-serving"), "knative-serving is already used by Knative"),
    ],
)
def test_what_would_never_run_is_refused(settings, message):
    assert message in refusal(**settings)


def test_all_errors_come_at_once_and_none_follows_from_another():
    pools = {"a": {"accelerator": "l4", "maxNodez": 1}, "b": {"accelerator": "x", "maxNodes": 1}}
    workers = {"on-a": {"pool": "a"}, "on-b": {"pool": "b"}, "lost": {"pool": "c"}}
    teams = {"t": {"ray": {"r": {"workers": workers}, "old": {"version": "2.9.3"}}}}
    keys = {line.partition(":")[0] for line in refusal(pools=pools, teams=teams).splitlines()}
    assert keys == {
        "pools.a.maxNodez",
        "pools.b",
        "teams.t.ray.r.workers.lost",
        "teams.t.ray.old.version",
    }


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ({"a": {"builds": {}}, "a-builder": {}}, "the service account ml-a-builder@"),
        ({"nodes": {}}, "used by the cluster's nodes. Rename the team, or set its serviceAccount."),
        ({"a": {}, "b": {"namespace": "a"}}, "the namespace a is already used by teams.a."),
        (
            {"a": {"bucket": "one"}, "b": {"bucket": {"existing": "one"}}},
            "the bucket one is already used by teams.a.bucket.",
        ),
        (
            {"a": {}, "b": {"notebooks": {"n": {"image": f"{REGISTRY}/ml-a/lab:1"}}}},
            f"teams.b.notebooks.n.image: {REGISTRY}/ml-a/lab:1 belongs to team a",
        ),
    ],
)
def test_teams_cannot_share_a_name_or_an_image(teams, message):
    assert message in refusal(teams=teams)


def test_adopting_the_stacks_own_bucket_is_refused_where_it_would_delete_the_data():
    teams = {"a": {"bucket": {"existing": "acme-ml-ml-a"}}}
    assert "could delete it with its data" in refusal(teams=teams, onDestroy="delete-data")
    assert planned(teams=teams, onDestroy="keep-data").teams["a"].scope.bucket.existing


def test_summed_demand_above_a_ceiling_only_warns():
    clusters = {name: {"workers": {"w": {"pool": "l4", "maxReplicas": 3}}} for name in "ab"}
    assert "pools.l4: its workloads could ask for 6 nodes" in warnings_of(
        planned(**team(ray=clusters))
    )


def test_a_group_without_a_security_group_warns():
    settings = team(members=["group:ml@example.com"])
    assert "no kubectl access" in warnings_of(planned(**settings))
    cluster = {"securityGroup": "gke-security-groups@example.com"}
    assert "no kubectl access" not in warnings_of(planned(cluster=cluster, **settings))


def test_the_system_pool_grows_with_the_heads():
    clusters = {f"r{i}": {"workers": {"w": {"pool": "l4"}}} for i in range(6)}
    plan = planned(**team(ray=clusters))
    assert plan.pools["system"].max_nodes - plan.job_head_nodes == 6 + 2
    small = {"systemPool": {"maxNodes": 2}}
    assert "need 6 e2-standard-4 nodes" in refusal(cluster=small, **team(ray=clusters))


def test_a_ray_cluster_has_tokens_the_autoscaler_and_no_tasks_on_its_head():
    spec = cluster_spec(ray_plan({"pool": "slice"}))
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["enableInTreeAutoscaling"]
    assert spec["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
    assert spec["upgradeStrategy"] == {"type": "None"}
    [group] = spec["workerGroupSpecs"]
    assert "replicas" not in group
    assert (group["minReplicas"], group["maxReplicas"], group["numOfHosts"]) == (0, 2, 4)
    assert cluster_spec(ray_plan(restartOnChange=True))["upgradeStrategy"] == {"type": "Recreate"}


def test_settings_reach_the_pod():
    group = {"pool": "l4", "env": {"B": "2"}, "fuse": {"memory": "2Gi"}, "ephemeralStorage": "9Gi"}
    plan = ray_plan(
        group,
        image="example.com/ray:1",
        env={"A": "$(HOME) $$", "HF": {"secret": "hf"}},
        podLabels={"app": "x"},
        securityContext={"runAsUser": 7, "readOnlyRootFilesystem": True},
    )
    pod = plan.groups[0].pod.template
    [main] = pod["spec"]["containers"]
    env = {variable.pop("name"): variable for variable in main["env"]}
    assert main["image"] == "example.com/ray:1"
    assert (env["A"], env["B"]) == ({"value": "$$(HOME) $$$$"}, {"value": "2"})
    assert env["HF"] == {"valueFrom": {"secretKeyRef": {"name": "gke-ml.secrets", "key": "hf"}}}
    assert main["resources"]["requests"] == main["resources"]["limits"]
    assert main["securityContext"]["runAsUser"] == 7
    assert {"/data", "/tmp"} <= {mount["mountPath"] for mount in main["volumeMounts"]}
    assert "uid=7,gid=100" in pod["spec"]["volumes"][0]["csi"]["volumeAttributes"]["mountOptions"]
    assert pod["metadata"]["labels"]["app"] == "x"
    fuse = {key.partition("/")[2]: value for key, value in pod["metadata"]["annotations"].items()}
    assert (fuse["volumes"], fuse["memory-request"], fuse["memory-limit"]) == ("true", "2Gi", "0")
    # Otherwise the files that it stages would count against the main container's limit.
    assert fuse["ephemeral-storage-limit"] == "5Gi"


def test_only_the_autoscaler_has_kubernetes_credentials():
    plan = ray_plan()
    head, worker = plan.head.template["spec"], plan.groups[0].pod.template["spec"]
    assert [pod["serviceAccountName"] for pod in (head, worker)] == ["ml-ray-head", "ml-workload"]
    assert not head["automountServiceAccountToken"]
    assert not worker["automountServiceAccountToken"]
    [token] = [volume["name"] for volume in head["volumes"] if "projected" in volume]
    assert token not in str(head["containers"])
    assert cluster_spec(plan)["autoscalerOptions"]["volumeMounts"][0]["name"] == token


def test_autopilot_pods_keep_its_ratio_and_disk_limit():
    teams = {"t": {"ray": {"r": {"head": {"cpu": 1, "memory": "40Gi"}}}, "database": {}}}
    plan = planned(cluster={"mode": "autopilot"}, teams=teams, monitoring={})
    total = plan.teams["t"].ray[0].head.size.total
    assert 1 <= (total.memory_mib / 1024) / (total.cpu_millis / 1000) <= 6.5
    assert total.storage_mib <= 10 * 1024
    assert "Autopilot requires 1 to 6.5Gi of memory per CPU" in warnings_of(plan)


def test_monitoring_reads_rays_logs_and_links_its_dashboard():
    monitoring = {"grafanaUrl": "http://grafana.ops", "prometheusUrl": "http://prometheus.ops"}
    head = planned(monitoring=monitoring, **ray()).teams["t"].ray[0].head.template["spec"]
    env = {variable["name"]: variable.get("value") for variable in head["containers"][0]["env"]}
    assert env["RAY_GRAFANA_HOST"] == env["RAY_GRAFANA_IFRAME_HOST"] == "http://grafana.ops"
    assert env["RAY_PROMETHEUS_HOST"] == "http://prometheus.ops"
    assert [c["name"] for c in head["initContainers"]] == ["identity-gate", "ray-logs"]
    assert len(ray_plan().head.template["spec"]["initContainers"]) == 1


def test_a_notebook_has_a_home_the_teams_ray_token_and_no_constant_token_of_its_own():
    settings = team(ray={"r": {}}, notebooks={"n": {"pool": "l4x4"}})
    [notebook] = planned(**settings).teams["t"].notebooks
    [main] = notebook.pod.template["spec"]["containers"]
    mounts = {mount["mountPath"] for mount in main["volumeMounts"]}
    env = {variable["name"]: variable["value"] for variable in main["env"]}
    assert {"/data", env["HOME"], "/var/run/ray"} <= mounts
    assert env["RAY_AUTH_TOKEN_PATH"] == "/var/run/ray/.default"
    assert not [word for word in (*main["args"], *env) if "jupyter_token" in word.lower()]
    assert not [word for word in main["args"] if "token" in word.lower()]
    assert main["resources"]["limits"]["nvidia.com/gpu"] == "1"


@pytest.mark.parametrize(
    ("image", "warns"),
    [
        ("x.dev:5000/a", True),
        ("a:latest-gpu", True),
        ("a:1.0", False),
        (f"a@sha256:{'0' * 64}", False),
    ],
)
def test_an_image_that_can_move_warns(image, warns):
    assert ("version tag or a digest" in warnings_of(planned(**ray(image=image)))) == warns


def test_every_key_of_a_team_that_holds_named_sections_is_planned_as_workloads():
    keys = {
        field.alias
        for field in Team.model_fields.values()
        if get_origin(field.annotation) is dict and section_in(get_args(field.annotation)[1])
    }
    assert keys == set(Team().workloads)
