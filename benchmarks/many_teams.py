"""`python -m benchmarks.many_teams`: whether `check` and `review` grow faster than the stack."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import CHECK, with_bytecode
from benchmarks.measure import REPEATS, means, measure
from benchmarks.report import table, usage_cell
from benchmarks.stack import with_many_teams, write_stack_file

REVIEW = "`gke-ml review`"
FEW, MANY = 100, 1000


def measure_many_teams(repeats):
    """The usage of each command, by the number of teams."""
    return {teams: _measure(teams, repeats) for teams in (FEW, MANY)}


def _measure(teams, repeats):
    program, environment = str(Path(sys.executable).with_name("gke-ml")), with_bytecode(os.environ)
    values = with_many_teams(teams)
    with tempfile.TemporaryDirectory(prefix="gke-ml-bench-") as folder:
        base = str(write_stack_file(Path(folder, "base.yaml"), values))
        for team in values["teams"].values():
            team["quota"]["l4"] += 1
            team["ray"]["train"]["idleTimeoutSeconds"] = 30
        edited = str(write_stack_file(Path(folder, "edited.yaml"), values))
        runs = {
            CHECK: lambda: measure([program, "check", base], environment),
            REVIEW: lambda: measure([program, "review", edited, "--base", base], environment),
        }
        return means(runs, repeats)


def many_teams_table(usages):
    allowed, rows = MANY / FEW, []
    for command in (CHECK, REVIEW):
        few, many = usages[FEW][command], usages[MANY][command]
        growth = (many.seconds / few.seconds, many.peak_mib / few.peak_mib)
        cells = [usage_cell(few), usage_cell(many), *(f"{ratio:.2f}x" for ratio in growth)]
        rows.append([command, *cells, "yes" if max(growth) <= allowed else "no"])
    sizes = [f"{teams:,} teams" for teams in (FEW, MANY)]
    head = ["Time, CPU time, peak memory", *sizes, "Time", "Memory", f"At most {allowed:g}x"]
    return table(head, rows)


if __name__ == "__main__":
    print(many_teams_table(measure_many_teams(REPEATS)))
