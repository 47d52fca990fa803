"""`gke-ml verify`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from gke_ml.commands.common import BAD_INPUT
from gke_ml.commands.options import with_options_of
from gke_ml.commands.stack_options import stack_file, warn_if_partial

_FAILED = 1
# On GKE a GPU node and Ray's image take many minutes, and a new IAM grant up to about seven.
_SECONDS_PER_TURN, _PATIENCE_SECONDS = 1800, 480
_SANDBOX_SECONDS_PER_TURN, _SANDBOX_PATIENCE_SECONDS = 300, 60


@with_options_of(stack_file)
def verify(
    file: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Start billed nodes without asking.")] = False,
    team: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Verify only this team; may be repeated. Default: all."),
    ] = None,
    timeout_seconds: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=1,
            help=f"The time limit of the whole run. Default: {_SECONDS_PER_TURN}, and more if "
            "worker groups must be checked one after another.",
        ),
    ] = None,
    patience_seconds: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=0,
            help="How long something may look broken before its check fails. Default: "
            f"{_PATIENCE_SECONDS}.",
        ),
    ] = None,
) -> None:
    """Test a deployed stack by running pods and jobs in it.

    Uses the current kubectl context. Exits with 1 if a check fails or the cluster cannot be
    verified, and with 2 for bad input.
    """
    from gke_ml.plan import plan_file
    from gke_ml.plan.workloads.jobs import find_team
    from gke_ml.report.explanation import problem_as_json
    from gke_ml.spec import Problem, StackFileError
    from gke_ml.verify import price, report
    from gke_ml.verify.checks import plan_checks
    from gke_ml.verify.cluster import connect
    from gke_ml.verify.errors import VerifyError
    from gke_ml.verify.progress import Progress
    from gke_ml.verify.run import Run
    from gke_ml.verify.runner import run_checks

    try:
        plan = plan_file(file)
        warn_if_partial(plan)
        teams = [find_team(plan, name) for name in sorted(set(team or plan.teams))]
        if not teams:
            raise StackFileError([Problem(("teams",), "there is no team to verify. Add a team.")])
        cluster = connect(plan.stack, teams)
    except StackFileError as error:
        _stop(BAD_INPUT, str(error), as_json, [problem_as_json(p) for p in error.problems])
    except VerifyError as error:
        _stop(_FAILED, str(error), as_json)
    checks = plan_checks(plan, teams)
    typer.echo(f"Verifying stack {plan.stack.name} in context {cluster.kubectl.context}.", err=True)
    per_turn, patience = _SANDBOX_SECONDS_PER_TURN, _SANDBOX_PATIENCE_SECONDS
    if not cluster.is_sandbox:
        per_turn, patience = _SECONDS_PER_TURN, _PATIENCE_SECONDS
        typer.echo(price.describe(plan, price.nodes_to_start(plan, checks)), err=True)
        if not yes:
            _ask(as_json)
    run = Run(
        cluster.kubectl,
        timeout_seconds or per_turn * (1 + max(check.turn for check in checks)),
        patience if patience_seconds is None else patience_seconds,
        in_sandbox=cluster.is_sandbox,
    )
    with Progress() as progress:
        outcome = run_checks(run, checks, progress)
    if as_json:
        typer.echo(json.dumps(report.as_json(plan.stack.name, cluster, outcome), indent=2))
    else:
        report.print_outcome(cluster, outcome)
    raise typer.Exit(outcome.exit_code)


def _has_terminal() -> bool:
    # The question goes to standard error; in a log nobody would see it.
    return sys.stdin.isatty() and sys.stderr.isatty()


def _ask(as_json: bool) -> None:
    if not _has_terminal():
        _stop(BAD_INPUT, "There is no terminal to ask on. Add --yes to accept that cost.", as_json)
    # Not typer.confirm, which writes a blank to standard output, in front of the JSON.
    typer.echo("Go on? [y/N] ", nl=False, err=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        _stop(_FAILED, "Nothing was started, and nothing was verified.", as_json)


def _stop(
    code: int, message: str, as_json: bool, errors: Sequence[object] | None = None
) -> NoReturn:
    typer.echo(message, err=True)
    if as_json:
        errors = errors or [{"key": "", "line": None, "message": message}]
        typer.echo(json.dumps({"ok": False, "checks": [], "errors": errors}, indent=2))
    raise typer.Exit(code)
