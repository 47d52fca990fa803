"""Reads a model's `args` as `vllm serve` will, for the options that gke-ml's plan depends on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gke_ml.plan.findings import AlreadyReportedError, Findings, RefusedError
from gke_ml.spec.problems import printable

TENSOR_PARALLEL = "--tensor-parallel-size"
MAX_LENGTH = "--max-model-len"
UTILIZATION = "--gpu-memory-utilization"
SERVED_NAME = "--served-model-name"
SHUTDOWN_TIMEOUT = "--shutdown-timeout"
LOAD_STRATEGY = "--safetensors-load-strategy"

_PIPELINE_PARALLEL, _DATA_PARALLEL = "--pipeline-parallel-size", "--data-parallel-size"
_CACHE_TYPE, _RUNNER, _NODES = "--kv-cache-dtype", "--runner", "--nnodes"
_SHRINK_WEIGHTS = ("--quantization", "--cpu-offload-gb", "--enable-expert-parallel")
_PLAIN_HTTP = "Knative reaches vLLM by plain HTTP on the pod's port. Remove it."
_REFUSED = {
    "--model": "source names the model. Remove it.",
    "--port": "Knative must know the port too. Remove it, and set port.",
    "--config": "gke-ml's options would override that file's. Write its options in args instead.",
    "--hf-token": "it would leave the token in git. Set token: {secret: NAME}.",
    "--api-key": "it would leave the key in git. Set env: {VLLM_API_KEY: {secret: NAME}}.",
    **dict.fromkeys(("--uds", "--grpc", "--headless", "--ssl-certfile"), _PLAIN_HTTP),
}
_ALIASES = {
    "-tp": TENSOR_PARALLEL,
    "-pp": _PIPELINE_PARALLEL,
    "-dp": _DATA_PARALLEL,
    "-ep": "--enable-expert-parallel",
    "-q": "--quantization",
    "-n": _NODES,
    "--device-memory-utilization": UTILIZATION,
}
_KNOWN = (
    *(TENSOR_PARALLEL, MAX_LENGTH, UTILIZATION, SERVED_NAME, SHUTDOWN_TIMEOUT, LOAD_STRATEGY),
    *(_PIPELINE_PARALLEL, _DATA_PARALLEL, _CACHE_TYPE, _RUNNER, _NODES),
    *_SHRINK_WEIGHTS,
    *_REFUSED,
)
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "K": 2**10, "M": 2**20}


@dataclass(frozen=True)
class Arguments:
    options: frozenset[str]
    """All that are given, by their long names."""
    tensor_parallel: int | None
    pipeline_parallel: int
    data_parallel: int
    max_length: int | None
    """None for `auto` too."""
    utilization: float | None
    served_name: str | None
    cache_bytes: int
    """Of one value in the KV cache."""
    is_pooling: bool

    @property
    def may_shrink_weights(self) -> bool:
        return not self.options.isdisjoint(_SHRINK_WEIGHTS)


def read_arguments(args: Sequence[str], findings: Findings) -> Arguments:
    with findings.entry("args"):
        return _read(_by_option(args))
    raise AlreadyReportedError


def _by_option(args: Sequence[str]) -> dict[str, list[str]]:
    """Of an option that is repeated, the last counts."""
    options: dict[str, list[str]] = {}
    values: list[str] | None = None
    for word in args:
        if re.match(r"--?[A-Za-z]", word):
            option, has_value, value = word.partition("=")
            if len(parts := option.split()) > 1:
                raise RefusedError(
                    f"the item that starts with {printable(parts[0])} has spaces, and would reach "
                    "vLLM as one argument. Write OPTION=VALUE, or one item for each word."
                )
            values = options[_long_name(option)] = [value] if has_value else []
        elif values is None:
            raise RefusedError(
                f"'{printable(word)}' is not an option. List only what follows `vllm serve MODEL`."
            )
        else:
            values.append(word)
    return options


def _long_name(option: str) -> str:
    """vLLM takes underscores for hyphens, and any unambiguous start of a name."""
    option = option.replace("_", "-")
    option = _ALIASES.get(option, option)
    longer = [known for known in _KNOWN if known.startswith(option)]
    return longer[0] if len(longer) == 1 else option


def _read(options: dict[str, list[str]]) -> Arguments:
    for option, why in _REFUSED.items():
        if option in options:
            raise RefusedError(f"{option} cannot be used: {why}")

    def value(option: str, pattern: str = r"\S.*", expected: str = "a value") -> str | None:
        if option not in options:
            return None
        if not options[option] or not re.fullmatch(pattern, options[option][0], re.ASCII):
            raise RefusedError(f"{option} needs {expected} after it.")
        return options[option][0]

    def count(option: str) -> int:
        return int(value(option, r"[1-9]\d{0,3}", "a whole number such as 2") or 0)

    value("--host", r"0\.0\.0\.0|::", "0.0.0.0 (so that the pod's probes can reach vLLM)")
    if count(_NODES) > 1:
        raise RefusedError(f"an instance is one pod on one node. Remove {_NODES}.")
    share = value(UTILIZATION, r"0?\.\d*[1-9]\d*|1(\.0*)?", "a fraction such as 0.95")
    length = value(
        MAX_LENGTH,
        r"auto|-1|[1-9]\d{0,9}[kKmM]?|\d{1,9}\.\d{1,6}[km]",
        "a number of tokens such as 32768, or auto",
    )
    return Arguments(
        options=frozenset(options),
        tensor_parallel=count(TENSOR_PARALLEL) or None,
        pipeline_parallel=count(_PIPELINE_PARALLEL) or 1,
        data_parallel=count(_DATA_PARALLEL) or 1,
        max_length=_tokens(length) if length and length not in ("auto", "-1") else None,
        utilization=float(share) if share else None,
        served_name=value(SERVED_NAME, expected="a name"),
        cache_bytes=1 if (value(_CACHE_TYPE) or "").startswith("fp8") else 2,
        is_pooling=value(_RUNNER) == "pooling",
    )


def _tokens(text: str) -> int:
    number = text.rstrip("kKmM")
    return round(float(number) * _MULTIPLES[text.removeprefix(number)])
