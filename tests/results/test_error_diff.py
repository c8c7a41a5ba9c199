"""`Corpus.diff_errors`, against set differences of seqeval's spans."""

import csv
import json
import random
from collections import Counter

import pytest

import seqmm
from tests.support.oracles import convert_tags_to_offsets, decode_with_seqeval, read_conll_column
from tests.support.samples import (
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    corrupt_tags,
    generate_noisy_tags,
)

# Against SAMPLE_PREDICTIONS, this system loses "Ana Silva", finds "Rome", drops the spurious "It",
# adds the spurious "rained", and makes another mistake on "New York".
NEW_PREDICTIONS = [["O", "O", "O", "B-LOC"], ["O", "B-ORG"], ["O", "O", "O", "O", "O"]]


@pytest.fixture
def sample_corpus():
    systems = {"old": SAMPLE_PREDICTIONS, "new": NEW_PREDICTIONS}
    return seqmm.Corpus(references=SAMPLE_REFERENCES, systems=systems, tokens=SAMPLE_TOKENS)


def diff_lists(references, old, new, **keywords):
    corpus = seqmm.Corpus(references=references, systems={"old": old, "new": new}, **keywords)
    return corpus.diff_errors("old", "new")


def list_kinds_and_texts(mistakes):
    return [(mistake.kind, mistake.text) for mistake in mistakes]


def collect_spans(rows):
    """Return seqeval's spans as a set of (row index, start, end, type)."""
    spans = set()
    for row_index, tags in enumerate(rows):
        for span_type, first_index, last_index in decode_with_seqeval(tags):
            spans.add((row_index, first_index, last_index + 1, span_type))
    return spans


def collect_role_spans(mistakes, role):
    """Return the spans of `role` in the form of `collect_spans`, in order."""
    return [
        (record["sequence"], record[f"{role}_start"], record[f"{role}_end"], record[role])
        for record in mistakes.records()
        if record[role] is not None
    ]


def assert_equals_set_difference(mistakes, references, other_tags, all_mistakes):
    """Check the `mistakes` that are a system's `all_mistakes` minus those of `other_tags`."""
    other_spans = collect_spans(other_tags)
    incorrect_references = set(collect_role_spans(all_mistakes, "reference"))
    spurious_spans = set(collect_role_spans(all_mistakes.filter(kinds="spurious"), "prediction"))

    expected_references = collect_spans(references) & other_spans & incorrect_references
    assert sorted(collect_role_spans(mistakes, "reference")) == sorted(expected_references)
    actual_spurious = collect_role_spans(mistakes.filter(kinds="spurious"), "prediction")
    assert sorted(actual_spurious) == sorted(spurious_spans - other_spans)


def assert_matches_oracle(corpus, references, old, new):
    diff = corpus.diff_errors()
    old_correct = collect_spans(references) & collect_spans(old)
    new_correct = collect_spans(references) & collect_spans(new)
    assert set(collect_role_spans(diff.regressed, "reference")) == old_correct - new_correct
    assert set(collect_role_spans(diff.fixed, "reference")) == new_correct - old_correct
    assert_equals_set_difference(diff.regressed, references, old, corpus.errors(diff.new))
    assert_equals_set_difference(diff.fixed, references, new, corpus.errors(diff.old))
    regressed_by_type = Counter(span_type for *_, span_type in old_correct - new_correct)
    assert Counter({name: row.regressed for name, row in diff.counts.items()}) == regressed_by_type


def generate_systems(seed):
    references, old = generate_noisy_tags(60, seed)
    return references, old, corrupt_tags(old, random.Random(seed + 1000), noise=0.3)


def test_diff_lists_the_mistakes_that_only_one_system_makes(sample_corpus):
    diff = sample_corpus.diff_errors("old", "new")
    assert list_kinds_and_texts(diff.regressed) == [("missed", "Ana Silva"), ("spurious", "rained")]
    assert list_kinds_and_texts(diff.fixed) == [("wrong_type", "Rome"), ("spurious", "It")]


