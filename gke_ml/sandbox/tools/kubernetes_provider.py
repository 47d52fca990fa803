"""Where Pulumi's Kubernetes provider comes from: Pulumi's own installer, or its Go module."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from rich.prompt import Confirm

from gke_ml.sandbox.errors import SandboxError
from gke_ml.sandbox.progress import console, step
from gke_ml.sandbox.tools import golang
from gke_ml.sandbox.tools.cache import cached, is_cached

NAME = "pulumi-resource-kubernetes"
# The provider calls one function of this package, which imports the Go types of every Kubernetes
# API. Those would be more than half of the build, and a resource needs only its type's name.
_YAML_PACKAGE = "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/yaml/v2"
_UNTYPED_YAML = """package v2

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

func RegisterResource(ctx *pulumi.Context, apiVersion, kind, name string, inputs pulumi.Input,
    options ...pulumi.ResourceOption) (pulumi.CustomResource, error) {
    if apiVersion == "v1" {
        apiVersion = "core/v1"
    }
    object := &struct{ pulumi.CustomResourceState }{}
    token := "kubernetes:" + apiVersion + ":" + kind
    return object, ctx.RegisterResource(token, name, inputs, object, options...)
}
"""
# The provider's own main package needs generated files that its module lacks. It uses the
# schema only to answer GetSchema and to import, so an empty one does.
PROGRAM = golang.GoProgram(
    name=NAME,
    module="github.com/pulumi/pulumi-kubernetes/provider/v4",
    version="v4.0.0-20260115033456-f47bc2d6f199",
    main_go="""package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() { provider.Serve("kubernetes", "4.25.0", []byte("{}"), nil) }
""",
    rewritten=((_YAML_PACKAGE, _UNTYPED_YAML),),
)

_DOWNLOADS = "pulumi-plugins"
_DOWNLOAD_SECONDS = 300
_QUESTION = (
    "The sandbox needs Pulumi's Kubernetes provider. Pulumi can download it from GitHub, or "
    "gke-ml can compile it, which takes several minutes.\nDownload it?"
)


def wants_download() -> bool:
    """What GKE_ML_TOOLS says. Without it, a first run on a terminal asks, and any other builds."""
    setting = os.environ.get("GKE_ML_TOOLS")
    if setting and setting not in ("download", "build"):
        raise SandboxError(f"GKE_ML_TOOLS is {setting!r}. Set it to download or build.")
    if setting:
        return setting == "download"
    if is_cached(_DOWNLOADS, _sdk_version()):
        return True
    if _users_own() or golang.is_built(PROGRAM) or not _is_on_a_terminal():
        return False
    try:
        return Confirm.ask(_QUESTION, console=console, default=True)
    except EOFError:
        return False


def build() -> Path:
    """The provider's executable, compiled unless the user's own Pulumi has it."""
    return _users_own() or golang.build(PROGRAM)


def download(pulumi: Path) -> Path | None:
    """The provider's executable, from the installer in `pulumi`. None if that fails."""
    try:
        return _users_own() or _download(pulumi)
    except SandboxError as error:
        console.print(f"{error}\nIt will be compiled instead.")
        return None


def _download(pulumi: Path) -> Path:
    def fill(folder: Path) -> None:
        command = [str(pulumi), "plugin", "install", "resource", "kubernetes", _sdk_version()]
        if server := os.environ.get("GKE_ML_PLUGIN_SERVER"):
            command.append(f"--server={server}")
        # A Pulumi home of its own, so that the user's login and plugins are left alone.
        own = {"PULUMI_HOME": str(folder), "PULUMI_SKIP_UPDATE_CHECK": "true"}
        with step("Downloading the Kubernetes provider"):
            try:
                said = subprocess.run(
                    command,
                    cwd=folder,
                    env=os.environ | own,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    timeout=_DOWNLOAD_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise _failed(f"It took more than {_DOWNLOAD_SECONDS} s.") from None
            if said.returncode:
                raise _failed(said.stderr.strip().rpartition("\n")[2])
            if not _plugin_in(folder).exists():
                raise _failed(f"The archive holds no {NAME}.")

    return _plugin_in(cached(_DOWNLOADS, _sdk_version(), fill))


def _failed(reason: str) -> SandboxError:
    return SandboxError(f"Pulumi could not download the Kubernetes provider. {reason}")


def _users_own() -> Path | None:
    plugin = _plugin_in(Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi"))
    # Pulumi keeps this file beside the plugin's folder until it has unpacked all of it.
    is_partial = Path(f"{plugin.parent}.partial").exists()
    return plugin.resolve() if plugin.exists() and not is_partial else None


def _plugin_in(pulumi_home: Path) -> Path:
    return pulumi_home / "plugins" / f"resource-kubernetes-v{_sdk_version()}" / NAME


def _sdk_version() -> str:
    return version("pulumi-kubernetes")


def _is_on_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
