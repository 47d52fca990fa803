"""The command that prints every table."""

import typer
from typer.testing import CliRunner

from benchmarks import __main__ as command
from benchmarks.measure import CommandError


def test_a_failure_keeps_the_tables_that_were_measured_before_it(monkeypatch):
    def fail(repeats):
        raise CommandError("no room for 1,000 teams")

    monkeypatch.setattr(command, "measure_sizes", lambda sizes, repeats: sizes)
    monkeypatch.setattr(command, "markdown", lambda results, ratio: f"the table of {results}")
    monkeypatch.setattr(command, "measure_many_teams", fail)
    app = typer.Typer()
    app.command()(command.main)
    result = CliRunner().invoke(app, ["--teams", "5", "--teams", "2"])
    assert result.exit_code == 1
    assert "the table of [2, 5]" in result.stdout
    assert "no room for 1,000 teams" in result.stderr
