"""The docstring under each key of a section, for the JSON Schema and the reference page.

Pydantic's `use_attribute_docstrings` would parse the source on every import, and so in every
command and preview, none of which shows a description.
"""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise


def key_descriptions(section: type) -> dict[str, str]:
    """By field name, including inherited fields."""
    descriptions: dict[str, str] = {}
    for base in reversed(section.__mro__):
        if base.__module__.startswith(f"{__package__}."):
            descriptions |= _own_descriptions(base)
    return descriptions


@cache
def _own_descriptions(section: type) -> dict[str, str]:
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(section))).body
    assert isinstance(definition, ast.ClassDef)
    descriptions = {}
    for statements in pairwise(definition.body):
        match statements:
            case (ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text)))):
                descriptions[name] = inspect.cleandoc(text)
    return descriptions
