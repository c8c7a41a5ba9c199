"""The options for reading files and datasets. Importing this module does not import Arrow."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, TypedDict

from ..engine.options import OptionKeywords
from .input_file import InputFile

# The values of `reader`, in the order of the manual. `registry.py` has the parser of each.
READERS = ("conll", "csv", "conllu", "tag-lines", "word-tag", "json", "parquet", "brat", "pubtator")

PathOrInputFile = str | os.PathLike[str] | InputFile


class ModelKeywords(TypedDict, total=False):
    """The keywords that select and run a model."""

    model: Any
    tokenizer: Any
    device: str | None
    batch_size: int | None
    dtype: Any
    add_prefix_space: bool | None
    save_predictions: str | os.PathLike[str] | None
    progress: bool | Callable[[float, int | None], object]


class FileKeywords(OptionKeywords, ModelKeywords, total=False):
    """The keywords of `read_files`, declared for type checkers and editors."""

    column: str | int | None
    reference_column: str | int | None
    prediction_column: str | int | Sequence[str | int] | None
    token_column: str | int | None
    text_column: str | int | None
    sentence_column: str | int | None
    id_column: str | int | None
    reader: str | None
    delimiter: str | None
    header: bool | None
    encoding: str | None
    align_tokens: bool | None


class DatasetKeywords(OptionKeywords, ModelKeywords, total=False):
    """The keywords of `read_dataset`, declared for type checkers and editors."""

    split: str | None
    config: str | None
    revision: str | None
    streaming: bool
    limit: int | None
    reference_column: str | None
    prediction_column: str | Sequence[str] | None
    token_column: str | None
    text_column: str | None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The reading options of one call of `read_files` or `read_dataset`, as the user passed them.

    A column is identified by its name or by its one-based number. `reader` and `encoding` hold
    one value for all files, or a comma-separated value for each file.
    """

    # Files and datasets
    reference_column: str | int | None = None
    prediction_column: str | int | Sequence[str | int] | None = None
    token_column: str | int | None = None
    text_column: str | int | None = None

    # Files only
    column: str | int | None = None
    sentence_column: str | int | None = None
    id_column: str | int | None = None
    reader: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    encoding: str | None = None
    align_tokens: bool = False

    # Datasets only
    split: str | None = None
    config: str | None = None
    revision: str | None = None
    streaming: bool = False
    limit: int | None = None

    @property
    def requested_reference_column(self) -> str | int | None:
        """`reference_column`, or else `column`."""
        if self.reference_column is None:
            return self.column
        return self.reference_column

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Collect the reading options in `keywords`, and ignore all other keys."""
        names = [field.name for field in fields(cls)]
        return cls(**{name: keywords[name] for name in names if name in keywords})


_COLUMN_OPTION_NAMES = frozenset(
    {"reference_column", "prediction_column", "token_column", "text_column"}
)
FILE_OPTION_NAMES = _COLUMN_OPTION_NAMES.union(
    [
        "column",
        "sentence_column",
        "id_column",
        "reader",
        "delimiter",
        "header",
        "encoding",
        "align_tokens",
    ]
)
DATASET_OPTION_NAMES = _COLUMN_OPTION_NAMES.union(
    ["split", "config", "revision", "streaming", "limit"]
)


@dataclass(frozen=True, kw_only=True)
class ParseOptions:
    """The validated options for parsing one file.

    Attributes:
        reader: One of `READERS`, or None to detect the format.
        delimiter: One ASCII character, or None to detect it.
        header: Whether the file has a header, or None to detect it.
        sentence_column: The column that identifies each token's sentence.
        named_columns: Every column that the user named. These help to detect a header.
        has_label_names: Whether the user passed `label_names`.
        has_both_roles: Whether the file must contain both references and predictions.
        is_system: Whether the file holds a system's predictions for another file.
    """

    reader: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    sentence_column: str | int | None = None
    named_columns: Sequence[str | int] = ()
    has_label_names: bool = False
    has_both_roles: bool = False
    is_system: bool = False
