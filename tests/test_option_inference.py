"""Each inferred option follows one rule, and never changes a score without a note."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from seqmm.corpus import enable_option_inference, resolve_user_options
from seqmm.engine.counting.accumulator import CountAccumulator
from tests.support.samples import LABEL_NAMES, generate_noisy_tags

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def compute_inferred_report(references, predictions, **options):
    corpus = seqmm.Corpus(references=references, systems={"a": predictions}, **options)
    return enable_option_inference(corpus).report()


@pytest.mark.parametrize(
    ("reference_tags", "predicted_tags", "is_stripped", "has_note"),
    [
        ("PER PER O LOC", "B-PER I-PER O B-LOC", True, True),
        ("B-PER I-PER O B-LOC", "PER PER O LOC", True, True),
        ("B-PER I-PER O B-LOC", "B-PER E-PER O S-LOC", True, True),
        ("B-PER I-PER O B-LOC", "I-PER E-PER O E-LOC", True, True),
        ("B-PER L-PER O U-LOC", "B-PER E-PER O S-LOC", True, True),
        ("B-PER M-PER E-PER", "B-PER I-PER E-PER", True, True),
        ("I-PER I-PER O I-LOC", "B-PER I-PER O B-LOC", False, True),
        ("B-PER I-PER O B-LOC B-LOC", "I-PER I-PER O I-LOC B-LOC", False, True),
        ("B-PER I-PER O", "O B-PER O", False, False),
        ("B-PER E-PER O S-LOC", "O S-PER O O", False, False),
        ("B-PER E-PER O W-LOC", "B-PER E-PER O W-LOC", False, False),
        ("B-PER E-PER", "O O", False, False),
    ],
)
def test_strip_prefix_is_inferred_if_the_schemes_use_different_prefixes(
    reference_tags, predicted_tags, is_stripped, has_note
):
    references = [reference_tags.split()] * 3
    predictions = [predicted_tags.split()] * 3

    report = compute_inferred_report(references, predictions)
    explicit_report = compute_inferred_report(references, predictions, strip_prefix=is_stripped)
    disabled_report = compute_inferred_report(references, predictions, strip_prefix=False)

    assert ("strip_prefix:yes" in report.signature) == is_stripped
    assert any("`strip_prefix" in note for note in report.notes) == has_note
    assert report["accuracy"] == explicit_report["accuracy"]
    assert "strip_prefix" not in disabled_report.signature


def test_one_tag_of_another_scheme_does_not_enable_strip_prefix(write_file):
    content = "Tolv B-PER B-PER\nmet O O\nZib B-LOC S-LOC\n\nQuorn B-ORG I-ORG\nWorks I-ORG B-ORG\n"

    report = seqmm.score_files(write_file("both.txt", content))

    assert report["accuracy"] == 0.4
    assert "strip_prefix" not in report.signature
    assert [warning.code for warning in report.warnings] == ["scheme_mismatch"]


@pytest.mark.parametrize(
    ("reference_tags", "predicted_tags", "options"),
    [
        ("B-PER I-PER O B-LOC", "B-PER E-PER O S-LOC", {"scheme": "IOB2"}),
        ("B-PER I-PER O B-LOC", "B-PER E-PER [SEP] S-LOC", {}),
        ("B-PER I-PER O B-LOC", "I-PER B-PER O LOC", {}),
        ("B-PER I-PER O S-LOC", "B-PER I-PER O B-LOC", {}),
    ],
)
def test_strip_prefix_is_not_inferred_if_scheme_is_set_or_a_sequence_is_invalid(
    reference_tags, predicted_tags, options
):
    report = compute_inferred_report([reference_tags.split()], [predicted_tags.split()], **options)

    assert "strip_prefix" not in report.signature


# The valid sequences of each scheme for a single entity type, with one letter for each prefix.
VALID_PREFIX_PATTERNS = {
    "IOB2": "(O|BI*)*",
    "IOB1": "(O|I[IB]*)*",
    "IOBES": "(O|S|BI*E)*",
    "IOE2": "(O|I*E)*",
    "IOE1": "(O|[IE]*I)*",
}


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_strip_prefix_is_inferred_exactly_for_valid_sequences_with_span_ends(length):
    references = [["B-x"] + ["I-x"] * (length - 1)]
    for prefixes in map("".join, itertools.product("OBIES", repeat=length)):
        predictions = [[prefix if prefix == "O" else f"{prefix}-x" for prefix in prefixes]]
        has_span_ends = "E" in prefixes or "S" in prefixes
        is_valid = any(
            re.fullmatch(pattern, prefixes) for pattern in VALID_PREFIX_PATTERNS.values()
        )

        report = compute_inferred_report(references, predictions)

        assert ("strip_prefix" in report.signature) == (has_span_ends and is_valid), prefixes


@pytest.mark.parametrize("invalid_tag", ["S-PER", "E-LOC", "L-PER", "U-LOC", "PER", "[SEP]"])
def test_one_invalid_tag_never_raises_the_accuracy(invalid_tag):
    for seed in range(10):
        references, predictions = generate_noisy_tags(sequence_count=20, seed=seed)
        original_accuracy = compute_inferred_report(references, predictions)["accuracy"]
        predictions[seed][0] = invalid_tag

        assert compute_inferred_report(references, predictions)["accuracy"] <= original_accuracy


def test_truncated_predictions_can_be_valid_in_a_scheme():
    report = compute_inferred_report(
        [["B-PER", "B-LOC", "I-LOC"]], [["S-PER", "B-LOC"]], allow_truncated=True
    )

    assert report["accuracy"] == 2 / 3


def test_inference_ignores_predictions_at_masked_positions():
    label_names = ["O", "B-PER", "I-PER", "S-PER", "PER"]

    report = compute_inferred_report([[1, -100, -100]], [[1, 3, 4]], label_names=label_names)

    assert report["span_micro_f1"] == 1
    assert "strip_prefix" not in report.signature


def test_reports_of_all_systems_share_the_inferred_options():
    systems = {"iob2": [["I-PER", "I-PER"]], "iobes": [["B-PER", "E-PER"]]}
    corpus = enable_option_inference(seqmm.Corpus(references=[["B-PER", "I-PER"]], systems=systems))

    assert corpus.report("iob2").signature == corpus.report("iobes").signature
    assert "strip_prefix:yes" in corpus.report("iob2").signature


@pytest.mark.parametrize(
    "options",
    [{"mask_labels": ["PAD"]}, {"mask_labels": ["PAD"], "scheme": "IOB2"}, {"mask_labels": []}],
)
def test_options_of_a_method_take_part_in_inference(options, write_file):
    path = write_file("both.txt", "Ana B-PER S-PER\nran O O\nx PAD O\n")
    columns = {"reference_column": 2, "prediction_column": 3}

    report = seqmm.read_files(path, **columns).report(**options)

    assert report == seqmm.score_files(path, **columns, **options)
    assert ("span_micro_f1" in report) == bool(options["mask_labels"])


def test_corpus_notes_describe_the_input_even_if_it_cannot_be_scored(write_file):
    path = write_file("both.txt", "Ana B-PER S-PER\nran O O\nx PAD O\n")
    corpus = seqmm.read_files(path, reference_column=2, prediction_column=3)

    with pytest.raises(seqmm.InputError) as raised:
        corpus.report()

    assert raised.value.code == "padding_label"
    assert [note.code for note in corpus.notes] == ["input_description"]


def test_corpus_notes_include_the_inferred_options(write_file):
    corpus = seqmm.read_files(write_file("both.txt", "Ana B-PER S-PER\nran O O\n"))

    assert [note.code for note in corpus.notes] == ["input_description", "strip_prefix_inferred"]


def test_resolve_user_options_counts_nothing(monkeypatch):
    monkeypatch.delattr(CountAccumulator, "__init__")
    corpus = seqmm.Corpus(references=[["B-PER"]], systems={"a": [["S-PER"]]}, beta=2)

    user_options = resolve_user_options(enable_option_inference(corpus))

    assert user_options == {"beta": 2, "spans": True, "strip_prefix": True}


@pytest.mark.parametrize(
    ("tags", "expected_code", "expected_hint", "hinted_options"),
    [
        (["person", "person", "O", "art"], "unprefixed_labels", '`scheme="IO"`', {"scheme": "IO"}),
        (["PER-B", "PER-I", "O", "LOC-B"], "unprefixed_labels", "`suffix=True`", {"suffix": True}),
        ([1, 2, 0, 3], "missing_label_names", "`label_names`", {"label_names": LABEL_NAMES}),
    ],
)
def test_note_names_the_option_that_gives_span_scores(
    tags, expected_code, expected_hint, hinted_options
):
    report = compute_inferred_report([tags], [tags])
    span_report = compute_inferred_report([tags], [tags], **hinted_options)

    [note] = report.notes
    assert note.code == expected_code
    assert expected_hint in note
    assert span_report["span_support"] == 2
    assert not span_report.notes
    assert not compute_inferred_report([tags], [tags], spans=False).notes


def test_note_on_an_unprefixed_tag_has_its_position_before_masking():
    report = compute_inferred_report(
        [["O"], ["-100", "B-PER", "O"]], [["O"], ["O", "B-PER", "PER"]]
    )

    assert report.notes[0].startswith("There are no span scores. predictions[1][2]: ")


def test_type_with_only_invalid_spans_is_not_reported_as_unshared():
    report = compute_inferred_report(
        [["O", "B-DRUG", "I-DRUG"]], [["O", "I-DRUG", "I-DRUG"]], scheme="IOB2", mode="strict"
    )

    assert "reference_only_types" not in [note.code for note in report.notes]


@pytest.mark.parametrize("options", [{}, {"scheme": "IO"}])
def test_special_token_in_a_short_file_counts_as_outside(options, write_file):
    references = write_file("gold.txt", "Tolv B-PER\nleft O\nZib B-LOC\n")
    predictions = write_file("pred.txt", "Tolv B-PER\nleft [SEP]\nZib B-LOC\n")

    report = seqmm.score_files(references, predictions, **options)

    assert report["span_micro_f1"] == 1
    assert [warning.code for warning in report.warnings] == ["unprefixed_tag"]


@pytest.mark.parametrize("unprefixed_tag", ["</S>", "[SEP]", "0"])
@pytest.mark.parametrize(
    "options", [{}, {"scheme": "IOB2", "mode": "strict"}, {"strip_prefix": True}]
)
def test_unprefixed_predicted_tag_is_outside_with_a_warning(unprefixed_tag, options):
    references = [["B-PER"], ["B-PER", "O"]]
    predictions = [["B-PER"], ["B-PER", unprefixed_tag]]

    report = compute_inferred_report(references, predictions, **options)

    assert report["span_micro_f1"] == 1
    assert report["accuracy"] == 2 / 3
    [warning] = report.warnings
    assert repr(unprefixed_tag) in warning
    assert "sequence 2" in warning


def test_unprefixed_reference_tag_disables_spans_with_a_located_note():
    report = compute_inferred_report([["B-PER", "0"]], [["B-PER", "O"]])

    assert "span_micro_f1" not in report
    note = report.notes[0]
    assert note.code == "missing_tag_prefix"
    assert note.startswith("There are no span scores. references[0][1]: ")
    assert "'0'" in note


@pytest.mark.parametrize(
    ("reference_tags", "predicted_tags", "expected_code", "message_pattern"),
    [
        ("B-PER I-O", "B-PER I-O", "outside_as_type", "label_map"),
        ("B-ORG|B-PER I-ORG", "B-ORG I-ORG", "stacked_tags", r"references\[0\]\[0\]"),
        ("B-ORG I-ORG", "B-ORG O|B-PER", "stacked_tags", r"predictions\[0\]\[1\]"),
        ("B_PS I O", "B_PS O O", "untyped_tag", r"references\[0\]\[1\]"),
        ("B_PS I_PS O", "B_PS I O", "untyped_tag", r"predictions\[0\]\[1\]"),
        ("B-PER O", "NOUN VERB", "no_parsed_predictions", "'NOUN'"),
    ],
)
def test_report_raises_on_undecodable_tags_unless_spans_is_false(
    reference_tags, predicted_tags, expected_code, message_pattern
):
    references = [reference_tags.split()]
    predictions = [predicted_tags.split()]

    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        compute_inferred_report(references, predictions)

    assert raised.value.code == expected_code
    assert "span_micro_f1" not in compute_inferred_report(references, predictions, spans=False)


@pytest.mark.parametrize("padding_label", ["PAD", "[PAD]", "<pad>", "[CLS]", "[SEP]"])
@pytest.mark.slow
def test_padding_label_in_references_requires_mask_labels(padding_label, load_metric):
    label_names = ["A", "B", padding_label]
    inputs = {"references": [0, 2, 2, 2], "predictions": [1, 2, 2, 2], "label_names": label_names}

    for compute_scores in (seqmm.score, load_metric().compute):
        with pytest.raises(seqmm.InputError, match=r"references\[0\]\[1\].*mask_labels") as raised:
            compute_scores(**inputs)
        assert raised.value.code == "padding_label"
        assert compute_scores(**inputs, mask_labels=[padding_label])["accuracy"] == 0
        assert compute_scores(**inputs, mask_labels=[])["accuracy"] == 0.75

        # A padding label among the predictions is an ordinary mistake.
        scores = compute_scores(references=[0, 1], predictions=[0, 2], label_names=label_names)
        assert scores["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("tags", "has_span_scores"),
    [("DET NOUN", False), ("U L O", False), ("B I O", True), ("O O", True)],
)
def test_spans_is_inferred_only_for_span_tags(tags, has_span_scores):
    report = compute_inferred_report([tags.split()], [tags.split()])

    assert ("span_micro_f1" in report) == has_span_scores
    assert not report.notes


def test_notes_suggest_label_map_if_both_roles_have_unshared_types():
    report = compute_inferred_report([["B-PER", "B-LOC"]], [["B-PER", "B-GPE"]])

    assert report.notes[:2] == (
        "Only the references have 'LOC'. `label_map` can rename or drop types.",
        "Only the predictions have 'GPE'. `label_map` can rename or drop types.",
    )


def test_notes_do_not_suggest_label_map_for_a_missed_or_spurious_type():
    two_types = [["B-PER", "B-LOC"]]
    one_type = [["B-PER", "O"]]

    missed_type_notes = compute_inferred_report(two_types, one_type).notes
    spurious_type_notes = compute_inferred_report(one_type, two_types).notes

    assert missed_type_notes[0] == "Only the references have 'LOC'."
    assert "label_map" not in " ".join(spurious_type_notes)


TOKENS = ["Ana", "😀", "saw", "北京", "Rome"]
TEXT = " ".join(TOKENS)
IOB2_TAGS = ["O", "B-x", "I-x", "B-y", "I-y"]
IRREGULAR_TAGS = [*IOB2_TAGS, "S-x", "E-y", "L-x", "[SEP]", "x", "I", "B-x|B-y"]

offset_spans = st.builds(
    lambda start, length, span_type: (start, min(start + length, len(TEXT)), span_type),
    st.integers(0, len(TEXT) - 1),
    st.integers(1, 5),
    st.sampled_from("xy"),
)
mentions = st.tuples(st.sampled_from(TOKENS), st.sampled_from("xy"))
nonempty_offset_rows = st.lists(offset_spans, min_size=1, max_size=3)
span_rows = st.one_of(
    st.lists(offset_spans, max_size=3),
    st.lists(mentions, max_size=3),
    st.lists(mentions, max_size=3).map(repr),
)
iob2_rows = st.lists(st.sampled_from(IOB2_TAGS), min_size=len(TOKENS), max_size=len(TOKENS))
irregular_rows = st.lists(
    st.sampled_from(IRREGULAR_TAGS), min_size=len(TOKENS), max_size=len(TOKENS)
)


def build_inferred_corpus(references, predictions):
    """Return a corpus whose rows all have `TEXT`, with each row's index in the column "row"."""
    row_count = len(references)
    corpus = seqmm.Corpus(
        references=references,
        systems={"a": predictions},
        tokens=[TOKENS] * row_count,
        texts=[TEXT] * row_count,
        columns={"row": list(range(row_count))},
        token_offsets="neither",
    )
    return enable_option_inference(corpus)


