"""docs/policies.md against the pack. GKE_ML_RECORD=1 rewrites its rule tables."""

import json
import os
import re
from dataclasses import asdict

from pydantic.alias_generators import to_camel

from policies.model import StackRule
from policies.rules import SUBJECTS
from policies.settings import Settings
from policies.settings_schema import parse_settings
from tests.policies.engine import judge
from tests.support.stacks import CHECKOUT

PAGE = CHECKOUT / "docs/policies.md"
MARK = "<!-- Generated from the rules: GKE_ML_RECORD=1 pytest tests/policies/test_page.py -->\n"


def tables():
    for module, rules in SUBJECTS.items():
        yield f"\n### {module.__doc__.rstrip('.')}\n\n"
        yield "| Rule | Level | Demands | Reference |\n|---|---|---|---|\n"
        for rule in rules:
            level = f"{rule.level}, stack" if isinstance(rule, StackRule) else rule.level
            yield f"| `{rule.id}` | {level} | {rule.summary} | {rule.reference} |\n"


def test_the_rule_tables_are_current():
    text = PAGE.read_text().partition(MARK)[0] + MARK + "".join(tables())
    if os.environ.get("GKE_ML_RECORD"):
        PAGE.write_text(text)
    assert PAGE.read_text() == text, MARK


def test_every_setting_is_listed_with_its_default():
    for name, default in asdict(Settings()).items():
        assert f"| `{to_camel(name)}` | `{json.dumps(default)}` |" in PAGE.read_text()


def test_a_setting_that_a_config_file_leaves_out_has_that_default():
    assert json.dumps(asdict(parse_settings({}))) == json.dumps(asdict(Settings()))


def test_the_sample_config_is_valid():
    [sample] = re.findall(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert judge(config=json.loads(sample)) == []
