"""What end-to-end tests need on top of the sandbox."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import yaml

from gke_ml.documents import Document, dig
from gke_ml.sandbox.control_plane.client import Kube, KubeError
from gke_ml.sandbox.gke import cluster
from gke_ml.sandbox.sandbox import Result, Sandbox
from gke_ml.sandbox.waiting import wait_for

__all__ = [
    "CHECKOUT",
    "Kube",
    "KubeError",
    "Result",
    "Sandbox",
    "Stack",
    "changes",
    "needs_real_crds",
    "running",
    "running_pods",
    "unschedulable_pod",
    "wait_for",
    "without_checkpoints",
]

CHECKOUT = Path(__file__).parents[2]

needs_real_crds = pytest.mark.skipif(
    not os.environ.get("GKE_ML_CRDS"), reason="set GKE_ML_CRDS to a folder of the upstream CRDs"
)


@contextmanager
def running(root: Path, *, live: bool = False) -> Iterator[Sandbox]:
    """A started sandbox, whose processes end with the block. Its logs stay for a post-mortem."""
    sandbox = Sandbox(root)
    try:
        sandbox.start(live=live)
        yield sandbox
    finally:
        cluster.stop(sandbox.home)


@contextmanager
def without_checkpoints() -> Iterator[None]:
    """Pulumi saves its state once, at the end. Saving after every step is most of its CPU time.

    For a first deployment, its retries, and a destroy. Not for an edit, whose intermediate states
    must be valid too. Nor with a preview, to which experimental mode would hold the update.
    """
    with mock.patch.dict(os.environ, PULUMI_EXPERIMENTAL="true", PULUMI_SKIP_CHECKPOINTS="true"):
        yield


class Stack:
    """A stack's `config`, which a test may edit between Pulumi commands."""

    def __init__(
        self,
        sandbox: Sandbox,
        source: Path | Document,
        *,
        project: Path = CHECKOUT,
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        """`source` is a stack file or its `config`. `secrets` fills its `{secure: ...}` entries."""
        self.sandbox = sandbox
        self.config = (
            yaml.safe_load(source.read_bytes())["config"] if isinstance(source, Path) else source
        )
        self._project = project
        self._secrets = secrets

    def up(self, *flags: str, check: bool = True) -> Result:
        return self._run("up", flags, check)

    def update(self, *flags: str) -> Result:
        """`up` without its preview, in half the time, for tests that are about what follows."""
        return self.up("--skip-preview", *flags)

    def preview(self, *flags: str, check: bool = True) -> Result:
        return self._run("preview", flags, check)

    def destroy(self, *flags: str, check: bool = True) -> Result:
        return self._run("destroy", flags, check)

    def _run(self, action: str, flags: tuple[str, ...], check: bool) -> Result:
        file = self.sandbox.home.run / "Pulumi.dev.yaml"
        file.write_text(yaml.safe_dump({"config": self.config}, sort_keys=False))
        is_edit = action == "up" and self.sandbox.cloud.resources()
        with without_checkpoints() if "--skip-preview" in flags and not is_edit else nullcontext():
            result = self.sandbox.deploy(action, file, self._project, flags, secrets=self._secrets)
        if check and result.returncode:
            pytest.fail(f"pulumi {action} failed:\n{result.stdout}\n{result.stderr}", pytrace=False)
        return result


def changes(preview: Result) -> dict[str, set[str]]:
    """The operations by URN in the result of `preview("--json")` that change something."""
    found: dict[str, set[str]] = {}
    for step in json.loads(preview.stdout)["steps"]:
        if step["op"] not in ("same", "refresh"):
            found.setdefault(step["urn"], set()).add(step["op"])
    return found


def running_pods(kube: Kube, namespace: str, labels: str = "", count: int = 1) -> list[Document]:
    """Wait until at least `count` matching pods run, and return those that do."""

    def enough() -> list[Document] | None:
        pods = kube.items("v1", "Pod", namespace, labels=labels, fields="status.phase=Running")
        pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return pods if len(pods) >= count else None

    return _explaining(kube, namespace, enough, f"{count} running pods in {namespace} {labels}")


def unschedulable_pod(kube: Kube, namespace: str, name: str) -> str:
    """Wait until the scheduler finds no node for a pod, and return its reason."""

    def reason() -> str | None:
        conditions = dig(kube.get("v1", "Pod", name, namespace), "status.conditions", [])
        return next((c["message"] for c in conditions if c.get("reason") == "Unschedulable"), None)

    return _explaining(kube, namespace, reason, f"the scheduler to refuse {name}")


def _explaining(kube: Kube, namespace: str, probe: Callable[[], Any], what: str) -> Any:
    try:
        return wait_for(probe, what, timeout_seconds=300)
    except Exception as error:
        for event in kube.items("v1", "Event", namespace, fields="type=Warning"):
            error.add_note(f"{event['involvedObject']['name']}: {event['message']}")
        raise
