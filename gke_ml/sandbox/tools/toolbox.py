"""Which programs the sandbox needs, and where each comes from."""

import os
import shutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from gke_ml.sandbox.home import Home, link
from gke_ml.sandbox.tools import conda, golang, kubernetes_provider

RAY_OPERATOR = golang.GoProgram(
    name="ray-operator",
    module="github.com/ray-project/kuberay/ray-operator",
    version="v1.7.0",
    package="github.com/ray-project/kuberay/ray-operator",
)
JOBSET = golang.GoProgram(
    name="jobset", module="sigs.k8s.io/jobset", version="v0.12.0", package="sigs.k8s.io/jobset"
)
_KUBERNETES = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")


def install(home: Home) -> Future[None]:
    """Link every program into `home.tools`, installing or building those not yet cached.

    Pulumi does not wait for KubeRay, so that is linked later: when the result is done.
    """
    names = (*_KUBERNETES, "pulumi", kubernetes_provider.NAME)
    if all((home.tools / name).exists() for name in names):
        return _start_kuberay_build(home)
    wants_download = kubernetes_provider.wants_download()
    with ThreadPoolExecutor() as pool:
        servers, pulumi = pool.submit(_kubernetes), pool.submit(_pulumi)
        if wants_download:
            kuberay = _start_kuberay_build(home)
            provider = kubernetes_provider.download(pulumi.result()) or kubernetes_provider.build()
        else:
            # The provider first, since Pulumi needs it.
            provider = kubernetes_provider.build()
            kuberay = _start_kuberay_build(home)
        for program in (provider, pulumi.result(), *servers.result()):
            link(home.tools / program.name, program)
    return kuberay


def install_jobset(home: Home) -> None:
    """Only for a stack that has it, so that no other waits for the build."""
    link(home.tools / JOBSET.name, golang.build(JOBSET, RAY_OPERATOR))


def pinned_pulumi() -> Path:
    """The version of the Pulumi CLI that is tested, whichever the user has."""
    prefix = conda.install("pulumi", "pulumi-core 3.125.*", "pulumi-sdk-python 3.125.*")
    return prefix / "bin" / "pulumi"


def _start_kuberay_build(home: Home) -> Future[None]:
    done: Future[None] = Future()

    def build() -> None:
        try:
            if not (linked := home.tools / RAY_OPERATOR.name).exists():
                program = golang.build(RAY_OPERATOR)
                if home.exists:  # `down` may have come in the meantime
                    link(linked, program)
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    # Not in a pool: from Python 3.12, its threads cannot see that the main thread has ended.
    threading.Thread(target=build).start()
    return done


def _kubernetes() -> list[Path]:
    prefix = conda.install(
        "kubernetes", "kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd >=3.4.16,<4"
    )
    return [prefix / "bin" / name for name in _KUBERNETES]


def _pulumi() -> Path:
    # Under `sandbox exec`, the first pulumi on PATH is a sandbox's wrapper, not the user's own.
    folders = [folder for folder in os.get_exec_path() if not Home(Path(folder).parent).exists]
    if own := shutil.which("pulumi", path=os.pathsep.join(folders)):
        return Path(own).absolute()
    return pinned_pulumi()