@given(st.lists(irregular_rows, min_size=1) | st.lists(span_rows, min_size=1))
def test_references_as_predictions_score_one_or_raise_a_reference_error(rows):
    try:
        report = build_inferred_corpus(rows, rows).report(zero_division=1)
    except seqmm.InputError as error:
        assert str(error).startswith("references[")
    else:
        assert {value for key, value in report.items() if key.endswith("f1")} == {1}


def get_first_row_counts(corpus):
    scores = corpus.by("row")["0"].to_dict()
    return {key: value for key, value in scores.items() if key.endswith(("tp", "fp", "fn"))}


def has_note_on_interpretation(corpus):
    """Return whether a note says that the input as a whole was interpreted differently."""
    unrelated_codes = {"reference_only_types", "prediction_only_types", "whitespace_trimmed"}
    return any(note.code not in unrelated_codes for note in corpus.report().notes)


@given(
    st.tuples(*[iob2_rows] * 4, irregular_rows) | st.tuples(*[nonempty_offset_rows] * 4, span_rows)
)
def test_one_prediction_row_does_not_change_the_counts_of_another_without_a_note(rows):
    *references, first_prediction, second_prediction, replacement = rows
    try:
        original = build_inferred_corpus(references, [first_prediction, second_prediction])
        modified = build_inferred_corpus(references, [first_prediction, replacement])
        has_note = has_note_on_interpretation(original) or has_note_on_interpretation(modified)
        original_counts = get_first_row_counts(original)
        modified_counts = get_first_row_counts(modified)
    except seqmm.InputError:
        return

    assert has_note or original_counts.items() <= modified_counts.items()