def test_diff_counts_references_and_spurious_spans_by_type(sample_corpus):
    diff = sample_corpus.diff_errors("old", "new")
    assert diff.counts == {
        "LOC": seqmm.ChangeCounts(regressed=0, fixed=1, spurious_added=0, spurious_removed=1),
        "ORG": seqmm.ChangeCounts(regressed=0, fixed=0, spurious_added=1, spurious_removed=0),
        "PER": seqmm.ChangeCounts(regressed=1, fixed=0, spurious_added=0, spurious_removed=0),
    }
    assert diff.total == seqmm.ChangeCounts(1, 1, 1, 1)


def test_exchanging_the_systems_exchanges_the_lists(sample_corpus):
    forward = sample_corpus.diff_errors("old", "new")
    backward = sample_corpus.diff_errors("new", "old")
    assert list(backward.regressed) == list(forward.fixed)
    assert list(backward.fixed) == list(forward.regressed)


def test_system_has_no_changes_against_itself(sample_corpus):
    diff = sample_corpus.diff_errors("old", "old")
    assert diff.total == seqmm.ChangeCounts(0, 0, 0, 0)
    assert diff.records() == []
    assert "all 0 0 0 0" in " ".join(diff.render().split())


def test_perfect_system_fixes_every_mistake(sample_corpus):
    diff = diff_lists(
        SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, tokens=SAMPLE_TOKENS
    )
    assert not diff.regressed
    assert list(diff.fixed) == list(sample_corpus.errors("old"))


@pytest.mark.parametrize("seed", range(10))
def test_span_diff_equals_set_differences_on_random_tags(seed):
    references, old, new = generate_systems(seed)
    corpus = seqmm.Corpus(references=references, systems={"old": old, "new": new})
    assert_matches_oracle(corpus, references, old, new)


@pytest.mark.parametrize("seed", range(5))
def test_token_diff_equals_a_loop_over_random_tags(seed):
    references, old, new = generate_systems(seed)
    expected = []
    for row_index, rows in enumerate(zip(references, old, new, strict=True)):
        for position, (reference, old_tag, new_tag) in enumerate(zip(*rows, strict=True)):
            if old_tag == reference != new_tag:
                expected.append((row_index, position, position + 1, reference))

    diff = diff_lists(references, old, new, spans=False)

    assert collect_role_spans(diff.regressed, "reference") == expected
    assert diff.total.regressed == len(expected)
    assert diff.total.spurious_added == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("offset_systems", [["old"], ["new"], ["old", "new"]], ids="+".join)
def test_diff_is_the_same_for_tags_and_for_character_offsets(seed, offset_systems):
    references, old, new = generate_systems(seed)
    tokens = [[f"w{position}" for position in range(len(row))] for row in references]
    texts = ["  ".join(row) for row in tokens]
    systems = {"old": old, "new": new}
    for name in offset_systems:
        systems[name] = convert_tags_to_offsets(systems[name], tokens, texts)
    expected = diff_lists(references, old, new)

    diff = diff_lists(references, systems["old"], systems["new"], tokens=tokens, texts=texts)

    assert diff.counts == expected.counts


def test_diff_is_the_same_for_tags_and_for_token_offsets():
    references, old, new = generate_systems(seed=0)
    tokens = [[f"w{position}" for position in range(len(row))] for row in references]
    token_spans = [[] for _ in new]
    for row_index, *span in sorted(collect_spans(new)):
        token_spans[row_index].append(tuple(span))

    diff = diff_lists(references, old, token_spans, tokens=tokens, token_offsets="predictions")

    assert diff.counts == diff_lists(references, old, new).counts


def test_diff_compares_systems_with_different_tokenizations(write_file):
    corpus = seqmm.read_files(
        write_file("references", "do AUX\nn't PART\ngo VERB\nhome NOUN\n"),
        write_file("old", "don't AUX\ngo VERB\nhome NOUN\n"),
        write_file("new", "do AUX\nn't PART\ngo NOUN\nhome NOUN\n"),
        align_tokens=True,
    )
    diff = corpus.diff_errors()
    assert [mistake.reference_text for mistake in diff.regressed] == ["go"]
    assert [mistake.reference_text for mistake in diff.fixed] == ["do", "n't"]


