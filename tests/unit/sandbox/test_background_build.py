"""KubeRay compiles beside other work. A shell script stands in for Go."""

import os
import subprocess
import sys
from concurrent.futures import Future
from unittest import mock

import pytest
from typer.testing import CliRunner

from gke_ml.cli import app
from gke_ml.sandbox import progress
from gke_ml.sandbox.errors import SandboxError
from gke_ml.sandbox.home import write_script
from gke_ml.sandbox.sandbox import Result, Sandbox
from gke_ml.sandbox.tools import golang, toolbox
from tests.support.stacks import EXAMPLES

ENDS_AT_ONCE = """
from gke_ml.sandbox.home import Home
from gke_ml.sandbox.tools import toolbox

toolbox._start_kuberay_build(Home())
raise SystemExit(130)
"""


@pytest.fixture
def go(tmp_path, monkeypatch):
    """Takes the shell commands that `go build` runs."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("GKE_ML_CACHE_DIR", str(tmp_path / "cache"))
    return lambda build: write_script(
        tmp_path / "bin" / "go", f"case $1 in version) echo go9.0;; build) {build};; esac"
    )


def test_a_command_that_ends_does_not_wait_for_the_build(go, home):
    go("for each in $(seq 200); do echo package; sleep 0.05; done")
    environment = os.environ | {"GKE_ML_SANDBOX_DIR": str(home.root)}
    command = [sys.executable, "-c", ENDS_AT_ONCE]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "Traceback" in ended.stderr) == (130, False)
    assert not golang.is_built(toolbox.RAY_OPERATOR)


def test_one_program_compiles_at_a_time(go, home, tmp_path):
    go(f"echo start >> {tmp_path}/log; sleep 0.3; echo end >> {tmp_path}/log")
    kuberay = toolbox._start_kuberay_build(home)
    toolbox.install_jobset(home)
    kuberay.result()
    assert (tmp_path / "log").read_text().split() == ["start", "end", "start", "end"]


def test_a_failed_build_is_reported_with_its_log(go, home):
    go("echo no space left; exit 1")
    with pytest.raises(SandboxError, match="no space left"):
        toolbox._start_kuberay_build(home).result()


@pytest.mark.parametrize(("pulumis", "ours"), [(255, 255), (0, 1)])
def test_go_is_not_blamed_for_an_interrupted_run(pulumis, ours, home, monkeypatch):
    (kuberay := Future()).set_exception(SandboxError("go build failed"))
    monkeypatch.setenv("GKE_ML_SANDBOX_DIR", str(home.root))
    monkeypatch.setattr(Sandbox, "start_early", lambda *_, **__: kuberay)
    monkeypatch.setattr(Sandbox, "deploy", lambda *_, **__: Result([], pulumis))
    result = CliRunner().invoke(app, ["sandbox", "up", str(EXAMPLES["dev"])])
    assert (result.exit_code, "go build failed" in result.output) == (ours, not pulumis)


def test_no_step_is_drawn_over_pulumis_output(home, monkeypatch):
    display = mock.MagicMock()
    monkeypatch.setattr(progress, "_display", display)

    def communicate():
        display.stop.assert_called_once()
        with progress.step("A step of the build"):
            display.start.assert_not_called()
        return None, None

    with mock.patch("subprocess.Popen") as popen:
        popen.return_value.__enter__.return_value.communicate = communicate
        Sandbox(home.root).pulumi("up", capture=False)
    display.start.assert_called_once()
