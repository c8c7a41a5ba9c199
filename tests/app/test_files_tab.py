"""How the "Files" tab reads uploads, without a browser."""

import csv
import json
import re
import shutil
from base64 import b64decode
from collections import Counter
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from seqmm import InputError
from seqmm.app import limits
from seqmm.app.control_labels import NoticeTranslator
from seqmm.app.files_tab import load_uploaded_corpus
from seqmm.app.presenter import ResultPresenter, ViewSelection
from tests.app.helpers import extract_text, run_code, write_brat_directory
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, format_conll

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning"),  # The page displays them.
]


@pytest.fixture
def reference_directory(tmp_path):
    return write_brat_directory(tmp_path / "reference", span_count=2)


@pytest.fixture
def prediction_directory(tmp_path):
    return write_brat_directory(tmp_path / "prediction", span_count=1)


@pytest.fixture
def flat_reference_archive(tmp_path, reference_directory):
    """A .zip file that has the reference documents at its root."""
    return shutil.make_archive(tmp_path / "flat", "zip", reference_directory)


def load_uploads(references, systems=(), train=(), **settings):
    uploads = {"references": references, "systems": systems, "train": train}
    values = {box: [str(path) for path in paths] for box, paths in uploads.items()}
    return load_uploaded_corpus(values | settings)


def build_presenter(loaded):
    return ResultPresenter(loaded, NoticeTranslator("files", keywords=()))


def render_panels(loaded, view):
    return build_presenter(loaded).render_panels(view)


def extract_download(panel_html, file_name):
    link = re.search(rf'download="{re.escape(file_name)}" href="[^,]*,(.*?)"', panel_html)
    return b64decode(link[1]).decode()


def extract_csv_records(panel_html, file_name):
    return list(csv.DictReader(extract_download(panel_html, file_name).splitlines()))


def run_snippet(panels, working_directory):
    _, _, snippet_html = panels.python.partition("</h3>")
    return run_code(extract_text(snippet_html), working_directory)


def assert_brat_recalls(corpus, expected_recalls):
    recalls = {system: corpus.report(system)["span_micro_recall"] for system in corpus.systems}
    assert recalls == expected_recalls
    assert corpus.errors()[0].before == "Ana saw "  # The .txt files were read too.


def test_ann_files_of_one_box_form_one_directory(reference_directory, prediction_directory):
    loaded = load_uploads(reference_directory.iterdir(), prediction_directory.glob("*.ann"))
    assert_brat_recalls(loaded.corpus, {"systems": 0.5})


def test_each_archive_is_one_directory(
    tmp_path, reference_directory, prediction_directory, flat_reference_archive
):
    nested_archive = shutil.make_archive(
        tmp_path / "nested", "zip", tmp_path, prediction_directory.name
    )
    systems = [nested_archive, *reference_directory.iterdir()]
    loaded = load_uploads([flat_reference_archive], systems)
    assert_brat_recalls(loaded.corpus, {"nested": 0.5, "systems": 1})


def test_each_ann_file_is_a_system_if_the_references_are_one_document(
    reference_directory, prediction_directory
):
    systems = [prediction_directory / "one.ann", reference_directory / "two.ann"]
    loaded = load_uploads(reference_directory.glob("one.*"), systems)
    assert_brat_recalls(loaded.corpus, {"system-1/one.ann": 0.5, "two.ann": 1})


def test_text_without_an_ann_file_is_skipped_with_a_note(reference_directory, prediction_directory):
    for directory in (reference_directory, prediction_directory):
        (directory / "three.txt").write_text("Nobody has annotated this")

    loaded = load_uploads(reference_directory.iterdir(), prediction_directory.iterdir())

    assert_brat_recalls(loaded.corpus, {"systems": 0.5})
    overview = extract_text(build_presenter(loaded).render_overview())
    assert "“References” has no .ann file for 'three.txt'" in overview


def test_suffixes_are_recognized_in_uppercase(
    tmp_path, prediction_directory, flat_reference_archive
):
    archive_path = shutil.move(flat_reference_archive, tmp_path / "FLAT.ZIP")
    for path in prediction_directory.glob("*.ann"):
        path.rename(path.with_suffix(".ANN"))
    loaded = load_uploads([archive_path], prediction_directory.iterdir())
    assert_brat_recalls(loaded.corpus, {"systems": 0.5})


def test_brat_mistakes_name_their_file(reference_directory, prediction_directory):
    loaded = load_uploads(reference_directory.iterdir(), prediction_directory.iterdir())

    mistakes_html = render_panels(loaded, ViewSelection("systems")).mistakes

    assert re.findall("<small>Record “(.*?)”", mistakes_html) == ["one", "two"]
    records = extract_csv_records(mistakes_html, "mistakes.csv")
    assert [record["record_id"] for record in records] == ["one", "two"]


