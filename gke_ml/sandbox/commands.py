"""`gke-ml sandbox`. Imports wait inside the functions, so that other commands start fast."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from gke_ml.commands.help_layout import Command, Group
from gke_ml.commands.stack_options import StackName, stack_file, warn_if_partial
from gke_ml.sandbox.errors import SandboxError

app = typer.Typer(
    cls=Group,
    help="Rehearse a stack on this machine, without Google Cloud.",
    no_args_is_help=True,
)

_PASS_FLAGS_ON = {"ignore_unknown_options": True}
_Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE FLAGS",
        help="The stack file, then any flags for Pulumi. Default: Pulumi.dev.yaml.",
    ),
]
# Not -f, which is one of Pulumi's flags.
_File = Annotated[Path | None, typer.Option("--file", metavar="FILE", help="The stack file.")]
_COMMAND_HELP = "After --: the program and its arguments."


@app.command(cls=Command, context_settings=_PASS_FLAGS_ON)
def up(
    words: _Words = None,
    file: _File = None,
    stack: StackName = None,
    live: Annotated[
        bool, typer.Option("--live", help="Run the pods' containers too, until `down`. Needs root.")
    ] = False,
) -> None:
    """Run `pulumi up` against the sandbox, and start it first if needed."""
    _deploy("up", words or [], file, stack, live=live)


@app.command(cls=Command, context_settings=_PASS_FLAGS_ON)
def preview(words: _Words = None, file: _File = None, stack: StackName = None) -> None:
    """Run `pulumi preview` against the sandbox."""
    _deploy("preview", words or [], file, stack)


@app.command(cls=Command, context_settings=_PASS_FLAGS_ON)
def destroy(words: _Words = None, file: _File = None, stack: StackName = None) -> None:
    """Run `pulumi destroy` against the sandbox, which keeps running."""
    _deploy("destroy", words or [], file, stack)


@app.command(
    "exec", cls=Command, context_settings=_PASS_FLAGS_ON | {"allow_interspersed_args": False}
)
def exec_(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help=_COMMAND_HELP)],
) -> None:
    """Run a command with the sandbox's pulumi, kubectl, plugins and kubeconfig."""
    from gke_ml.sandbox.sandbox import Sandbox

    sandbox = Sandbox()
    with _explained():
        sandbox.start()
    try:
        os.execvpe(command[0], command, sandbox.environment())
    except OSError as error:
        typer.echo(f"Cannot run {command[0]}: {error.strerror}.", err=True)
        raise typer.Exit(127) from error


@app.command(cls=Command)
def down() -> None:
    """Stop the sandbox and delete its state. Downloaded tools are kept."""
    from gke_ml.sandbox.sandbox import Sandbox

    sandbox = Sandbox()
    existed = sandbox.home.exists
    with _explained():
        sandbox.stop()
    typer.echo(f"{'Removed the' if existed else 'There is no'} sandbox in {sandbox.home.root}.")
    if not existed and os.geteuid() != 0:
        typer.echo(
            "Each user has their own. If you started a live one with sudo, use sudo here too."
        )


def _deploy(
    action: str, words: list[str], named: Path | None, stack: str | None, *, live: bool = False
) -> None:
    from gke_ml.plan import plan_file
    from gke_ml.spec import StackFileError

    file, flags = _split(words, named, stack)
    # Both checks come first, so that a mistake costs no install.
    try:
        plan = plan_file(file)
    except StackFileError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(2) from error
    warn_if_partial(plan)
    with _explained():
        project = _project(file)

        from gke_ml.sandbox import summary
        from gke_ml.sandbox.sandbox import Sandbox

        sandbox = Sandbox()
        kuberay = sandbox.start_early(live=live)
        with sandbox.turn():
            result = sandbox.deploy(action, file, project, flags, plan=plan, capture=False)
            if code := result.returncode:
                sandbox.require_running()
            else:
                kuberay.result()  # only now, since a Ctrl-C that ends Pulumi ends this build too
                if action == "up":
                    summary.show(sandbox, file, plan, _own_name())
    raise typer.Exit(code)


def _own_name() -> str:
    return "gke-ml" if shutil.which("gke-ml") else shlex.quote(sys.argv[0])


def _split(words: list[str], named: Path | None, stack: str | None) -> tuple[Path, list[str]]:
    """After a file, `--stack` is one of Pulumi's flags, as `-f` always is."""
    if words and not words[0].startswith("-"):
        flags = [*words[1:], *([f"--stack={stack}"] if stack else [])]
        return stack_file(Path(words[0]), named), flags
    return stack_file(named, stack=stack), words


def _project(file: Path) -> Path:
    from gke_ml.spec.project import manifest_in

    for folder in (Path.cwd(), *file.resolve().parents, *Path.cwd().parents):
        if manifest_in(folder):
            return folder
    raise SandboxError(f"There is no Pulumi.yaml here or above {file}. Run this in your project.")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (SandboxError, PermissionError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from error
