"""`seqmm.compare_corpora` and `Corpus.compare(by=...)`, against seqeval and plain comparisons."""

import csv
import math
import random
import statistics

import pytest
import seqeval.metrics

import seqmm
from tests.support.oracles import read_conll_column
from tests.support.samples import corrupt_tags, generate_noisy_tags

RUNS = {"base": ["base1", "base2", "base3"], "new": ["new1", "new2", "new3"]}
NOISE_BY_MODEL = {"base": 0.4, "new": 0.1}


def generate_dataset(sequence_count, seed):
    """Return references, and the predictions of each system in `RUNS`."""
    references, _ = generate_noisy_tags(sequence_count, seed)
    rng = random.Random(seed + 100)
    systems = {}
    for model, system_names in RUNS.items():
        for name in system_names:
            systems[name] = corrupt_tags(references, rng, NOISE_BY_MODEL[model])
    return references, systems


def rename_type(rows, old_type, new_type):
    return [[tag.replace(old_type, new_type) for tag in row] for row in rows]


def select_rows(rows, values, selected_value):
    return [row for row, value in zip(rows, values, strict=True) if value == selected_value]


def build_corpus(**systems):
    return seqmm.Corpus(references=[["A"], ["A"]], systems=systems)


CORRECT = [["A"], ["A"]]
HALF_CORRECT = [["A"], ["B"]]


@pytest.fixture(scope="module")
def datasets():
    """Two datasets of different sizes and with different label sets."""
    references, systems = generate_dataset(30, seed=1)
    renamed_systems = {name: rename_type(rows, "LOC", "GENE") for name, rows in systems.items()}
    renamed_dataset = (rename_type(references, "LOC", "GENE"), renamed_systems)
    return {"news": generate_dataset(90, seed=0), "biology": renamed_dataset}


@pytest.fixture(scope="module")
def corpora(datasets):
    return {
        name: seqmm.Corpus(references=references, systems=systems)
        for name, (references, systems) in datasets.items()
    }


@pytest.fixture(scope="module")
def table(corpora):
    return seqmm.compare_corpora(corpora, runs=RUNS)


def test_each_dataset_has_the_result_of_a_separate_comparison(table, corpora):
    results = table.to_dict()
    assert list(results) == ["news", "biology", "mean"]
    for name, corpus in corpora.items():
        assert results[name] == corpus.compare(runs=RUNS).to_dict()


def test_mean_is_unweighted_and_its_deviation_is_over_runs(table, datasets):
    def compute_run_mean(system_name):
        return statistics.mean(
            seqeval.metrics.f1_score(references, systems[system_name])
            for references, systems in datasets.values()
        )

    base_means = list(map(compute_run_mean, RUNS["base"]))
    new_means = list(map(compute_run_mean, RUNS["new"]))

    assert table.to_dict()["mean"]["new"] == pytest.approx(
        {
            "score": statistics.mean(new_means),
            "delta": statistics.mean(new_means) - statistics.mean(base_means),
            "sd": statistics.stdev(new_means),
            "runs": 3,
        }
    )


def test_table_cells_have_deviations_and_significance_markers(table):
    [display_table] = table.to_document(digits=1).tables
    news = table.comparisons["news"].systems["new"]
    mean = table.means["span_micro_f1"]["new"]
    [[_, new_row]] = display_table.row_groups

    assert display_table.header == ["system", "runs", "news", "biology", "mean"]
    assert new_row[2] == f"{100 * news.score:.1f} ± {100 * news.sd:.1f}‡"
    assert new_row[4] == f"{100 * mean.score:.1f} ± {100 * mean.sd:.1f}"
    assert sorted(display_table.bold_cells) == [(1, 2), (1, 3), (1, 4)]


def test_latex_has_one_table_with_a_caption(table):
    latex = table.render("latex")
    assert latex.count(r"\begin{table}") == 1
    assert "system & runs & news & biology & mean" in latex
    assert "the mean is not tested" in latex


