"""One sandbox, from the outside."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from gke_ml.documents import Document, dig
from gke_ml.plan import Plan
from gke_ml.sandbox.cloud.store import Cloud
from gke_ml.sandbox.control_plane.client import Kube
from gke_ml.sandbox.control_plane.processes import Processes
from gke_ml.sandbox.errors import SandboxError
from gke_ml.sandbox.gke import cluster
from gke_ml.sandbox.home import Home
from gke_ml.sandbox.live import launcher, requirements
from gke_ml.sandbox.live import tools as live_tools
from gke_ml.sandbox.locks import FolderLock
from gke_ml.sandbox.progress import console, hidden, step
from gke_ml.sandbox.stack import assumptions, charts, workspace
from gke_ml.sandbox.stack.copy import StackCopy
from gke_ml.sandbox.stack.passphrase import Passphrase
from gke_ml.sandbox.tools import toolbox
from gke_ml.sandbox.waiting import wait_for

Result = subprocess.CompletedProcess[str]


class Sandbox:
    """The sandbox in `root`, or in the folder that GKE_ML_SANDBOX_DIR names, or the default one."""

    def __init__(self, root: Path | None = None) -> None:
        self.home = Home(root)
        self.processes = Processes(self.home)
        self._turn = FolderLock(self.home.work)

    def start(self, *, live: bool = False) -> None:
        """Install and start whatever is missing. State survives a restart.

        With `live`, its pods really run from now on, until it is stopped.
        """
        self.start_early(live=live).result()

    def start_early(self, *, live: bool = False) -> Future[None]:
        """As `start`, but KubeRay may be compiling until the result is done. Pulumi can run."""
        if sys.platform != "linux":
            raise SandboxError("The sandbox needs Linux; a container or WSL 2 will do.")
        home = self.home
        crds = _real_crds()
        live = live or (home.exists and bool(home.settings.live))
        if live and not (home.exists and home.settings.live and cluster.is_running(home)):
            requirements.check(home)
        home.create(crds)
        if crds and str(crds) != home.settings.crds:
            raise SandboxError(
                "This sandbox was started without that GKE_ML_CRDS. "
                "Run `gke-ml sandbox down` first."
            )
        # In its turn, since a running `up` may be restarting the control plane, or relying on it.
        must_start = not cluster.is_running(home) or live != bool(home.settings.live)
        with self.turn() if must_start else nullcontext(), FileLock(home.run / "start.lock"):
            kuberay = toolbox.install(home)
            if live:
                kuberay.result()  # the nodes' images hold it
                self._make_live()
            if must_start and not cluster.is_running(home):
                with step(f"Starting Kubernetes {'in its own network' if live else 'on loopback'}"):
                    cluster.start(home)
            charts.write(home)
            workspace.install_commands(home)
        return kuberay

    def stop(self) -> None:
        """End its processes, a running Pulumi too, and delete its state. The tools stay cached."""
        home = self.home
        if not home.exists:
            self.processes.stop_marked()  # its folder may have been deleted by hand
            return

        def end_the_run(take_turn: Callable[[], bool]) -> None:
            def has_ended() -> bool:
                self.processes.stop_marked()
                return take_turn()

            with step("Ending another command in this sandbox"):
                wait_for(has_ended, "another `gke-ml sandbox` command to end. Stop it first")

        home.work.mkdir(exist_ok=True)  # an interrupted `down` may have deleted it
        with self._turn.held(end_the_run):
            # First, since a provider that is still running could start the servers again.
            self.processes.stop_marked()
            cluster.stop(home)
            home.delete()
        self.__dict__.pop("_passphrase", None)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other commands from changing the current stack, its file or its project."""
        notice = "Waiting for another command in this sandbox to finish ..."
        with self._turn.held(lambda _: console.print(notice)):
            # That command may have made the sandbox live.
            self.home.reread()
            yield

    def require_running(self) -> None:
        """Fail, with the cause, if a live sandbox has ended by itself."""
        if self.home.settings.live:
            self.processes.require(launcher.PROCESS)

    def select(
        self,
        file: Path,
        project: Path,
        secrets: Mapping[str, str] | None = None,
        *,
        plan: Plan | None = None,
    ) -> None:
        """Make a copy of `file` the current stack of the program in `project`.

        `Pulumi.NAME.yaml` is the stack NAME; a file named otherwise is an edit of the last stack.
        `secrets` gives values, by name, to secrets that would otherwise be placeholders.
        `plan` is the file's, where the caller has it already.
        """
        home = self.home
        with self.turn():
            workspace.mirror_project(home, project.resolve())
            last = home.run / "stack"
            named = re.fullmatch(r"Pulumi\.(.+)\.ya?ml", file.name)
            name = named[1] if named else last.read_text() if last.exists() else "dev"
            stack = StackCopy(file)
            assumptions.fulfil(home, stack, plan or assumptions.plan_of(file))
            text = stack.render(self._passphrase, secrets or {})
            copy = home.work / f"Pulumi.{name}.yaml"
            # Before, so that a new stack takes our salt; after, since Pulumi may respell the file.
            copy.write_text(text, encoding="utf-8")
            self._ask("stack", "select", "--create", name)
            copy.write_text(text, encoding="utf-8")
            last.write_text(name)

    def deploy(
        self,
        action: str,
        file: Path,
        project: Path,
        flags: Sequence[str] = (),
        *,
        secrets: Mapping[str, str] | None = None,
        plan: Plan | None = None,
        capture: bool = True,
    ) -> Result:
        """Run `pulumi up`, `preview` or `destroy` on a stack file, asking nothing."""
        confirm = [] if action == "preview" else ["--yes"]
        with self.turn():
            is_judged = action != "destroy"
            policies = workspace.policy_flags(project.resolve(), self.home) if is_judged else []
            self.select(file, project, secrets, plan=plan)
            return self.pulumi(action, *confirm, *policies, *flags, capture=capture)

    def pulumi(self, *arguments: str, capture: bool = True) -> Result:
        """Run any Pulumi command on the current stack."""
        with (
            nullcontext() if capture else hidden(),
            subprocess.Popen(
                self.pulumi_command(*arguments),
                stdin=subprocess.DEVNULL,
                env=self.environment() | self.home.mark,
                stdout=subprocess.PIPE if capture else None,
                stderr=subprocess.PIPE if capture else None,
                text=True,
            ) as process,
        ):
            while True:
                try:
                    stdout, stderr = process.communicate()
                except KeyboardInterrupt:
                    if capture:
                        raise
                    # Pulumi got the signal too, and needs time to write its state.
                else:
                    return Result(process.args, process.returncode, stdout, stderr)

    def pulumi_command(self, *arguments: str) -> list[str]:
        home = self.home
        return [str(home.tools / "pulumi"), f"--cwd={home.work}", "--non-interactive", *arguments]

    def environment(self) -> dict[str, str]:
        return workspace.environment(self.home)

    def resources(self) -> list[Document]:
        """The current stack's state, as `pulumi stack export` gives it: secrets are encrypted."""
        found: list[Document] = dig(
            json.loads(self._ask("stack", "export")), "deployment.resources", []
        )
        return found

    def outputs(self, *, show_secrets: bool = False) -> dict[str, Any]:
        flags = ["--show-secrets"] if show_secrets else []
        found: dict[str, Any] = json.loads(self._ask("stack", "output", "--json", *flags))
        return found

    def kube(self, act_as: str | None = None, groups: Sequence[str] = ()) -> Kube:
        """A Kubernetes client for the cluster's admin, or for a user whom it impersonates."""
        return Kube(self.home, "deployer", act_as=act_as, groups=groups)

    @property
    def cloud(self) -> Cloud:
        return Cloud(self.home)

    @cached_property
    def _passphrase(self) -> Passphrase:
        return Passphrase(self.home.settings.passphrase)

    def _make_live(self) -> None:
        home = self.home
        if home.settings.live is None:
            raise SandboxError(
                "An earlier gke-ml made this sandbox, so it cannot become live. "
                "Run `gke-ml sandbox down` first."
            )
        live_tools.install(home)
        if not home.settings.live:
            cluster.stop(home)
            home.make_live()

    def _ask(self, *arguments: str) -> str:
        result = self.pulumi(*arguments)
        if result.returncode:
            raise SandboxError(f"`pulumi {' '.join(arguments)}` failed:\n{result.stderr.strip()}")
        return result.stdout


def _real_crds() -> Path | None:
    if not (setting := os.environ.get("GKE_ML_CRDS")):
        return None
    if not (folder := Path(setting).resolve()).is_dir():
        raise SandboxError(f"GKE_ML_CRDS names {folder}, which is not a folder.")
    return folder
