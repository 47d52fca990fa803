"""Adds the config of Pulumi.yaml to a stack's, as `mergeConfig` in Pulumi's CLI does.

A key that the stack sets replaces the project's whole value: mappings are not merged. But the
project's keys are paths, so `gke-ml:pools.l4.accelerator` fills in just that one setting.
"""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import takewhile

from gke_ml.spec.declarations import Declaration, declarations, has_type, problem_in, qualified
from gke_ml.spec.document import MAX_VALUES, Document, is_encrypted, leaves
from gke_ml.spec.problems import KeyPath, Problem, StackFileError
from gke_ml.spec.project import Project
from gke_ml.spec.scalars import Respelled, as_text, without_spellings

_ABSENT = object()
_GO_TIME = re.compile(r"(\S+) (\S+) ([-+]\d\d)(\d\d) \S+")


class Inheritance:
    """One stack's config under one project."""

    def __init__(self, stack: Document, file: str, project: Project, name: str) -> None:
        """`file` is the stack file's name, and `name` the project's."""
        self._stack, self._file, self._project = stack, file, project
        self._declarations = declarations(project, name)
        self._spelling = {qualified(key, name): key for key in stack.config or {}}

    def merged(self, is_ours: Callable[[str], bool]) -> Document:
        """The stack file as if it also held what it inherits. Only our keys get warnings."""
        stack, section = self._stack, dict(self._stack.config or {})
        top = stack.value if isinstance(stack.value, dict) else {}
        merged = Document(
            top | {"config": section}, dict(stack.lines), stack.problems, list(stack.lookalikes)
        )
        inherits = False
        for declared in (each for each in self._declarations if each.value is not None):
            path, own = self._path(declared), _get(section, self._path(declared))
            if own is _ABSENT:
                self._inherit(merged, section, declared)
            if not is_ours(str(declared.path[0])):
                continue
            if own is _ABSENT:
                merged.lookalikes += self._respelled(declared)
                inherits = True
            elif ("config", *path) in self._stack.lines:
                merged.lookalikes += self._dropped(declared, own)
        if inherits:
            merged.files |= dict.fromkeys(stack.lines, self._file)
        # A file with no settings of its own is a stack only if it inherits some.
        return merged if inherits or stack.config is not None else stack

    def unmet(self, merged: Document) -> Iterator[Problem]:
        """What the project demands of every stack, and this one lacks."""
        for declared in self._declarations:
            value = _get(merged.config, self._path(declared))
            is_typed = declared.attributes.get("type") is not None
            if value is _ABSENT and declared.value is None:
                message = f"has no default, so each stack must set it. Add it to {self._file}."
            elif not is_typed or ("config", *self._path(declared)) not in self._stack.lines:
                continue
            elif declared.attributes.get("secret") and not _holds_secret(value):
                message = f"must be encrypted in {self._file}. Run `pulumi config set --secret`."
            elif _holds_secret(value) or has_type(_delivered(value), declared.attributes):
                continue
            else:
                message = f"has another type in {self._file}. Change the value, or this `type`."
            yield problem_in(self._project, declared.key, message)

    def _path(self, declared: Declaration) -> KeyPath:
        """With the key as the stack file spells it."""
        key, *below = declared.path
        return (self._spelling.get(str(key), key), *below)

    def _inherit(self, merged: Document, section: dict[str, object], declared: Declaration) -> None:
        path, project = self._path(declared), self._project
        value = _as_json(declared.value)
        if len(path) > 1:
            value = _typed(value)
            # Pulumi discards the stack's text, to have something to put the path in.
            root = section.get(str(path[0]))
            section[str(path[0])] = deepcopy(root) if isinstance(root, dict | list) else None
        elif _holds_secret(value):
            message = "Pulumi decrypts nothing in this file. Set the secret in each stack."
            raise StackFileError([problem_in(project, declared.key, message)])
        if _with(section, path, value) is _ABSENT:
            message = (
                f"does not fit the value in {self._file}: a list, a mapping and a single value "
                "cannot be merged. Change one of the two."
            )
            raise StackFileError([problem_in(project, declared.key, message)])
        lines, start = project.document.lines, len(declared.value_at)
        above = (path[:end] for end in range(1, len(path) + 1))
        new = dict.fromkeys(above, lines["config", declared.key])
        below = (at for at in lines if at[:start] == declared.value_at and len(at) > start)
        new |= {(*path, *at[start:]): lines[at] for at in below}
        for at, line in new.items():
            if ("config", *at) not in merged.lines:
                merged.lines["config", *at], merged.files["config", *at] = line, project.file.name

    def _respelled(self, declared: Declaration) -> Iterator[Problem]:
        """In a stack file these are errors. Here they only warn, since they have been deployed."""
        for at, leaf in leaves(declared.value):
            if isinstance(leaf, Respelled) and type(leaf.value) in (int, float):
                message = (
                    "Pulumi would rewrite this number, as 007 becomes 7. Quote it if it is text."
                )
                line = self._project.document.lines[*declared.value_at, *at]
                yield Problem((declared.key, *at), message, line, self._project.file.name)

    def _dropped(self, declared: Declaration, own: object) -> Iterator[Problem]:
        """A stack that sets part of a mapping probably expects to keep the rest."""
        if not isinstance(own, dict):
            return
        # Nobody expects lists to be merged.
        named = (tuple(takewhile(_is_name, at)) for at, _ in leaves(declared.value))
        if lost := next((at for at in named if _get(own, at) is _ABSENT), None):
            example = Problem((declared.key, *lost), "").key
            message = (
                f"replaces the whole value in {self._project.file.name}, since Pulumi does not "
                f"merge them, so {example} is not set. To share single settings, write their "
                "paths as keys there."
            )
            line = self._stack.lines["config", *self._path(declared)]
            yield Problem((declared.key,), message, line, self._file)


