"""Delimited files in random layouts give the correct scores or an `InputError`."""

import csv
import io
import random

import pytest
from seqeval.metrics import accuracy_score, f1_score

import seqmm
from tests.io.expectations import expect_input_error
from tests.support.samples import (
    corrupt_tags,
    format_conll,
    generate_noisy_tags,
)

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

SPECIAL_TOKENS = [
    "#",
    "#tag",
    '"',
    "''",
    ",",
    ";",
    "|",
    "-",
    "1",
    "O",
    "I",
    "é",
    "[",
    "{",
    "=",
    "tag",
    "NA",
    "a/b",
    "B-52",
    "_",
    "token",
]
# Replacements for the sample's entity tags: bare types, UPOS, Polish POS tags and label ids.
TAG_MAPS = [
    {"B-PER": "PER", "I-PER": "PER", "B-LOC": "LOC", "I-LOC": "LOC"},
    {"O": "NOUN", "B-PER": "VERB", "I-PER": "ADJ", "B-LOC": "PUNCT", "I-LOC": "X"},
    {"O": "subst", "B-PER": "fin", "I-PER": "adj", "B-LOC": "interp", "I-LOC": "qub"},
    {"O": "0", "B-PER": "1", "I-PER": "2", "B-LOC": "3", "I-LOC": "4"},
]


def map_cells(function, rows):
    return [list(map(function, row)) for row in rows]


def generate_distractor_columns(rng, token_rows, has_entity_tags):
    """Return a random subset of columns that are neither references nor predictions."""
    columns = {
        "lemma": map_cells(lambda token: token.lower().removesuffix("s") or token, token_rows),
        "confidence": map_cells(lambda _: round(rng.random(), 3), token_rows),
        "misc": map_cells(lambda _: "_", token_rows),
        "pos": map_cells(lambda _: rng.choice(["NN", "VBD", "DT", "."]), token_rows),
    }
    if not has_entity_tags:
        del columns["pos"]
    return {name: rows for name, rows in columns.items() if rng.random() < 0.3}


def generate_columns(rng, token_rows, tag_columns, has_entity_tags):
    """Return optional token numbers, the tokens, and `tag_columns` in order among distractors."""
    columns = {}
    if rng.random() < 0.3:
        columns[rng.choice(["", "id"])] = [range(1, len(tokens) + 1) for tokens in token_rows]
    trailing_columns = list(generate_distractor_columns(rng, token_rows, has_entity_tags).items())
    insert_indices = sorted(rng.choices(range(len(trailing_columns) + 1), k=len(tag_columns)))
    for inserted_count, tag_column in enumerate(tag_columns.items()):
        trailing_columns.insert(insert_indices[inserted_count] + inserted_count, tag_column)
    columns[rng.choice(["token", "Word", "FORM", "Wort"])] = token_rows
    columns.update(trailing_columns)
    return columns


def format_in_random_dialect(rng, columns):
    delimiter = rng.choice([" ", "\t", ",", ";"])
    has_header = rng.random() < 0.5
    if delimiter in " \t":
        text = format_conll(*columns.values(), separator=delimiter)
        header = delimiter.join(name or "n" for name in columns)
        return f"{header}\n{text}" if has_header else text

    has_sentence_ids = rng.random() < 0.5
    if has_sentence_ids:
        first_column = next(iter(columns.values()))
        sentence_ids = [[row_index] * len(row) for row_index, row in enumerate(first_column)]
        columns = {"sentence": sentence_ids} | columns
    stream = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(stream, delimiter=delimiter, quoting=quoting)
    if has_header:
        writer.writerow(columns)
    for sentence_columns in zip(*columns.values(), strict=True):
        writer.writerows(zip(*sentence_columns, strict=True))
        if not has_sentence_ids:
            writer.writerow([])
    return stream.getvalue()


def generate_tokens(rng, tag_rows):
    words = [
        "".join(rng.choices("abdeiklmnorstu", k=rng.randint(2, 7))).title() for _ in range(200)
    ]
    return map_cells(
        lambda _: rng.choice(SPECIAL_TOKENS if rng.random() < 0.2 else words), tag_rows
    )


