"""The five commands that are compared, for a stack of one size."""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import CommandError, means, measure
from benchmarks.recording import record_stack, write_bare_project
from benchmarks.stack import with_teams, write_stack_file
from benchmarks.structure import slow_steps_before_ray
from gke_ml.sandbox.stack.workspace import policy_flags
from tests.support.sandbox import running
from tests.support.stacks import CHECKOUT
from tests.support.tofu import PLAN, Tofu

CHECK, TOFU = "`gke-ml check`", "`tofu plan`"
BARE, PREVIEW, POLICIES = "bare program", "`pulumi preview`", "with the policy pack"


@dataclass(frozen=True)
class Result:
    resources: int
    google_resources: int
    slow_steps: tuple
    usages: dict
    """By command."""


class Bench:
    def __init__(self, root):
        self._root = root
        self._tofu = Tofu(root)
        # A first preview never calls the API server, whose idle work would only add noise.
        with running(root / "sandbox") as sandbox:
            self._sandbox = sandbox

    def run(self, teams, repeats):
        values = with_teams(teams)
        graph, entries = record_stack(values)
        folder = Path(tempfile.mkdtemp(dir=self._root))
        file = write_stack_file(folder / "Pulumi.dev.yaml", values)
        bare = write_bare_project(folder / "bare", entries)
        blocks = list(self._tofu.schema.blocks(graph).values())
        check = [str(Path(sys.executable).with_name("gke-ml")), "check", str(file)]
        plan = self._tofu.command(self._tofu.write(blocks), *PLAN)
        if not (policies := policy_flags(CHECKOUT)):
            raise CommandError(f"{CHECKOUT / 'policies'} holds no policy pack.")
        runs = {
            CHECK: lambda: measure(check, with_bytecode(os.environ)),
            TOFU: lambda: measure(plan, self._tofu.environment),
            BARE: lambda: self._preview(file, bare),
            PREVIEW: lambda: self._preview(file, CHECKOUT),
            POLICIES: lambda: self._preview(file, CHECKOUT, *policies),
        }
        steps = slow_steps_before_ray(graph)
        return Result(len(graph.resources), len(blocks), steps, means(runs, repeats))

    def _preview(self, file, project, *flags):
        sandbox = self._sandbox
        sandbox.select(file, project)
        command = sandbox.pulumi_command("preview", *flags)
        return measure(command, with_bytecode(sandbox.environment()))


def with_bytecode(environment):
    """As on a user's machine, where only the first run compiles."""
    return {key: value for key, value in environment.items() if key != "PYTHONDONTWRITEBYTECODE"}
