"""What the live sandbox installs besides the plain sandbox's tools."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gke_ml.sandbox.home import Home, link
from gke_ml.sandbox.live import pytorch, root_filesystem
from gke_ml.sandbox.tools import conda, golang, toolbox

# It enforces network policies with iptables alone. This version has known flaws, which is why it
# runs only inside the sandbox's own network namespace.
KUBE_ROUTER = golang.GoProgram(
    name="kube-router",
    module="github.com/cloudnativelabs/kube-router/v2",
    version="v2.1.0",
    package="github.com/cloudnativelabs/kube-router/v2/cmd/kube-router",
)
CNI_PLUGINS = "cni"
ROOT_FILESYSTEM = "root-filesystem"
PYTORCH = "pytorch"


def install(home: Home) -> None:
    """Link each into `home.tools`, installing or building those not yet cached."""
    with ThreadPoolExecutor() as pool:
        files = pool.submit(root_filesystem.build)
        # KubeRay's libraries are compiled already. JobSet lists versions of the rest that fit them.
        router = golang.build(KUBE_ROUTER, toolbox.JOBSET, toolbox.RAY_OPERATOR)
        targets = {KUBE_ROUTER.name: router, **_node_programs()}
        targets[ROOT_FILESYSTEM] = files.result()
    for name, target in targets.items():
        link(home.tools / name, target)


def install_pytorch(home: Home) -> None:
    """Only for a stack whose teams train. Nodes that start from now on have it."""
    link(home.tools / PYTORCH, pytorch.build())


def _node_programs() -> dict[str, Path]:
    prefix = conda.install("kubernetes-node", "kubernetes-node 1.34.*", "cni-plugins", "coredns")
    programs = {name: prefix / "bin" / name for name in ("kubelet", "kube-proxy", "coredns")}
    return programs | {CNI_PLUGINS: prefix / "lib" / "cni"}
