"""Settings for open models that vLLM serves."""

from typing import Annotated, Self, final

from pydantic import AfterValidator, Field, model_validator

from gke_ml.spec.model import Section
from gke_ml.spec.problems import listing
from gke_ml.spec.values import Argument, Count, Image, Mebibytes, Name, Positive, matching
from gke_ml.spec.workloads import (
    LONGEST_REQUEST_SECONDS,
    HealthPath,
    SecretRef,
    SecurityContext,
    Server,
)

_HUB_ID = r"\w[-\w.]{0,95}/\w[-\w.]{0,95}"
_FOLDERS = r"(/(?!\.\.?(/|$))[-\w.+=@]+)*/?"

_HubId = Annotated[str, matching(_HUB_ID, "a model's id, such as Qwen/Qwen3-8B")]
_Source = Annotated[
    str,
    matching(
        rf"{_HUB_ID}|(gs://[a-z0-9][-a-z0-9_.]+|/data|/datasets/[-a-z0-9]+){_FOLDERS}",
        "a model's id on Hugging Face such as Qwen/Qwen3-8B, or a folder such as "
        "gs://BUCKET/PATH, /data/PATH or /datasets/NAME/PATH",
    ),
    AfterValidator(lambda source: source.rstrip("/")),
]


class ModelShape(Section):
    """The size of a model that gke-ml's catalog lacks. The numbers are in its `config.json`."""

    like: _HubId | None = None
    """A model in gke-ml's catalog, such as a fine-tune's base. It supplies the keys that you leave
    out here.
    """
    weights: Mebibytes | None = None
    """The size of its safetensors files together."""
    layers: Positive | None = None
    """`num_hidden_layers`."""
    attention_heads: Positive | None = None
    """`num_attention_heads`."""
    kv_heads: Positive | None = None
    """`num_key_value_heads`."""
    head_dim: Positive | None = None
    """`head_dim`, or else `hidden_size` divided by `num_attention_heads`."""
    context_length: Positive | None = None
    """`max_position_embeddings`."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        fields = type(self).model_fields
        missing = [f.alias for key, f in fields.items() if key != "like" and not getattr(self, key)]
        if missing and not self.like:
            raise ValueError(
                f"lacks {listing(missing, 'and')}. Add what is missing, or set like to a model of "
                "the same shape."
            )
        return self


@final
class Model(Server):
    """An OpenAI-compatible vLLM server that scales with requests, from zero."""

    source: _Source
    """An id on Hugging Face, `gs://BUCKET/PATH`, or a folder under `/data` or `/datasets`."""
    token: SecretRef | None = None
    """A Hugging Face token, for a gated or private model."""
    args: list[Argument] = []
    """Further options of `vllm serve`, which replace those that gke-ml derives."""
    shape: ModelShape | None = None
    """The model's size, with which `gke-ml check` tests that it fits. Default: what gke-ml's
    catalog has for the model that `source` names or ends with.
    """
    idle_timeout_seconds: Annotated[Count, Field(le=3600)] = 900
    """How long an instance stays, and is billed, after the last request that needed it."""

    pool: Name
    """A pool of GPUs or of single-host TPUs."""
    accelerators: Positive | None = None
    """GPUs per instance. Default: the fewest that hold the model with a context of 32,768
    tokens."""
    image: Image | None = None
    """An image with `vllm` on its path. Default: vLLM's own, for GPUs or TPUs."""
    port: Annotated[Positive, Field(le=65535)] = 8000
    """Where vLLM listens."""
    health_path: HealthPath | None = "/health"
    """The path for the probes, which answers 200 while an instance can serve."""
    timeout_seconds: Annotated[Positive, Field(le=LONGEST_REQUEST_SECONDS)] = 1800
    """The request timeout, which includes any wait for a new instance to start."""
    startup_timeout_seconds: Annotated[Positive, Field(le=7200)] | None = None
    """How long a new instance may take to get its node and load the model. Default: 1800, plus 20
    for each GiB of weights.
    """
    max_instances: Positive = 1
    """The maximum number of instances of each revision."""
    security_context: SecurityContext = SecurityContext()
    """For vLLM's container. Here the user defaults to 2000 and the group to 0, as in its image."""
