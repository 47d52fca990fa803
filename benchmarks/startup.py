"""`python -m benchmarks.startup`: how long the members' commands take, less kubectl's own time."""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.commands import with_bytecode
from benchmarks.measure import REPEATS, means, measure
from benchmarks.stack import with_teams
from gke_ml.plan import plan_settings
from gke_ml.plan.view import KEY, plan_view
from gke_ml.plan.workloads.jobs import JobSettings, plan_job

TARGET_SECONDS = 1

_COMMANDS = {
    "job": ["--pool=l4", "--image=example.com/train:1"],
    "build": ["https://example.com/app", "--tag=app:1"],
    "run": ["--pool=l4", "--detach", "--no-upload", "--", "train"],
    "jobs": [],
    "logs": ["train"],
    "why": ["train"],
    "cancel": ["train"],
}
# It answers at once, so that each command runs to its end and imports all that it needs.
_KUBECTL = """#!/bin/sh
case "$*" in
  config*) echo bench ;;
  *" get configmaps "*) cat views.json ;;
  *" get jobs"*) cat jobs.json ;;
  *" get pods "*) cat pods.json ;;
  *" get "*) echo '{"items": []}' ;;
  *" create "*) cat ;;
esac
"""


def _answers():
    values = with_teams(1)
    values["teams"]["team-0"]["builds"] = {}
    plan = plan_settings(values)
    [team] = plan.teams.values()
    job = plan_job(plan, team, JobSettings(name="train", pool="l4", image="example.com/train:1"))
    job["metadata"] |= {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    running = {"containerStatuses": [{"name": "job", "state": {"running": {}}}]}
    pod = {"metadata": job["metadata"], "spec": job["spec"]["template"]["spec"], "status": running}
    return {
        "views": {"data": {KEY: plan_view(plan, team).as_text()}},
        "jobs": job | {"status": {"active": 1, "ready": 1}},
        "pods": pod,
    }


def measure_startup(repeats):
    """The usage of each command, in a folder with no stack file."""
    with tempfile.TemporaryDirectory(prefix="gke-ml-bench-") as folder, chdir(folder):
        for name, found in _answers().items():
            Path(f"{name}.json").write_text(json.dumps({"items": [found]}))
        Path("kubectl").write_text(_KUBECTL)
        Path("kubectl").chmod(0o755)
        environment = with_bytecode(os.environ) | {"PATH": f"{folder}{os.pathsep}{os.defpath}"}
        program = str(Path(sys.executable).with_name("gke-ml"))
        runs = {
            name: lambda command=(program, name, *words): measure(command, environment)
            for name, words in _COMMANDS.items()
        }
        means(runs, 1)  # compiles
        return means(runs, repeats)


def startup_table(usages):
    rows = [
        f"| A member's command | Time | CPU time | Under {TARGET_SECONDS} s |",
        "|---" * 4 + "|",
    ]
    for name, usage in usages.items():
        met = "yes" if usage.seconds < TARGET_SECONDS else "no"
        times = f"{usage.seconds:.2f} s | {usage.cpu_seconds:.2f} s"
        rows.append(f"| `gke-ml {name}` | {times} | {met} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(startup_table(measure_startup(REPEATS)))
