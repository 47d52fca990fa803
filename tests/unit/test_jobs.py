"""Jobs of several pods, schedules, and a RayJob's own options."""

import json
import subprocess
from functools import cache

import pytest
import yaml
from typer.testing import CliRunner

from gke_ml.cli import app
from gke_ml.plan.jobs import nccl
from gke_ml.plan.jobs.schedules import check_schedule
from gke_ml.plan.workloads.jobs import JobSettings, plan_submission
from gke_ml.spec import StackFileError
from tests.support.stacks import EXAMPLES, as_config, planned, settings

L4 = {"accelerator": "l4", "maxNodes": 4}
POOLS = {
    "l4": L4,
    "spot": L4 | {"capacity": "spot"},
    "v5e": {"accelerator": "v5e", "topology": "2x2", "maxNodes": 2},
    "slice": {"accelerator": "v6e", "topology": "4x4", "maxSlices": 2},
}
STANDARD_POOLS = {
    "one-zone": L4 | {"zones": ["us-central1-a"]},
    "kept": L4 | {"minNodes": 3},
    "flex": L4 | {"capacity": "flex-start"},
    "h200": {"accelerator": "h200", "maxNodes": 2, "fastNetwork": True, "capacity": "spot"},
}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@cache
def stack(mode="standard"):
    pools = POOLS | (STANDARD_POOLS if mode == "standard" else {})
    return planned(
        cluster={"mode": mode}, pools=pools, teams={"plain": {}, "sets": {"training": {}}}
    )


def submit(team="sets", mode="standard", **options):
    given = {"name": "j", "pool": "l4", "replicas": 2, "command": ["train"]} | options
    given |= {} if given.get("ray") else {"image": "example.com/train:1"}
    return plan_submission(stack(mode), stack(mode).teams[team], JobSettings.model_validate(given))


def main_of(job):
    return job.pods[0]["spec"]["containers"][0]


def environment(job, name, index):
    """As a kubelet fills it in: in order, each variable seeing those before it."""
    values = {}
    for variable in main_of(job)["env"]:
        path = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        value = variable.get("value") or (name if "job-name" in path else str(index))
        for earlier, known in values.items():
            value = value.replace(f"$({earlier})", known)
        assert variable["name"] not in values
        values[variable["name"]] = value
    return values


def said(job):
    return " ".join(map(str, job.warnings))


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "JobSet"),
        ({"team": "plain"}, "Job"),
        ({"replicas": 1}, "Job"),
        ({"independent": True}, "Job"),
        ({"command": ["torchrun", "--standalone", "train.py"]}, "Job"),
        ({"command": ["sh", "-c", "torchrun --standalone t.py $JOB_COMPLETION_INDEX"]}, "Job"),
        ({"command": ["torchrun", "--nnodes", "1", "train.py"]}, "Job"),
        ({"command": ["torchrun", "--nnodes=1:2", "train.py"]}, "JobSet"),
        ({"command": ["torchrun", "--nnodes=16", "train.py"]}, "JobSet"),
        ({"pool": "v5e"}, "Job"),
        ({"pool": "slice", "replicas": 1}, "JobSet"),
        ({"schedule": "@daily"}, "CronJob"),
        ({"ray": True}, "RayJob"),
    ],
)
def test_only_pods_that_work_together_make_a_job_set(options, kind):
    assert submit(**options).manifest["kind"] == kind


@pytest.mark.parametrize(
    ("team", "name", "leader"),
    [("plain", "j", "j-0.gke-ml-peers"), ("sets", "j-pods-0", "j-pods-0-0.j-peers")],
)
def test_each_pod_knows_its_rank_the_size_and_the_leader(team, name, leader):
    env = environment(submit(team, pool="h200"), name, 1)
    for prefix in ("", "PET_"):
        known = [env[prefix + key] for key in ("NODE_RANK", "NNODES", "MASTER_ADDR", "MASTER_PORT")]
        assert known == ["1", "2", leader, "29500"]
    assert (env["PET_NPROC_PER_NODE"], env["JAX_COORDINATOR_ADDRESS"]) == ("8", f"{leader}:8482")


def test_a_members_own_variable_wins():
    assert environment(submit(env={"MASTER_PORT": "1"}), "j", 0)["MASTER_PORT"] == "1"


@pytest.mark.parametrize("options", [{"independent": True}, {"pool": "v5e"}, {"replicas": 1}])
def test_pods_that_work_alone_get_no_peers_and_no_zone(options):
    job = submit("plain", **options)
    assert not {"subdomain", "affinity"} & job.pods[0]["spec"].keys()
    assert "NNODES" not in environment(job, "j", 0)


