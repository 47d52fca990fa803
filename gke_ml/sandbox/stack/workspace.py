"""The surroundings in which Pulumi runs: its own home, backend, plugins and project folder."""

import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import yaml

from gke_ml.documents import dig
from gke_ml.sandbox.control_plane import credentials
from gke_ml.sandbox.errors import SandboxError
from gke_ml.sandbox.home import Home, link, shell_words, write_script
from gke_ml.sandbox.stack.copy import project_copy
from gke_ml.spec.project import MANIFESTS, manifest_in

# What could lead a tool to the user's own accounts, clusters or telemetry.
_WITHHELD = (
    "ALL_PROXY",
    "CLOUDSDK_",
    "GCLOUD_",
    "GOOGLE_",
    "HELM_",
    "KUBERNETES_",
    "OTEL_",
    "PULUMI_ACCESS_TOKEN",
    "PULUMI_API",
    "PULUMI_CONFIG",
    "PULUMI_CREDENTIALS_PATH",
    "PULUMI_DEBUG_PROVIDERS",
    "PULUMI_STACK",
)


def environment(home: Home) -> dict[str, str]:
    """The environment of Pulumi, and of any command that the user runs in the sandbox."""
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(_WITHHELD)}
    folders = [home.bin, Path(sys.executable).parent, *os.get_exec_path()]
    return {
        **inherited,
        **home.offline_environment(),
        "PATH": os.pathsep.join(map(str, folders)),
        "GKE_ML_SANDBOX_DIR": str(home.root),
        "KUBECONFIG": str(home.kubeconfig),
        "KUBECACHEDIR": str(home.run / "kubectl"),
        "CLOUDSDK_CONFIG": str(home.run / "gcloud"),
        "DOCKER_CONFIG": str(home.run / "docker"),
        **{f"HELM_{kind}_HOME": str(home.run / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
        # A kubeconfig for GKE's DNS endpoint names no CA, since that certificate is public.
        "SSL_CERT_FILE": str(home.ca),
        "PULUMI_HOME": str(home.pulumi),
        # Pulumi rewrites a file's metadata in place, so a kill could leave the state unreadable.
        "PULUMI_BACKEND_URL": f"file://{home.pulumi}?metadata=skip",
        "PULUMI_CONFIG_PASSPHRASE": home.settings.passphrase,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",
        # Or every run warns that the Kubernetes provider is older than its SDK.
        "PULUMI_DEV": "true",
        "PIP_DISABLE_PIP_VERSION_CHECK": "true",
    }


def install_commands(home: Home) -> None:
    """Fill `home.bin` and Pulumi's plugin folder."""
    link(home.bin / "kubectl", home.tools / "kubectl")
    answer = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "kind": "ExecCredential",
        "status": {"token": credentials.token(home, "deployer")},
    }
    write_script(home.bin / "gke-gcloud-auth-plugin", shell_words("echo", json.dumps(answer)))
    pulumi = shell_words("exec", "env", *map("=".join, home.mark.items()), home.tools / "pulumi")
    is_project = " || ".join(f"[ -e {name} ]" for name in MANIFESTS)
    write_script(
        home.bin / "pulumi",
        "# In another Pulumi project, act on that one. Anywhere else, act on the last stack.",
        f"if {{ {is_project}; }} && ! [ . -ef {shell_words(_project_link(home))} ]; then",
        f'  {pulumi} "$@"',
        "fi",
        f'{pulumi} --cwd {shell_words(home.work)} "$@"',
    )
    link(_plugin(home, "kubernetes"), home.tools / "pulumi-resource-kubernetes")
    provider = shell_words(sys.executable, "-Pm", "gke_ml.sandbox.cloud.provider", home.root)
    write_script(_plugin(home, "gcp"), f"exec {provider}")


def mirror_project(home: Home, project: Path) -> None:
    """Make `home.work` a Pulumi project that runs the program in `project` with this Python."""
    if not (manifest_file := manifest_in(project)):
        raise SandboxError(f"{project} has no Pulumi.yaml. Run this in your Pulumi project.")
    manifest = project_copy(manifest_file, _runtime())
    (home.work / "Pulumi.yaml").write_text(manifest, encoding="utf-8")
    link(_project_link(home), project)
    # So that a relative path in a flag, such as `--policy-pack policies`, means what it says.
    for entry in home.work.iterdir():
        if entry.is_symlink() and entry.readlink().parent != project:
            entry.unlink()
    for entry in project.iterdir():
        if not entry.name.startswith(("Pulumi.", ".")):
            link(home.work / entry.name, entry)


def policy_flags(project: Path, home: Home | None = None) -> list[str]:
    """The flags that make `up` and `preview` run the project's policy pack, if it has one."""
    pack = project / "policies"
    if not (pack / "PulumiPolicy.yaml").exists():
        return []
    config = pack / "config.json"
    return [
        f"--policy-pack={_runnable(pack, home) if home else pack}",
        *([f"--policy-pack-config={config}"] if config.exists() else []),
    ]


def _runnable(pack: Path, home: Home) -> Path:
    """Until its virtual environment is made, a pack runs with this Python, as the program does."""
    try:
        manifest = yaml.safe_load((pack / "PulumiPolicy.yaml").read_bytes())
    except yaml.YAMLError:
        return pack  # Pulumi says what is wrong with it
    virtualenv = dig(manifest, "runtime.options.virtualenv")
    if not isinstance(virtualenv, str) or (pack / virtualenv).exists():
        return pack
    mirror = home.run / "policies"
    shutil.rmtree(mirror, ignore_errors=True)
    shutil.copytree(pack, mirror)
    (mirror / "PulumiPolicy.yaml").write_text(yaml.safe_dump(manifest | {"runtime": _runtime()}))
    return mirror


def _runtime() -> dict[str, object]:
    is_virtual = sys.prefix != sys.base_prefix
    return {"name": "python", "options": {"virtualenv": sys.prefix} if is_virtual else {}}


def _project_link(home: Home) -> Path:
    return home.run / "project"


def _plugin(home: Home, name: str) -> Path:
    folder = f"resource-{name}-v{version(f'pulumi-{name}')}"
    return home.pulumi / "plugins" / folder / f"pulumi-resource-{name}"
