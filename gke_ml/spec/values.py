"""The kinds of value that settings hold, each read in every spelling that people use."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import IPv4Network
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from gke_ml.spec import quantity
from gke_ml.spec.problems import did_you_mean, listing, printable
from gke_ml.spec.scalars import Respelled, as_text, without_spellings

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_EMAIL = r"[a-z0-9][-a-z0-9._%+']*@[a-z0-9][-a-z0-9.]*\.[a-z]+"
_DOMAIN = rf"({_DNS_LABEL}\.)+[a-z]([-a-z0-9]*[a-z0-9])?"
# What container runtimes can parse.
_IMAGE_PART = r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*"
IMAGE_NAME = rf"({_DNS_LABEL}(\.{_DNS_LABEL})*(:[0-9]+)?/)?{_IMAGE_PART}(/{_IMAGE_PART})*"
_MEMBER_KINDS = {"user": "user", "group": "group", "serviceaccount": "serviceAccount"}
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MAX_LABELS = 32  # of the 64 that Google allows; gke-ml, Pulumi and GKE add their own
_MAX_REPOSITORY_LENGTH = 255
_MAX_ARGUMENT_KIB = 127  # Linux takes 128, with a variable's name


def read_text(value: object) -> str:
    if isinstance(value, Respelled):
        # Not echoed: text may be an environment value that its owner would not want in a log.
        raise ValueError(
            "YAML reads this as a number, date or boolean and loses how it is written, as 2.50 "
            "becomes 2.5 and 007 becomes 7. Put it in quotes."
        )
    if value is None:
        raise ValueError('is empty. Give it a value, remove it, or write "" for empty text.')
    if not isinstance(value, str | int | float):
        raise ValueError(
            "must be text, not a list or a mapping. Give one value, or put it in quotes if the { "
            "or [ is part of the text."
        )
    return as_text(value)


def read_argument(value: object) -> str:
    """Text that a program gets as an argument or in its environment."""
    text = read_text(value)
    if "\0" in text:
        raise ValueError("has a NUL character, so the container could not start. Remove it.")
    if len(text.encode(errors="replace")) > _MAX_ARGUMENT_KIB * 1024:
        raise ValueError(
            f"is over {_MAX_ARGUMENT_KIB} KiB, so the container could not start. Put it in a file "
            "under /data."
        )
    return text


def repository_path(image: str) -> str:
    """An image's name without its registry, tag and digest."""
    return re.split("[:@]", re.sub(r"^[^/]*[.:][^/]*/", "", image))[0]


def _has_a_short_path(image: str) -> str:
    if len(repository_path(image)) > _MAX_REPOSITORY_LENGTH:
        raise ValueError(
            f"an image's name has at most {_MAX_REPOSITORY_LENGTH} characters between its registry "
            "and its tag. Push it under a shorter one."
        )
    return image


def _read_count(value: object) -> int:
    text = value.written if isinstance(value, Respelled) else str(value).strip()
    if re.fullmatch(r"-?0[0-9]+", text):
        raise ValueError("starts with 0, which YAML takes for octal. Leave the 0 out.")
    if not (whole := re.fullmatch(r"([-+]?[0-9]{1,9})(\.0{1,2})?", text)):
        raise ValueError(
            "must be a whole number of at most nine digits, with no unit or separators."
        )
    return int(whole[1])


def read_flag(value: object) -> bool | None:
    return FLAGS.get(str(without_spellings(value)).strip().lower())


def _require_flag(value: object) -> bool:
    if (flag := read_flag(value)) is None:
        raise ValueError("must be true or false.")
    return flag


def _quantity(kind: type[int], parse: Callable[[str], int], unit: str) -> PlainValidator:
    def read(value: object) -> int:
        if isinstance(value, kind):
            return parse(f"{value}{unit}")
        if isinstance(value, Respelled) and re.fullmatch(r"0[0-9]+", value.written):
            raise ValueError("starts with 0, which YAML takes for octal. Leave the 0 out.")
        return parse(str(without_spellings(value)))

    return PlainValidator(read)


def _shown_as(title: str, *json_types: str) -> WithJsonSchema:
    """How the editor schema and the reference page describe a kind of value."""
    return WithJsonSchema({"title": title, "type": list(json_types)})


def matching(pattern: str, expected: str, *, lower: bool = False) -> BeforeValidator:
    """Text that matches `pattern`; `expected` completes the sentence "X is not ..."."""
    compiled = re.compile(pattern, re.ASCII)

    def read(value: object) -> str:
        text = read_text(value).strip()
        text = text.lower() if lower else text
        if len(text) > 512 or not compiled.fullmatch(text):
            raise ValueError(f"'{printable(text)}' is not {expected}.")
        return text

    return BeforeValidator(read)