def test_masked_positions_do_not_shift_the_spans_of_a_mixed_diff():
    diff = diff_lists(
        references=[["PAD", "O", "O", "B-LOC"]],
        old=[["O", "B-PER", "O", "B-LOC"]],
        new=[[(4, 7, "PER")]],
        tokens=[["<s>", "Ana", "saw", "Rome"]],
        mask_labels=["PAD"],
    )
    assert list_kinds_and_texts(diff.regressed) == [("missed", "Rome")]
    assert not diff.fixed


def test_prediction_that_both_systems_make_has_not_regressed_when_it_becomes_spurious():
    # Only the old system has (0, 2) paired with the reference, because the new one finds it.
    diff = diff_lists([[(0, 4, "X")]], [[(0, 2, "X")]], [[(0, 2, "X"), (0, 4, "X")]])
    assert not diff.regressed
    assert [mistake.kind for mistake in diff.fixed] == ["wrong_boundary"]


@pytest.mark.parametrize(
    ("reference_count", "old_count", "new_count", "expected"),
    [
        (2, 2, 1, seqmm.ChangeCounts(1, 0, 0, 0)),
        (1, 1, 3, seqmm.ChangeCounts(0, 0, 2, 0)),
        (1, 3, 2, seqmm.ChangeCounts(0, 0, 0, 1)),
        (2, 1, 3, seqmm.ChangeCounts(0, 1, 1, 0)),
    ],
)
def test_repeated_mentions_are_compared_as_multisets(
    reference_count, old_count, new_count, expected
):
    mention = {"text": "Ana", "type": "PER"}
    diff = diff_lists(
        [[mention] * reference_count], [[mention] * old_count], [[mention] * new_count]
    )
    assert diff.total == expected


