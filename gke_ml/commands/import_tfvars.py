"""`gke-ml import-tfvars`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gke_ml.commands.common import refusing_bad_input

INCOMPLETE = 1


def import_tfvars(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="ai-on-gke's workloads.tfvars, or a file that sets its kuberay-cluster module.",
        ),
    ],
    name: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The value of gke-ml:name, which also names the new cluster."
        ),
    ] = "ml",
    region: Annotated[
        str | None,
        typer.Option(metavar="REGION", help="The stack's region. Default: the old cluster's."),
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="The old cluster's DNS endpoint, to deploy into it."),
    ] = None,
) -> None:
    """Convert ai-on-gke's Terraform variables to a stack file.

    Prints the stack file, and lists what does not carry over. Exits with 1 if the stack file
    still needs an edit, and with 2 if FILE cannot be read.
    """
    from gke_ml.tfvars.convert import convert
    from gke_ml.tfvars.source import read_variables

    with refusing_bad_input():
        imported = convert(read_variables(file), name=name, region=region, endpoint=endpoint)
    typer.echo(imported.text, nl=False)
    if imported.other_application:
        typer.echo(f"\n{imported.other_application}", err=True)
    _list("Not carried over as it was:", imported.notes)
    _list("`gke-ml check` will refuse the stack file until you fix:", imported.problems)
    typer.echo(
        "\nList the team's people under members: the Terraform variables do not name them.",
        err=True,
    )
    if imported.problems:
        raise typer.Exit(INCOMPLETE)


def _list(title: str, items: Sequence[object]) -> None:
    if items:
        typer.echo("\n  ".join([f"\n{title}", *map(str, items)]), err=True)