def generate_case(seed):
    """Return the texts of one or two files, and their expected scores according to seqeval."""
    rng = random.Random(seed)
    references, _ = generate_noisy_tags(rng.choice([3, 6, 30]), seed)
    predictions = corrupt_tags(references, rng, rng.choice([0.1, 0.4]))
    tag_map = rng.choice([{}] * 4 + TAG_MAPS)
    has_entity_tags = not tag_map
    references = map_cells(lambda tag: tag_map.get(tag, tag), references)
    predictions = map_cells(lambda tag: tag_map.get(tag, tag), predictions)
    token_rows = generate_tokens(rng, references)

    reference_column = {rng.choice(["gold", "label", "ner_tags", "HUMAN", "Soll"]): references}
    prediction_column = {rng.choice(["pred", "model_label", "BERT", "GPT4", "Ist"]): predictions}
    tag_columns_by_file = rng.choice(
        [
            [reference_column | prediction_column],
            [reference_column, prediction_column],
            [reference_column, reference_column | prediction_column],
            [reference_column, prediction_column | reference_column],
        ]
    )
    texts = []
    for tag_columns in tag_columns_by_file:
        columns = generate_columns(rng, token_rows, tag_columns, has_entity_tags)
        texts.append(format_in_random_dialect(rng, columns))

    expected_scores = {
        "tokens": sum(map(len, references)),
        "accuracy": accuracy_score(references, predictions),
    }
    if has_entity_tags:
        expected_scores["span_micro_f1"] = f1_score(references, predictions)
        expected_scores["sequences"] = len(references)
    return texts, expected_scores


def assert_scores_equal(report, expected_scores, seed):
    scores = {key: report.get(key) for key in expected_scores}
    assert scores == pytest.approx(expected_scores), seed


@pytest.mark.slow
def test_random_layout_gives_the_correct_scores_or_an_input_error(write_file):
    error_count = 0
    for seed in range(400):
        texts, expected_scores = generate_case(seed)
        paths = map(write_file, ["a", "b"], texts)
        try:
            report = seqmm.read_files(*paths, strip_prefix=False).report()
        except seqmm.InputError:
            error_count += 1
        else:
            assert_scores_equal(report, expected_scores, seed)
    assert error_count < 55  # Unnamed lemma columns, and ambiguous headers.


def find_first_substring(text, candidates):
    return next((candidate for candidate in candidates if candidate in text), None)


def test_random_layout_is_always_scored_when_its_columns_are_named(write_file):
    scored_count = 0
    for seed in range(600):
        texts, expected_scores = generate_case(seed)
        header = texts[0].splitlines()[0]
        reference_column = find_first_substring(header, ["gold", "ner_tags", "HUMAN", "Soll"])
        prediction_column = find_first_substring(
            header, ["pred", "model_label", "BERT", "GPT4", "Ist"]
        )
        if reference_column and prediction_column:
            report = seqmm.score_files(
                write_file("a", texts[0]),
                reference_column=reference_column,
                prediction_column=prediction_column,
                strip_prefix=False,
            )
            assert_scores_equal(report, expected_scores, seed)
            scored_count += 1
    assert scored_count > 40


@pytest.mark.parametrize("has_sentence_ids", [False, True])
@pytest.mark.parametrize(
    "sort_keys", [["gold"], ["pred"], ["word"], ["score"], ["sentence", "gold"]]
)
def test_read_files_raises_on_a_sorted_table(write_file, has_sentence_ids, sort_keys):
    rng = random.Random(0)
    references, predictions = generate_noisy_tags(sequence_count=60, seed=1)
    rows = []
    for row_index, tag_rows in enumerate(zip(references, predictions, strict=True)):
        for reference, prediction in zip(*tag_rows, strict=True):
            row = {"word": f"w{rng.randrange(99)}", "gold": reference, "pred": prediction}
            rows.append({"sentence": row_index, **row, "score": rng.random()})
    rows.sort(key=lambda row: [row[key] for key in sort_keys])
    column_names = list(rows[0])
    if not has_sentence_ids and "sentence" not in sort_keys:
        column_names.remove("sentence")
    lines = [",".join(column_names)]
    for row in rows:
        lines.append(",".join(str(row[name]) for name in column_names))

    with expect_input_error("sorted_table"):
        seqmm.read_files(write_file("file", "\n".join(lines)))