def sample_nested_spans(rng):
    """Return rows of spans that may overlap or be repeated."""
    candidates = [(0, 1, "A"), (0, 3, "A"), (0, 3, "B"), (2, 5, "A"), (2, 3, "B"), (4, 5, "B")]
    return [rng.choices(candidates, k=rng.randrange(5)) for _ in range(40)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("ignore_offsets", [False, True], ids=["by offsets", "by text"])
def test_diff_of_nested_spans_equals_multiset_differences(seed, ignore_offsets):
    rng = random.Random(seed)
    references, old, new = [sample_nested_spans(rng) for _ in range(3)]
    regressed_count = 0
    fixed_count = 0
    max_added_count = 0
    for rows in zip(references, old, new, strict=True):
        reference_spans, old_spans, new_spans = map(Counter, rows)
        regressed_count += ((reference_spans & old_spans) - new_spans).total()
        fixed_count += ((reference_spans & new_spans) - old_spans).total()
        max_added_count += (new_spans - (reference_spans | old_spans)).total()

    diff = diff_lists(references, old, new, texts=["a b c"] * 40, ignore_offsets=ignore_offsets)

    assert diff.total.regressed == regressed_count
    assert diff.total.fixed == fixed_count
    assert 0 < diff.total.spurious_added <= max_added_count


def test_mentions_are_identified_by_text_and_not_by_order():
    ana, rome, saw = [{"text": text, "type": "X"} for text in ("Ana", "Rome", "saw")]
    other = {"text": "Oslo", "type": "X"}
    diff = diff_lists([[ana]], [[ana, rome, saw]], [[other, saw]], texts=["Ana saw Rome"])
    assert list_kinds_and_texts(diff.regressed) == [("missed", "Ana"), ("spurious", "Oslo")]
    assert list_kinds_and_texts(diff.fixed) == [("spurious", "Rome")]


def test_normalized_mentions_are_the_same_mistake_in_both_systems():
    references = [[{"text": "Ana", "type": "X"}]]
    old = [[{"text": "Ana", "type": "X"}, {"text": "rome", "type": "X"}]]
    new = [[{"text": "ANA", "type": "X"}, {"text": "Rome", "type": "X"}]]
    assert diff_lists(references, old, new, normalize_mentions=True).records() == []
    assert diff_lists(references, old, new).total == seqmm.ChangeCounts(1, 0, 2, 1)


def test_tags_are_compared_with_mentions_by_text():
    mentions = [[{"text": "Rome", "type": "LOC"}], [{"text": "It", "type": "LOC"}], []]
    diff = diff_lists(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, mentions, tokens=SAMPLE_TOKENS)
    assert list_kinds_and_texts(diff.regressed) == [("missed", "Ana Silva")]
    assert list_kinds_and_texts(diff.fixed) == [("wrong_type", "Rome")]


def test_token_diff_raises_on_a_system_without_tags():
    with pytest.raises(seqmm.InputError, match="'new'") as error:
        diff_lists([["B-PER"]], [["O"]], [[(0, 3, "PER")]], tokens=[["Ana"]], spans=False)
    assert error.value.code == "token_diff_requires_tags"


def test_filter_accepts_a_type_that_only_one_system_predicts(sample_corpus):
    diff = sample_corpus.diff_errors("old", "new").filter(types=iter(["ORG"]))
    assert list_kinds_and_texts(diff.regressed) == [("spurious", "rained")]
    assert not diff.fixed
    assert list(diff.counts) == ["ORG"]


def test_kinds_argument_filters_both_lists(sample_corpus):
    diff = sample_corpus.diff_errors("old", "new", kinds=["spurious"])
    assert diff.total == seqmm.ChangeCounts(0, 0, 1, 1)


def test_with_context_applies_to_both_lists(sample_corpus):
    diff = sample_corpus.diff_errors("old", "new").with_context(1)
    assert diff.regressed[0].after == " saw"
    assert diff.fixed[0].before == "saw "


@pytest.mark.parametrize("output_format", ["table", "markdown", "latex", "html"])
def test_each_document_format_has_the_counts_and_both_lists(sample_corpus, output_format):
    text = sample_corpus.diff_errors("old", "new").render(output_format, top=1)
    assert "Changes from old to new" in text
    assert "Regressed: 2 mistakes that only new makes" in text
    assert "Fixed: 2 mistakes that only old makes" in text
    assert "Fixed most frequently" in text


def test_limit_of_zero_leaves_only_the_counts(sample_corpus):
    [table] = sample_corpus.diff_errors("old", "new").to_document(limit=0).tables
    assert table.title == "Changes from old to new"


def test_csv_has_the_change_of_each_mistake(sample_corpus):
    text = sample_corpus.diff_errors("old", "new").render("csv", limit=1)
    rows = [(row["change"], row["text"]) for row in csv.DictReader(text.splitlines())]
    assert rows == [("regressed", "Ana Silva"), ("fixed", "Rome")]


def test_mistakes_carry_the_id_of_their_record(write_file):
    def write_records(name, span_rows, step=1):
        records = [
            {"id": record_id, "text": "Ana left", "spans": spans}
            for record_id, spans in zip(["a7", "b8"], span_rows, strict=True)
        ]
        return write_file(name, "\n".join(map(json.dumps, records[::step])))

    found = [[0, 3, "PER"]]
    corpus = seqmm.read_files(
        write_records("references.jsonl", [found, found]),
        write_records("old.jsonl", [[], found]),
        write_records("new.jsonl", [found, []], step=-1),
    )
    diff = corpus.diff_errors()

    assert diff.regressed[0].record_id == "b8"
    assert diff.fixed[0].record_id == "a7"
    assert corpus.errors()[0].record_id == "a7"
    assert "b8" in diff.render()


def test_wnut_diff_equals_set_differences(shared_data_directory):
    directory = shared_data_directory / "wnut17"
    names = ("emerging.test.annotated", "submissions/arcada", "submissions/uh_ritual")
    paths = [directory / name for name in names]
    corpus = seqmm.read_files(*paths)

    assert_matches_oracle(corpus, *map(read_conll_column, paths))
    assert corpus.diff_errors().total.regressed == 90
    assert corpus.diff_errors().total.fixed == 72
