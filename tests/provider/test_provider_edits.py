"""The tables in docs/changes.md say what Google's provider would do."""

import re

import pytest

from gke_ml.spec.infrastructure import Cluster, Network
from gke_ml.spec.pools import Pool
from tests.provider.edits import EDITS
from tests.support.stacks import CHECKOUT
from tests.support.tofu_edits import changes_by_edit

PAGE = (CHECKOUT / "docs" / "changes.md").read_text()
# What holds data, runs jobs or is named elsewhere. Grants and rules come and go unnoticed.
NOUNS = {
    "compute.Network": "network",
    "compute.Subnetwork": "subnet",
    "container.Cluster": "cluster",
    "container.NodePool": "pool",
    "storage.Bucket": "bucket",
    "artifactregistry.Repository": "repository",
    "sql.DatabaseInstance": "database",
    "serviceaccount.Account": "service account",
    "compute.GlobalAddress": "address",
    "cloudrunv2.Service": "Cloud Run service",
}
# GKE makes new nodes for these, though the pool stays.
RECREATES_NODES = (
    "machine_type disk_type disk_size_gb image_type resource_labels gcfs_config gvnic "
    "workload_metadata_config"
)


def rows(page):
    """The Effect column by the Edit column, of every table that has both."""
    tables = re.findall(r"^\| Edit \| Effect \|.*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    return dict(line[2:].split(" | ")[:2] for table in tables for line in table.splitlines())


def effect(changes):
    """In the page's words."""
    parts = []
    for action, verb in (("replace", "replaces"), ("delete", "deletes")):
        hit = {resource.kind for resource, change in changes if change.action == action}
        if nouns := [noun for kind, noun in NOUNS.items() if kind in hit]:
            parts.append(f"{verb} {', '.join(nouns)}")
    if any(
        change.touches(("node_config", 0, field))
        for resource, change in changes
        if (resource.kind, change.action) == ("container.NodePool", "update")
        for field in RECREATES_NODES.split()
    ):
        parts.append("recreates nodes")
    return "; ".join(parts) or ("in place" if changes else "none")


@pytest.fixture(scope="module")
def changes(tofu):
    cases = {(row, i): pair for row, pairs in EDITS.items() for i, pair in enumerate(pairs)}
    return changes_by_edit(tofu, cases)


def test_every_row_has_edits_and_every_edit_a_row():
    assert sorted(rows(PAGE)) == sorted(EDITS)


@pytest.mark.parametrize("section", [Pool, Cluster, Network])
def test_the_page_covers_every_key(section):
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
    assert {field.alias for field in section.model_fields.values()} - named == set()


@pytest.mark.slow
@pytest.mark.parametrize("row", EDITS)
def test_an_edit_has_the_documented_effect(changes, row):
    effects = [effect(changes[row, index]) for index in range(len(EDITS[row]))]
    assert effects == [rows(PAGE)[row]] * len(effects)


@pytest.mark.slow
def test_everyday_edits_replace_nothing_at_all(changes):
    everyday = rows(PAGE.partition("## Everyday edits")[2].partition("\n## ")[0])
    assert set(everyday.values()) == {"in place"}
    replaced = [
        (row, resource)
        for (row, _), found in changes.items()
        for resource, change in found
        if row in everyday and change.action == "replace"
    ]
    assert replaced == []


@pytest.mark.slow
@pytest.mark.parametrize(("start", "index"), [("Adding `fallback`", 0), ("Removing a step", 1)])
def test_a_fallback_comes_and_goes_as_a_label_and_a_taint_on_the_pools_own(changes, start, index):
    [row] = (row for row in EDITS if row.startswith(start))
    [change] = (change for pool, change in changes[row, index] if pool.name == "ml-p")
    assert change.action == "update"
    assert all(change.touches(("node_config", 0, field)) for field in ("labels", "taint"))
