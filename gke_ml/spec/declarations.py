"""The entries under `config` in Pulumi.yaml, and what Pulumi demands of them.

The rules are those of `project.go` and `project.json` in Pulumi's `workspace` package.
"""

import re
from dataclasses import dataclass

from gke_ml.spec.problems import KeyPath, Problem, StackFileError, printable
from gke_ml.spec.project import Project
from gke_ml.spec.scalars import without_spellings

_ATTRIBUTES = {"value", "default", "type", "items", "secret", "description"}
_TYPES = ("string", "integer", "boolean", "array", "object")
_STEP = re.compile(r'\["((?:\\"|[^"])*+)"\]|\[([-+]?[0-9]{1,18})\]|\.?([^.\[]+)')


@dataclass(frozen=True)
class Declaration:
    key: str
    """As it is written."""
    path: KeyPath
    """The qualified key that it sets, and the steps below that: Pulumi reads a key as a path."""
    attributes: dict[str, object]
    value_at: KeyPath
    """Where Pulumi.yaml has the value."""

    @property
    def value(self) -> object:
        """None if every stack must set it."""
        value = self.attributes.get("value")
        return self.attributes.get("default") if value is None else value


def qualified(key: str, project: str) -> str:
    """A key as the program gets it. `NAMESPACE:config:NAME` is an older spelling."""
    return key.replace(":config:", ":", 1) if ":" in key else f"{project}:{key}"


def declarations(project: Project, name: str) -> list[Declaration]:
    """In the order in which Pulumi applies them. Raises if it would not load the project."""
    found, problems = [], []
    for key, entry in sorted(project.config.items()):
        attributes = entry if isinstance(entry, dict) else {"value": entry}
        below = ("value" if attributes.get("default") is None else "default",)
        at = ("config", key, *(below if attributes is entry else ()))
        declaration = Declaration(key, _path(qualified(key, name)), attributes, at)
        is_own = ":" not in key or key.startswith(f"{name}:")
        if message := _unreadable(entry, declaration) or _misdeclared(declaration, is_own):
            problems.append(problem_in(project, key, message))
        found.append(declaration)
    if problems:
        raise StackFileError(problems)
    return found


def problem_in(project: Project, key: str, message: str) -> Problem:
    return Problem((key,), message, project.document.lines["config", key], project.file.name)


def has_type(value: object, declared: object) -> bool:
    """`declared` is a declaration's attributes, or those of an array's `items`."""
    attributes = declared if isinstance(declared, dict) else {}
    match attributes.get("type"), value:
        case ("string", str()) | ("object", dict()) | ("boolean", bool() | "true" | "false"):
            return True
        case "integer", int() | str():
            return bool(re.fullmatch(r"[-+]?[0-9]+", str(value)))
        case "array", list() as items:
            return all(has_type(item, attributes.get("items")) for item in items)
    return False


def _path(key: str) -> KeyPath:
    """Empty if the key is not a path."""
    namespace, _, rest = key.partition(":")
    steps: list[str | int] = []
    if ":" in rest or rest.startswith("."):
        return ()
    while step := _STEP.match(rest):
        quoted, index, plain = step.groups()
        steps.append(int(index) if index else plain or quoted.replace('\\"', '"'))
        rest = rest[step.end() :]
    if rest or not steps or not steps[0] or isinstance(steps[0], int):
        return ()
    return (f"{namespace}:{steps[0]}", *steps[1:])


def _unreadable(entry: object, declaration: Declaration) -> str | None:
    if not declaration.path:
        return "is neither a key nor a path. Write NAMESPACE:KEY, or NAMESPACE:KEY.SUBKEY."
    if entry is None:
        return "has no value. Give it one, or remove it."
    if isinstance(without_spellings(entry), float):
        return "Pulumi does not accept a number with a decimal point here. Put it in quotes."
    if unknown := sorted(declaration.attributes.keys() - _ATTRIBUTES):
        return (
            f"Pulumi does not take {printable(unknown[0])} here. In this file a mapping goes "
            "under `value:`."
        )
    return None


def _misdeclared(declaration: Declaration, is_own: bool) -> str | None:
    kind, default, value, items = map(
        declaration.attributes.get, ("type", "default", "value", "items")
    )
    if default is not None and value is not None:
        return "has both `default` and `value`. Keep one."
    if not is_own and (kind is not None or value is None):
        return (
            "Pulumi allows `type` and `default` only on keys that start with the project's name. "
            "Give this one `value` alone."
        )
    if kind is not None and kind not in _TYPES:
        return f"has an unknown `type`. Write one of {', '.join(_TYPES)}."
    if kind == "array" and items is None:
        return (
            "is an array without a type for its items. Add `items: {type: string}`, or another "
            "type."
        )
    if kind and default is not None:
        fits = has_type(without_spellings(default), declaration.attributes)
        return None if fits else "has a `default` that is not of its `type`. Change either."
    return None