def test_csv_has_a_row_for_each_dataset_and_system(table):
    rows = list(csv.DictReader(table.render("csv").splitlines()))
    assert [row["dataset"] for row in rows] == ["news"] * 2 + ["biology"] * 2 + ["mean"] * 2
    assert float(rows[-1]["score"]) == pytest.approx(
        table.means[table.metric]["new"].score, abs=1e-4
    )
    assert rows[-1]["p_value"] == ""


def test_several_metrics_give_a_table_each(corpora):
    metrics = ["span_micro_f1", "accuracy"]
    table = seqmm.compare_corpora(corpora, metrics, runs=RUNS)
    assert [part.title for part in table.to_document().tables] == [
        "span_micro_f1 in percent",
        "accuracy in percent",
    ]
    assert list(table.to_json_dict()) == metrics
    assert table.records()[-1]["accuracy"] == table.means["accuracy"]["new"].score


def test_plot_has_a_panel_for_each_dataset(table):
    labels = [axes.get_xlabel() for axes in table.plot().axes]
    assert labels == [f"{name}: span_micro_f1 (%), 95% interval" for name in ("news", "biology")]


def test_systems_are_matched_by_name_in_any_order():
    corpora = {
        "first": build_corpus(old=HALF_CORRECT, new=CORRECT),
        "second": build_corpus(new=CORRECT, old=HALF_CORRECT),
    }
    results = seqmm.compare_corpora(corpora).to_dict()
    assert results["second"] == results["first"]
    assert results["mean"] == {"old": {"score": 0.5, "delta": 0}, "new": {"score": 1, "delta": 0.5}}


def test_list_of_run_names_matches_systems_by_position():
    corpora = {
        "first": build_corpus(a=HALF_CORRECT, b=CORRECT),
        "second": build_corpus(c=HALF_CORRECT, d=HALF_CORRECT),
    }
    means = seqmm.compare_corpora(corpora, runs=["old", None]).means["accuracy"]
    assert {name: mean.score for name, mean in means.items()} == {"old": 0.5, "b": 0.75}


@pytest.mark.parametrize(
    ("second_systems", "keywords", "code", "expected_text"),
    [
        ({"old": CORRECT, "other": CORRECT}, {}, "dataset_systems_differ", "'other'"),
        (
            {"new": CORRECT, "old": CORRECT},
            {"runs": ["x", "y"]},
            "dataset_system_order_differs",
            "'new' is system 1 in 'second'",
        ),
        ({"old": CORRECT}, {"runs": ["x", "y"]}, "run_name_count_mismatch", "Dataset 'second'"),
        ({"old": CORRECT}, {"runs": {"x": ["old", "new"]}}, "unknown_system", "Dataset 'second'"),
        (
            {"old": CORRECT, "new": CORRECT},
            {"metric": "label/B/f1"},
            "unknown_metric",
            "Dataset 'second'",
        ),
    ],
)
def test_compare_corpora_raises_on_datasets_that_differ(
    second_systems, keywords, code, expected_text
):
    corpora = {
        "first": build_corpus(old=HALF_CORRECT, new=CORRECT),
        "second": build_corpus(**second_systems),
    }
    with pytest.raises(seqmm.InputError, match=expected_text) as error:
        seqmm.compare_corpora(corpora, **keywords)
    assert error.value.code == code


def test_compare_corpora_raises_on_different_default_metrics():
    tags = [["B-PER"], ["O"]]
    corpora = {
        "pos": build_corpus(old=HALF_CORRECT, new=CORRECT),
        "ner": seqmm.Corpus(references=tags, systems={"old": tags, "new": tags}),
    }
    with pytest.raises(seqmm.InputError, match="span_micro_f1 in 'ner'") as error:
        seqmm.compare_corpora(corpora)
    assert error.value.code == "ambiguous_metric"
    assert seqmm.compare_corpora(corpora, "accuracy").means["accuracy"]["old"].score == 0.75


