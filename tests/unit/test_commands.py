import json
import re
import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

from gke_ml.cli import app
from tests.support.stacks import EXAMPLES, as_config, settings

LIFE_CYCLE = ["--file", EXAMPLES["life-cycle"], "--team", "research"]
HOSTILE = [
    *["two words", "it's", '"quoted"', "$HOME", "$(HOME)", "$$", "`id`", "a;b|c&d", "*", ""],
    *["line\nbreak", "back\\slash", "--flag=1e3", "1e3", "y", "no", "007", "é\u2028", "# x: y"],
]


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code and "--json" not in arguments else result.stdout


def printed(*arguments):
    return yaml.safe_load(run(*arguments))


def as_kubelet_expands(word):
    return re.sub(r"\$\$|\$\(HOME\)", lambda match: "$" if match[0] == "$$" else "/root", word)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_checks_with_no_unexpected_warning(name):
    report = json.loads(run("check", EXAMPLES[name], "--json"))
    # These two were released with the default disk, and a larger one would recreate their nodes.
    expected = ["pools.v6e.diskSizeGb"] if name in ("three-teams", "tpu-multi-host") else []
    assert (report["valid"], [warning["key"] for warning in report["warnings"]]) == (True, expected)
    assert "Cost per month" in run("check", EXAMPLES[name])


def test_check_explains_machines_sizes_cost_and_quota():
    text = " ".join(run("check", EXAMPLES["dev"]).split())
    assert "l4 g2-standard-8, 1 x l4 104Gi on-demand 0 to 2 a, b, c $0.85" in text
    assert "Ray train workers gpu l4 6.75 CPU and 25.8Gi 1 0 to 2" in text
    assert "pool l4 $0 $1,246" in text  # 2 nodes x $0.85362 x 730 hours
    assert "L4 GPUs us-central1 0 2" in text
    assert "Preemptible V5E TPU chips us-central1 0 4" in text


def test_a_missing_price_is_unknown_and_never_zero(tmp_path):
    pool = {"accelerator": "b200", "maxNodes": 1, "reservation": "r", "zones": ["us-central1-b"]}
    file = tmp_path / "stack.yaml"
    file.write_text(yaml.safe_dump({"config": as_config(settings(pools={"b200": pool}))}))
    cost = json.loads(run("check", file, "--json"))["cost"]
    assert cost["lines"][-1]["full"] is None
    assert cost["full"]["unknown"] == ["pool b200"]
    assert "+ unknown" in run("check", file)


def test_check_lists_what_a_shared_vpc_and_a_mirror_must_provide():
    report = json.loads(run("check", EXAMPLES["landing-zone"], "--json"))
    needs = "\n".join(report["hostProject"])
    assert "roles/compute.networkUser on subnet ml" in needs
    assert "TCP 8000, 8265, 10001 from 10.30.0.0/24" in needs
    sources = [*report["images"], *(c["source"].removeprefix("oci://") for c in report["charts"])]
    assert len(sources) > 3
    assert all(s.startswith("europe-west4-docker.pkg.dev/acme-tools/mirror/") for s in sources)


@pytest.fixture
def queued_stack(tmp_path):
    cpu = {"machineType": "n2-standard-8", "maxNodes": 1}
    later = cpu | {"capacity": "queued", "maxRunSeconds": 7200}
    pools = {"cpu": cpu, "later": later, "l4": {"accelerator": "l4", "maxNodes": 1}}
    teams = {"t": {"guarantee": {"l4": 1}, "database": {}}}
    config = as_config(settings(pools=pools, teams=teams, mirror="example.com/mirror"))
    file = tmp_path / "stack.yaml"
    file.write_text(yaml.safe_dump({"config": config}))
    return file


def test_the_images_to_mirror_include_those_of_jobs(queued_stack):
    job = run("job", "-f", queued_stack, "--team", "t", "--ray", "--pool", "l4", "true")
    used = set(re.findall(r"image: (\S+)", job))
    assert len(used) == 5
    assert used <= set(json.loads(run("check", queued_stack, "--json"))["images"])


@pytest.mark.parametrize("pool", ["cpu", "later"])
def test_a_cpu_job_tolerates_only_its_own_pool(queued_stack, pool):
    job = printed("job", "-f", queued_stack, "--team", "t", "--image", "x:1", "--pool", pool)
    ours = [t for t in job["spec"]["template"]["spec"]["tolerations"] if t["key"] == "gke-ml/pool"]
    assert [(t["operator"], t["value"]) for t in ours] == [("Equal", pool)]


def test_queued_nodes_outlive_the_job_within_the_pools_limit(queued_stack):
    job = ["job", "-f", queued_stack, "--team", "t", "--image", "x:1", "--pool", "later"]
    for timeout, lifetime in ((60, "660"), (7000, "7200")):
        annotations = printed(*job, "--timeout-seconds", timeout)["metadata"]["annotations"]
        assert list(annotations.values()) == [lifetime]
    assert "deleted after 7200 s" in run(*job, "--timeout-seconds", 7201, code=2)


def test_a_bad_file_exits_with_2_in_both_formats(tmp_path):
    file = tmp_path / "stack.yaml"
    file.write_text(EXAMPLES["dev"].read_text().replace("accelerator: l4", "accelerator: l5"))
    assert run("check", file, code=2).startswith("pools.l4: the catalog has no accelerator l5.")
    [error] = json.loads(run("check", file, "--json", code=2))["errors"]
    assert error["key"] == "pools.l4"
    assert "l5" in file.read_text().splitlines()[error["line"] - 1]


