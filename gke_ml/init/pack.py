"""A policy pack that runs the rules of the installed gke-ml."""

from importlib.metadata import version

import yaml

MARK = "# Written by `gke-ml policies`. Run that again if the Python environment moves.\n"

_PROGRAM = """\
import gc

gc.set_threshold(100_000)  # Pulumi waits for the start, and a collection would delay it.

from gke_ml.policies.server import serve

serve()
"""


def pack_files(virtualenv: str | None) -> dict[str, str]:
    """By name. `virtualenv` is absolute, or relative to the pack's folder."""
    options = {"toolchain": "pip"} | ({"virtualenv": virtualenv} if virtualenv else {})
    manifest = {
        "description": "Guards a GKE platform for machine learning",
        "version": version("gke-ml"),
        "runtime": {"name": "python", "options": options},
    }
    return {
        "__main__.py": MARK + _PROGRAM,
        "PulumiPolicy.yaml": MARK + yaml.safe_dump(manifest, sort_keys=False),
    }
