"""Turns a stack file, or the config that Pulumi hands the program, into one raw form."""

import json
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gke_ml.spec.declarations import qualified
from gke_ml.spec.document import (
    Document,
    LimitError,
    is_encrypted,
    leaves,
    parse_document,
    read_document,
)
from gke_ml.spec.environments import unseen_settings
from gke_ml.spec.inheritance import Inheritance
from gke_ml.spec.problems import KeyPath, Problem, StackFileError, did_you_mean, printable
from gke_ml.spec.project import Project, project_of, stack_name
from gke_ml.spec.scalars import Respelled, as_text, without_spellings
from gke_ml.spec.stack import Stack

NAMESPACE = "gke-ml"
SECRETS_KEY = f"{NAMESPACE}:secrets"
GCP_KEYS = ("gcp:project", "gcp:region")
MAX_DELIVERED_BYTES = 128 * 1024
"""Pulumi hands the config over in one environment variable, and Linux allows no longer one."""

_SETTINGS = {str(setting.alias) for setting in Stack.model_fields.values()}
# A pull request could otherwise send the deploy account's token elsewhere, and change no resource.
_CREDENTIAL_KEYS = re.compile(
    r".*Endpoint|universeDomain|.*credentials|accessToken|impersonate.*", re.IGNORECASE
)
_SET_SECRET = f"`pulumi config set --secret --path {SECRETS_KEY}.NAME`"
_MISPLACED_SECRET = (
    f"holds a secret, but secrets live only under {SECRETS_KEY}. Run {_SET_SECRET} and write "
    "{secret: NAME} here."
)


@dataclass
class RawConfig:
    """Settings by their top-level key, not yet validated. Of secrets it holds only the names."""

    values: dict[str, object] = field(default_factory=dict)
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    lookalikes: list[Problem] = field(default_factory=list)
    """Warnings that are shown with any errors too, since they may be the cause."""
    files: dict[KeyPath, str] = field(default_factory=dict)
    """The file of each line, where some settings come from Pulumi.yaml."""
    unseen: Problem | None = None
    """Says that Pulumi may get more settings than these, from ESC."""


def setting_name(key: str) -> str | None:
    """Our name for a qualified key, or None if the key belongs to someone else."""
    namespace, _, name = key.partition(":")
    return key if key in GCP_KEYS else name if namespace == NAMESPACE else None


def _as_delivered(value: object) -> object:
    """A top-level value as the CLI delivers it: scalars as text, in which JSON is read."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    if isinstance(value, Respelled):
        return Respelled(as_text(value.value), value.written)
    if isinstance(value, bool | int | float):
        return as_text(value)
    return None if value == "" else value


def _check_embedded_json(written: object, value: object, line: int, file: str | None) -> None:
    """JSON in a string obeys the file's limits, and may not repeat a key either."""
    if isinstance(written, str) and isinstance(value, dict | list):
        try:
            # YAML has no surrogate pairs, and this reading is only for the checks.
            parse_document(written.replace("\\ud", "\\u0").replace("\\uD", "\\u0").encode())
        except StackFileError as error:
            raise type(error)(Problem((), p.message, line, file) for p in error.problems) from None


def _plain_secret(name: str) -> Problem:
    return Problem(
        ("secrets", name),
        "is not encrypted, so it may have leaked. Get a new value, and store it with "
        f"{_SET_SECRET}.",
    )


def _check_foreign(raw: RawConfig, key: str, project: str) -> None:
    namespace, _, name = key.partition(":")
    if namespace == project:
        # `pulumi config set` gives a key without a prefix to the project.
        if name in _SETTINGS:
            fix = f"Write {NAMESPACE}:{name}, or rename the key if it is your program's own."
            raw.problems.append(Problem((key,), f"gke-ml would ignore this key. {fix}"))
    elif namespace == "gcp" and _CREDENTIAL_KEYS.fullmatch(name):
        message = (
            "sets Pulumi's credentials or where they are sent, which gke-ml does not allow in a "
            "stack file. Use the provider's GOOGLE_* environment variable for it."
        )
        raw.problems.append(Problem((key,), message))
    elif did_you_mean(namespace, [NAMESPACE]):
        message = f"gke-ml would ignore this key. Write {NAMESPACE}:{name}."
        raw.problems.append(Problem((key,), message))


def _add(raw: RawConfig, name: str, value: object) -> None:
    if name in raw.values:
        raw.problems.append(Problem((name,), f"is set with and without {NAMESPACE}:. Keep one."))
    elif name != "secrets":
        raw.values[name] = value
    elif value is None or (isinstance(value, dict) and not is_encrypted(value)):
        raw.values[name] = list(value or ())
    else:
        message = f"must map names to secrets. Run {_SET_SECRET} for each."
        raw.problems.append(Problem((name,), message))


def _check_delivered_size(raw: RawConfig, config: Mapping[str, object]) -> None:
    def compact(value: object) -> str:
        return json.dumps(without_spellings(value), separators=(",", ":"), ensure_ascii=False)

    texts = {key: item if isinstance(item, str) else compact(item) for key, item in config.items()}
    if (size := len(compact(texts).encode(errors="replace"))) > MAX_DELIVERED_BYTES:
        message = (
            f"the config takes {size:,} bytes, and on Linux Pulumi cannot start a program with "
            f"more than {MAX_DELIVERED_BYTES:,}. Split the stack."
        )
        raw.warnings.append(Problem((), message))