def test_check_imports_no_part_of_pulumi():
    script = (
        "import sys; from gke_ml.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "heavy = ('pulumi', 'grpc', 'google.auth', 'gke_ml.doctor');"
        "sys.exit(', '.join(m for m in sys.modules if m.startswith(heavy)) or 0)"
    )
    command = [sys.executable, "-c", script, "check", EXAMPLES["life-cycle"]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "models is valid" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "v6e tpu-v6e-slice 1, 4, 8"),
        (["--region", "us-central2"], "v4 tpu-v4-podslice 4 us-central2-b $3.22 $0.92"),
        (["H100", "--region", "us-central1"], "a3-highgpu-1g 1 26 234Gi spot, flex-start"),
        (["v6e"], "4x4 16 ct6e-standard-4t 4"),
        (["a100"], "1g.5gb 7"),
        (["v4", "--region", "us-east1"], "v4 is not sold in us-east1. It is sold in us-central2."),
        (["c4a", "--region", "us-central1"], "c4a-standard-8 8 32Gi arm64"),
    ],
)
def test_hardware(arguments, expected):
    assert expected in " ".join(run("hardware", *arguments).split())


def test_hardware_suggests_the_nearest_name():
    assert "Did you mean h100?" in run("hardware", "h10", code=2)
    assert "Did you mean us-central1?" in run("hardware", "--region", "us-centrall1", code=2)


def test_a_jobs_arguments_and_variables_reach_the_program_unchanged():
    variables = [word for i, value in enumerate(HOSTILE) for word in ("--env", f"V{i}={value}")]
    job = printed("job", *LIFE_CYCLE, "--image", "x:1", *variables, "--", "train", *HOSTILE)
    main = job["spec"]["template"]["spec"]["containers"][0]
    env = {variable["name"]: variable.get("value") for variable in main["env"]}
    assert [as_kubelet_expands(word) for word in main["command"]] == ["train", *HOSTILE]
    assert [as_kubelet_expands(env[f"V{i}"]) for i in range(len(HOSTILE))] == HOSTILE


def test_a_ray_jobs_entrypoint_survives_the_shell():
    echo = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
    job = printed("job", *LIFE_CYCLE, "--ray", "--pool", "l4", "--", *echo, *HOSTILE)
    result = subprocess.run(
        ["sh", "-c", job["spec"]["entrypoint"]], capture_output=True, check=True
    )
    assert json.loads(result.stdout) == HOSTILE
    assert job["spec"]["submissionMode"] == "HTTPMode"
    assert job["metadata"]["annotations"]["ray.io/disable-provisioned-head-restart"] == "true"


def test_a_job_has_the_same_pod_as_a_ray_worker():
    job = printed("job", *LIFE_CYCLE, "--pool", "l4", "--image", "x:1", "--secret", "HF=hf")
    ray = printed("job", *LIFE_CYCLE, "--pool", "l4", "--ray", "--", "true")
    pod = job["spec"]["template"]["spec"]
    worker = ray["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["template"]["spec"]
    for field in ("serviceAccountName", "nodeSelector", "tolerations", "priorityClassName"):
        assert pod[field] == worker[field]
    assert pod["initContainers"][0] == worker["initContainers"][0]
    assert pod["initContainers"][0]["name"] == "identity-gate"
    mounts = {mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    assert {"/data", "/datasets/base-models"} <= mounts


@pytest.mark.parametrize(
    ("source", "context"),
    [
        ("https://example.com/a/b.git#main", "git://example.com/a/b.git#main"),
        ("https://example.com/a/b#refs/tags/v1", "git://example.com/a/b#refs/tags/v1"),
        ("uploads/src.tar.gz", "gs://acme-ml-models-research/uploads/src.tar.gz"),
        ("gs://acme-ml-models-research/a.tgz", "gs://acme-ml-models-research/a.tgz"),
    ],
)
def test_a_build_pushes_to_the_teams_repository_as_the_builder(source, context):
    pod = printed("build", *LIFE_CYCLE, "--tag", "chat:1", source)["spec"]["template"]["spec"]
    arguments = pod["containers"][0]["args"]
    assert f"--context={context}" in arguments
    assert "--destination=us-central1-docker.pkg.dev/acme-ml/models-research/chat:1" in arguments
    assert pod["serviceAccountName"] == "models-builder"
    [gate] = pod["initContainers"]
    assert gate["args"][1] == "models-research-builder@acme-ml.iam.gserviceaccount.com"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("job --team reserch --image x:1", "Did you mean research?"),
        ("job", "a Job needs an image"),
        ("job --image x:1 --pool l5", "there is no pool l5"),
        ("job --image x:1 --pool l4 --replicas 9", "--replicas is 9, but pool l4 can hold only 8"),
        ("job --image x:1 --memory 32", "--memory: is less than a mebibyte"),
        ("job --image x:1 --secret A=other", "List it in teams.research.secrets"),
        ("job --image x:1 --priority high", "need Kueue"),
        (
            "job --image us-central1-docker.pkg.dev/acme-ml/models-product/a:1",
            "belongs to team product",
        ),
        ("job --ray --pool l4", "a RayJob needs a command"),
        ("job --ray --pool l4 --ray-version 2.9.3 true", "--ray-version: Ray 2.9.3 has no token"),
        ("build --team product --tag a:1 a.tgz", "team product may not build images"),
        ("build --tag a a.tgz", "--tag: 'a' is not a name and tag"),
        ("build --tag a:1 gs://other/a.tgz", "a .tar.gz in gs://acme-ml-models-research"),
        ("build --tag a:1 https://me:pw@example.com/a", "without credentials"),
    ],
)
def test_a_job_that_could_not_run_is_refused(arguments, message):
    command, *options = arguments.split()
    assert message in run(command, *LIFE_CYCLE, *options, code=2)
