"""The keys and values that the config file's `settings` section may hold."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError
from pydantic.alias_generators import to_camel

from .settings import PRODUCTION, SECTION, Exemption, Settings, SettingsError


def _day(value: object) -> object:
    # Pydantic would take a number for seconds since 1970.
    if not isinstance(value, str) or not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise ValueError("is not a date. Write it as YYYY-MM-DD")
    return value


def _type_token(value: object) -> object:
    if not isinstance(value, str) or not re.fullmatch(r"[^:*]+:[^:*]+:[^:*]+", value):
        raise ValueError("is not a type. Copy it from the violation: gcp:storage/bucket:Bucket")
    return value


def _stacks(value: object) -> object:
    is_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
    if not is_names and not isinstance(value, bool):
        raise ValueError('must be true, false, or a list of stacks such as ["prod"]')
    return value


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, alias_generator=to_camel, str_strip_whitespace=True
    )


class _Exemption(_Section):
    rule: str
    resource: str = Field(min_length=1)
    reason: str = Field(min_length=10)
    expires: Annotated[date, BeforeValidator(_day)] | None = None
    type: Annotated[str, BeforeValidator(_type_token)] | None = None


class _Settings(_Section):
    production: Annotated[StrictBool | list[str], BeforeValidator(_stacks)] = [*PRODUCTION]
    max_accelerators: int = Field(default=Settings.max_accelerators, ge=0)
    max_accelerators_per_pool: int = Field(default=Settings.max_accelerators_per_pool, ge=0)
    allowed_accelerators: list[str] | None = None
    required_labels: list[str] = []
    exemptions: list[_Exemption] = []


def parse_settings(section: Mapping[str, Any]) -> Settings:
    try:
        values = _Settings.model_validate(section).model_dump()
    except ValidationError as error:
        raise SettingsError(map(_explain, error.errors())) from None
    values["exemptions"] = [Exemption(**each) for each in values["exemptions"]]
    return Settings(**values)


def _explain(error: Mapping[str, Any]) -> str:
    location = [SECTION, *map(str, error["loc"])]
    path = ".".join(location)
    if error["type"] == "extra_forbidden":
        section = _Settings if len(location) == 2 else _Exemption
        keys = ", ".join(map(to_camel, section.model_fields))
        return f"{path}: is not a known key. The keys are {keys}."
    if error["type"] == "missing":
        return f"{path}: is missing. An exemption names a rule, a resource and a reason."
    return f"{path}: {error['msg'].removeprefix('Value error, ')}."
