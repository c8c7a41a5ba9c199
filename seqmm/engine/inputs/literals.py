"""Parsing of JSON and Python literals, and of columns whose cells are such literals."""

import ast
import json
import math
import re
from collections.abc import Iterator
from types import NoneType
from typing import Any

from .containers import UnwrappedRows, is_arrow

# An unterminated string matches to the end, so that the search never restarts inside it.
_PYTHON_ITEM_END = re.compile(
    r"""(?P<item>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\d\.?|[\]})])"""
    r"""(?P<separator>\s++(?=['"\d\[{(-]))?""",
    re.DOTALL,
)
_POSSIBLE_MISSING_COMMA = re.compile(r"""['"\d.\]})]\s++['"\d\[{(-]""")
_LITERAL_SCALAR_TYPES = frozenset({str, int, float, bool, NoneType})
_NUMPY_SCALAR_TYPE = re.compile(r"np\.(?:str_|u?int\d+|float\d+)")
_SERIALIZED_CELL = re.compile(r"""\s*+(?:\[\s*+(?:['"\d\[({-].*)?\]|\{.*\})\s*+""", re.DOTALL)


class LiteralError(ValueError):
    """A string is not exactly one literal, or an object in it repeats a key."""


def _build_dict(pairs: list[tuple[Any, object]]) -> dict[Any, object]:
    """Build a dict, and raise `LiteralError` if that would discard the value of a repeated key."""
    values_by_key = dict(pairs)
    if len(values_by_key) < len(pairs):
        raise LiteralError("an object repeats a key")
    return values_by_key


# `strict=False` permits line breaks inside strings.
_JSON_DECODER = json.JSONDecoder(object_pairs_hook=_build_dict, strict=False)


def parse_literal(text: str) -> object:
    """Parse `text` as JSON, or as the `repr` of Python or NumPy data. No code is executed.

    Raises:
        LiteralError: If `text` is not exactly one literal, or an object in it repeats a key.
    """
    try:
        return _JSON_DECODER.decode(text)
    except (ValueError, RecursionError):
        return _parse_python_literal(text)


def try_parse_literal(text: str, default: object = None) -> object:
    """Return the result of `parse_literal`, or `default` if `text` is not a literal."""
    try:
        return parse_literal(text)
    except LiteralError:
        return default


def try_parse_json(text: str) -> object:
    """Return the value of `text` if it is JSON without a repeated key, or else None."""
    try:
        return _JSON_DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def _parse_python_literal(text: str) -> object:
    # NumPy prints no commas, and Python would concatenate the adjacent strings.
    if _POSSIBLE_MISSING_COMMA.search(text):
        text = _PYTHON_ITEM_END.sub(_insert_missing_comma, text)
    text = text.strip()
    try:
        value = _evaluate_literal_node(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise LiteralError(str(error)) from None
    if isinstance(value, tuple) and not text.startswith("("):
        raise LiteralError("the text contains several literals")
    return value


def _insert_missing_comma(item_match: re.Match[str]) -> str:
    if item_match["separator"]:
        return f"{item_match['item']}, "
    return item_match["item"]


def _evaluate_literal_node(node: ast.expr | None) -> object:
    """Evaluate a syntax tree of data.

    Unlike `ast.literal_eval`, this rejects repeated keys, sets, which have no order, and the
    ellipsis with which NumPy abbreviates a long array.
    """
    # Most nodes are constants, for which a class pattern would double the time.
    if type(node) is ast.Constant and type(node.value) in _LITERAL_SCALAR_TYPES:
        return node.value
    match node:
        case ast.List(elts=items):
            return list(map(_evaluate_literal_node, items))
        case ast.Tuple(elts=items):
            return tuple(map(_evaluate_literal_node, items))
        case ast.Dict(keys=key_nodes, values=value_nodes):
            keys = map(_evaluate_literal_node, key_nodes)
            values = map(_evaluate_literal_node, value_nodes)
            return _build_dict(list(zip(keys, values, strict=True)))
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.Name(id="nan"):
            return math.nan
        case ast.Call(func=ast.Attribute(value=ast.Name(id=module), attr=name), args=[argument]):
            if _NUMPY_SCALAR_TYPE.fullmatch(f"{module}.{name}"):
                return _evaluate_literal_node(argument)
    raise LiteralError(f"{type(node).__name__} is not a literal")


def parse_serialized_cells(cells: UnwrappedRows) -> list[Any] | None:
    """Parse a column in which each list or object is stored as a string, as in a CSV file.

    Args:
        cells: The value of each row, as a list, a tuple or an Arrow array.

    Returns:
        The parsed cells, or None unless every cell is blank or a string in brackets, and at least
        one is a literal. A blank cell becomes None. An invalid literal stays a string, so that the
        caller can report its row.
    """
    strings: list[str | None] = []
    for cell in _iter_cells(cells):
        if _is_blank_cell(cell):
            strings.append(None)
        elif isinstance(cell, str) and _SERIALIZED_CELL.fullmatch(cell):
            strings.append(cell)
        else:
            return None
    values = [None if cell is None else try_parse_literal(cell, default=cell) for cell in strings]
    if all(isinstance(value, str | None) for value in values):
        return None
    return values


def _iter_cells(cells: UnwrappedRows) -> Iterator[object]:
    """Iterate lazily, because the first cell rules out most columns."""
    if is_arrow(cells):
        if str(cells.type).endswith(("string", "string_view")):
            yield from cells[:1].to_pylist()
            yield from cells[1:].to_pylist()
    elif isinstance(cells, (list, tuple)):
        yield from cells


def _is_blank_cell(cell: object) -> bool:
    """Return whether `cell` is null, blank, or the NaN with which pandas marks a missing value."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))
