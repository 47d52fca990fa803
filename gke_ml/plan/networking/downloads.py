"""Says which downloads a closed egress stops, and what to list for them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from gke_ml.plan.networking import google_apis
from gke_ml.plan.networking.destinations import is_listed
from gke_ml.spec.infrastructure import Egress

PYPI_HOSTS = "the two hosts of PyPI, which `pip install -vv` shows,"
# Each of them is known by a label of its name, so that a pattern counts too.
_PYPI_LABELS = {"pypi", "pythonhosted"}
# Hosts that a client asks for, each with the entry of `domains` that covers its like.
# From https://huggingface.co/.well-known/meta.json, which changes.
HUGGING_FACE = {
    "huggingface.co": "huggingface.co",
    "cdn-lfs.hf.co": "*.hf.co",
    "transfer.xethub.hf.co": "*.xethub.hf.co",
    "us.gcp.cdn.hf.co": "*.*.cdn.hf.co",
    "us-central1.us.gcp.cdn.hf.co": "*.*.*.cdn.hf.co",
}

_INDEX_OPTION = re.compile(r"(?:-i|--index-url)[\s=]*(\S+)")
_HOST = re.compile(r"\w+://(?:[^/]*@)?([-\w.]+)")


def host_of(url: str) -> str:
    return found[1].lower() if (found := _HOST.match(url)) else ""


def reaches(egress: Egress, host: str) -> bool:
    is_googles = any(f".{host}".endswith(f".{domain}") for domain in google_apis.DOMAINS)
    return is_googles or _is_open(egress) or is_listed(egress, host)


def reaches_pypi(egress: Egress) -> bool:
    labels = {label for domain in egress.domains for label in domain.split(".")}
    return _is_open(egress) or labels >= _PYPI_LABELS


def _is_open(egress: Egress) -> bool:
    return any(cidr.prefixlen == 0 for cidr in egress.cidrs)


def missing(egress: Egress, hosts: Mapping[str, str]) -> list[str]:
    """The entries that `domains` lacks for these hosts."""
    return [entry for host, entry in hosts.items() if not reaches(egress, host)]


def as_yaml(domains: Iterable[str]) -> str:
    """With quotes where YAML would take a leading star for an alias."""
    return ", ".join(json.dumps(domain) if "*" in domain else domain for domain in domains)


def pip_problem(
    egress: Egress, requirements: Sequence[str], env: Mapping[str, object]
) -> str | None:
    """For a job. It is no refusal, since the image may name another index."""
    are_files = all(line.startswith((".", "/")) for line in requirements)
    if are_files or "--no-index" in requirements:
        return None
    indexes = [found[1] for line in requirements if (found := _INDEX_OPTION.match(line))]
    index = indexes[-1] if indexes else env.get("PIP_INDEX_URL")
    if index is None:
        if reaches_pypi(egress):
            return None
        name, lacking = "PyPI", PYPI_HOSTS
    else:
        name = lacking = host_of(index) if isinstance(index, str) else ""
        if not name or reaches(egress, name):  # without a host, it is a secret or a folder
            return None
    return (
        f"the team's egress is closed, so --pip cannot reach {name}. Use an image that has the "
        "packages, set PIP_INDEX_URL to a repository in Artifact Registry, or ask whoever deploys "
        f"the stack to add {lacking} to `egress.domains`."
    )


def source_problem(egress: Egress, source: str) -> str | None:
    """For a build."""
    host = host_of(source)
    if source.startswith("gs://") or not host or reaches(egress, host):
        return None
    return (
        f"the team's egress is closed, so the build cannot reach {host}, unless its address is in "
        "`egress.cidrs`. Build from a .tar.gz in the team's bucket, or ask whoever deploys the "
        "stack to add that host to `egress.domains`."
    )
