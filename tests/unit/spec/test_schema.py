"""The editor schema and the reference page."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from gke_ml.report.reference import PAGE, SCHEMA, generated_files
from gke_ml.report.schema import editor_schema
from gke_ml.spec.document import parse_document
from gke_ml.spec.scalars import without_spellings
from gke_ml.spec.workloads import WorkerGroup
from tests.support.stacks import CHECKOUT, EXAMPLES

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def schema():
    return editor_schema()


def accepts(schema, text):
    return Draft7Validator(schema).is_valid(without_spellings(parse_document(text).value))


def test_the_generated_files_are_current():
    stale = [
        p.name for p, text in generated_files(CHECKOUT).items() if p.read_text("utf-8") != text
    ]
    assert not stale, "Run `python -m gke_ml.report.reference`."


def test_the_shipped_schema_is_a_schema():
    Draft7Validator.check_schema(json.loads((CHECKOUT / SCHEMA).read_text("utf-8")))


@pytest.mark.parametrize("file", [*EXAMPLES.values(), HERE / "clean.yaml"], ids=lambda f: f.stem)
def test_it_accepts_every_example(schema, file):
    assert accepts(schema, file.read_bytes())


def test_it_accepts_the_short_forms(schema):
    # JSON in a string is the one spelling that an editor cannot look into.
    assert accepts(schema, re.sub(rb".*gke-ml:network.*", b"", (HERE / "messy.yaml").read_bytes()))


@pytest.mark.parametrize(
    "setting",
    [
        "gke-ml:pool: {}",
        "gke-ml:pools: {l4: {maxNode: 2}}",
        "gke-ml:pools: {l4: {maxNodes: many}}",
        "gke-ml:pools: {l4: {capacity: spott}}",
        "gke-ml:pools: {l4: {diskSizeGb: 10}}",
        "gke-ml:charts: {kuberay: {}}",
        "gke-ml:secrets: {hf: plain}",
        "gke-ml:teams: {a: {ray: {r: {workers: {w: {cpu: 1}}}}}}",
        "gke-ml:teams: {a: {ray: {r: {dashboard: {domian: auto}}}}}",
    ],
)
def test_it_rejects_a_mistake(schema, setting):
    assert accepts(schema, b"config:\n  other:key: 1")
    assert not accepts(schema, f"config:\n  {setting}".encode())


def test_every_key_is_explained_and_every_link_leads_somewhere(schema):
    page = generated_files(CHECKOUT)[CHECKOUT / PAGE]
    for section in (schema["properties"]["config"], *schema["definitions"].values()):
        for name, key in section["properties"].items():
            assert key["description"], name
            assert f"| `{name}` |" in page
    headings = {title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.+)", page)}
    assert set(re.findall(r"\]\(#(.+?)\)", page)) <= headings


def test_a_section_describes_its_own_and_its_inherited_keys_in_either_spelling():
    by_alias = WorkerGroup.model_json_schema()["properties"]
    by_name = WorkerGroup.model_json_schema(by_alias=False)["properties"]
    assert {"pool", "memory"} <= by_alias.keys()
    assert by_alias.keys() != by_name.keys()
    descriptions = [key["description"] for key in by_alias.values()]
    assert descriptions == [key["description"] for key in by_name.values()]