def test_one_document_with_two_systems_has_scores_and_a_note(
    reference_directory, prediction_directory
):
    systems = [prediction_directory / "one.ann", reference_directory / "two.ann"]
    loaded = load_uploads(reference_directory.glob("one.*"), systems)

    overview = extract_text(build_presenter(loaded).render_overview())

    assert re.search(r"66\.67.*100\.00", overview, re.DOTALL)
    assert "no confidence intervals" in overview
    assert "Group by" not in overview


def assert_upload_error(references, code, pattern, **other_values):
    with pytest.raises(InputError, match=pattern) as error:
        load_uploads(references, **other_values)
    assert error.value.code == code


def test_loading_raises_on_two_ann_files_with_the_same_name(
    reference_directory, prediction_directory, flat_reference_archive
):
    systems = [reference_directory / "one.ann", prediction_directory / "one.ann"]
    assert_upload_error([flat_reference_archive], "duplicate_upload", r"one\.ann", systems=systems)


def write_archive(path, member_name, byte_count):
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(member_name, bytes(byte_count))
    return path


def test_loading_raises_on_an_archive_without_ann_files(tmp_path):
    archive_path = write_archive(tmp_path / "plain.zip", "a.txt", byte_count=2)
    assert_upload_error([archive_path], "archive_without_annotations", r"plain\.zip")


def test_loading_raises_on_an_archive_that_is_too_large_to_extract(tmp_path):
    byte_count = limits.MAX_UNPACKED_TEXT_BYTES + 1
    archive_path = write_archive(tmp_path / "large.zip", "a.ann", byte_count)
    assert_upload_error([archive_path], "app_limit_exceeded", "bytes in a directory")


def test_loading_raises_on_a_corrupt_archive(write_file):
    archive_path = write_file("truncated.zip", b"PK")
    assert_upload_error([archive_path], "unreadable_archive", r"truncated\.zip")


def test_loading_raises_on_a_deleted_upload(tmp_path):
    assert_upload_error([tmp_path / "deleted.txt"], "upload_expired", r"deleted\.txt")


@pytest.mark.parametrize(
    ("file_count", "code", "pattern"),
    [
        (2, "invalid_upload_count", "`references` must contain one input, got 2"),
        (7, "app_limit_exceeded", "at most 6 files"),
    ],
)
def test_loading_raises_on_several_reference_files(write_tag_file, file_count, code, pattern):
    path = write_tag_file("tags.txt", SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)
    assert_upload_error([path] * file_count, code, pattern)


def test_code_snippet_reproduces_the_report_if_uploads_share_a_name(tmp_path, write_tag_file):
    (tmp_path / "references").mkdir()
    (tmp_path / "system-1").mkdir()
    loaded = load_uploads(
        references=[write_tag_file("references/test.txt", SAMPLE_REFERENCES)],
        systems=[write_tag_file("system-1/test.txt", SAMPLE_PREDICTIONS)],
    )

    (system,) = loaded.corpus.systems
    panels = render_panels(loaded, ViewSelection(system))

    assert "28.57" in panels.report
    assert "28.57" in run_snippet(panels, tmp_path)


@pytest.fixture
def uploads_with_two_tag_columns(write_tag_file):
    """References in column 2 of one file, and training tags in column 3 of another."""
    return {
        "references": [write_tag_file("both.txt", SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)],
        "train": [write_tag_file("train.txt", SAMPLE_PREDICTIONS, SAMPLE_REFERENCES)],
    }


def test_ambiguous_training_file_error_names_only_training_column(uploads_with_two_tag_columns):
    with pytest.raises(InputError, match=r"train\.txt.*`training_column`") as error:
        load_uploads(**uploads_with_two_tag_columns, reference_column="2")
    assert "reference_column" not in str(error.value)
    assert "prediction" not in str(error.value)


def test_training_column_selects_the_tags_of_the_training_file(uploads_with_two_tag_columns):
    loaded = load_uploads(**uploads_with_two_tag_columns, reference_column="2", training_column="3")
    seen_report = loaded.corpus.by("seen", train=loaded.train)["seen"]
    assert list(seen_report.span_types) == ["LOC", "PER"]


@pytest.fixture
def three_systems(write_file):
    """A corpus in which "new" loses Ana, finds Rome and adds a LAW span. "best" is correct."""
    tokens = [["Ana", "saw", "Rome"], ["It", "rained"]]
    tags_by_name = {
        "references": [["B-PER", "O", "B-LOC"], ["O", "O"]],
        "old": [["B-PER", "O", "O"], ["O", "O"]],
        "new": [["O", "O", "B-LOC"], ["B-LAW", "O"]],
        "best": [["B-PER", "O", "B-LOC"], ["O", "O"]],
    }
    references, *systems = [
        write_file(name, format_conll(tokens, tags)) for name, tags in tags_by_name.items()
    ]
    return load_uploads([references], systems)


