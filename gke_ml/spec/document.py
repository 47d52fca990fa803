"""Parses YAML into plain values that remember their lines, within fixed limits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from gke_ml.spec import lookalikes
from gke_ml.spec.problems import KeyPath, Problem, StackFileError, printable
from gke_ml.spec.scalars import Respelled, breaks_pulumi, read_plain

MAX_BYTES = 2_000_000
MAX_DEPTH = 40
MAX_VALUES = 200_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING_TAG = "tag:yaml.org,2002:str"
_MERGE = "<<"
_TOO_DEEP = f"nests deeper than {MAX_DEPTH} levels. Flatten it."
_USUAL_CAUSES = {
    r"^ *\t": "the line is indented with a tab. Use spaces.",
    r"^\s*```": "this is a Markdown code fence. Remove it, and the one that closes it.",
    r"^(<{7}|={7}|>{7})": "this is the marker of a merge conflict. Resolve it.",
}


class LimitError(StackFileError):
    """The file is too large, too deep or expands too far."""


@dataclass
class Node:
    """A scalar, list of nodes or mapping to nodes. An alias shares its anchor's content."""

    content: object
    line: int
    depth: int = 0


@dataclass
class Document:
    value: object = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    """Valid YAML that Pulumi would drop, change or fail on."""
    lookalikes: list[Problem] = field(default_factory=list)
    """Characters that look like a space or a quote, and may be meant as one."""
    files: dict[KeyPath, str] = field(default_factory=dict)
    """The file of each line, where they come from more than one."""

    @property
    def config(self) -> dict[str, object] | None:
        section = self.value.get("config") if isinstance(self.value, dict) else None
        return section if isinstance(section, dict) else None


def is_encrypted(value: object) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("secure"), str)


def leaves(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, object]]:
    """Each scalar, secret or empty collection in `value`, with its path."""
    if value and isinstance(value, dict | list) and not is_encrypted(value):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, step))
    else:
        yield path, value


# Messages here give a line and never a value, since any value may be a secret.
def _refuse(message: str, line: int | None = None) -> StackFileError:
    return StackFileError([Problem((), message, line)])


def _beyond(message: str, line: int | None = None) -> LimitError:
    return LimitError([Problem((), f"the file {message}", line)])


