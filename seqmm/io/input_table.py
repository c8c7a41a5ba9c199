"""The table that every format is parsed into."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..engine.exceptions import InputError
from ..engine.inputs.containers import convert_to_list
from ..engine.inputs.provenance import Provenance

MAX_COLUMNS = 1000
CUSTOM_FORMAT_HINT = (
    "For an unsupported format, parse the file and pass lists to seqmm.Corpus (see 'Your own"
    " format' in docs/formats.md)."
)

# A list, a `RaggedArray` or an Arrow array. PyArrow has no type annotations, so a union that
# includes its arrays is `Any` to a type checker.
TableColumn: TypeAlias = Any


class LazyColumns(Mapping[str, TableColumn]):
    """Columns by name, each of which is built when it is first accessed."""

    def __init__(self, names: Iterable[str], build_column: Callable[[str], TableColumn]) -> None:
        self._names = dict.fromkeys(names)
        self._build_column = build_column
        self._built_columns: dict[str, TableColumn] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> TableColumn:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._built_columns:
            self._built_columns[name] = self._build_column(name)
        return self._built_columns[name]


class MultiwordToken(NamedTuple):
    """A CoNLL-U token that consists of the words from `first_index` up to `end_index`.

    The indices count the words of the whole file, and `end_index` is exclusive.
    """

    first_index: int
    end_index: int
    form: str


@dataclass(frozen=True)
class InputTable:
    """A parsed file or dataset, with one row for each sequence.

    Attributes:
        provenance: Maps a row to its file and line.
        format_description: How the input was parsed, for the note on this file.
        columns: The values of each column, by column name.
        has_token_per_line: Whether the file has one line for each token.
        has_document_ids: Whether rows must be joined by id, because their order is arbitrary.
        structure_columns: The columns that number sentences, documents or tokens.
        label_names: The name of each label id, for the columns that have a `ClassLabel`.
        multiword_tokens: The multiword tokens of a CoNLL-U file, which are not in `columns`.
        notes: Clauses for the note on this file, such as "skipped 2 comments".
    """

    provenance: Provenance
    format_description: str
    columns: Mapping[str, TableColumn]
    has_token_per_line: bool = False
    has_document_ids: bool = False
    structure_columns: Sequence[str] = ()
    label_names: dict[str, dict[int, str]] = field(default_factory=dict)
    multiword_tokens: Sequence[MultiwordToken] = ()
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        if self.has_token_per_line:  # The columns are lazy, and all have the same length.
            return len(next(iter(self.columns.values())))
        return max(map(len, self.columns.values()), default=0)

    def build_error(
        self,
        message: str,
        row_index: int | None = None,
        *,
        position: int | None = None,
        code: str,
        hint: str | Iterable[str] = (),
    ) -> InputError:
        """Build an error whose message starts with the location of the table, or of one row."""
        location = self.provenance.name
        if row_index is not None:
            location = self.provenance.format_location(row_index, position)
        return InputError(f"{location}: {message}", code=code, hint=hint)

    def take(self, row_indices: np.ndarray) -> Self:
        """Return the rows at `row_indices`. Index -1 selects a row whose values are all None."""
        index_list = row_indices.tolist()
        columns = {}
        for name, column in self.columns.items():
            values = [*convert_to_list(column), None]
            columns[name] = [values[row_index] for row_index in index_list]
        return replace(self, columns=columns, provenance=self.provenance.take(row_indices))


def add_columns(table: InputTable, new_columns: dict[str, TableColumn]) -> InputTable:
    """Return `table` with `new_columns` added or replaced, without building its lazy columns."""
    all_columns = ChainMap(new_columns, table.columns)  # type: ignore[arg-type]
    return replace(table, columns=LazyColumns(all_columns, all_columns.__getitem__))
