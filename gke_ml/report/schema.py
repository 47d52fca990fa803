"""The stack file's JSON Schema, for editors. It knows keys and types; `check` knows the rest."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from gke_ml.spec import Stack
from gke_ml.spec.config import NAMESPACE
from gke_ml.spec.values import FLAGS

Schema = dict[str, Any]

_NULL = {"type": "null"}
_ENCRYPTED = {
    "type": "object",
    "properties": {"secure": {"type": "string"}},
    "required": ["secure"],
    "additionalProperties": False,
}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def model_schema() -> Schema:
    """The models as pydantic describes them: one spelling of each value, and no prefixes."""
    return Stack.model_json_schema(schema_generator=_Generator)


def choices_of(schema: Schema) -> list[Schema]:
    """What a key may hold, besides nothing."""
    return [choice for choice in schema.get("anyOf", [schema]) if choice != _NULL]


def section_name(schema: Schema) -> str | None:
    return schema["$ref"].rpartition("/")[2] if "$ref" in schema else None


def bounds_of(schema: Schema) -> dict[str, int]:
    # Pydantic writes a bound that follows a validator under its own name, `ge` or `le`.
    bounds = {"minimum": schema.get("ge", schema.get("minimum"))}
    bounds["maximum"] = schema.get("le", schema.get("maximum"))
    return {name: bound for name, bound in bounds.items() if bound is not None}


def prefixed(key: str) -> str:
    return key if ":" in key else f"{NAMESPACE}:{key}"


def _in_any_case(words: list[str]) -> Schema:
    def either(letter: str) -> str:
        return "[-_]" if letter == "-" else f"[{letter}{letter.upper()}]"

    patterns = ("".join(map(either, word)) for word in words)
    return {"type": "string", "pattern": f"^({'|'.join(patterns)})$"}


_FLAG = [{"type": "boolean"}, _in_any_case(list(FLAGS))]


def _spellings(schema: Schema) -> list[Schema]:
    """Every form in which the reader takes a value of this kind."""
    if "anyOf" in schema:
        return [form for choice in choices_of(schema) for form in _spellings(choice)]
    if "$ref" in schema:
        return [{"$ref": f"#/definitions/{section_name(schema)}"}]
    if "enum" in schema:
        return [{"enum": schema["enum"]}, _in_any_case(schema["enum"])]
    match schema["type"]:
        case "boolean":
            return _FLAG
        case "integer":
            quoted = {"type": "string", "pattern": "^[0-9]+$"}
            return [{"type": "integer", **bounds_of(schema)}, quoted]
        case "array":
            item = _spellings(schema["items"])
            return [{"type": "array", "items": _any_of(item)}, *item]
        case "object":
            return [_mapping(schema)]
        case kinds:
            return [{"type": kinds}]


def _mapping(schema: Schema) -> Schema:
    mapping: Schema = {"type": "object"}
    if isinstance(entry := schema.get("additionalProperties"), dict):
        may_be_empty = any("$ref" in choice for choice in choices_of(entry))
        empty = [_NULL] if may_be_empty else []
        mapping["additionalProperties"] = _any_of([*_spellings(entry), *empty])
    if "enum" in schema.get("propertyNames", ()):
        mapping["propertyNames"] = {"enum": schema["propertyNames"]["enum"]}
    return mapping


def _any_of(forms: list[Schema]) -> Schema:
    distinct = [form for i, form in enumerate(forms) if form not in forms[:i]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _key(schema: Schema, *, required: bool) -> Schema:
    forms = _spellings(schema)
    if "anyOf" in schema and any("$ref" in form for form in forms):
        forms = [*forms, *_FLAG]
    # Draft 7 ignores what stands beside a $ref, so even a single form goes in a list.
    key: Schema = {
        "description": description_of(schema),
        "anyOf": forms if required else [*forms, _NULL],
    }
    if isinstance(default := schema.get("default"), str | int):
        key["default"] = default
    return key


def description_of(schema: Schema) -> str:
    return " ".join(schema.get("description", "").split())


def has_short_form(schema: Schema) -> bool:
    return set(schema["properties"]) >= {"name", "existing"}


def _section(schema: Schema) -> Schema:
    required = schema.get("required", [])
    return {
        "description": description_of(schema),
        "type": ["object", "string"] if has_short_form(schema) else "object",
        "properties": {
            name: _key(key, required=name in required) for name, key in schema["properties"].items()
        },
        **({"required": required} if required else {}),
        "additionalProperties": False,
    }


def editor_schema() -> Schema:
    models = model_schema()
    keys = _section(models)["properties"]
    keys["secrets"] = {
        "description": keys["secrets"]["description"],
        "type": ["object", "null"],
        "additionalProperties": _ENCRYPTED,
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Generated by `python -m gke_ml.report.reference`.",
        "title": "A gke-ml stack file",
        "type": "object",
        "properties": {
            # Nothing here is required: Pulumi.yaml or an ESC environment may supply it.
            "config": {
                "type": "object",
                "properties": {prefixed(name): key for name, key in keys.items()},
                "patternProperties": {f"^(?!{NAMESPACE}:)": {}},
                "additionalProperties": False,
            }
        },
        "required": ["config"],
        "definitions": {name: _section(section) for name, section in models["$defs"].items()},
    }


def schema_text() -> str:
    return json.dumps(editor_schema(), indent=2) + "\n"
