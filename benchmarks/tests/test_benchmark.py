"""The benchmark compares like with like, and reports what it measured."""

import json
import sys

import pytest

from benchmarks import bare
from benchmarks.commands import BARE, CHECK, POLICIES, PREVIEW, TOFU, Result
from benchmarks.live import seconds_until_ready
from benchmarks.many_teams import REVIEW, many_teams_table
from benchmarks.measure import CommandError, Usage, means, measure
from benchmarks.recording import record_stack
from benchmarks.report import markdown
from benchmarks.stack import with_teams
from tests.support.graph import record


def registration(resource):
    request = resource.request
    return {
        "inputs": resource.inputs,
        "after": set(request.dependencies),
        "sources": {key: set(v.urns) for key, v in request.propertyDependencies.items() if v.urns},
        "provider": request.provider,
        "options": (request.protect, list(request.ignoreChanges), list(request.replaceOnChanges)),
    }


def test_the_bare_program_registers_the_same_graph():
    ours, entries = record_stack(with_teams(1))
    theirs = record(lambda: bare.register(json.loads(json.dumps(entries))))
    assert theirs.by_urn.keys() == ours.by_urn.keys()
    for urn, resource in ours.by_urn.items():
        assert registration(theirs.by_urn[urn]) == registration(resource), urn


def test_a_failed_command_is_not_a_measurement():
    with pytest.raises(CommandError, match="no such stack"):
        measure([sys.executable, "-c", "raise SystemExit('no such stack')"], {})


def test_short_runs_are_repeated_and_long_ones_are_not():
    short = iter([Usage(9, 1, 30), Usage(1, 2, 10), Usage(2, 3, 20)])
    long = iter([Usage(90, 50, 900)])
    found = means({"short": short.__next__, "long": long.__next__}, repeats=3)
    assert found == {"short": Usage(4, 2, 20), "long": Usage(90, 50, 900)}


def test_the_report_gives_ratios_and_says_which_targets_are_missed():
    def result(*seconds):
        commands = zip((CHECK, TOFU, BARE, PREVIEW, POLICIES), seconds, strict=True)
        return Result(50, 20, ("step",) * 5, {name: Usage(s, s, 100) for name, s in commands})

    text = markdown({10: result(1, 4, 10, 11, 14), 100: result(2, 5, 100, 120, 130)}, 0.4)
    assert "| `gke-ml check` against `tofu plan` | at most 0.5x | 0.25x | 0.40x | yes |" in text
    assert "against the bare program | at most 1.15x | 1.10x | 1.20x | no |" in text
    assert "with the policy pack | at most 1.25x, 1.7x | 1.40x | 1.30x | no |" in text
    assert "Time against the size before: `pulumi preview` | at most 10x |  | 10.91x | no |" in text
    assert "n1-standard-16 | at most 0.33x | 0.40x |  | no |" in text
    text = markdown({10: result(1, 4, 10, 11, 12), 100: result(2, 5, 100, 110, 160)}, 0.2)
    assert "with the policy pack | at most 1.25x, 1.7x | 1.20x | 1.60x | yes |" in text


def test_growth_beyond_the_stacks_is_reported_as_missed():
    few = {CHECK: Usage(1, 1, 50), REVIEW: Usage(1, 1, 50)}
    text = many_teams_table({100: few, 1000: {CHECK: Usage(4, 4, 100), REVIEW: Usage(13, 9, 50)}})
    assert "| 4.00x | 2.00x | yes |" in text
    assert "| 13.00x | 1.00x | no |" in text


def test_a_heads_start_counts_from_its_own_container():
    def running(name, time):
        return {"name": name, "state": {"running": {"startedAt": f"2026-01-01T00:{time}Z"}}}

    status = {
        "containerStatuses": [running("autoscaler", "00:55"), running("ray", "00:50")],
        "conditions": [{"type": "Ready", "lastTransitionTime": "2026-01-01T00:01:04Z"}],
    }
    assert seconds_until_ready({"spec": {"containers": [{"name": "ray"}]}, "status": status}) == 14
