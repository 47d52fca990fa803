"""Chooses Ray's own images, and reads from their tags whether head and workers agree."""

import re

from gke_ml.plan.findings import Findings
from gke_ml.plan.hardware.pools import PoolPlan

_STOCK_PYTHON = "312"


def stock_image(pool: PoolPlan, version: str) -> str:
    variant = "cu128" if pool.node.is_gpu else "cpu"
    if pool.node.machine.arch == "arm64":
        variant = "cu128-aarch64" if pool.node.is_gpu else "aarch64"
    return f"docker.io/rayproject/ray:{version}-py{_STOCK_PYTHON}-{variant}"


def version_problem(image: str | None, version: str) -> str | None:
    """Says so if one of Ray's own images holds another version; head and workers must agree."""
    stock = re.search(r"rayproject/[-a-z]+:(\d+\.\d+\.\d+)", image or "")
    return (
        f"{image} holds Ray {stock[1]}, not {version}." if stock and stock[1] != version else None
    )


def check_python(head: str | None, worker: str | None, findings: Findings) -> None:
    """Ray refuses a worker whose Python is not the head's. None is the default image."""
    if worker is None:
        return
    ours, theirs = _python_of(head) if head else _STOCK_PYTHON, _python_of(worker)
    if ours and theirs and ours != theirs:
        findings.error(
            f"this image holds Python {_dotted(theirs)} and the head holds {_dotted(ours)}, so Ray "
            f"would not let the workers join. Use a py{ours} tag here, or give the Ray cluster an "
            f"image with a py{theirs} tag."
        )
    elif head is None and theirs is None:
        findings.warn(
            f"the head keeps the default image, with Python {_dotted(_STOCK_PYTHON)}, and Ray lets "
            "only workers with exactly the head's Python and Ray join. Set image on the Ray "
            "cluster too, to this image or to the one that it is built from."
        )


def _python_of(image: str) -> str | None:
    """Of one of Ray's own images. Without `py` in the tag, it varies with Ray's version."""
    stock = re.search(r"rayproject/[-a-z]+:[^@]*-py(3\d+)", image)
    return stock[1] if stock else None


def _dotted(python: str) -> str:
    return f"{python[0]}.{python[1:]}"
