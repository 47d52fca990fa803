"""Where the sandbox gets the Kubernetes provider. Pulumi's installer is real; nothing compiles."""

import io
import tarfile
import threading
from importlib.metadata import version

import pytest

from gke_ml.sandbox.errors import SandboxError
from gke_ml.sandbox.gke import operators
from gke_ml.sandbox.gke.controller import NotYetError
from gke_ml.sandbox.home import Home
from gke_ml.sandbox.tools import golang, kubernetes_provider, toolbox
from tests.support.web import serving

PROVIDER = kubernetes_provider.NAME


@pytest.fixture(scope="module")
def pulumi():
    return toolbox._pulumi()


@pytest.fixture
def compiled(home, tmp_path, monkeypatch):
    """The names of the programs that were compiled, on a machine with empty caches."""
    names = []

    def build(program):
        names.append(program.name)
        (tmp_path / program.name).write_text("compiled")
        return tmp_path / program.name

    monkeypatch.setattr(golang, "build", build)
    monkeypatch.setattr(toolbox, "_kubernetes", list)
    monkeypatch.setattr(toolbox, "_pulumi", lambda: tmp_path / "pulumi")
    monkeypatch.setenv("GKE_ML_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "the-users"))
    # Were the installer to ignore the test's server, it would reach a closed loopback port.
    for name, value in home.offline_environment().items():
        monkeypatch.setenv(name, value)
    return names


def archive(name):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as tar:
        entry = tarfile.TarInfo(name)
        entry.size, entry.mode = len(b"downloaded"), 0o755
        tar.addfile(entry, io.BytesIO(b"downloaded"))
    return data.getvalue()


def install_from(body, home, pulumi, monkeypatch):
    """The paths that the server was asked for."""
    monkeypatch.setattr(toolbox, "_pulumi", lambda: pulumi)
    with serving(lambda _: body) as (url, asked):
        monkeypatch.setenv("GKE_ML_PLUGIN_SERVER", url)
        toolbox.install(home).result()
    return asked


@pytest.mark.tools
def test_pulumi_downloads_the_sdks_version_once(pulumi, compiled, home, tmp_path, monkeypatch):
    monkeypatch.setenv("GKE_ML_TOOLS", "download")
    [path] = install_from(archive(PROVIDER), home, pulumi, monkeypatch)
    assert path.startswith(f"/{PROVIDER}-v{version('pulumi-kubernetes')}-linux-")
    assert (home.tools / PROVIDER).read_text() == "downloaded"
    assert compiled == ["ray-operator"]
    assert not (tmp_path / "the-users").exists()

    monkeypatch.delenv("GKE_ML_TOOLS")
    (second := Home(tmp_path / "second")).create(crds=None)
    assert install_from(None, second, pulumi, monkeypatch) == []
    assert (second.tools / PROVIDER).read_text() == "downloaded"


@pytest.mark.tools
@pytest.mark.parametrize(
    "body", [None, b"a proxy's login page", archive("another")], ids=["404", "text", "no provider"]
)
def test_a_failed_download_falls_back_to_the_build(
    body, pulumi, compiled, home, monkeypatch, capsys
):
    monkeypatch.setenv("GKE_ML_TOOLS", "download")
    assert install_from(body, home, pulumi, monkeypatch)
    assert (home.tools / PROVIDER).read_text() == "compiled"
    assert "could not download the Kubernetes provider" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setting", "terminal", "typed", "downloads", "asks"),
    [
        ("download", False, "", True, False),
        ("build", True, "", False, False),
        ("", False, "", False, False),
        ("", True, "\n", True, True),
        ("", True, "n\n", False, True),
        ("", True, "", False, True),
    ],
)
def test_only_a_terminal_is_asked(
    setting, terminal, typed, downloads, asks, compiled, monkeypatch, capsys
):
    monkeypatch.setenv("GKE_ML_TOOLS", setting)
    monkeypatch.setattr(kubernetes_provider, "_is_on_a_terminal", lambda: terminal)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert kubernetes_provider.wants_download() is downloads
    assert ("Download it?" in capsys.readouterr().err) is asks


def test_the_users_own_plugin_needs_no_question_and_no_build(compiled, home, tmp_path, monkeypatch):
    folder = tmp_path / "the-users/plugins" / f"resource-kubernetes-v{version('pulumi-kubernetes')}"
    folder.mkdir(parents=True)
    (folder / PROVIDER).write_text("the user's")
    monkeypatch.setenv("GKE_ML_TOOLS", "")
    monkeypatch.setattr(kubernetes_provider, "_is_on_a_terminal", lambda: True)
    toolbox.install(home).result()
    assert (home.tools / PROVIDER).read_text() == "the user's"
    assert compiled == ["ray-operator"]


def test_a_plugin_that_pulumi_has_half_installed_is_not_used(compiled, home, tmp_path, monkeypatch):
    folder = tmp_path / "the-users/plugins" / f"resource-kubernetes-v{version('pulumi-kubernetes')}"
    folder.mkdir(parents=True)
    (folder / PROVIDER).write_text("the first half")
    folder.with_name(f"{folder.name}.partial").touch()
    monkeypatch.setenv("GKE_ML_TOOLS", "build")
    toolbox.install(home).result()
    assert (home.tools / PROVIDER).read_text() == "compiled"


def test_a_misspelt_setting_is_refused(compiled, home, monkeypatch):
    monkeypatch.setenv("GKE_ML_TOOLS", "donwload")
    with pytest.raises(SandboxError, match="Set it to download or build"):
        toolbox.install(home)
    assert compiled == []


def test_kuberay_compiles_while_pulumi_can_run(compiled, home, monkeypatch):
    may_finish, build = threading.Event(), golang.build

    def slow(program):
        if program is toolbox.RAY_OPERATOR:
            may_finish.wait()
        return build(program)

    monkeypatch.setenv("GKE_ML_TOOLS", "build")
    monkeypatch.setattr(golang, "build", slow)
    try:
        kuberay = toolbox.install(home)
        assert compiled == [PROVIDER]
        with pytest.raises(NotYetError):
            operators.sync_kuberay(home, {"status": {"availableReplicas": 1}})
    finally:
        may_finish.set()
    kuberay.result()
    assert (home.tools / "ray-operator").read_text() == "compiled"


def test_a_build_that_outlasts_the_sandbox_leaves_no_folder(compiled, home, monkeypatch):
    removed, build = threading.Event(), golang.build
    monkeypatch.setattr(golang, "build", lambda program: removed.wait() and build(program))
    kuberay = toolbox._start_kuberay_build(home)
    home.delete()
    removed.set()
    kuberay.result()
    assert not home.root.exists()
