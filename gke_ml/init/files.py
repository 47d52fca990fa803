"""What a new project holds, and how it is written without losing anything."""

import os
import re
from importlib.metadata import version
from pathlib import Path

from gke_ml.init.pack import pack_files
from gke_ml.init.pin import Pin
from gke_ml.init.starter import as_yaml

STACK_FILE = "Pulumi.dev.yaml"

PROGRAM = '''\
"""The Pulumi program: read the stack file, plan it, declare the platform, export."""

import atexit
import gc

# The SDKs make millions of lasting objects. The collector would scan them again and again, and
# then spend over a second freeing them at exit. Without that last pass, a file that is still open
# is not closed, and a temporary one is not removed, so open files in a `with` block.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

import pulumi

from gke_ml.components import Platform, load_plan, load_secrets

plan = load_plan()
platform = Platform(plan.stack.name, plan, secrets=load_secrets(plan))
for name, value in platform.outputs.items():
    pulumi.export(name, value)
'''
_MANIFEST = """\
name: {name}
description: An ML platform on GKE
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
# Settings that all stacks share go here too, such as `gke-ml:pools.l4.accelerator: l4`.
config:
  # An object without its provider would otherwise go to whichever cluster kubectl points at.
  pulumi:disable-default-providers:
    value: [kubernetes]
"""
_IGNORED = "/venv/\n__pycache__/\ngha-creds-*.json\n"
# A newer provider can change a deployed stack, so it should come in a pull request.
_PINNED = ("pulumi", "pulumi-gcp", "pulumi-kubernetes", "pulumi-policy")
_FOR_GITHUB = (
    ".github/actions/cloud/action.yml",
    ".github/actions/setup/action.yml",
    ".github/workflows/deploy-stack.yml",
    ".github/workflows/deploy.yml",
    ".github/workflows/drift.yml",
    ".github/workflows/preview.yml",
    "bootstrap/Pulumi.yaml",
    "bootstrap/policy-config.json",
)


def project_files(folder: Path, pin: Pin, *, github: bool) -> dict[str, bytes]:
    """All but the stack file, by their paths in `folder`."""
    requirements = [pin.requirement, *(f"{name}=={version(name)}" for name in _PINNED)]
    texts = {
        "Pulumi.yaml": _MANIFEST.format(name=as_yaml(_project_name(folder))),
        "__main__.py": PROGRAM,
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        ".gitignore": _IGNORED,
        **{f"policies/{name}": text for name, text in pack_files("../venv").items()},
    }
    copied = ("schema/stack.schema.json", *(_FOR_GITHUB if github else ()))
    files = {name: text.encode() for name, text in texts.items()}
    files |= {name: _shipped(name) for name in copied}
    if github:
        # The component stays in the package, so that its roles follow the pinned gke-ml.
        program = _shipped("bootstrap/__main__.py")
        installed = b"from gke_ml.pipeline import"
        files["bootstrap/__main__.py"] = program.replace(b"from pipeline import", installed)
    return files | pin.files


def write_new(file: Path, content: bytes) -> bool:
    """False if something is there already, even a link that leads nowhere."""
    if os.path.lexists(file):
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("xb") as opened:
        try:
            opened.write(content)
            opened.flush()
        except OSError:
            file.unlink()  # or the next run would keep half a file
            raise
    return True


def _shipped(path: str) -> bytes:
    """A file of gke-ml's repository. pyproject.toml installs these folders inside the package."""
    package = Path(__file__).parents[1]
    installed = package / path.removeprefix(".")
    return (installed if installed.exists() else package.parent / path).read_bytes()


def _project_name(folder: Path) -> str:
    """The folder's, unless Pulumi would take it for a provider's config namespace."""
    name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower())[:60].strip("-")
    return "ml-platform" if name in ("", "gcp", "kubernetes", "pulumi") else name
