"""The command around the checks: refusals, the price, the report, and the clean-up."""

import json
import os
import signal

import pytest

from gke_ml import catalog
from gke_ml.commands import verify
from gke_ml.plan.cost import hourly_price
from tests.support.fake_kubectl import KubectlFailsError


def failing(verb, said):
    def before_call(words):
        if words[0] == verb:
            raise KubectlFailsError(said)

    return before_call


def test_a_healthy_stack_passes_every_check_and_keeps_nothing(cluster):
    result = cluster.verify("--json")
    report = json.loads(result.stdout)
    assert [(check["team"], check["name"]) for check in report["checks"]] == [
        *[("research", name) for name in ("pod", "identity", "data")],
        *[("research", f"ray/train/{n}") for n in ("job", "token", "workers/gpu", "workers/tpu")],
        *[("research", name) for name in ("notebook/ada", "isolation")],
        *[("vision", name) for name in ("pod", "identity", "data", "isolation")],
    ]
    assert {check["status"] for check in report["checks"]} == {"passed"}
    assert (report["ok"], report["sandbox"], report["leftovers"]) == (True, True, [])
    assert "research identity: passed" in result.stderr
    assert cluster.applied
    assert cluster.left_behind() == []


def test_every_call_names_the_context_that_was_current_at_the_start(cluster):
    cluster.before_call = lambda words: words[0] == "get" and setattr(cluster, "context", "other")
    cluster.verify()
    assert {call[1] for call in cluster.calls[1:]} == {"--context=test"}


def test_team_narrows_the_run(cluster):
    assert {check["team"] for check in cluster.checks("--team", "vision").values()} == {"vision"}
    assert "Did you mean vision?" in cluster.verify("--team", "visoin", code=2).stderr


def test_a_bad_file_is_reported_as_check_reports_it(cluster, tmp_path):
    cluster.file = str(tmp_path / "absent.yaml")
    report = json.loads(cluster.verify("--json", code=2).stdout)
    assert not report["ok"]
    assert "absent.yaml" in report["errors"][0]["message"]
    assert cluster.calls == []


def test_a_stack_without_teams_proves_nothing(deploy):
    cluster = deploy(lambda values: values.pop("teams"))
    assert "there is no team to verify" in cluster.verify(code=2).stderr


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"sandbox": {"live": "false"}}, "no container runs. Run `gke-ml sandbox up --live`"),
        ({"namespaces": []}, "does not hold the stack ml-dev. Run `gke-ml sandbox up --live`"),
        ({"namespaces": [], "sandbox": None}, "does not hold the stack ml-dev. Run `pulumi up`"),
        ({"namespaces": ["research"]}, "lacks team vision"),
        ({"context": "gke_acme-prod_us-central1_ml-dev"}, "is in gke_acme-ml_us-central1_ml-dev"),
        ({"before_call": failing("config", "error: current-context is not set")}, "no context"),
        ({"before_call": failing("get", "noise\nrefused")}, "reached: refused. Run `gcloud"),
        ({"before_call": failing("get", "Error from server (Forbidden): no")}, "cluster admin"),
    ],
)
def test_a_cluster_that_cannot_be_verified_is_refused_untouched(cluster, change, said):
    vars(cluster).update(change)
    assert said in cluster.verify("--yes", code=1).stderr
    assert cluster.applied == []


def test_it_says_how_to_get_kubectl(cluster, tmp_path):
    (tmp_path / "kubectl").unlink()
    assert "gcloud components install kubectl" in cluster.verify(code=1).stderr


def test_outside_the_sandbox_it_shows_the_price_and_needs_consent(cluster):
    cluster.sandbox = None
    said = cluster.verify(code=2).stderr
    prices = {name: hourly_price(pool, "us-central1") for name, pool in cluster.plan.pools.items()}
    l4 = cluster.plan.pools["l4"].node.machine.name
    assert f"pool l4: 1 x {l4} with 1 l4: ${prices['l4']:.2f} an hour" in said
    assert f"with 4 v5e, spot: ${prices['v5e']:.2f} an hour" in said
    assert f"Together they cost ${sum(prices.values()):.2f} an hour" in said
    assert "Add --yes" in said
    assert cluster.applied == []
    assert "Together they cost" in cluster.verify("--yes").stderr


