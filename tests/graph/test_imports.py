"""Each API of Google's SDK takes time to import, as pydantic does, and every preview pays."""

import subprocess
import sys

import pytest

from tests.support.stacks import CHECKOUT

# The SDK lists every API in sys.modules at once, as a lazy module that runs when it is first used.
LOADED = """
import sys, types, components
for name, module in sys.modules.copy().items():
    if name.startswith("pulumi_gcp.") and type(module) is types.ModuleType:
        print(module.__package__.partition(".")[2])
"""
IN_EVERY_STACK = {
    "artifactregistry",
    "compute",
    "container",
    "projects",
    "serviceaccount",
    "storage",
}


@pytest.mark.slow
def test_importing_the_components_loads_only_the_apis_that_every_stack_uses():
    loaded = subprocess.check_output([sys.executable, "-c", LOADED], cwd=CHECKOUT, text=True)
    assert set(loaded.split()) == IN_EVERY_STACK


@pytest.mark.slow
def test_the_policy_pack_starts_without_pydantic_unless_it_has_settings():
    program = (
        "import sys; from policies.server import Policies\n"
        "for settings in ({}, {'maxAccelerators': 8}):\n"
        "    Policies().configure({'settings': settings}); print('pydantic' in sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT, text=True)
    assert loaded.split() == ["False", "True"]
