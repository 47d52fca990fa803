"""The example with every part, deployed against every kind of failure. The tests run in order."""

import subprocess

import pytest
from typer.testing import CliRunner

from gke_ml.cli import app
from tests.support import faults
from tests.support.cluster import POOL, namespaces, node_labels, warnings_under_restricted
from tests.support.graph import example_graph
from tests.support.sandbox import CHECKOUT, Stack, running_pods, without_checkpoints
from tests.support.stacks import EXAMPLES

pytestmark = pytest.mark.slow

FILE = EXAMPLES["life-cycle"]
AS_MEMBER = ["--as=ria@example.com", "--as-group=research@example.com"]
# The previews and the policies would only repeat themselves, many times over.
RETRY = ("up", "--yes", "--skip-preview", "--continue-on-error")


@pytest.fixture(scope="module")
def stack(sandbox):
    return Stack(sandbox, FILE)


@pytest.fixture(scope="module")
def empty(kube):
    return namespaces(kube)


def cloud_kinds():
    return [r.kind for r in example_graph("life-cycle").resources if r.type.startswith("gcp:")]


def test_up_converges_after_each_kind_of_cloud_resource_fails_once(sandbox, empty):
    sandbox.select(FILE, CHECKOUT)
    kinds = set(cloud_kinds())
    for kind in kinds:
        faults.fail_next_create(sandbox, kind)
    with without_checkpoints():
        for _ in range(len(kinds) + 1):
            if (result := sandbox.pulumi(*RETRY)).returncode == 0:
                break
    assert result.returncode == 0, result.stdout + result.stderr
    assert not faults.still_to_happen(sandbox)
    assert sorted(r.kind for r in sandbox.cloud.resources()) == sorted(cloud_kinds())


def test_a_second_up_changes_nothing(stack):
    stack.update("--expect-no-changes")


def test_the_notebook_and_proxies_run_and_pass_pod_security_restricted(kube):
    [notebook] = running_pods(kube, "research", "gke-ml/workload=notebook")
    assert node_labels(kube)[notebook["spec"]["nodeName"]][POOL] == "l4"
    assert len(running_pods(kube, "gke-ml-proxies", count=4)) == 4
    assert warnings_under_restricted(kube, "research") == []


def test_a_services_pod_is_admitted_and_placed(kube):
    """Knative does not run here, so this makes the pod that it would."""
    spec = kube.get("serving.knative.dev/v1", "Service", "chat-v2", "research")["spec"]["template"]
    knatives_own = ("containerConcurrency", "timeoutSeconds", "responseStartTimeoutSeconds")
    pod = {key: value for key, value in spec["spec"].items() if key not in knatives_own}
    metadata = spec["metadata"] | {"name": "chat", "namespace": "research"}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod})
    [placed] = running_pods(kube, "research", "gke-ml/workload=service")
    assert node_labels(kube)[placed["spec"]["nodeName"]][POOL] == "l4"
    assert warnings_under_restricted(kube, "research") == []


@pytest.mark.parametrize(
    ("name", "arguments", "pools"),
    [
        ("load", "job --pool cpu --image example.com/load:1 -- load $(x) 1e3 y", ["cpu"]),
        ("tune", "job --pool l4 --replicas 2 --image example.com/tune:1 --secret T=hf", ["l4"] * 2),
        ("ray", "job --ray --pool l4 -- python train.py", ["l4", "system"]),
        ("build", "build --tag chat:1.2 https://example.com/acme/chat.git", ["system"]),
    ],
)
def test_a_printed_job_is_admitted_and_scheduled_for_a_member(
    sandbox, kube, name, arguments, pools
):
    command, *options = arguments.split()
    common = ["--file", str(FILE), "--team", "research", "--name", name]
    manifest = CliRunner().invoke(app, [command, *common, *options], catch_exceptions=False).stdout
    applied = subprocess.run(
        ["kubectl", *AS_MEMBER, "apply", "-f", "-"],
        input=manifest,
        env=sandbox.environment(),
        capture_output=True,
        text=True,
    )
    assert applied.returncode == 0, applied.stderr
    # Only the builder, which unpacks images as root, falls short of `restricted`.
    assert ("restricted" in applied.stderr) == (command == "build")
    pods, nodes = (
        running_pods(kube, "research", f"gke-ml/name={name}", len(pools)),
        node_labels(kube),
    )
    assert sorted(nodes[pod["spec"]["nodeName"]][POOL] for pod in pods) == pools
    if name == "load":
        assert pods[0]["spec"]["containers"][0]["command"] == ["load", "$$(x)", "1e3", "y"]


def test_destroy_finishes_in_one_run_with_jobs_still_there(stack, sandbox, kube, empty):
    stack.destroy()
    assert sandbox.resources() == []
    assert sandbox.cloud.resources() == []
    assert namespaces(kube) == empty
