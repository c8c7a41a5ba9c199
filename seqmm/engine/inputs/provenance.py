"""The mapping from rows and positions to locations in a file or a dataset."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..exceptions import InputError, LocatedError
from .containers import SequencesLike, convert_to_list


@dataclass(frozen=True)
class Provenance:
    """Where each row of an input was read from.

    Attributes:
        name: The name of the file or the dataset.
        line_numbers: One-based lines. Shape `(token_count,)` if `row_offsets` is set, and
            `(row_count,)` otherwise.
        row_offsets: The index in `line_numbers` of each row's first token.
        record_numbers: Shape `(row_count,)`: the one-based record of each row. If it is None, rows
            and records have the same order.
        record_ids: A list or an Arrow array with the id of each row's record, or None.
    """

    name: str
    line_numbers: np.ndarray | None = None
    row_offsets: np.ndarray | None = None
    record_numbers: np.ndarray | None = None
    record_ids: SequencesLike = None

    def get_record_id(self, row_index: int) -> str | None:
        """Return the id of a row's record as a string, or None if it has none."""
        if self.record_ids is None:
            return None
        record_id = self._record_id_list[row_index]
        if not isinstance(record_id, str | int | float):
            return None
        return format_record_id(record_id)

    @cached_property
    def _record_id_list(self) -> list[object]:
        return convert_to_list(self.record_ids)

    def take(self, row_indices: np.ndarray) -> Self:
        """Return the provenance of the rows at `row_indices`."""
        provenance = self
        if self.record_ids is not None:
            record_ids = [self._record_id_list[row_index] for row_index in row_indices.tolist()]
            provenance = replace(self, record_ids=record_ids)
        if self.row_offsets is not None:
            return replace(provenance, row_offsets=self.row_offsets[row_indices])
        if self.line_numbers is not None:
            return replace(provenance, line_numbers=self.line_numbers[row_indices])
        if self.record_numbers is not None:
            return replace(provenance, record_numbers=self.record_numbers[row_indices])
        return replace(provenance, record_numbers=row_indices + 1)

    def get_line_number(self, row_index: int, position: int | None = None) -> int | None:
        """Return the line of a row or of one of its tokens, or None if lines are unknown."""
        if self.line_numbers is None or not len(self.line_numbers):
            return None
        index = row_index
        if self.row_offsets is not None:
            index = self.row_offsets[row_index] + (position or 0)
        return int(self.line_numbers.take(index, mode="clip"))

    def format_location(self, row_index: int, position: int | None = None) -> str:
        """Format a location such as "test.conll, line 7" or "test.json, record 2, item 3"."""
        line_number = self.get_line_number(row_index, position)
        if line_number is not None:
            location = f"{self.name}, line {line_number}"
        elif self.record_numbers is not None:
            location = f"{self.name}, record {self.record_numbers[row_index]}"
        else:
            location = f"{self.name}, record {row_index + 1}"

        has_line_per_token = line_number is not None and self.row_offsets is not None
        if position is not None and not has_line_per_token:
            location += f", item {position + 1}"
        return location

    def build_error(
        self,
        message: str,
        row_index: int | None = None,
        *,
        code: str,
        hint: str | Iterable[str] = (),
    ) -> InputError:
        """Build an error whose message starts with the name of the input, or a row's location."""
        location = self.name
        if row_index is not None:
            location = self.format_location(row_index)
        return InputError(f"{location}: {message}", code=code, hint=hint)


def format_record_id(value: object) -> str:
    """Convert an id to a string. pandas writes integers as floats if a column has a null."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


@contextmanager
def add_error_location(
    provenance_by_role: Mapping[str, Provenance | None], name_by_role: Mapping[str, str]
) -> Iterator[None]:
    """Rewrite the location of a `LocatedError` in terms of the user's input.

    Args:
        provenance_by_role: The sources of the inputs. An error in one of them gets its file and
            line, or its record.
        name_by_role: The name to show in place of each role that has no provenance.
    """
    try:
        yield
    except LocatedError as error:
        provenance = provenance_by_role.get(error.role)
        if provenance is None:
            name = name_by_role.get(error.role, error.role)
            raise LocatedError(name, error.row_index, error.position, error.reason) from None
        location = provenance.format_location(error.row_index, error.position)
        source_names = [source.name for source in provenance_by_role.values() if source]
        if source_names.count(provenance.name) > 1:
            location += f" of the {error.role}"
        raise InputError(error.reason.with_prefix(f"{location}: ")) from None