@pytest.mark.parametrize(
    ("options", "rules", "warning"),
    [
        ({}, [REQUIRED], ""),
        ({"team": "plain"}, [REQUIRED], ""),
        ({"pool": "one-zone"}, [], ""),
        ({"pool": None}, [PREFERRED], ""),
        ({"pool": "kept"}, [PREFERRED], "allow only 1 in one zone"),
        ({"mode": "autopilot"}, [REQUIRED], ""),
        ({"mode": "autopilot", "team": "plain"}, [], "Autopilot may spread"),
    ],
)
def test_pods_insist_on_one_zone_where_it_can_hold_them(options, rules, warning):
    job = submit(**options)
    [pod] = job.pods
    assert list(pod["spec"].get("affinity", {}).get("podAffinity", {})) == rules
    assert warning in said(job) if warning else not job.warnings
    # Autopilot refuses a pod with both.
    stays = "cluster-autoscaler.kubernetes.io/safe-to-evict" in pod["metadata"]["annotations"]
    assert stays == (options != {"mode": "autopilot"})


def test_a_lost_node_uses_no_retry_of_a_plain_job():
    spec = submit("plain", pool="spot", replicas=1).manifest["spec"]
    [rule] = spec["podFailurePolicy"]["rules"]
    assert rule == {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    assert spec["backoffLimit"] == 0


def test_a_job_set_restarts_for_free_on_a_disruption_and_lets_no_crash_come_first():
    spec = submit(retries=3).manifest["spec"]
    each = spec["replicatedJobs"][0]["template"]["spec"]
    assert [rule["action"] for rule in each["podFailurePolicy"]["rules"]] == ["FailJob"]
    actions = {r["onJobFailureReasons"][0]: r["action"] for r in spec["failurePolicy"]["rules"]}
    assert actions["PodFailurePolicy"] == "RestartJobSetAndIgnoreMaxRestarts"
    assert spec["failurePolicy"]["maxRestarts"] == 3
    # Either of the first two fails the Job on a peer's crash; more per index stalls `destroy`.
    limits = ("backoffLimit", "maxFailedIndexes", "backoffLimitPerIndex")
    assert [each.get(key) for key in limits] == [None, None, 0]


def test_the_spot_warning_is_for_peers_in_a_plain_job_and_stays_out_of_the_yaml(tmp_path):
    for options in ({}, {"team": "plain", "replicas": 1}, {"team": "plain", "independent": True}):
        assert not submit(pool="spot", **options).warnings
    file = tmp_path / "stack.yaml"
    file.write_text(yaml.safe_dump({"config": as_config(settings(pools=POOLS, teams={"t": {}}))}))
    words = ["job", f"--file={file}", "--team=t", "--pool=spot", "--replicas=2", "--image=x:1"]
    result = CliRunner().invoke(app, words)
    assert yaml.safe_load(result.stdout)["kind"] == "Job"
    assert "will not survive a Spot preemption" in result.stderr
    assert "teams.t.training" in result.stderr


@pytest.mark.parametrize("slices", [1, 2])
def test_each_tpu_slice_is_one_job_on_one_node_pool(slices):
    job = submit(pool="slice", replicas=slices)
    [group] = job.manifest["spec"]["replicatedJobs"]
    each = group["template"]["spec"]
    assert (group["replicas"], each["completions"], each["parallelism"]) == (slices, 4, 4)
    assert list(job.manifest["metadata"]["annotations"].values()) == [
        "cloud.google.com/gke-nodepool"
    ]
    env = environment(job, "j", 0)
    assert ("JAX_COORDINATOR_ADDRESS" in env, env.get("NNODES")) == (False, {1: "4"}.get(slices))


def test_job_set_is_there_only_for_a_team_that_trains():
    def charts(**team):
        return planned(pools={"l4": L4}, teams={"t": {"guarantee": {"l4": 1}, **team}}).charts

    assert "jobset" not in charts()
    assert "jobset" not in str(charts()["kueue"].values)
    assert "jobset.x-k8s.io/jobset" in str(charts(training={})["kueue"].values)
    on_system_pool = {"controller": {"nodeSelector": {"gke-ml/pool": "system"}}}
    assert charts(training={})["jobset"].values == on_system_pool


def test_the_nccl_plugins_launcher_runs_the_command_as_typed(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/set_nccl_env.sh").write_text("export NCCL_NET=gIB NCCL_IB_TC=52")
    report = 'echo "$NCCL_NET|$NCCL_IB_TC|$LD_LIBRARY_PATH|$0"; exit 3'
    job = submit(pool="h200", env={"NCCL_IB_TC": "1"}, command=["sh", "-c", report, "a $(b) *"])
    words = [
        w.replace("$$", "$").replace(nccl.FOLDER, str(tmp_path)) for w in main_of(job)["command"]
    ]
    env = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": "/own"}
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, f"gIB|1|{tmp_path}/lib64:/own|a $(b) *\n")


@pytest.mark.parametrize(
    ("options", "has_plugin", "warning"),
    [
        ({}, True, ""),
        ({"ncclPlugin": False}, False, ""),
        ({"replicas": 1}, False, ""),
        ({"command": []}, False, "Give the command"),
        ({"accelerators": 4}, False, "all of its node's GPUs"),
    ],
)
def test_the_nccl_plugin_comes_where_it_can_work(options, has_plugin, warning):
    job = submit(pool="h200", **options)
    images = [each["image"] for each in job.pods[0]["spec"]["initContainers"]]
    assert (nccl.PLUGIN_IMAGE in images) == has_plugin
    assert warning in said(job) if warning else not job.warnings


def test_a_schedule_wraps_the_same_job():
    cron = submit("plain", schedule=" 30  2 * * * ").manifest["spec"]
    assert (cron["schedule"], cron["concurrencyPolicy"]) == ("30 2 * * *", "Forbid")
    assert cron["jobTemplate"]["spec"] == submit("plain").manifest["spec"]


@pytest.mark.parametrize("schedule", ["*/15 0-6,23 1 Jan-DEC mon-fri", "0 0 ? * 0", "5/10 * * * *"])
def test_schedules_that_kubernetes_reads_pass(schedule):
    assert check_schedule(schedule) == schedule


@pytest.mark.parametrize(
    "schedule",
    ["", "daily", "* * * *", "60 * * * *", "* * 0 * *", "* * * * 7", "5-1 * * * *", "*/0 * * * *"],
)
def test_other_schedules_are_refused(schedule):
    with pytest.raises(ValueError, match=r"is not a schedule|is not a valid "):
        check_schedule(schedule)


def test_a_ray_job_has_a_head_size_a_runtime_environment_and_a_deadline_to_start():
    bucket = stack().teams["sets"].scope.bucket.name
    archive, pip = f"gs://{bucket}/code.zip", ["jax[tpu]>=0.6", "a; os_name == 'x'"]
    job = submit(ray=True, headCpu=2, headMemory="10Gi", pip=pip, workingDir=archive)
    assert main_of(job)["resources"]["requests"].items() >= {"cpu": "2", "memory": "10Gi"}.items()
    runtime = yaml.safe_load(job.manifest["spec"]["runtimeEnvYAML"])
    assert runtime == {"pip": pip, "working_dir": "file:///data/code.zip"}

    def deadline(**options):
        return submit(ray=True, **options).manifest["spec"]["preRunningDeadlineSeconds"]

    assert [deadline(), deadline(pool="flex"), deadline(startTimeoutSeconds=9)] == [21600, 86400, 9]


@pytest.mark.parametrize("ray", [False, True])
def test_a_folder_is_every_pods_working_directory(ray):
    job = submit(ray=ray, workingDir="/data/code")
    assert {pod["spec"]["containers"][0]["workingDir"] for pod in job.pods} == {"/data/code"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"ray": True, "env": {name: "x"}}, f"KubeRay manages {name}")
            for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_REDIS_ADDRESS", "REDIS_USERNAME")
        ),
        ({"ray": True, "env": {"RAY_enable_autoscaler_v2": "1"}}, "KubeRay manages"),
        ({"ray": True, "headMemory": "64Gi"}, "--head-memory"),
        ({"ray": True, "schedule": "@daily"}, "cannot start a RayJob"),
        ({"pip": ["a"], "headCpu": 2}, "only a RayJob takes --head-cpu or --pip"),
        ({"workingDir": "/data/a.zip"}, "only a RayJob takes an archive"),
        ({"pool": "slice", "team": "plain"}, "Set teams.plain.training"),
        ({"pool": "slice", "schedule": "@daily"}, "Drop --schedule"),
        ({"pool": "slice", "independent": True}, "Drop --independent"),
        ({"pool": "slice", "replicas": 3}, "can hold only 2 of this size"),
    ],
)
def test_a_job_that_could_not_work_is_refused(options, message):
    with pytest.raises(StackFileError, match=message):
        submit(**options)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--working-dir=.", "gke-ml run --workdir"),
        ("--schedule=* * * * 7", "--schedule: '7' is no"),
    ],
)
def test_a_bad_option_is_named(flag, message):
    words = ["job", f"--file={EXAMPLES['fine-tuning']}", "--team=research", "--image=x:1", flag]
    result = CliRunner().invoke(app, words)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_check_lists_the_plugin_among_the_images_to_mirror(tmp_path):
    file = tmp_path / "stack.yaml"
    values = settings(pools={"h200": STANDARD_POOLS["h200"]}, teams={"t": {}})
    file.write_text(yaml.safe_dump({"config": as_config(values)}))
    report = json.loads(CliRunner().invoke(app, ["check", str(file), "--json"]).stdout)
    assert nccl.PLUGIN_IMAGE in report["images"]
