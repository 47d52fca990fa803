"""How every command is told its stack: by FILE, by `--file` or by `--stack NAME`.

A command that is about one stack takes all three with `@with_options_of(stack_file)`. One whose
arguments mean something else takes `StackName`, and calls `named_file`.
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gke_ml.commands.common import DEFAULT_STACK_FILE

if TYPE_CHECKING:
    from gke_ml.plan import Plan

DEFAULT_STACK = "dev"

_STACK_HELP = "The stack whose file to read, such as prod for Pulumi.prod.yaml."
StackName = Annotated[str | None, typer.Option("--stack", metavar="NAME", help=_STACK_HELP)]
_ESC_HELP = (
    "Do not fail because the stack uses Pulumi ESC. Use this only if ESC holds no settings for "
    "gke-ml."
)
IgnoreEsc = Annotated[bool, typer.Option("--ignore-esc", help=_ESC_HELP)]
_FILE_HELP = f"The stack file. Default: {DEFAULT_STACK_FILE}."
_File = Annotated[Path | None, typer.Argument(metavar="FILE", help=_FILE_HELP)]
_FileOption = Annotated[
    Path | None, typer.Option("--file", "-f", metavar="FILE", help="The same as the argument FILE.")
]


def given_file(
    file: _File = None, file_option: _FileOption = None, stack: StackName = None
) -> Path | None:
    if file and file_option:
        raise typer.BadParameter("Give FILE or --file, not both.")
    return named_file(file or file_option, stack)


def stack_file(
    file: _File = None, file_option: _FileOption = None, stack: StackName = None
) -> Path:
    """The file that was named, or the default one. Whoever reads it reports a missing one."""
    return given_file(file, file_option, stack) or default_file()


def default_file() -> Path:
    """A file in a folder of its own counts, but not one that `stackConfigDir` has left behind."""
    from gke_ml.spec.project import manifest_in

    pulumis = file_of(DEFAULT_STACK)
    is_left_behind = manifest_in(Path()) and pulumis.exists()
    return DEFAULT_STACK_FILE if DEFAULT_STACK_FILE.exists() and not is_left_behind else pulumis


def default_file_if_any() -> Path | None:
    """A member may work below a Pulumi project that has nothing to do with the platform."""
    file = default_file()
    if file == DEFAULT_STACK_FILE:
        return file if file.exists() else None
    try:
        return file if b"gke-ml:" in file.read_bytes() else None
    except OSError:
        return None


def named_file(file: Path | None, stack: str | None) -> Path | None:
    if stack is None:
        return file
    if file:
        raise typer.BadParameter("Give a stack file or --stack, not both.")
    # Pulumi also takes ORGANIZATION/PROJECT/STACK.
    if not (named := re.fullmatch(r"(?:[-\w.]+/){0,2}([-\w.]+)", stack, re.ASCII)):
        raise typer.BadParameter("--stack takes a stack's name, such as prod.")
    return file_of(named[1])


def warn_if_partial(plan: "Plan") -> None:
    """For a command that does not show a plan's warnings."""
    for warning in plan.warnings if plan.is_partial else ():
        if warning.path == ("environment",):
            typer.echo(f"Warning: {warning}", err=True)


def file_of(stack: str) -> Path:
    from gke_ml.spec import StackFileError
    from gke_ml.spec.project import find_project

    try:
        project = find_project(Path.cwd())
    except StackFileError:
        project = None  # reading the stack reports it, in the command's own format
    return Path(os.path.relpath(project.stack_file(stack)) if project else f"Pulumi.{stack}.yaml")