def _is_name(step: str | int) -> bool:
    return isinstance(step, str)


def _get(value: object, path: KeyPath) -> object:
    for step in path:
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step in range(len(value)):
            value = value[int(step)]
        else:
            return _ABSENT
    return value


def _with(holder: object, path: KeyPath, value: object) -> object:
    """Sets a path in `holder` and returns that, or _ABSENT if its shape does not allow it."""
    if not path:
        return value
    step = path[0]
    if holder is None:
        holder = [None] * (min(step, MAX_VALUES) + 1) if isinstance(step, int) else {}
    if isinstance(holder, dict) and isinstance(step, str):
        holder[step] = inner = _with(holder.get(step), path[1:], value)
    elif isinstance(holder, list) and isinstance(step, int) and 0 <= step <= len(holder):
        inner = _with(holder[step] if step < len(holder) else None, path[1:], value)
        holder[step : step + 1] = [inner]
    else:
        return _ABSENT
    return _ABSENT if inner is _ABSENT else holder


def _as_json(value: object) -> object:
    """The project's values pass through JSON, which writes a date otherwise than a stack's."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, Respelled) and (time := _GO_TIME.fullmatch(str(value.value))):
        return "{}T{}{}:{}".format(*time.groups()).replace("+00:00", "Z")
    return without_spellings(value)


def _typed(value: object) -> object:
    """At the end of a path, Pulumi takes text for a boolean or a number if it looks like one."""
    if value in ("true", "false"):
        return value == "true"
    if isinstance(value, str) and re.fullmatch(r"0|(?!0)[-+]?[0-9]{1,18}", value):
        return int(value)
    return value


def _holds_secret(value: object) -> bool:
    return any(is_encrypted(leaf) for _, leaf in leaves(value))


def _delivered(value: object) -> object:
    value = "" if value is None else without_spellings(value)
    return as_text(value) if isinstance(value, bool | int | float) else value
