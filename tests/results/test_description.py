"""`Corpus.describe`, which `seqmm check` prints."""

from itertools import product

import pytest
import seqeval.scheme

from seqmm.engine.tags import SCHEME_PREFIXES
from seqmm.reading import read_file_with_optional_predictions
from tests.io.layouts import write_in_format
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
)


def describe_file(path, **keywords):
    return read_file_with_optional_predictions(path, keywords).describe()


def test_description_of_valid_tags_has_counts_and_scheme(write_file):
    description = describe_file(write_file("file", format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES)))

    [stats] = description.stats_by_role.values()
    assert description.sequences == 3
    assert stats.spans == {"LOC": 2, "PER": 1}
    assert stats.tokens == {"LOC": 3, "O": 6, "PER": 2}
    assert stats.schemes == ["IOB2"]
    assert stats.invalid == []
    assert "The tags are valid in IOB2." in str(description)
    assert "references in column 2" in str(description)


def test_invalid_transitions_have_line_token_and_tags(write_file):
    text = format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)
    text = text.replace("It O B-LOC", "It O I-LOC").replace("now O O", "now O I-PER")

    description = describe_file(write_file("file", text))

    transitions = [
        (transition.line, transition.token, transition.before, transition.after)
        for transition in description.stats_by_role["predictions"].invalid
    ]
    assert transitions == [(6, "It", None, "I-LOC"), (13, "now", "O", "I-PER")]
    assert not description.stats_by_role["references"].invalid
    assert "2 invalid transitions in IOB2" in str(description)


def test_label_ids_are_validated_in_the_requested_scheme(write_file):
    path = write_file("file", format_conll(SAMPLE_TOKENS, encode_tags(SAMPLE_REFERENCES)))

    stats = describe_file(path, label_names=LABEL_NAMES, scheme="IOB1").stats_by_role["references"]

    assert stats.schemes == ["IOB2"]
    assert stats.scheme == "IOB1"
    assert [transition.line for transition in stats.invalid] == [1, 4, 11]


def test_description_of_offset_spans_counts_spans_by_type(tmp_path):
    path = write_in_format("pubtator", tmp_path / "spans", SAMPLE_TOKENS, SAMPLE_REFERENCES)

    records = describe_file(path).records()

    assert [(record["type"], record["spans"]) for record in records] == [("LOC", 2), ("PER", 1)]


def test_part_of_speech_tags_have_no_scheme(write_file):
    description = describe_file(write_file("tags", "A DET\ncat NOUN\n"))

    assert description.stats_by_role["references"].tokens == {"DET": 1, "NOUN": 1}
    assert description.stats_by_role["references"].scheme is None
    assert "valid in" not in str(description)


@pytest.mark.parametrize("scheme", ["IOB2", "IOE2", "IOBES", "BILOU"])
def test_invalid_sequences_agree_with_seqeval_strict_mode(write_file, scheme):
    """A sequence is valid if and only if its strict spans cover every tag other than O."""
    prefixes = SCHEME_PREFIXES[scheme][1:]
    tags = ["O", *(f"{prefix}-{span_type}" for prefix in prefixes for span_type in "XY")]
    rows = list(map(list, product(tags, repeat=3)))
    spans_by_row = seqeval.scheme.Entities(rows, getattr(seqeval.scheme, scheme)).entities
    expected_indices = set()
    for row_index, row in enumerate(rows):
        covered_count = sum(span.end - span.start for span in spans_by_row[row_index])
        if covered_count != len(row) - row.count("O"):
            expected_indices.add(row_index)
    path = write_file("file", format_conll([["w"] * 3] * len(rows), rows))

    stats = describe_file(path, scheme=scheme).stats_by_role["references"]

    assert {transition.sequence for transition in stats.invalid} == expected_indices