def one_of(*choices: str, if_several: str = "") -> BeforeValidator:
    """`if_several` ends the error for a list of them, and starts with a space."""

    def read(value: object) -> str:
        if isinstance(value, list | dict):
            raise ValueError(f"takes a single value. Write {listing(choices)}.{if_several}")
        text = read_text(value).strip().lower().replace("_", "-")
        if text not in choices:
            raise ValueError(
                f"'{printable(text)}' is not one of {listing(choices)}."
                f"{did_you_mean(text, choices)}"
            )
        return text

    return BeforeValidator(read, json_schema_input_type=Literal[choices])


def name_of_at_most(limit: int) -> BeforeValidator:
    return matching(
        rf"[a-z]([-a-z0-9]{{0,{limit - 2}}}[a-z0-9])?",
        f"a valid name. Use up to {limit} lower-case letters, digits and hyphens, with a letter "
        "first and no hyphen last",
    )


def _member(*, domains: bool) -> BeforeValidator:
    def read(value: object) -> str:
        if isinstance(value, dict):
            raise ValueError("has a space after its colon. Write it as user:ada@example.com.")
        text = read_text(value).strip()
        kind, _, address = (part.strip() for part in text.lower().rpartition(":"))
        if kind in _MEMBER_KINDS and re.fullmatch(_EMAIL, address):
            return f"{_MEMBER_KINDS[kind]}:{address}"
        if domains and kind == "domain" and re.fullmatch(_DOMAIN, address):
            return f"domain:{address}"
        if not kind and re.fullmatch(_EMAIL, address):
            raise ValueError(
                f"{address} does not say what kind of member it is. Write user:{address}, "
                f"group:{address} or serviceAccount:{address}."
            )
        forms = ["user:EMAIL", "group:EMAIL", "serviceAccount:EMAIL"]
        if domains:
            forms.append("domain:NAME")
        raise ValueError(f"'{printable(text)}' is not a member. Write {listing(forms)}.")

    return BeforeValidator(read)


def _read_cidr(value: object) -> IPv4Network:
    if isinstance(value, IPv4Network):
        return value
    text = read_text(value).strip()
    try:
        network = IPv4Network(text, strict=False)
    except ValueError:
        shown = printable(text)
        raise ValueError(f"'{shown}' is not an IPv4 range such as 10.8.0.0/24.") from None
    if text.partition("/")[0] != str(network.network_address):
        raise ValueError(f"{text} does not start at its range's first address. Write {network}.")
    return network


def _read_moment(value: object) -> datetime:
    # The CLI hands an unquoted date over as "2026-12-25 00:00:00 +0000 UTC".
    text = re.sub(r" ([-+]\d{4}) \S+$", r"\1", str(without_spellings(value)).strip())
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if moment.year >= 1000:  # an earlier one would be written with fewer than four digits
            return moment
    raise ValueError("is not a time. Write 2027-01-31 or 2027-01-31T08:00:00Z.")


