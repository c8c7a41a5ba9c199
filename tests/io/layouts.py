"""Writes tokens and tags in each supported file format."""

import json
from functools import partial
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq
from seqeval.metrics.sequence_labeling import get_entities

from tests.support.samples import format_conll


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def compute_char_spans(tokens, tags):
    """Decode `tags` with seqeval, as (start, end, label) in `tokens` joined by spaces."""
    token_starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    return [
        (token_starts[first_position], token_starts[last_position + 1] - 1, label)
        for label, first_position, last_position in get_entities(tags)
    ]


def build_records(rows, *keys):
    return [dict(zip(keys, row, strict=True)) for row in rows]


def iter_documents(token_rows, tag_rows):
    """Yield the index, text and character spans of each sentence."""
    for row_index, (tokens, tags) in enumerate(zip(token_rows, tag_rows, strict=True)):
        yield row_index, " ".join(tokens), compute_char_spans(tokens, tags)


def _build_regions(text, spans):
    return [
        {"start": start, "end": end, "text": text[start:end], "labels": [label]}
        for start, end, label in spans
    ]


def build_label_studio_task(task_id, text, spans):
    """Build a task that also has a relation and a cancelled annotation, which must be skipped."""
    results = [{"value": region, "type": "labels"} for region in _build_regions(text, spans)]
    results.append({"type": "relation", "from_id": "a", "to_id": "b"})
    annotations = [{"result": [], "was_cancelled": True}, {"result": results}]
    return {"id": task_id, "data": {"text": text}, "annotations": annotations, "predictions": []}


def build_label_studio_min_record(task_id, text, spans):
    record = {"text": text, "id": task_id, "annotator": 1, "annotation_id": task_id + 7}
    if spans:
        record["label"] = _build_regions(text, spans)
    return record


def _build_doccano_record(record_id, text, spans):
    return {"text": text, "label": spans}


def _build_spacy_record(record_id, text, spans):
    span_group = build_records(spans, "start", "end", "label")
    return {"text": text, "ents": [], "spans": {"sc": span_group}}


def _build_presidio_record(record_id, text, spans):
    span_records = build_records(spans, "start_position", "end_position", "entity_type")
    return {"full_text": text, "spans": span_records}


def format_brat_standoff(text, spans):
    return "".join(
        f"T{span_number}\t{label} {start} {end}\t{text[start:end]}\n"
        for span_number, (start, end, label) in enumerate(spans, 1)
    )


def format_pubtator_document(document_id, text, spans):
    """Format a document whose title is its first word, with one relation line."""
    title, _, abstract = text.partition(" ")
    lines = [f"{document_id}|t|{title}", f"{document_id}|a|{abstract}"]
    for start, end, label in spans:
        lines.append(f"{document_id}\t{start}\t{end}\t{text[start:end]}\t{label}\tD1")
    lines.append(f"{document_id}\tCID\tD1\tD2")
    return "\n".join(lines) + "\n\n"


def _format_pubtator(token_rows, tag_rows):
    return "".join(
        format_pubtator_document(f"{row_index:06}", text, spans)
        for row_index, text, spans in iter_documents(token_rows, tag_rows)
    )


def _format_conllu(token_rows, tag_rows):
    id_rows = [range(1, len(tokens) + 1) for tokens in token_rows]
    header = "# global.columns = ID FORM NER\n"
    return header + format_conll(id_rows, token_rows, tag_rows, separator="\t")


def _format_csv(token_rows, tag_rows):
    lines = ["sentence,word,tag\n"]
    for row_index, (tokens, tags) in enumerate(zip(token_rows, tag_rows, strict=True)):
        for token, tag in zip(tokens, tags, strict=True):
            escaped_token = token.replace('"', '""')
            lines.append(f'{row_index},"{escaped_token}",{tag}\n')
    return "".join(lines)


def _format_word_tags(token_rows, tag_rows):
    sentences = format_conll(token_rows, tag_rows, separator="/").split("\n\n")
    return "\n".join(sentence.replace("\n", " ") for sentence in sentences)


def _format_tag_lines(token_rows, tag_rows):
    return "".join(" ".join(tags) + "\n" for tags in tag_rows)


def _format_tag_records(serialize, token_rows, tag_rows):
    return serialize(build_records(zip(token_rows, tag_rows, strict=True), "tokens", "tags"))


def _format_span_records(serialize, build_record, token_rows, tag_rows):
    return serialize([build_record(*document) for document in iter_documents(token_rows, tag_rows)])


def _format_gliner(token_rows, tag_rows):
    records = []
    for tokens, tags in zip(token_rows, tag_rows, strict=True):
        triples = [[first, last, label] for label, first, last in get_entities(tags)]
        records.append({"tokenized_text": tokens, "ner": triples})
    return format_json_lines(records)


# Each function maps rows of tokens and tags to a file's text. None means not a single text file.
TAG_FORMATS = {
    "conll": format_conll,
    "csv": _format_csv,
    "conllu": _format_conllu,
    "word-tag": _format_word_tags,
    "tag-lines": _format_tag_lines,
    "jsonl": partial(_format_tag_records, format_json_lines),
    "json": partial(_format_tag_records, partial(json.dumps, indent=1)),
    "parquet": None,
}
SPAN_FORMATS = {
    "doccano": partial(_format_span_records, format_json_lines, _build_doccano_record),
    "spacy-groups": partial(_format_span_records, format_json_lines, _build_spacy_record),
    "presidio": partial(_format_span_records, format_json_lines, _build_presidio_record),
    "gliner": _format_gliner,
    "label-studio": partial(_format_span_records, json.dumps, build_label_studio_task),
    "label-studio-min": partial(_format_span_records, json.dumps, build_label_studio_min_record),
    "pubtator": _format_pubtator,
    "brat": None,
}
FORMATS = TAG_FORMATS | SPAN_FORMATS


def write_in_format(format_name, path, token_rows, tag_rows):
    """Write a file, or a directory for brat, and return its path. Only Parquet gets a suffix."""
    if format_name == "parquet":
        path = path.with_suffix(".parquet")
        table = pa.table({"tokens": token_rows, "tags": tag_rows})
        pq.write_table(table, path, row_group_size=50)
    elif format_name == "brat":
        path.mkdir()
        for row_index, text, spans in iter_documents(token_rows, tag_rows):
            annotations = format_brat_standoff(text, spans)
            (path / f"{row_index:06}.txt").write_text(text, encoding="utf-8")
            (path / f"{row_index:06}.ann").write_text(annotations, encoding="utf-8")
    else:
        path.write_text(FORMATS[format_name](token_rows, tag_rows), encoding="utf-8")
    return path