def test_a_price_that_the_catalog_lacks_is_not_shown_as_free(cluster, monkeypatch):
    cluster.sandbox = None
    monkeypatch.setattr(catalog, "node_price", lambda *_, spot: None if spot else 1.0)
    said = cluster.verify(code=2).stderr
    assert "spot: price unknown" in said
    assert "$2.00 an hour, and pool v5e on top" in said


@pytest.mark.parametrize(("typed", "code"), [("y\n", 0), ("\n", 1), ("no\n", 1), ("", 1)])
def test_on_a_terminal_it_asks(cluster, monkeypatch, typed, code):
    cluster.sandbox = None
    monkeypatch.setattr(verify, "_has_terminal", lambda: True)
    result = cluster.verify("--json", code=code, input=typed)
    assert "Go on? [y/N]" in result.stderr
    assert json.loads(result.stdout)["ok"] == bool(cluster.applied) == (code == 0)


def test_the_sandbox_costs_nothing(cluster):
    assert "$" not in cluster.verify().stderr


def test_a_failure_is_printed_with_its_cause_and_fix_as_plain_text(cluster):
    cluster.answers["jupyter"] = lambda *_, **__: {"error": "[bold]x[/oops] \x1b]0;title\x07"}
    printed = cluster.verify("--patience-seconds=0", code=1).stdout
    assert "Cause: Jupyter does not answer on port 8888: [bold]x[/oops] ]0;title." in printed
    assert "Fix: Read `kubectl --namespace research logs ada-notebook-0`." in printed
    assert "1 failed, 12 passed" in printed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_removes_what_it_made(deploy, number):
    cluster = deploy(lambda values: values["teams"].pop("vision"))
    handler, had = signal.getsignal(number), []

    def never_runs(*_):
        if not had and len(cluster.namespaces) > 1:
            had.extend(cluster.left_behind())
            os.kill(os.getpid(), number)

    cluster.run_task = never_runs
    checks = cluster.checks(code=128 + number)
    assert checks["research ray/train/workers/gpu"]["status"] == "interrupted"
    assert any(name.endswith("-tasks-0") for name in had)
    assert cluster.left_behind() == []
    assert signal.getsignal(number) == handler


def test_a_probe_whose_creation_seemed_to_fail_is_removed_too(cluster):
    apply = cluster._do_apply

    def loses_its_answer(*arguments):
        apply(*arguments)
        raise KubectlFailsError("connection reset")

    cluster._do_apply = loses_its_answer
    assert cluster.checks("--patience-seconds=0", code=1)["vision pod"]["status"] == "failed"
    assert cluster.applied
    assert cluster.left_behind() == []


def test_what_cannot_be_removed_fails_the_run_with_the_command_that_removes_it(cluster):
    cluster.before_call = failing("delete", "the server is shutting down")
    report = json.loads(cluster.verify("--json", "--team=vision", code=1).stdout)
    assert {check["status"] for check in report["checks"]} == {"passed"}
    fixes = " ".join(leftover["fix"] for leftover in report["leftovers"])
    assert "kubectl --context=test --namespace=vision delete jobs --selector=" in fixes


def test_a_bad_moment_of_the_control_plane_is_outlasted(cluster):
    lapses = iter([True] * 5)

    def before_call(words):
        if words[0] in ("exec", "apply") and next(lapses, False):
            raise KubectlFailsError("error: unexpected EOF")

    cluster.before_call = before_call
    assert {check["status"] for check in cluster.checks().values()} == {"passed"}


def test_a_check_that_breaks_costs_neither_the_others_nor_the_clean_up(cluster):
    cluster.answers["jupyter"] = lambda *_, **__: {}
    checks = cluster.checks(code=1)
    assert "The check itself broke" in checks.pop("research notebook/ada")["message"]
    assert {check["status"] for check in checks.values()} == {"passed"}
    assert cluster.left_behind() == []


def test_live_progress_on_a_terminal_keeps_standard_output_clean(cluster):
    cluster.answers["jupyter"] = lambda *_, **__: {"error": "[/oops]"}
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm"}
    result = cluster.verify("--json", "--patience-seconds=1", code=1, env=terminal)
    assert "\x1b[" in result.stderr
    assert "Traceback" not in result.stderr
    assert len(json.loads(result.stdout)["checks"]) == 13