def config_from_document(document: Document, project: str = NAMESPACE) -> RawConfig:
    if document.problems:
        raise StackFileError(document.problems + document.lookalikes)
    if (section := document.config) is None:
        message = (
            "the file has no config: section with indented keys. Add one, with gcp:project, "
            "gcp:region and gke-ml:name under it."
        )
        raise StackFileError([Problem((), message), *document.lookalikes])
    raw = RawConfig(lookalikes=document.lookalikes)
    keys = {key: qualified(key, project) for key in section}
    names = {key: setting_name(full) for key, full in keys.items()}
    for path, line in document.lines.items():
        if len(path) > 1 and path[0] == "config":
            ours = (names[str(path[1])] or keys[str(path[1])], *path[2:])
            raw.lines[ours] = line
            if path in document.files:
                raw.files[ours] = document.files[path]
        elif len(path) == 1 and str(path[0]).startswith((f"{NAMESPACE}:", "gcp:")):
            message = "is outside config:, where Pulumi ignores it. Indent it."
            raw.problems.append(Problem(path, message, line))
    for key, written in section.items():
        if (name := names[key]) is None:
            _check_foreign(raw, keys[key], project)
            continue
        value, at = _as_delivered(written), ("config", key)
        _check_embedded_json(written, value, document.lines[at], document.files.get(at))
        if name == "secrets" and isinstance(value, dict) and not is_encrypted(value):
            plain = value if isinstance(written, str) else _unencrypted(value)
            raw.problems += map(_plain_secret, plain)
        elif name != "secrets" and (paths := _encrypted_paths(name, value)):
            raw.problems += [Problem(path, _MISPLACED_SECRET) for path in paths]
            continue
        _add(raw, name, value)
    _check_delivered_size(raw, section)
    return raw


def _encrypted_paths(name: str, value: object) -> list[KeyPath]:
    return [path for path, leaf in leaves(value, (name,)) if is_encrypted(leaf)]


def _unencrypted(secrets: dict[str, object]) -> list[str]:
    return [name for name, value in secrets.items() if not is_encrypted(value)]


def config_from_settings(settings: Stack | Mapping[str, object]) -> RawConfig:
    """`secrets` may be a list of names, or a mapping, of which only the names are read."""
    if isinstance(settings, Stack):
        # A stated default can mean more than an absent key, as `maintenance: {}` does.
        settings = settings.model_dump(by_alias=True, exclude_unset=True)
    values = dict(settings)
    if isinstance(secrets := values.get("secrets"), Mapping):
        values["secrets"] = list(secrets)
    return RawConfig(values)


def config_from_file(path: Path) -> RawConfig:
    """The settings of a stack file, with those that it inherits from its project."""
    project = project_of(path)
    if project and stack_name(path) and project.stacks() and not os.path.lexists(path):
        stacks = f"This project's stacks are: {', '.join(project.stacks())}."
        message = f"cannot read {printable(str(path), limit=400)}: there is no such file. {stacks}"
        raise StackFileError([Problem((), message)])
    return config_in_project(read_document(path), path.name, project)


def config_in_project(stack: Document, file: str, project: Project | None) -> RawConfig:
    """`file` is the stack file's name."""
    unseen = unseen_settings(stack)
    try:
        merged = with_inherited(stack, file, project)
        raw = config_from_document(merged, namespace_of(project))
    except StackFileError as error:
        raise type(error)([*error.problems, *filter(None, [unseen])]) from None
    # ESC may supply what the project demands.
    if project and not unseen:
        raw.problems += Inheritance(stack, file, project, namespace_of(project)).unmet(merged)
    raw.unseen = unseen
    return raw


def namespace_of(project: Project | None) -> str:
    """That of the keys that have none."""
    return (project and project.name) or NAMESPACE


def with_inherited(stack: Document, file: str, project: Project | None) -> Document:
    if project is None or stack.problems:
        return stack
    inheritance = Inheritance(stack, file, project, namespace_of(project))
    return inheritance.merged(lambda key: setting_name(key) is not None)


def config_from_pulumi(
    config: Mapping[str, str],
    secret_keys: Collection[str],
    stack_file: Path | None = None,
    project: str = NAMESPACE,
) -> RawConfig:
    """Pulumi's values are the truth; the file adds lines and spellings where the two agree."""
    raw = RawConfig()
    for key, text in config.items():
        if (name := setting_name(qualified(key, project))) is None:
            _check_foreign(raw, qualified(key, project), project)
        elif key in secret_keys and key != SECRETS_KEY:
            raw.problems.append(Problem((name,), _MISPLACED_SECRET))
        else:
            value = _as_delivered(text)
            if key == SECRETS_KEY and key not in secret_keys and isinstance(value, dict):
                raw.problems += map(_plain_secret, value)
            _add(raw, name, value)
    if stack_file and (document := _document_behind(raw, stack_file)):
        _add_what_only_the_file_knows(raw, config_from_document(document, project))
    return raw


def _document_behind(raw: RawConfig, stack_file: Path) -> Document | None:
    """The stack file, unless Pulumi evidently read another, as with `--config-file`."""
    try:
        document = read_document(stack_file)
    except LimitError:
        raise
    except StackFileError:
        return None
    # Pulumi has accepted the project. ESC ranks above it, so with ESC its lines may mislead.
    with suppress(StackFileError):
        if not unseen_settings(document):
            document = with_inherited(document, stack_file.name, project_of(stack_file))
    if (section := document.config) is None:
        return None
    name, written = raw.values.get("name"), section.get(f"{NAMESPACE}:name")
    return None if isinstance(written, str) and name and written != name else document


def _add_what_only_the_file_knows(raw: RawConfig, written: RawConfig) -> None:
    raw.lines, raw.files, raw.lookalikes = written.lines, written.files, written.lookalikes
    exact = {problem.path[0] for problem in written.problems}
    raw.problems = written.problems + [p for p in raw.problems if p.path[0] not in exact]
    for name, value in written.values.items():
        if name in raw.values and without_spellings(value) == raw.values[name]:
            raw.values[name] = value