@pytest.mark.parametrize(
    ("view", "expected_changes"),
    [
        (ViewSelection("old"), [("regressed", "Ana"), ("regressed", "It"), ("fixed", "Rome")]),
        (ViewSelection("best"), [("fixed", "Rome")]),
        (ViewSelection("new", mistake_type="LAW"), [("regressed", "It")]),
        (ViewSelection("new", mistake_kind="missed"), [("regressed", "Ana"), ("fixed", "Rome")]),
    ],
)
def test_diff_lists_the_filtered_changes_from_the_first_system(
    three_systems, view, expected_changes
):
    diff_html = render_panels(three_systems, view).diff

    records = extract_csv_records(diff_html, "changes.csv")
    assert [(record["change"], record["text"]) for record in records] == expected_changes
    assert re.findall("<mark>(.*?)</mark>", diff_html) == [text for _, text in expected_changes]
    assert {record["scored_baseline"] for record in records} == {"old"}


def test_type_of_another_system_selects_no_mistakes(three_systems, tmp_path):
    assert "LAW" in build_presenter(three_systems).list_choices().mistake_types

    panels = render_panels(three_systems, ViewSelection("best", mistake_type="LAW"))

    assert "0 span mistakes" in panels.mistakes
    assert "error-message" not in panels.diff
    assert "0 span mistakes" in run_snippet(panels, tmp_path)


def test_confusions_can_be_downloaded(three_systems):
    report_html = render_panels(three_systems, ViewSelection("old")).report

    counts = {
        (record["level"], record["reference"], record["prediction"]): int(record["count"])
        for record in extract_csv_records(report_html, "confusions.csv")
    }
    assert counts == {
        ("token", "O", "O"): 3,
        ("token", "B-PER", "B-PER"): 1,
        ("token", "B-LOC", "O"): 1,
        ("span", "PER", "PER"): 1,
        ("span", "LOC", ""): 1,
    }
    assert "Most frequent span confusions" in extract_download(report_html, "report.tex")


@pytest.mark.parametrize("name", ["report", "confusions", "changes", "mistakes"])
def test_csv_download_has_the_signature(three_systems, name):
    page_html = "".join(render_panels(three_systems, ViewSelection("new")))
    signatures = {row["scored_signature"] for row in extract_csv_records(page_html, f"{name}.csv")}
    assert signatures == {three_systems.corpus.report("new").signature}


def test_wnut_diff_has_the_counts_of_changed_reference_spans(shared_data_directory):
    wnut_directory = shared_data_directory / "wnut17"
    systems = [wnut_directory / "submissions" / name for name in ("arcada", "uh_ritual")]
    loaded = load_uploads([wnut_directory / "emerging.test.annotated"], systems)

    diff_html = render_panels(loaded, ViewSelection("uh_ritual")).diff

    records = extract_csv_records(diff_html, "changes.csv")
    changes = Counter(record["change"] for record in records if record["reference"])
    assert changes == {"regressed": 90, "fixed": 72}


def test_wnut_submission_has_its_published_score_and_filtered_mistakes(shared_data_directory):
    wnut_directory = shared_data_directory / "wnut17"
    loaded = load_uploads(
        references=[wnut_directory / "emerging.test.annotated"],
        systems=[wnut_directory / "submissions/uh_ritual"],
    )

    panels = render_panels(loaded, ViewSelection(system="uh_ritual", mistake_type="product"))

    assert "<strong>41.86" in panels.report
    assert panels.mistakes.count("<li>") == 127


def write_records(write_file, name, *records):
    return write_file(name, "\n".join(map(json.dumps, records)))


def test_copied_reference_column_is_not_scored_as_the_predictions(write_file):
    record = {"tokens": ["Ana", "left"], "output": ["B-PER", "O"]}
    references = write_records(write_file, "references.jsonl", record)
    system = write_records(write_file, "system.jsonl", record | {"tags": ["O", "B-PER"]})

    loaded = load_uploads([references], [system])

    assert loaded.corpus.report()["span_micro_f1"] == 0


def test_comparison_notes_that_all_systems_are_matched_by_text(write_file):
    text = "Ana saw Ana"
    spans_by_name = {
        "references": [{"start": 0, "end": 3, "label": "PER"}],
        "offsets": [{"start": 8, "end": 11, "label": "PER"}],
        "mentions": [{"text": "Ana", "label": "PER"}],
    }
    references, *systems = [
        write_records(write_file, f"{name}.jsonl", {"text": text, "spans": spans})
        for name, spans in spans_by_name.items()
    ]

    overview_html = build_presenter(load_uploads([references], systems)).render_overview()

    comparison = extract_csv_records(overview_html, "comparison.csv")
    assert [float(record["score"]) for record in comparison] == [1, 1]
    assert "by text" in overview_html
