"""What the members' commands share: finding the team, and reporting what goes wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gke_ml.commands.common import BAD_INPUT, DEFAULT_STACK_FILE, refusing_bad_input
from gke_ml.commands.stack_options import default_file_if_any, warn_if_partial

if TYPE_CHECKING:
    from gke_ml.plan import Plan
    from gke_ml.plan.teams import TeamPlan

FAILED, INTERRUPTED = 1, 130

Team = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The team. Needed only if there are several to choose from."),
]


def note(text: str) -> None:
    """On standard error, which leaves standard output to the job's own log."""
    typer.echo(text, err=True)


@contextmanager
def reporting_problems(code: int = FAILED) -> Iterator[None]:
    """Exits with 2 for bad input, and with `code` for trouble with the cluster."""
    from gke_ml.plan.view import UnreadableViewError
    from gke_ml.verify.errors import VerifyError
    from gke_ml.verify.kubectl import KubectlError

    try:
        with refusing_bad_input():
            yield
    except KubectlError as error:
        note(error.cause)  # its fix is for `verify`, which an administrator runs
        raise typer.Exit(code) from None
    except (VerifyError, UnreadableViewError) as error:
        note(str(error))
        raise typer.Exit(code) from None


def team_in_file(file: Path, team: str | None) -> "tuple[Plan, TeamPlan]":
    from gke_ml.member.home import bad_input
    from gke_ml.plan import plan_file
    from gke_ml.plan.workloads.jobs import find_team
    from gke_ml.spec.problems import listing

    plan = plan_file(file)
    warn_if_partial(plan)
    if not plan.teams:
        raise bad_input("the stack has no team. Add one under teams.")
    if team is None and len(plan.teams) > 1:
        raise bad_input(f"the stack has several teams. Add --team with {listing(plan.teams)}.")
    return plan, find_team(plan, next(iter(plan.teams)) if team is None else team)


def planned_team(file: Path | None, team: str | None) -> "tuple[Plan, TeamPlan]":
    """From the stack file if there is one, and otherwise from the team's view in the cluster."""
    from gke_ml.member.home import find_home
    from gke_ml.plan.view import plan_from_view
    from gke_ml.verify.errors import VerifyError

    with reporting_problems(BAD_INPUT):
        if file := file or default_file_if_any():
            return team_in_file(file, team)
        try:
            return plan_from_view(find_home(team).view)
        except VerifyError:
            note(
                f"There is no {DEFAULT_STACK_FILE} here, and no --file, so this asked the cluster."
            )
            raise