@pytest.mark.parametrize(
    ("names", "code"), [([], "no_corpora"), (["news", "mean"], "reserved_dataset_name")]
)
def test_compare_corpora_raises_on_invalid_dataset_names(names, code):
    corpus = build_corpus(old=HALF_CORRECT, new=CORRECT)
    with pytest.raises(seqmm.InputError) as error:
        seqmm.compare_corpora(dict.fromkeys(names, corpus))
    assert error.value.code == code


def test_dataset_may_have_the_name_of_another_column():
    corpus = build_corpus(old=HALF_CORRECT, new=CORRECT)
    [table] = seqmm.compare_corpora({"system": corpus}).to_document().tables
    assert table.row_groups == [[("old", "50.00", "50.00"), ("new", "100.00", "100.00")]]


def test_signature_names_each_dataset_if_their_options_differ():
    systems = {"old": HALF_CORRECT, "new": CORRECT}
    corpora = {
        "first": seqmm.Corpus(references=CORRECT, systems=systems),
        "second": seqmm.Corpus(references=CORRECT, systems=systems, zero_division=1),
    }
    first, second = [corpus.compare().signature for corpus in corpora.values()]
    assert seqmm.compare_corpora(corpora).signature == f"first: {first}; second: {second}"


def test_each_warning_is_emitted_once_with_its_dataset_and_system():
    corpus = seqmm.Corpus(
        references=[["A", "A"], ["A"]], systems={"old": [["A"], ["A"]], "new": [["A", "A"], ["A"]]}
    )
    with pytest.warns(seqmm.ScoreWarning) as caught:
        seqmm.compare_corpora({"news": corpus}, allow_truncated=True)
    [warning] = caught
    assert str(warning.message).startswith("news: old: ")


@pytest.mark.parametrize("runs", [None, RUNS], ids=["single runs", "several runs"])
@pytest.mark.parametrize("groups", [None, "document"])
@pytest.mark.parametrize("sequence_count", [60, 2400], ids=["small", "more rows than buckets"])
def test_comparison_by_column_equals_that_of_separate_corpora(sequence_count, groups, runs):
    references, systems = generate_dataset(sequence_count, seed=2)
    rng = random.Random(0)
    languages = rng.choices(["de", "en"], [1, 9], k=sequence_count)
    documents = [rng.randrange(12) for _ in references]
    corpora = {
        language: seqmm.Corpus(
            references=select_rows(references, languages, language),
            systems={
                name: select_rows(rows, languages, language) for name, rows in systems.items()
            },
            columns={"document": select_rows(documents, languages, language)},
        )
        for language in ("de", "en")
    }
    columns = {"language": languages, "document": documents}
    corpus = seqmm.Corpus(references=references, systems=systems, columns=columns)
    keywords = {"metric": ["span_macro_f1", "accuracy"], "runs": runs, "groups": groups}

    table = corpus.compare(by="language", resamples=200, **keywords)

    expected = seqmm.compare_corpora(corpora, resamples=200, **keywords)
    for record, expected_record in zip(table.records(), expected.records(), strict=True):
        assert record == pytest.approx(expected_record)


@pytest.fixture
def multilingual_corpus():
    """A corpus with no entity in French, and a single sentence in German."""
    references = [["B-PER"], ["B-LOC"], ["B-PER"], ["O"], ["O"]]
    old = [["B-PER"], ["O"], ["O"], ["O"], ["O"]]
    columns = {"language": ["en", "en", "de", "fr", "fr"]}
    return seqmm.Corpus(
        references=references, systems={"old": old, "new": references}, columns=columns
    )


