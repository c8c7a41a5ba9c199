"""A system that is wrong on every row never scores above 0, whatever the layout of its files."""

import csv
import io
import json
import random
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqmm
from tests.io.layouts import build_records, compute_char_spans, format_json_lines

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

REFERENCE_NAMES = [
    *["ner_tags", "labels", "entities", "spans", "gold", "expected_output", "target"],
    *["output", "response", "answer", "pii"],
]
PREDICTION_NAMES = [
    *["predictions", "pred_tags", "model_output", "response", "output", "generated_text"],
    *["completion", "bert", "result"],
]
ID_NAMES = ["id", "uuid", "example_id", "key"]
ENCODINGS = ["tags", "offsets", "quoted offsets", "triples", "mentions"]


@dataclass(frozen=True)
class Sentence:
    """Tokens with one reference entity, and one predicted entity on another token."""

    tokens: list[str]
    references: list[str]
    predictions: list[str]


def generate_sentence(rng, row_index):
    # Every token is unique, so that a mention is wrong wherever its offsets are.
    tokens = [f"w{row_index}{letter}" for letter in "abcd"]
    reference_position, predicted_position = rng.sample(range(len(tokens)), 2)
    tag = rng.choice(["B-PER", "B-LOC"])
    references = ["O"] * len(tokens)
    references[reference_position] = tag
    predictions = ["O"] * len(tokens)
    predictions[predicted_position] = tag
    return Sentence(tokens, references, predictions)


def encode_tags(tokens, tags, encoding):
    text = " ".join(tokens)
    spans = compute_char_spans(tokens, tags)
    quoted_spans = [(start, end, label, text[start:end]) for start, end, label in spans]
    return {
        "tags": tags,
        "offsets": build_records(spans, "start", "end", "label"),
        "quoted offsets": build_records(quoted_spans, "start", "end", "label", "text"),
        "triples": list(map(list, spans)),
        "mentions": [{"text": quote, "type": label} for _, _, label, quote in quoted_spans],
        "bullets": "".join(f"- {quote} ({label})\n" for _, _, label, quote in quoted_spans),
        "nested": {"items": [{"what": quote, "is": label} for _, _, label, quote in quoted_spans]},
    }[encoding]


def generate_column(rng, sentences, role, encoding):
    """Return the cells of one role, which are serialized in a random way or not at all."""
    cells = [encode_tags(row.tokens, getattr(row, role), encoding) for row in sentences]
    serialize = rng.choice([None, None, json.dumps, repr])
    if serialize is None or encoding == "bullets":
        return cells
    return list(map(serialize, cells))


def generate_input_columns(rng, sentences):
    columns = {}
    if rng.random() < 0.7:
        columns["tokens"] = [row.tokens for row in sentences]
    if rng.random() < 0.7:
        columns[rng.choice(["text", "input"])] = [" ".join(row.tokens) for row in sentences]
    if rng.random() < 0.3:
        columns["domain"] = ["news"] * len(sentences)
    return columns


def generate_tables(rng):
    """Return the columns of one or two files, and the name of the reference column."""
    sentences = [generate_sentence(rng, row_index) for row_index in range(rng.randint(2, 5))]
    reference_name = rng.choice(REFERENCE_NAMES)
    reference_encoding = rng.choice(ENCODINGS)
    references = generate_input_columns(rng, sentences)
    references[reference_name] = generate_column(rng, sentences, "references", reference_encoding)

    has_separate_file = rng.random() < 0.75
    system = dict(references)
    if has_separate_file and rng.random() < 0.4:
        system = generate_input_columns(rng, sentences)
    if rng.random() < 0.4:
        copy_name = rng.choice(REFERENCE_NAMES)
        copy_encoding = reference_encoding
        if {"tokens", "text"} <= references.keys() and copy_name not in references:
            copy_encoding = rng.choice(ENCODINGS)
        system[copy_name] = generate_column(rng, sentences, "references", copy_encoding)
    prediction_name = rng.choice([name for name in PREDICTION_NAMES if name not in system])
    prediction_encoding = rng.choice([*ENCODINGS, "bullets", "bullets", "nested"])
    system[prediction_name] = generate_column(rng, sentences, "predictions", prediction_encoding)
    if rng.random() < 0.3:
        system["latency"] = [rng.random() for _ in sentences]
    system = dict(rng.sample(list(system.items()), len(system)))
    if not has_separate_file:
        return [system], reference_name

    if rng.random() < 0.5:
        id_name = rng.choice(ID_NAMES)
        references[id_name] = [f"r{row_index}" for row_index in range(len(sentences))]
        system[id_name] = references[id_name]
        row_order = rng.sample(range(len(sentences)), len(sentences))
        system = {name: [cells[index] for index in row_order] for name, cells in system.items()}
    return [references, system], reference_name


def write_table(rng, path, columns):
    records = build_records(zip(*columns.values(), strict=True), *columns)
    has_triples = "[[" in json.dumps(records)  # Arrow has no lists of mixed types.
    suffix = rng.choice([".jsonl", ".json", ".csv", ".jsonl" if has_triples else ".parquet"])
    path = path.with_suffix(suffix)
    if suffix == ".parquet":
        pq.write_table(pa.table(columns), path)
    elif suffix == ".csv":
        stream = io.StringIO()
        writer = csv.DictWriter(stream, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
        path.write_text(stream.getvalue())
    else:
        path.write_text(format_json_lines(records) if suffix == ".jsonl" else json.dumps(records))
    return path


@pytest.mark.parametrize(
    "seeds",
    [range(200), pytest.param(range(200, 1200), marks=pytest.mark.slow)],
    ids=["quick", "thorough"],
)
def test_wrong_system_scores_zero_or_raises(tmp_path, seeds):
    outcomes = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        tables, reference_name = generate_tables(rng)
        paths = [
            write_table(rng, tmp_path / f"file{index}", columns)
            for index, columns in enumerate(tables)
        ]
        keywords = rng.choice([{}, {}, {"reference_column": reference_name}])
        try:
            report = seqmm.score_files(*paths, spans=True, **keywords)
        except seqmm.InputError:
            outcomes["error"] += 1
            continue
        assert report["span_micro_f1"] == 0, (seed, report.notes)
        outcomes["scored"] += 1
    assert outcomes["scored"] > len(seeds) / 3, outcomes
