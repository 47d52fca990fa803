"""Kills `pulumi up` midway, then follows docs/troubleshooting.md."""

import json
import re
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from gke_ml.sandbox.cloud.store import kind_of
from gke_ml.sandbox.tools import conda
from tests.support import faults
from tests.support.graph import example_graph
from tests.support.sandbox import CHECKOUT, Stack, running_pods
from tests.support.stacks import EXAMPLES

pytestmark = pytest.mark.slow


def kill_up_once(sandbox, has_happened):
    command = sandbox.pulumi_command("up", "--yes", "--refresh", "--skip-preview")
    with subprocess.Popen(command, env=sandbox.environment(), stdout=subprocess.DEVNULL) as up:
        while not has_happened():
            assert up.poll() is None, "`up` ended before it could be killed"
            time.sleep(0.01)
        family = [psutil.Process(up.pid), *psutil.Process(up.pid).children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def succeed(sandbox, *arguments):
    result = sandbox.pulumi(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def record_what_was_made(sandbox, folder):
    """Runs the manual's commands up to its `pulumi up`, and returns what they recorded."""
    succeed(sandbox, "cancel", "--yes")
    state = json.loads(succeed(sandbox, "stack", "export"))["deployment"]
    known = {resource.get("id") for resource in state["resources"]}
    # What a person finds in the console: Google finished it, and Pulumi never heard.
    found = {
        pending["urn"]: made.id
        for operation in state.get("pending_operations", [])
        if (pending := operation["resource"])["type"].startswith("gcp:")
        for made in sandbox.cloud.resources(kind_of(pending["type"]))
        if made.id not in known and made.inputs.items() <= pending["inputs"].items()
    }
    (folder / "found.json").write_text(json.dumps(found))
    manual = (CHECKOUT / "docs" / "troubleshooting.md").read_text()
    [commands] = re.findall(r"```sh\n(pulumi stack export >.*?)pulumi up --refresh\n", manual, re.S)
    env = sandbox.environment()
    env["PATH"] += f":{conda.install('jq', 'jq') / 'bin'}"
    subprocess.run(["bash", "-eo", "pipefail", "-c", commands], cwd=folder, env=env, check=True)
    return found


def test_a_killed_up_converges_with_nothing_lost_or_doubled(sandbox, kube, tmp_path, monkeypatch):
    # The provider that the sandbox builds then adopts no object, like 4.29 and later.
    monkeypatch.setenv("PULUMI_K8S_ENABLE_SERVER_SIDE_APPLY", "false")
    sandbox.select(EXAMPLES["dev"], CHECKOUT)
    # Node pools have generated names, so a forgotten one would be made twice.
    faults.lose_next_answer(sandbox, "container.NodePool")
    kill_up_once(sandbox, lambda: sandbox.cloud.resources("container.NodePool"))
    # A kill empties one of these only now and then, and Pulumi cannot read the state after that.
    assert list(sandbox.home.pulumi.rglob("*.attrs")) == []
    found = record_what_was_made(sandbox, tmp_path)
    assert [urn for urn in found if "NodePool" in urn]
    kill_up_once(sandbox, lambda: kube.items("networking.k8s.io/v1", "NetworkPolicy", "research"))
    record_what_was_made(sandbox, tmp_path)
    Stack(sandbox, EXAMPLES["dev"]).up("--refresh")

    graph = example_graph("dev")
    declared = sorted(r.kind for r in graph.resources if r.type.startswith("gcp:"))
    assert sorted(resource.kind for resource in sandbox.cloud.resources()) == declared
    assert {resource["urn"] for resource in sandbox.resources()} >= set(graph.by_urn)
    assert running_pods(kube, "research", "ray.io/node-type=head")