def test_slice_without_spans_is_omitted_from_the_mean_with_a_warning(multilingual_corpus):
    with pytest.warns(seqmm.ScoreWarning, match="span_micro_f1 is undefined in 'fr'"):
        table = multilingual_corpus.compare(["span_micro_f1", "accuracy"], by="language")
    assert list(table.to_dict()) == ["de", "en", "mean"]
    assert list(table.to_dict("accuracy")) == ["de", "en", "fr", "mean"]
    assert table.means["span_micro_f1"]["new"].score == 1
    slice_mean = multilingual_corpus.by("language", "old", spans=True).mean["span_micro_f1"]
    assert table.means["span_micro_f1"]["old"].score == pytest.approx(slice_mean)


def test_slice_without_the_type_is_omitted_from_the_table(multilingual_corpus):
    with pytest.warns(seqmm.ScoreWarning, match="undefined in 'de', 'fr'"):
        table = multilingual_corpus.compare("span/LOC/f1", by="language")
    assert list(table.comparisons) == ["en"]


def test_slice_of_one_sequence_has_scores_without_a_test(multilingual_corpus):
    table = multilingual_corpus.compare("accuracy", by="language")
    german = table.comparisons["de"].systems["new"]
    assert german.delta == 1
    assert math.isnan(german.p_value)
    assert [note[:4] for note in table.notes if note.code == "single_group"] == ["de: "]


def test_comparison_by_sentence_length_uses_the_bins_of_slices(multilingual_corpus):
    assert list(multilingual_corpus.compare(by="sentence_length").comparisons) == ["1-10"]


@pytest.mark.parametrize("name", ["pos", "span_length", "seen"])
def test_comparison_by_column_raises_on_slices_of_tokens(name):
    tags = [["B-PER", "O"], ["O", "O"]]
    corpus = seqmm.Corpus(
        references=tags, systems={"old": tags, "new": tags}, columns={"pos": [["N", "V"]] * 2}
    )
    with pytest.raises(seqmm.InputError, match=name) as error:
        corpus.compare(by=name)
    assert error.value.code == "comparison_requires_row_slices"


def test_comparison_by_column_raises_if_no_slice_has_the_metric():
    tags = [["O"], ["O"]]
    corpus = seqmm.Corpus(
        references=tags, systems={"old": tags, "new": tags}, columns={"language": ["de", "en"]}
    )
    with pytest.raises(seqmm.InputError, match="span_micro_f1") as error:
        corpus.compare("span_micro_f1", by="language")
    assert error.value.code == "metric_undefined"


def test_table_over_public_corpora_equals_seqeval(shared_data_directory):
    directory = shared_data_directory / "wnut17"
    names = ("emerging.test.annotated", "submissions/arcada", "submissions/uh_ritual")
    paths = [directory / name for name in names]
    references, arcada, uh_ritual = map(read_conll_column, paths)
    halves = ["first"] * 600 + ["second"] * (len(references) - 600)
    systems = {"arcada": arcada, "uh_ritual": uh_ritual}
    corpus = seqmm.Corpus(references=references, systems=systems, columns={"half": halves})
    half_scores = [
        seqeval.metrics.f1_score(
            select_rows(references, halves, half), select_rows(uh_ritual, halves, half)
        )
        for half in ("first", "second")
    ]
    weibo_path = next((shared_data_directory / "zh-weibo").glob("*.test"))
    corpora = {"wnut": seqmm.read_files(*paths), "weibo": seqmm.read_files(*[weibo_path] * 3)}

    by_half = corpus.compare(by="half").to_dict()
    by_corpus = seqmm.compare_corpora(corpora, runs=["old", "new"]).to_dict()

    assert by_half["first"]["uh_ritual"]["score"] == pytest.approx(half_scores[0])
    assert by_half["mean"]["uh_ritual"]["score"] == pytest.approx(statistics.mean(half_scores))
    wnut_score = seqeval.metrics.f1_score(references, uh_ritual)
    assert by_corpus["mean"]["new"]["score"] == pytest.approx((wnut_score + 1) / 2)
