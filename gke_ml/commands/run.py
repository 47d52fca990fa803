"""`gke-ml run`."""

import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from gke_ml.commands.daily import printed_logs
from gke_ml.commands.jobs import job_settings
from gke_ml.commands.member import INTERRUPTED, Team, note, reporting_problems, team_in_file
from gke_ml.commands.options import with_options_of
from gke_ml.commands.stack_options import StackName, named_file

if TYPE_CHECKING:
    from gke_ml.member.archive import Archive
    from gke_ml.member.home import Home
    from gke_ml.plan import Plan
    from gke_ml.plan.teams import TeamPlan
    from gke_ml.plan.workloads.jobs import JobManifest, JobSettings

_WORKDIR_HELP = (
    "The folder to upload and run in: at most 100 MiB, without what .gitignore lists. "
    "Default: the current folder."
)
_FILE_HELP = "The stack file. Default: the team's settings as deployed in the cluster."
_PIP_HELP = "A package, or a requirements.txt, to install first; may be repeated."


@with_options_of(job_settings)
def run(
    settings: "JobSettings",
    workdir: Annotated[Path | None, typer.Option(metavar="DIR", help=_WORKDIR_HELP)] = None,
    no_upload: Annotated[
        bool,
        typer.Option("--no-upload", help="Upload nothing, for an image that already has the code."),
    ] = False,
    pip: Annotated[list[str] | None, typer.Option(metavar="REQUIREMENT", help=_PIP_HELP)] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the job's name, and do not wait for it.")
    ] = False,
    team: Team = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help=_FILE_HELP)
    ] = None,
    stack: StackName = None,
) -> None:
    """Upload a folder and run a command in it, as a job on the cluster.

    Shows the job's log, and exits with its code. Without --image it runs in Ray's image, which has
    Python and, for GPUs, CUDA.
    """
    from gke_ml.member.code import plan_run, requirements
    from gke_ml.member.follow import follow
    from gke_ml.member.jobs import TeamJob

    with reporting_problems():
        packages = list(requirements(pip or ()))
        archive = _pack(workdir, is_elsewhere=no_upload or bool(settings.working_dir))
        home, plan, own = _team(team, named_file(file, stack))
        submission = plan_run(plan, own, settings, archive.path if archive else None, packages)
        for warning in submission.warnings:
            note(f"Warning: {warning}")
        manifest, name = submission.manifest, settings.name
        try:
            _try_out(home, manifest)
            if archive:
                _upload(home, plan, own, archive)
        except KeyboardInterrupt:
            note("\nNothing was submitted.")
            raise typer.Exit(INTERRUPTED) from None
        try:
            job = TeamJob(home, home.kubectl.create(manifest))
            note(f"Submitted {job.kind} {name} for team {own.name}.")
            if detach or settings.schedule:
                typer.echo(name)
                return
            with closing(printed_logs()) as logs:
                raise typer.Exit(follow(job, logs, note))
        except KeyboardInterrupt:
            _offer_to_cancel(home, manifest["kind"], name)


def _pack(workdir: Path | None, *, is_elsewhere: bool) -> "Archive | None":
    from gke_ml.member.archive import pack
    from gke_ml.member.home import bad_input
    from gke_ml.spec.problems import printable

    if is_elsewhere:
        if workdir:
            raise bad_input(
                "--workdir uploads code, so it cannot be used with --no-upload or --working-dir. "
                "Drop one of them."
            )
        return None
    if workdir is None and Path.home().resolve().is_relative_to(Path.cwd()):
        raise bad_input(
            "this would upload your home folder, with its keys, for the whole team to read. Name "
            "the code's folder with --workdir, or add --no-upload."
        )
    archive = pack(workdir or Path())
    for link in archive.left_out:
        note(f"Warning: the link {printable(link)} is left out, as it leads to no uploaded file.")
    if workdir and not archive.files:
        raise bad_input("--workdir: the folder is empty, or its .gitignore lists everything.")
    if not archive.files and any(path.name != ".git" for path in Path().iterdir()):
        raise bad_input(
            "none of this folder's files would be uploaded. Check the .gitignore files here and in "
            "the enclosing repository, or add --no-upload if the image has the code."
        )
    return archive if archive.files else None


def _team(team: str | None, file: Path | None) -> "tuple[Home, Plan, TeamPlan]":
    from gke_ml.member.home import bad_input, find_home
    from gke_ml.plan.view import plan_from_view, plan_view

    home = find_home(team)
    if file is None:
        return home, *plan_from_view(home.view)
    plan, own = team_in_file(file, home.view.team)
    if plan_view(plan, own).addresses != home.view.addresses:
        raise bad_input(f"{file} is not the stack in context {home.kubectl.context}.")
    return home, plan, own


def _try_out(home: "Home", manifest: "JobManifest") -> None:
    """So that a refusal comes before the upload, and not after it."""
    from gke_ml.member.home import bad_input
    from gke_ml.verify.kubectl import KubectlError

    try:
        home.kubectl.create(manifest, "--dry-run=server")
    except KubectlError as error:
        if "(AlreadyExists)" in error.said:
            name = manifest["metadata"]["name"]
            raise bad_input(f"--name: the team has a job {name} already. Use another.") from None
        raise


def _upload(home: "Home", plan: "Plan", team: "TeamPlan", archive: "Archive") -> None:
    from gke_ml.member.archive import LIMIT_BYTES, size
    from gke_ml.member.upload import send, uploader

    files = "1 file" if archive.files == 1 else f"{archive.files} files"
    note(
        f"Uploading {files}, {size(archive.unpacked_bytes)} of at most {size(LIMIT_BYTES)}, to "
        f"{home.view.addresses.bucket}. Starting a pod to receive them."
    )
    length = len(archive.content)
    with (
        uploader(home, plan, team, note) as pod,
        typer.progressbar(length=length, label=f"Sending {size(length)}", file=sys.stderr) as bar,
    ):
        send(home, pod, archive, bar.update)


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _offer_to_cancel(home: "Home", kind: str, name: str) -> NoReturn:
    from gke_ml.member.jobs import cancel

    answer = ""
    if _has_terminal():
        with suppress(KeyboardInterrupt):  # a second Ctrl-C is no yes
            typer.echo(f"\nCancel {name}? [y/N] ", nl=False, err=True)
            answer = sys.stdin.readline()
    if answer.strip().lower() in ("y", "yes"):
        cancel(home, kind, name)
        note(f"{name} is cancelled.")
    else:
        back, stop = home.suggest("logs", "--follow", name), home.suggest("cancel", name)
        note(f"\n{name} keeps running. {back} shows its log, and {stop} stops it.")
    raise typer.Exit(INTERRUPTED)
