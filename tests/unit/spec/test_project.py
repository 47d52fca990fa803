"""Settings that stacks share in Pulumi.yaml. tests/sandbox puts the same cases to Pulumi itself."""

import json
import re

import pytest
import yaml

from gke_ml.plan import plan_file
from gke_ml.sandbox.stack.copy import StackCopy, project_copy
from gke_ml.sandbox.stack.passphrase import Passphrase
from gke_ml.spec import StackFileError, config_from_pulumi
from tests.review.support import gke_ml
from tests.support.projects import REFUSED_ALIKE, STACK, write_project
from tests.support.stacks import CHECKOUT

SHARED = """
gcp:region: us-central1
gke-ml:pools:
  value:
    l4: {accelerator: l4, maxNodes: 4}
gke-ml:teams:
  value: {llm: {}, vision: {}}
"""


def errors(file):
    with pytest.raises(StackFileError) as caught:
        plan_file(file)
    return str(caught.value).splitlines()


def test_a_stack_inherits_what_it_does_not_set(tmp_path):
    plan = plan_file(write_project(tmp_path, SHARED, STACK))
    assert (list(plan.teams), plan.stack.pools["l4"].max_nodes) == (["llm", "vision"], 4)
    assert not [warning for warning in plan.warnings if "Pulumi" in warning.message]


def test_a_stack_that_sets_part_of_a_mapping_is_told_that_it_loses_the_rest(tmp_path):
    file = write_project(tmp_path, SHARED, STACK + "gke-ml:pools: {l4: {maxNodes: 20}}")
    said = gke_ml("check", file).output
    assert "so gke-ml:pools.l4.accelerator is not set" in said
    assert "(Pulumi.dev.yaml, line 4)" in said


def test_a_path_shares_one_setting_as_the_docs_show(tmp_path):
    file = write_project(tmp_path, "a: b", STACK + "gke-ml:pools: {l4: {maxNodes: 20}}")
    [documented] = re.findall(r"(?s)```yml\n(.+?)```", (CHECKOUT / "docs/deploying.md").read_text())
    (tmp_path / "Pulumi.yaml").write_text(documented)
    pool = plan_file(file).stack.pools["l4"]
    assert (pool.accelerator, pool.max_nodes) == ("l4", 20)


def test_errors_name_the_file_that_the_key_is_in(tmp_path):
    shared = SHARED.replace("maxNodes", "maxNode") + "gke-ml:labels.a.b: 1\n"
    file = write_project(tmp_path, shared, STACK + "gke-ml:onDestroy: maybe")
    found = json.loads(gke_ml("check", "--json", file).stdout)["errors"]
    assert {(error["key"], error["file"], error["line"]) for error in found} >= {
        ("onDestroy", "Pulumi.dev.yaml", 4),
        ("pools.l4.maxNode", "Pulumi.yaml", 7),
        ("labels.a", "Pulumi.yaml", 10),
    }
    assert any(error.endswith("maxNodes? (Pulumi.yaml, line 7)") for error in errors(file))
    delivered = {"gke-ml:name": "ml"}
    assert config_from_pulumi(delivered, [], file, "platform").files["pools",] == "Pulumi.yaml"


@pytest.mark.parametrize("case", REFUSED_ALIKE)
def test_what_pulumi_would_refuse_is_explained(tmp_path, case):
    shared, own, start = REFUSED_ALIKE[case]
    [error] = [line for line in errors(write_project(tmp_path, shared, own)) if start in line]
    assert error.endswith("(Pulumi.yaml, line 4)")


@pytest.mark.parametrize(
    ("shared", "said"),
    [
        ("gke-ml:secrets: {value: {hf: {secure: hunter2}}}", "decrypts nothing in this file"),
        ("gke-ml:secrets.hf: hunter2", "secrets.hf: is not encrypted"),
        ("gcp:accessToken: hunter2", "sets Pulumi's credentials"),
        ("onDestroy: hunter2", "gke-ml would ignore this key"),
        ('a: "hunter2', "not valid YAML"),
    ],
)
def test_the_project_is_held_to_the_stack_files_rules(tmp_path, shared, said):
    found = errors(write_project(tmp_path, shared, STACK))
    assert [error for error in found if said in error and "(Pulumi.yaml, line" in error]
    assert "hunter2" not in str(found)


