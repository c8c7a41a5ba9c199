"""The supported file formats, and the detection of each file's format."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..engine.exceptions import InputError
from ..engine.messages import format_count, format_value
from .feature_columns import add_key_column
from .formats import brat, delimited, json_records, parquet, pubtator, sentence_lines
from .formats.annotation_tools import normalize_export
from .input_file import STANDARD_INPUT, InputFile
from .input_table import InputTable
from .read_options import READERS, ParseOptions, PathOrInputFile, ReadOptions

MAX_FIRST_LINE_LENGTH = 2**24
_AUTO = "auto"
_DELIMITER_ALIASES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class _TextFormat:
    """A value of `reader`, with the functions that detect and parse its files."""

    reader: str
    detect: Callable[[InputFile, ParseOptions], bool]
    read: Callable[[InputFile, ParseOptions], InputTable]


# In order of priority. Any other text file is delimited: CoNLL, CoNLL-U or CSV.
_TEXT_FORMATS = (
    _TextFormat("json", json_records.is_json_file, json_records.read_json),
    _TextFormat("brat", brat.is_brat_file, brat.read_brat),
    _TextFormat("pubtator", pubtator.is_pubtator_file, pubtator.read_pubtator),
    _TextFormat("tag-lines", sentence_lines.is_tag_lines_file, sentence_lines.read_tag_lines),
    _TextFormat("word-tag", sentence_lines.is_word_tag_file, sentence_lines.read_word_tags),
)


def read_file_tables(
    files: Sequence[PathOrInputFile],
    options: ReadOptions,
    *,
    has_label_names: bool,
    has_both_roles: bool,
) -> list[InputTable]:
    """Parse each file into a table. The first has the references, and each other one a system.

    `has_label_names` and `has_both_roles` are as in `ParseOptions`.
    """
    if files.count(STANDARD_INPUT) > 1:
        raise InputError(
            f"Standard input ({STANDARD_INPUT!r}) can be read only once.",
            code="stdin_repeated",
            hint="Pass a path for all files but one.",
        )
    readers = _split_per_file("reader", options.reader, len(files))
    encodings = _split_per_file("encoding", options.encoding, len(files))
    for reader in readers:
        _check_reader(reader)
    shared_options = ParseOptions(
        delimiter=_parse_delimiter(options.delimiter),
        header=options.header,
        sentence_column=options.sentence_column,
        named_columns=_list_named_columns(options),
        has_label_names=has_label_names,
        has_both_roles=has_both_roles,
    )
    tables = []
    for file_index, file in enumerate(files):
        input_file = _convert_to_input_file(file, encodings[file_index])
        file_options = replace(shared_options, reader=readers[file_index], is_system=file_index > 0)
        tables.append(read_table(input_file, file_options))
    return _add_key_columns(tables, options)


def _add_key_columns(tables: list[InputTable], options: ReadOptions) -> list[InputTable]:
    """Add the columns that `options` requests with names such as "FEATS.Case"."""
    reference_table, *system_tables = tables
    reference_request = options.reference_column or options.column
    prediction_requests = _list_prediction_columns(options) or [options.column or reference_request]
    same_table_requests = [] if system_tables else prediction_requests
    for requested in (reference_request, *same_table_requests):
        reference_table = add_key_column(reference_table, requested, is_required=True)

    tables = [reference_table]
    for table in system_tables:
        for requested in prediction_requests:
            # A system may never predict a key of the references, but another key is misspelled.
            table = add_key_column(table, requested, is_required=requested != reference_request)
        tables.append(table)
    return tables


def read_table(input_file: InputFile, options: ParseOptions) -> InputTable:
    """Parse one file, in the format of `options.reader` or in the detected format."""
    if os.path.isdir(input_file.path):
        table = brat.read_brat(input_file, options)
    elif options.reader == "parquet" or (options.reader is None and input_file.is_parquet):
        table = parquet.read_parquet(input_file)
    else:
        table = _read_text_table(input_file, options)
    if len(table) == 0:
        raise input_file.build_no_tokens_error()
    if table.has_token_per_line:
        return table
    return normalize_export(table)


def _read_text_table(input_file: InputFile, options: ParseOptions) -> InputTable:
    input_file.check_text_file()
    is_too_long = len(input_file.first_line) > MAX_FIRST_LINE_LENGTH
    if is_too_long and not json_records.is_json_file(input_file, options):
        raise input_file.build_error(
            f"the first line exceeds the limit of {MAX_FIRST_LINE_LENGTH:,} characters.",
            code="line_too_long",
            hint="Split it into shorter lines.",
        )
    for text_format in _TEXT_FORMATS:
        if options.reader == text_format.reader:
            return text_format.read(input_file, options)
        if options.reader is None and text_format.detect(input_file, options):
            return text_format.read(input_file, options)
    return delimited.read_delimited(input_file, options)


def _split_per_file(option_name: str, value: str | None, file_count: int) -> list[str | None]:
    """Split a comma-separated option into one value for each file, with None for "auto"."""
    parts = [part.strip().lower() for part in str(value or _AUTO).split(",")]
    if len(parts) == 1:
        parts *= file_count
    if len(parts) != file_count:
        raise InputError(
            f"`{option_name}` has {len(parts)} values for {format_count(file_count, 'file')}:"
            f" {format_value(value)}.",
            code="per_file_value_count",
            hint="Pass one value for all files, or one for each file, separated by commas.",
        )
    return [None if part == _AUTO else part for part in parts]


def _check_reader(reader: str | None) -> None:
    if reader is not None and reader not in READERS:
        choices = ", ".join([_AUTO, *READERS])
        raise InputError(
            f"`reader` must be one of {choices}, got {format_value(reader)}.", code="unknown_reader"
        )


def _parse_delimiter(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        delimiter = _DELIMITER_ALIASES.get(value, value)
        if len(delimiter) == 1 and delimiter.isascii() and delimiter not in '\r\n"':
            return delimiter
    raise InputError(
        "`delimiter` must be tab, space or one ASCII character other than a double quote or a line"
        f" break, got {format_value(value)}.",
        code="invalid_delimiter",
    )


def _list_named_columns(options: ReadOptions) -> list[str | int]:
    columns = [
        options.column,
        options.reference_column,
        options.token_column,
        options.sentence_column,
        options.text_column,
        *_list_prediction_columns(options),
    ]
    return [column for column in columns if isinstance(column, str | int)]


def _list_prediction_columns(options: ReadOptions) -> list[str | int | None]:
    requested = options.prediction_column
    if isinstance(requested, list | tuple):
        return list(requested)
    return [requested] if isinstance(requested, str | int) else []


def _convert_to_input_file(file: object, encoding: str | None) -> InputFile:
    if isinstance(file, str | os.PathLike):
        path = os.fspath(file)
        name = "standard input" if path == STANDARD_INPUT else path
        file = InputFile(path, name)
    if not isinstance(file, InputFile):
        raise InputError(
            f"Expected a file path, got {format_value(file)}.",
            code="not_a_path",
            hint="To score lists of tags, pass them to seqmm.Corpus.",
        )
    return replace(file, encoding=encoding or file.encoding)