def _line_of(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 0


class _Builder:
    """Works on events, since PyYAML's composer has no limits and keeps the last duplicate key."""

    def __init__(self, events: Iterator[yaml.Event], document: Document) -> None:
        self._events, self._document = events, document
        self._anchors: dict[str | None, tuple[Node, int, int]] = {}
        self._values = self._characters = 0

    def node(self, event: yaml.Event, level: int) -> Node:
        line, values, characters = _line_of(event), self._values, self._characters
        if getattr(event, "tag", None) not in (None, _STRING_TAG):
            self._note("a value that starts with ! is a YAML tag. Put it in quotes.", line)
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(event, line)
        elif isinstance(event, yaml.ScalarEvent):
            self._count(1, len(event.value), line)
            node = Node(_read(event), line)
            if not _is_quoted(event):
                self._suspect(lookalikes.in_unquoted_value(event.value), line)
            if not _is_quoted(event) and breaks_pulumi(event.value):
                self._note("Pulumi cannot read this number. Put it in quotes.", line)
        else:
            self._count(1, 0, line)
            _check_depth(level, line)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = self._sequence(line, level) if is_list else self._mapping(line, level)
        _check_depth(level + node.depth, line)
        if isinstance(event, yaml.NodeEvent) and event.anchor:
            self._anchors[event.anchor] = node, self._values - values, self._characters - characters
        return node

    def _note(self, message: str, line: int) -> None:
        self._document.problems.append(Problem((), message, line))

    def _suspect(self, message: str | None, line: int) -> None:
        if message:
            self._document.lookalikes.append(Problem((), message, line))

    def _count(self, values: int, characters: int, line: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES:
            raise _beyond(f"expands to more than {MAX_VALUES:,} values. Split the stack.", line)
        if self._characters > MAX_BYTES:
            raise _beyond(f"expands to more than {MAX_BYTES:,} characters. Split the stack.", line)

    def _alias(self, event: yaml.AliasEvent, line: int) -> Node:
        if event.anchor not in self._anchors:
            message = "this *alias needs an &anchor of that name on a value that ends above it."
            raise _refuse(f"{message} Add the anchor, or put the text in quotes.", line)
        shared, values, characters = self._anchors[event.anchor]
        self._count(values, characters, line)
        return replace(shared, line=line)

    def _until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _sequence(self, line: int, level: int) -> Node:
        items = [self.node(event, level + 1) for event in self._until_end()]
        return _collection(items, items, line)

    def _mapping(self, line: int, level: int) -> Node:
        own: dict[str, Node] = {}
        merges = False
        for event in self._until_end():
            key, key_line = self._key(event), _line_of(event)
            if key in own:
                message = f"duplicate key {printable(key)}, first on line {own[key].line}."
                fix = "Write <<: [*a, *b]." if key == _MERGE else "Merge the two, or rename one."
                raise _refuse(f"{message} {fix}", key_line)
            value = self.node(next(self._events), level + 1)
            own[key] = Node(value.content, key_line, value.depth)
            merges = merges or (key == _MERGE and not getattr(event, "style", None))
        entries = _merge(own.pop(_MERGE)) | own if merges else own
        return _collection(entries, list(entries.values()), line)

    def _key(self, event: yaml.Event) -> str:
        line = _line_of(event)
        if not isinstance(event, yaml.ScalarEvent):
            raise _refuse("a key must be plain text. Put text that starts with { in quotes.", line)
        self._count(0, len(event.value), line)
        self._suspect(lookalikes.in_key(event.value), line)
        if isinstance(_read(event), Respelled | None):
            self._note("Pulumi would rewrite this key, as 007 becomes 7. Put it in quotes.", line)
        return str(event.value)


def _is_quoted(event: yaml.ScalarEvent) -> bool:
    return bool(event.style) or event.tag == _STRING_TAG


def _read(event: yaml.ScalarEvent) -> object:
    return event.value if _is_quoted(event) else read_plain(event.value)


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise _beyond(_TOO_DEEP, line)


def _collection(content: object, children: list[Node], line: int) -> Node:
    return Node(content, line, 1 + max((child.depth for child in children), default=0))


def _merge(source: Node) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for part in source.content if isinstance(source.content, list) else [source]:
        if not isinstance(part.content, dict):
            raise _refuse("<< merges mappings only. Point it at one.", part.line)
        for key, node in part.content.items():
            entries.setdefault(key, node)
    return entries


def _expand(node: Node, path: KeyPath, lines: dict[KeyPath, int]) -> object:
    lines[path] = node.line
    if isinstance(node.content, dict):
        return {key: _expand(item, (*path, key), lines) for key, item in node.content.items()}
    if isinstance(node.content, list):
        return [_expand(item, (*path, i), lines) for i, item in enumerate(node.content)]
    return node.content


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes) -> StackFileError:
    """Not the error's own text, which quotes the line."""
    if "nesting" in str(error.problem):  # libyaml reads ahead, and meets its own limit first
        return _beyond(_TOO_DEEP)
    lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig", errors="replace"))
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    for index in marks:
        for pattern, cause in _USUAL_CAUSES.items():
            if index < len(lines) and re.search(pattern, lines[index]):
                return _refuse(f"not valid YAML: {cause}", index + 1)
    # Such a character joins lines, so the parser stops at a later one.
    for number, line in reversed(list(enumerate(lines[: max(marks, default=0) + 1], 1))):
        if lookalike := lookalikes.in_line(line):
            return _refuse(f"not valid YAML: {lookalike}", number)
    message = f"not valid YAML: {error.problem}. Check its indentation (spaces only) and quotes."
    return _refuse(message, marks[0] + 1 if marks else None)


def parse_document(data: bytes) -> Document:
    if len(data) > MAX_BYTES:
        raise _beyond(f"is larger than {MAX_BYTES:,} bytes. Split the stack.")
    document = Document()
    try:
        events = iter(yaml.parse(data, Loader=_Loader))
        builder = _Builder(events, document)
        for event in events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            root = builder.node(event, 0)
            if not document.lines:
                document.value = _expand(root, (), document.lines)
            elif root.content is not None:
                message = "Pulumi reads only the first YAML document. Remove the --- above."
                document.problems.append(Problem((), message, root.line))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data) from None
    except yaml.reader.ReaderError as error:
        message = "this is not UTF-8 text, or holds a control character. Save the file as UTF-8."
        raise _refuse(message, data.count(b"\n", 0, error.position) + 1) from None
    return document


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return parse_document(file.read(MAX_BYTES + 1))
    except OSError as error:
        shown = printable(str(path), limit=400)
        raise _refuse(f"cannot read {shown}: {error.strerror}. Name a stack file.") from None