def test_a_respelled_number_in_the_project_only_warns(tmp_path):
    plan = plan_file(write_project(tmp_path, SHARED + "gke-ml:labels: {value: {a: 007}}", STACK))
    assert plan.stack.labels == {"a": "7"}
    assert any("gke-ml:labels.a: Pulumi would rewrite" in str(warning) for warning in plan.warnings)


def test_stack_files_outside_the_project_belong_to_the_current_one(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    write_project(project, SHARED, STACK).rename(tmp_path / "Pulumi.dev.yaml")
    with (project / "Pulumi.yaml").open("a") as manifest:
        manifest.write("stackConfigDir: ..\n")
    (tmp_path / "Pulumi.yaml").write_text("name: another\n")
    monkeypatch.chdir(project)
    assert len(json.loads(gke_ml("check", "--json").stdout)["teams"]) == 2


@pytest.mark.parametrize(
    ("shared", "teams"), [(SHARED, 2), ("theirs: {type: string}", 0), ("theirs: [", 0)]
)
def test_a_file_in_no_project_inherits_only_from_one_of_ours(tmp_path, monkeypatch, shared, teams):
    (project := tmp_path / "project").mkdir()
    file = write_project(project, shared, STACK + "gcp:region: us-central1")
    monkeypatch.chdir(project)
    assert len(plan_file(file.rename(tmp_path / "edit.yaml")).teams) == teams


def test_the_sandbox_keeps_inherited_charts_and_never_an_inherited_endpoint(tmp_path):
    shared = """
    gke-ml:charts: {value: {kueue: {values: {a: "1e3"}}}}
    gke-ml:cluster.existing.endpoint: real.example.com
    greeting: {value: {a: no}}
    """
    copy = StackCopy(write_project(tmp_path, shared, STACK))
    copy.set("gke-ml:charts", "kueue", "source", to="stand-in")
    assert copy.has("gke-ml:cluster", "existing", "endpoint")
    charts = yaml.safe_load(text := copy.render(Passphrase("a"), {}))["config"]["gke-ml:charts"]
    assert (list(charts["kueue"]), '"1e3"' in text) == (["values", "source"], True)
    manifest = project_copy(tmp_path / "Pulumi.yaml", {})
    assert ("real.example.com" in manifest, " a: no\n" in manifest) == (False, True)


@pytest.mark.parametrize(
    ("environment", "source"),
    [
        ("[acme/shared, acme/dev]", "acme/shared and acme/dev"),
        ("{imports: [{acme/dev: {merge: false}}]}", "acme/dev"),
        ("{values: {pulumiConfig: {a: b}}}", "the pulumiConfig here"),
    ],
)
def test_check_does_not_pass_what_it_cannot_see(tmp_path, environment, source):
    file = write_project(tmp_path, SHARED, STACK, head=f"environment: {environment}\n")
    result = gke_ml("check", file)
    assert (result.exit_code, "is valid" in result.stdout) == (1, False)
    assert f"ESC may add settings from {source}, which gke-ml cannot see" in result.stdout


def test_esc_is_named_with_errors_by_other_commands_and_never_by_pulumi(tmp_path):
    head = "environment: [acme/dev]\n"
    assert any("ESC" in line for line in errors(write_project(tmp_path, "a: b", None, head=head)))
    file = write_project(tmp_path, SHARED + "fromEsc: {type: string}", STACK, head=head)
    result = gke_ml("check", file, "--ignore-esc", "--json")
    assert (result.exit_code, json.loads(result.stdout)["partial"]) == (0, True)
    assert "ESC" in gke_ml("job", "-f", file, "--team=llm", "--image=a:1", "--", "true").stderr
    assert config_from_pulumi({"gke-ml:name": "ml"}, [], file, "platform").unseen is None


def test_an_environment_that_holds_no_config_hides_nothing(tmp_path):
    head = "environment: {values: {environmentVariables: {A: b}}}\n"
    assert not plan_file(write_project(tmp_path, SHARED, STACK, head=head)).is_partial
