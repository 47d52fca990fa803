"""`python -m benchmarks`: prints the tables of docs/performance.md."""

import os
import platform
import tempfile
from pathlib import Path
from typing import Annotated

import psutil
import typer

from benchmarks.commands import Bench
from benchmarks.live import LIVE_REPEATS, NEEDS_ROOT, live_table, measure_live
from benchmarks.many_teams import many_teams_table, measure_many_teams
from benchmarks.measure import REPEATS, CommandError
from benchmarks.report import markdown
from benchmarks.startup import measure_startup, startup_table
from benchmarks.structure import idle_cost_ratio
from gke_ml.sandbox.errors import SandboxError
from gke_ml.sandbox.progress import step
from gke_ml.spec import StackFileError


def main(
    teams: Annotated[
        list[int] | None,
        typer.Option(min=1, help="A size; repeat it for more.", show_default="1, 10 and 100"),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Runs of each short command.")] = REPEATS,
) -> None:
    """Measure gke-ml against OpenTofu and a bare Pulumi program. Use an idle machine."""
    memory, load = psutil.virtual_memory().total / 2**30, psutil.getloadavg()[0]
    typer.echo(
        f"On {psutil.cpu_count()} {platform.machine()} cores with {memory:.0f} GiB and Python "
        f"{platform.python_version()}; the load was {load:.1f} at the start."
    )
    try:
        # Each is printed at once, so that a later failure does not lose it.
        for text in tables(sorted(set(teams or (1, 10, 100))), repeats):
            typer.echo(f"\n{text}")
    except (CommandError, SandboxError, StackFileError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None


def tables(sizes, repeats):
    yield markdown(measure_sizes(sizes, repeats), idle_cost_ratio())
    with step("Measuring 1,000 teams"):
        many = measure_many_teams(repeats)
    yield many_teams_table(many)
    with step("Measuring the members' commands"):
        startup = measure_startup(repeats)
    yield startup_table(startup)
    with step("Measuring Ray in a live sandbox"):
        ray = (
            live_table(measure_live(min(repeats, LIVE_REPEATS)))
            if os.geteuid() == 0
            else NEEDS_ROOT
        )
    yield ray


def measure_sizes(sizes, repeats):
    results = {}
    with tempfile.TemporaryDirectory(prefix="gke-ml-bench-") as root:
        bench = Bench(Path(root))
        with step("Filling the caches"):
            bench.run(1, 1)
        for size in sizes:
            with step(f"Measuring at size {size}"):
                results[size] = bench.run(size, repeats)
    return results


if __name__ == "__main__":
    typer.run(main)
