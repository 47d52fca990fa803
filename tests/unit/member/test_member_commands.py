"""The members' commands on a fake kubectl. tests/live runs them on a real cluster."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from gke_ml.commands import run
from gke_ml.member import archive
from gke_ml.plan.view import FORMAT
from tests.support.fake_kubectl import KubectlFailsError
from tests.support.fake_team import STARTED, condition, exited

RUN = ("run", "--name=train", "--pool=l4")
COMMANDS = [
    ("job", "--image=a:1"),
    ("build", "https://example.com/a", "--tag=a:1"),
    ("run", "--", "true"),
    ("jobs",),
    *((command, "train") for command in ("logs", "why", "cancel")),
]


def namespace_of(cluster, *flags):
    manifest = yaml.safe_load(cluster.gke_ml("job", "--image=a:1", *flags).stdout)
    return manifest["metadata"]["namespace"]


def test_the_team_is_the_only_one_or_the_contexts_or_the_one_named(cluster):
    assert namespace_of(cluster) == namespace_of(cluster, "--team=lab") == "lab-space"
    cluster.own = ("lab-space", "other")
    assert "teams lab and other. Choose one" in cluster.gke_ml("jobs", code=2).stderr
    cluster.context_namespace = "other"
    assert (namespace_of(cluster), namespace_of(cluster, "--team=lab")) == ("other", "lab-space")
    assert "Did you mean lab?" in cluster.gke_ml("jobs", "--team=labs", code=2).stderr
    cluster.own = ()
    assert "shows you no team" in cluster.gke_ml("jobs", code=1).stderr
    cluster.is_admin = True
    assert namespace_of(cluster, "--team=lab") == "lab-space"


def test_a_stack_file_in_the_folder_is_used_and_the_cluster_is_not_asked(cluster):
    config = {"gcp:project": "acme-ml", "gcp:region": "us-central1", "gke-ml:name": "ml"}
    Path("Pulumi.dev.yaml").write_text(json.dumps({"config": config | {"gke-ml:teams": {"a": {}}}}))
    assert (namespace_of(cluster), cluster.calls) == ("a", [])


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words[0])
def test_each_command_says_when_the_stack_is_newer(cluster, words):
    cluster.views["lab-space"] = json.dumps({"format": FORMAT + 1, "writtenBy": "9.9"})
    code = 2 if words[0] in ("job", "build") else 1
    assert "is older than the one that deployed" in cluster.gke_ml(*words, code=code).stderr


def test_the_commands_import_no_sdk():
    modules = "gke_ml.cli, gke_ml.member.code, gke_ml.member.follow, gke_ml.member.upload"
    heavy = "('pulumi', 'grpc', 'google', 'httpx', 'rich')"
    code = f"import sys, {modules}; print([m for m in sys.modules if m.startswith({heavy})])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_jobs_lists_every_kind_but_not_their_parts(cluster):
    cluster.job("plain", {"ready": 1}, pool=None)
    cluster.job("set", {"conditions": [condition("Completed")]}, replicas=2)
    cluster.job("set-pods-0")["metadata"]["ownerReferences"] = [{"kind": "JobSet"}]
    cluster.job("tune", {"jobDeploymentStatus": "Complete", "jobStatus": "FAILED"}, ray=True)
    cluster.job("tune", schedule="@daily")
    assert [line.split()[:4] for line in cluster.gke_ml("jobs").stdout.splitlines()[1:]] == [
        ["plain", "Job", "running", "system"],
        ["set", "JobSet", "succeeded", "l4"],
        ["tune", "RayJob", "failed", "l4"],
        ["tune", "CronJob", "scheduled", "l4"],
    ]
    assert "Use rayjob/tune or cronjob/tune" in cluster.gke_ml("cancel", "tune", code=2).stderr
    assert "Did you mean plain?" in cluster.gke_ml("cancel", "plan", code=2).stderr
    assert "has already succeeded" in cluster.gke_ml("cancel", "set").stderr
    cluster.gke_ml("cancel", "cronjob/tune")
    [deletion] = [call[3:7] for call in cluster.calls if "delete" in call]
    assert deletion == ["delete", "cronjobs.batch", "tune", "--cascade=background"]


def play(cluster, resource, *steps):
    """Takes the submitted job through one step at each look."""
    left = list(steps)

    def look(words):
        if words[:2] == ["get", resource] and "train" in words:
            left.pop(0)(next(job for job in cluster.objects if job["metadata"]["name"] == "train"))

    cluster.before_call = look


def fail(error):
    def step(_):
        raise error

    return step


def test_run_uploads_says_what_it_waits_for_prints_each_line_once_and_has_the_code(cluster):
    Path("train.py").write_text("print()")

    def waits(job):
        cluster.event(cluster.pod_of(job), "TriggeredScaleUp", "")

    def writes(state, log, status):
        def step(job):
            pod = cluster.objects[-1]
            container = {"name": "job", "ready": state is STARTED, "state": state}
            pod["spec"]["nodeName"], pod["status"] = "n", {"containerStatuses": [container]}
            cluster.logs[pod["metadata"]["name"]], job["status"] = log, status

        return step

    play(
        cluster,
        "jobs.batch",
        waits,
        lambda job: None,
        writes(STARTED, "one\ntw", {"ready": 1}),
        fail(KubectlFailsError("connection refused")),
        writes(STARTED, "one\ntwo\ntwo\n", {"ready": 1}),
        writes(exited(7), "one\ntwo\ntwo\nend", {"conditions": [condition("Failed")]}),
    )
    result = cluster.gke_ml(*RUN, "--", "python", "train.py", code=7)
    assert result.stdout == "one\ntwo\ntwo\nend\n"
    assert result.stderr.count("waits for a new node") == 1
    assert "of at most 100.0 MiB, to gs://acme-ml-ml-lab" in result.stderr
    assert zipfile.ZipFile(io.BytesIO(cluster.uploads[0])).namelist() == ["code/train.py"]
    assert cluster.left_behind() == cluster.pods == []


def test_a_ray_jobs_log_and_code_come_from_its_driver(cluster):
    ids = {"rayClusterName": "c", "jobId": "j"}

    def runs(job):
        labels = {"ray.io/cluster": "c", "ray.io/node-type": "head"}
        cluster.logs[cluster.pod_of(job, STARTED, 0, labels)["metadata"]["name"]] = "one\ntw"
        job["status"] = ids | {"jobStatus": "RUNNING"}

    def fails(job):
        cluster.logs = dict.fromkeys(cluster.logs, "one\ntwo\n")
        message = "Job entrypoint command failed with exit code 5, last available logs"
        job["status"] |= {
            "jobStatus": "FAILED",
            "jobDeploymentStatus": "Failed",
            "message": message,
        }

    play(cluster, "rayjobs.ray.io", runs, fails)
    assert cluster.gke_ml(*RUN, "--ray", "--", "train", code=5).stdout == "one\ntwo\n"


@pytest.mark.parametrize(
    ("has_terminal", "answer", "is_kept"),
    [(True, "y", False), (True, "", True), (False, "y", True)],
)
def test_ctrl_c_cancels_only_on_a_yes(cluster, monkeypatch, has_terminal, answer, is_kept):
    monkeypatch.setattr(run, "_has_terminal", lambda: has_terminal)
    play(cluster, "jobs.batch", fail(KeyboardInterrupt()))
    said = cluster.gke_ml(*RUN, "--", "train", code=130, input=answer).stderr
    assert (bool(cluster.objects), "`gke-ml cancel train`" in said) == (is_kept, is_kept)


@pytest.mark.parametrize(
    ("error", "code"), [(KeyboardInterrupt(), 130), (KubectlFailsError("reset by peer"), 1)]
)
def test_an_upload_that_breaks_submits_nothing_and_leaves_no_pod(cluster, error, code):
    Path("train.py").touch()
    cluster.before_call = lambda words: words[0] == "exec" and fail(error)(None)
    assert "othing was submitted" in cluster.gke_ml(*RUN, "--", "train", code=code).stderr
    assert cluster.objects == cluster.pods == []


@pytest.mark.parametrize("flag", ["--detach", "--replicas=2", "--schedule=@daily", "--ray"])
def test_every_kind_gets_the_code_and_the_packages(cluster, flag):
    Path("needs.txt").write_text("# pinned\nnumpy==2.3.0  # why\n\nscipy \\\n>=1\n")
    packages = ("--pip=needs.txt", "--pip=tqdm")
    assert cluster.gke_ml(*RUN, "--detach", flag, *packages, "--", "train").stdout == "train\n"
    [job], path = cluster.objects, archive.pack(Path()).path
    wanted = ["numpy==2.3.0", "scipy  >=1", "tqdm"]
    if flag == "--ray":
        environment = json.loads(job["spec"]["runtimeEnvYAML"])
        assert environment == {"pip": wanted, "working_dir": f"file://{path}"}
        return
    spec = job["spec"]
    holder = (
        spec.get("jobTemplate") or spec.get("replicatedJobs", [{"template": job}])[0]["template"]
    )
    pod = holder["spec"]["template"]["spec"]
    assert pod["initContainers"][-1]["command"][-2:] == [path, pod["containers"][0]["workingDir"]]
    assert pod["containers"][0]["command"][-2:] == ["\n".join(wanted), "train"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "nothing to run"),
        (("--workdir=nowhere", "x"), "nowhere is not a folder"),
        (("--workdir=.", "x"), "the folder is empty"),
        (("--workdir=.", "--no-upload", "x"), "Drop one of them"),
        (("--pip=none.txt", "x"), "none.txt is not a readable"),
        (("--pip=-r a", "x"), "Give each file as --pip"),
        (("--pool=l5", "x"), "there is no pool l5"),
    ],
)
def test_bad_input_makes_nothing(cluster, words, said):
    assert said in cluster.gke_ml(*RUN, *words, code=2).stderr
    assert cluster.objects == cluster.applied == []


def test_run_and_build_warn_of_what_a_closed_egress_stops(connect):
    cluster = connect(egress=True)
    said = cluster.gke_ml(*RUN, "--detach", "--pip=tqdm", "--", "train").stderr
    assert "Warning: the team's egress is closed, so --pip cannot reach PyPI" in said
    from_git = cluster.gke_ml("build", "https://git.example.com/a", "--tag=a:1")
    assert "cannot reach git.example.com" in from_git.stderr
    assert cluster.gke_ml("build", "/data/a.tar.gz", "--tag=a:1").stderr == ""


def test_the_home_folder_is_not_uploaded_by_default(cluster, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert "your home folder" in cluster.gke_ml(*RUN, "x", code=2).stderr


def test_code_that_an_enclosing_repository_ignores_is_not_left_out_in_silence(cluster):
    Path("../.git").mkdir()
    Path("../.gitignore").write_text("code/*\n")
    Path("train.py").touch()
    assert "none of this folder's files" in cluster.gke_ml(*RUN, "--detach", "x", code=2).stderr
    assert cluster.objects == cluster.applied == []
    cluster.gke_ml(*RUN, "--detach", "--no-upload", "x")
