"""The base of every section of the stack file."""

from functools import cache
from types import UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from gke_ml.spec.descriptions import key_descriptions
from gke_ml.spec.values import read_flag

_IN_FILE, _IN_MAPPING = "stack file", "mapping"


class Section(BaseModel):
    """Plain, closed and frozen settings: camelCase in a file, snake_case in Python."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def from_file_values(cls, values: object) -> Self:
        """Reads settings as a stack file spells them, and in no other spelling."""
        return cls.model_validate(values, by_name=False, context=_IN_FILE)

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        """A mapping may come from YAML, where `database:` alone asks for a database."""
        return super().model_validate(obj, **{"context": _IN_MAPPING, **options})

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        """The mapping that a lone value stands for, in sections that have a short form."""
        return value

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        schema = handler(core_schema)
        keys = handler.resolve_ref_schema(schema)["properties"]
        for name, description in key_descriptions(cls).items():
            alias = cls.model_fields[name].alias
            keys[alias if alias in keys else name]["description"] = description
        return schema

    @model_validator(mode="before")
    @classmethod
    def _read_empty_values(cls, value: object, info: ValidationInfo) -> object:
        """`key:` alone is an empty section, or an unset value; a flag switches a section.

        As a keyword argument, None always leaves a setting unset.
        """
        if isinstance(value, Section):
            return value
        # `pulumi config set --path KEY {}` stores the braces as text.
        value = {} if value is None or value == "{}" else cls.from_shorthand(value)
        if not isinstance(value, dict):
            return value
        is_data = info.context in (_IN_FILE, _IN_MAPPING)
        keys = _section_keys(cls, by_name=info.context != _IN_FILE)
        settings = dict(value)
        for key, item in value.items():
            is_section, optional = keys.get(key, (None, False))
            flag = read_flag(item) if optional and isinstance(item, bool | str) else None
            if is_section and ((item is None and is_data) or flag is True):
                settings[key] = {}
            elif is_section is not None and (item is None or flag is False):
                del settings[key]
        return settings


def alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without their validators."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [kind for argument in get_args(annotation) for kind in alternatives(argument)]
    return [annotation]


def section_in(annotation: Any) -> type[Section] | None:
    kinds = alternatives(annotation)
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, Section)), None)


@cache
def _section_keys(section: type[Section], *, by_name: bool) -> dict[str, tuple[bool, bool]]:
    """For each key: whether it holds a section, and whether that section may be absent."""
    keys = {}
    for name, field in section.model_fields.items():
        is_section = section_in(field.annotation) is not None
        keys[field.alias or name] = (is_section, is_section and field.default is None)
        if by_name:
            keys[name] = keys[field.alias or name]
    return keys
