"""`gke-ml review` and `gke-ml drift`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gke_ml.commands.common import BAD_INPUT, refusing_bad_input
from gke_ml.commands.options import with_options_of
from gke_ml.commands.stack_options import IgnoreEsc, default_file, file_of, given_file, stack_file
from gke_ml.commands.stacks import current_project

if TYPE_CHECKING:
    from gke_ml.review.github import Run
    from gke_ml.review.preview import Preview
    from gke_ml.review.verdict import Review

BLOCKED = 1

_PREVIEW_HELP = "Read a preview from this file of Pulumi's JSON events, instead of running one."
_ALLOW_DESTROY_HELP = (
    "Do not block a change that puts data or jobs at risk, like the pull request label "
    "allow-destroy."
)
_GITHUB_HELP = "In GitHub Actions: read the allow-destroy label, and comment on the pull request."


class Engine(StrEnum):
    PULUMI = "pulumi"
    SANDBOX = "sandbox"


@with_options_of(given_file)
def review(
    named: Path | None,
    base: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The deployed stack file, to compare with.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    base_ref: Annotated[
        str | None,
        typer.Option(metavar="REF", help="The git revision to compare with, such as main."),
    ] = None,
    run: Annotated[
        Engine | None,
        typer.Option(
            metavar="pulumi|sandbox",
            help="Run `pulumi preview`, with your own Pulumi login or in the sandbox.",
        ),
    ] = None,
    preview: Annotated[
        Path | None, typer.Option(metavar="FILE", help=_PREVIEW_HELP, exists=True, dir_okay=False)
    ] = None,
    allow_destroy: Annotated[
        bool, typer.Option("--allow-destroy", help=_ALLOW_DESTROY_HELP)
    ] = False,
    github: Annotated[bool, typer.Option("--github", help=_GITHUB_HELP)] = False,
    affected: Annotated[
        bool,
        typer.Option(
            "--affected", help="Review every stack that the changes since --base-ref affect."
        ),
    ] = False,
    skip: Annotated[
        str,
        typer.Option(metavar="NAMES", help='Stacks for --affected to leave out, as in "dev prod".'),
    ] = "",
    ignore_esc: IgnoreEsc = False,
) -> None:
    """Review a change to a stack, as Markdown.

    With neither --run nor --preview, it works from the stack files and Pulumi.yaml alone. Exits
    with 1 if the change is blocked.
    """
    from gke_ml.plan import Plan
    from gke_ml.report.review import render
    from gke_ml.review import sources
    from gke_ml.review.github import Run
    from gke_ml.review.history import Revision
    from gke_ml.review.verdict import Review, Verdict

    if (base and base_ref) or (run and preview):
        pair = "--base or --base-ref" if base and base_ref else "--run or --preview"
        raise typer.BadParameter(f"Give {pair}, not both.")
    if (affected and (named or preview or not base_ref)) or (skip and not affected):
        raise typer.BadParameter(
            "--affected needs --base-ref, and takes no stack and no --preview. --skip needs "
            "--affected."
        )
    verdicts = []
    with _explained():
        job = Run.from_environment(os.environ) if github else None
        if job:
            job.withdraw_stale_label()
        files = _affected(base_ref or "", skip, job) if affected else [named or default_file()]
        for file in files:
            head = sources.plan_or_error(file)
            revision = Revision(base_ref, sources.project_folder(file)) if base_ref else None
            earlier = sources.plan_or_error(base) if base else None
            result = Review(
                file=str(file),
                head=head,
                base=sources.plan_at(revision, file) if revision else earlier,
                preview=_preview(file, run, preview) if isinstance(head, Plan) else None,
                in_sandbox=run is Engine.SANDBOX,
                acknowledged=allow_destroy or bool(job and job.acknowledged),
                edited_checks=sources.edited_checks(revision, file) if revision else (),
                ignores_esc=ignore_esc,
            )
            if job:
                _publish(job, result)
            else:
                typer.echo(render(result), nl=len(files) > 1)
            verdicts.append(result.verdict)
    if not all(verdict.passes for verdict in verdicts):
        raise typer.Exit(BAD_INPUT if Verdict.BAD_FILE in verdicts else BLOCKED)


@with_options_of(stack_file)
def drift(file: Path) -> None:
    """Compare the deployed resources with a stack file, as Markdown.

    Exits with 1 if they differ.
    """
    from gke_ml.plan import plan_file
    from gke_ml.report.review import drift_report
    from gke_ml.review.sources import run_drift_preview

    with refusing_bad_input(), _explained():
        plan_file(file)
        preview = run_drift_preview(file)
    typer.echo(drift_report(str(file), preview), nl=False)
    if preview.changes or not preview.succeeded:
        raise typer.Exit(BLOCKED)


def _affected(base_ref: str, skip: str, job: "Run | None") -> list[Path]:
    """Also withdraws the comment on a stack that only an earlier push affected."""
    from gke_ml.report.review import unaffected
    from gke_ml.review import stacks
    from gke_ml.review.history import Revision

    project = current_project()
    every, skipped = stacks.in_order(project), stacks.listed(project, skip)
    names = stacks.affected(project, every, Revision(base_ref, project.file.parent))
    if job and job.can_comment:
        for file in (str(file_of(name)) for name in every if name not in names):
            job.comment(file, unaffected(file), only_edit=True)
    if not names:
        typer.echo("This change affects no stack.")
    return [file_of(name) for name in names if name not in skipped]


def _preview(file: Path, run: Engine | None, saved: Path | None) -> "Preview | None":
    from gke_ml.review.preview import STREAMING, read_preview
    from gke_ml.review.sources import run_preview

    if run is Engine.SANDBOX:
        from gke_ml.sandbox.sandbox import Sandbox

        os.environ.update(STREAMING)
        sandbox = Sandbox()
        sandbox.start()
        result = sandbox.deploy("preview", file, Path.cwd(), ["--json"])
        return read_preview(result.stdout, result.returncode, result.stderr)
    if saved:
        return read_preview(saved.read_text(encoding="utf-8", errors="replace"))
    return run_preview(file) if run else None


def _publish(job: "Run", result: "Review") -> None:
    from gke_ml.report.review import SUMMARY_BYTES, headline, render
    from gke_ml.spec.project import stack_name

    # Only our own words and a stack's name go to the log, where a line with :: is a command.
    stack = f"Stack {name}: " if (name := stack_name(Path(result.file))) else ""
    typer.echo(f"{stack}{headline(result)}. The review is in this run's summary.")
    whole, comment = render(result, SUMMARY_BYTES), render(result)
    job.write_summary(whole)
    if job.can_comment:
        note = "\nThe run's summary has the longer lists.\n" if comment != whole else ""
        job.comment(result.file, comment + note)


@contextmanager
def _explained() -> Iterator[None]:
    from gke_ml.review.github import GitHubError
    from gke_ml.review.history import SourceError
    from gke_ml.review.preview import UnreadablePreviewError
    from gke_ml.sandbox.errors import SandboxError

    try:
        yield
    except (GitHubError, SandboxError, SourceError, UnreadablePreviewError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(BAD_INPUT) from None
