"""`gke-ml doctor`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gke_ml.commands.common import BAD_INPUT
from gke_ml.commands.options import with_options_of
from gke_ml.commands.stack_options import stack_file

_FAILED = 1


@with_options_of(stack_file)
def doctor(
    file: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    timeout_seconds: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=1,
            max=3600,
            help="The time limit. Checks that have not finished by then are reported as unknown.",
        ),
    ] = 30,
) -> None:
    """Check the Google Cloud project for what would stop a deployment.

    Reads Google Cloud with the credentials that Pulumi would use, and changes nothing. Exits with
    1 if a check fails, and with 2 for bad input. Warnings and unknown results exit with 0.
    """
    from gke_ml.doctor import report
    from gke_ml.doctor.api import loopback_address
    from gke_ml.doctor.runner import examine
    from gke_ml.plan import plan_file
    from gke_ml.report.explanation import problem_as_json
    from gke_ml.spec import StackFileError

    try:
        plan, api_address = plan_file(file), loopback_address()
    except StackFileError as error:
        typer.echo(str(error), err=True)
        if as_json:
            errors = [problem_as_json(problem) for problem in error.problems]
            typer.echo(json.dumps({"ok": False, "checks": [], "errors": errors}, indent=2))
        raise typer.Exit(BAD_INPUT) from None
    outcome = examine(plan, timeout_seconds, api_address)
    if as_json:
        typer.echo(json.dumps(report.as_json(outcome), indent=2))
    else:
        report.print_outcome(outcome)
    raise typer.Exit(_FAILED if outcome.has_failed else 0)