def _read_labels(value: object) -> object:
    if not isinstance(value, str):
        return value
    labels: dict[str, str] = {}
    for pair in filter(None, map(str.strip, value.split(","))):
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals or key in labels:
            raise ValueError(f"cannot read '{printable(pair)}'. Write each label once: a=b,c=d.")
        labels[key] = text
    return labels


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _distinct(items: list[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def list_of() -> tuple[BeforeValidator, AfterValidator]:
    """A list without repeats, for which a single item may stand."""
    return BeforeValidator(_as_list), AfterValidator(_distinct)


Text = Annotated[str, BeforeValidator(read_text), _shown_as("text", "string", "number", "boolean")]
Argument = Annotated[
    str, BeforeValidator(read_argument), _shown_as("text", "string", "number", "boolean")
]
# Bounds go before the reader, so that they show in the JSON Schema.
Count = Annotated[int, Field(ge=0), BeforeValidator(_read_count)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_read_count)]
Flag = Annotated[bool, BeforeValidator(_require_flag)]
CpuMillis = Annotated[
    quantity.Millicores,
    _quantity(quantity.Millicores, quantity.parse_cpu, "m"),
    PlainSerializer(quantity.format_cpu),
    _shown_as("CPU", "string", "number"),
]
Mebibytes = Annotated[
    quantity.Mebibytes,
    _quantity(quantity.Mebibytes, quantity.parse_mebibytes, "Mi"),
    PlainSerializer(quantity.format_mib),
    _shown_as("size", "string", "number"),
]
Moment = Annotated[datetime, BeforeValidator(_read_moment), _shown_as("time", "string")]
Cidr = Annotated[IPv4Network, BeforeValidator(_read_cidr), _shown_as("CIDR", "string")]
Cidrs = Annotated[list[Cidr], *list_of()]

Name = Annotated[str, name_of_at_most(30)]
Names = Annotated[list[Name], *list_of()]
NamespaceName = Annotated[str, matching(_DNS_LABEL, "a namespace's name, such as airflow")]
Email = Annotated[str, matching(_EMAIL, "an e-mail address", lower=True)]
Members = Annotated[list[Annotated[str, _member(domains=False)]], *list_of()]
Audience = Annotated[list[Annotated[str, _member(domains=True)]], *list_of()]
Domain = Annotated[
    str,
    matching(
        rf"auto|(?=.{{1,63}}$){_DOMAIN}(?<!\..)",
        "auto or a host name such as ray.example.com. A managed certificate takes up to 63 "
        "characters, with no wildcard, scheme or path",
        lower=True,
    ),
]
HostPattern = Annotated[
    str,
    matching(
        rf"(?=.{{1,253}}$)(\*\.)*{_DOMAIN}",
        'a host name such as example.com, or a pattern such as "*.hf.co". Leave out the scheme, '
        "port and path, and put addresses in cidrs",
        lower=True,
    ),
]
Url = Annotated[
    str, matching(r"https?://[!-~]+", "an address that starts with http:// or https://")
]
Image = Annotated[
    str,
    matching(
        rf"{IMAGE_NAME}(:\w[-\w.]{{0,127}})?(@sha256:[0-9a-f]{{64}})?",
        "an image such as us-docker.pkg.dev/PROJECT/REPOSITORY/NAME:TAG",
    ),
    AfterValidator(_has_a_short_path),
]
Region = Annotated[
    str, matching(r"[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}", "a region such as us-central1", lower=True)
]
Zone = Annotated[
    str,
    matching(r"[a-z]+-[a-z]+[0-9]+-[a-z][a-z0-9]{0,5}", "a zone such as us-central1-a", lower=True),
]
ProjectId = Annotated[
    str,
    matching(
        r"[a-z][-a-z0-9]{4,28}[a-z0-9]",
        "a project id: 6 to 30 lower-case letters, digits and hyphens. Use the id, not the "
        "project's name or number",
    ),
]
BucketName = Annotated[
    str,
    matching(
        r"(?!goog|.*google|.*\.\.|(\d+\.){3}\d+$)[a-z0-9][-a-z0-9_.]{1,61}[a-z0-9]",
        "a bucket's name: 3 to 63 lower-case letters, digits, dots, hyphens and underscores, "
        "without gs://, 'google', two dots in a row or the form of an IP address",
    ),
]
SecretName = Annotated[
    str, matching(r"[A-Za-z][-\w]{0,62}", "a secret's name. Use letters, digits, - and _")
]

# The stack's labels go on cloud resources and on pods, so they obey both sets of rules.
_LabelKey = Annotated[
    str,
    matching(
        r"(?!goog-|gke-ml)[a-z]([-a-z0-9_]{0,61}[a-z0-9])?",
        "a label's key. Use up to 63 lower-case letters, digits, - and _, with a letter first; "
        "goog- and gke-ml are reserved",
    ),
]
_LabelValue = Annotated[
    str,
    matching(
        r"([a-z0-9]([-a-z0-9_]{0,61}[a-z0-9])?)?",
        "a label's value. Use up to 63 lower-case letters and digits, with - and _ inside",
    ),
]
Labels = Annotated[
    dict[_LabelKey, _LabelValue],
    Field(max_length=_MAX_LABELS),
    BeforeValidator(_read_labels),
    _shown_as("labels", "object", "string"),
]
_POD_LABEL = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_FREE_POD_LABEL = (
    r"(?!ray\.io/|gke-ml/|kueue\.x-k8s\.io/|app\.kubernetes\.io/(name|created-by)$)"
    rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_POD_LABEL}"
)
_PodLabelKey = Annotated[
    str,
    matching(
        _FREE_POD_LABEL,
        "a pod label that you may set. Use a Kubernetes label outside ray.io/, gke-ml/ and "
        "kueue.x-k8s.io/",
    ),
]
_PodLabelValue = Annotated[
    str, matching(f"({_POD_LABEL})?", "a label's value. Use up to 63 letters, digits, -, _ and .")
]
PodLabels = Annotated[
    dict[_PodLabelKey, _PodLabelValue],
    BeforeValidator(_read_labels),
    _shown_as("labels", "object", "string"),
]
# KubeRay puts a Ray node's labels on its pod too, where ours must stay as they are.
_RayLabelKey = Annotated[
    str,
    matching(
        r"ray\.io/(accelerator-type|market-type|availability-(region|zone)|tpu-(topology|pod-type))"
        f"|{_FREE_POD_LABEL}",
        "a Ray label that you may set. Use a Kubernetes label outside gke-ml/, kueue.x-k8s.io/ "
        "and ray.io/, or one such as ray.io/market-type",
    ),
]
RayLabels = Annotated[
    dict[_RayLabelKey, _PodLabelValue],
    BeforeValidator(_read_labels),
    _shown_as("labels", "object", "string"),
]
