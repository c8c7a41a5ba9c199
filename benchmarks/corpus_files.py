"""Writes a corpus in every file format."""

import csv
import gzip
import json

import pyarrow as pa
import pyarrow.parquet

from tests.io.layouts import FORMATS, write_in_format

_SENTENCES_PER_DOCUMENT = 10
_TABULAR_FORMATS = ("conll", "conllu", "csv", "json", "parquet")
_SENTENCE_FORMATS = ("tag-lines", "word-tag", "jsonl")


def write_columns(path, columns):
    """Write named columns, each with a list for each sentence, in the format of `path`'s suffix."""
    if path.suffix == ".parquet":
        pa.parquet.write_table(pa.table(columns), path)
        return path
    sentences = list(zip(*columns.values(), strict=True))
    records = [dict(zip(columns, sentence, strict=True)) for sentence in sentences]
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".json":
            json.dump(records, file)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(record) + "\n" for record in records)
        elif path.suffix == ".csv":
            writer = csv.writer(file)
            writer.writerow(["sentence", *columns])
            for sentence_index, sentence in enumerate(sentences):
                writer.writerows((sentence_index, *cells) for cells in zip(*sentence, strict=True))
        else:
            is_conllu = path.suffix == ".conllu"
            file.writelines(_format_token_lines(sentence, is_conllu) for sentence in sentences)
    return path


def _format_token_lines(sentence_columns, is_conllu):
    lines = []
    for token_number, cells in enumerate(zip(*sentence_columns, strict=True), start=1):
        if is_conllu:
            form, tag = cells
            cells = [str(token_number), form, "_", tag] + ["_"] * 6
        lines.append("\t".join(cells) + "\n")
    return "".join(lines) + "\n"


def write_combined_file(corpus, path):
    """Write the tokens, the references and the predictions to one file."""
    return write_columns(path, {"tokens": corpus.tokens, **corpus.tag_inputs})


def write_file_pair(corpus, directory, suffix):
    """Write the references and the predictions to separate files, and return both paths."""
    return [
        write_columns(directory / f"{role}.{suffix}", {"tokens": corpus.tokens, role: tags})
        for role, tags in corpus.tag_inputs.items()
    ]


def write_format_pair(corpus, directory, format_name):
    """Write the references and the predictions in one of the formats of `tests.io.layouts`."""
    tokens = corpus.tokens
    tag_inputs = corpus.tag_inputs
    if format_name not in _SENTENCE_FORMATS:
        tokens = _join_into_documents(tokens, separator=".")
        tag_inputs = {role: _join_into_documents(tags, "O") for role, tags in tag_inputs.items()}
    return [
        write_in_format(format_name, directory / f"{format_name}-{role}", tokens, tags)
        for role, tags in tag_inputs.items()
    ]


def write_all_formats(corpus, directory):
    """Yield a title and the paths to pass to `score_files`, for each format."""
    for suffix in ("conll", "csv", "jsonl", "json", "parquet"):
        yield f"One .{suffix} file", [write_combined_file(corpus, directory / f"both.{suffix}")]
    compressed_path = directory / "both.conll.gz"
    content = (directory / "both.conll").read_bytes()
    compressed_path.write_bytes(gzip.compress(content, compresslevel=6))
    yield "One .conll.gz file", [compressed_path]
    for suffix in ("conll", "conllu"):
        yield f"Two .{suffix} files", write_file_pair(corpus, directory, suffix)
    for format_name in FORMATS:
        if format_name not in _TABULAR_FORMATS:
            yield f"Two files of {format_name}", write_format_pair(corpus, directory, format_name)


def _join_into_documents(rows, separator):
    """Join sentences into paragraphs, as annotation tools hold them.

    The separator after each sentence prevents adjacent spans from merging.
    """
    documents = []
    for start in range(0, len(rows), _SENTENCES_PER_DOCUMENT):
        document = []
        for row in rows[start : start + _SENTENCES_PER_DOCUMENT]:
            document += [*row, separator]
        documents.append(document)
    return documents
