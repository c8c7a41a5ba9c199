"""The checks that `read_files` and `read_dataset` make before they read anything."""

import datasets
import pytest

import seqmm
from tests.io.expectations import expect_input_error
from tests.support.sample_datasets import build_sample_dataset

MODEL_NAME = "a model that is never loaded"
CONLL_TEXT = "Ana B-PER\n"


@pytest.mark.parametrize("overwritten_index", [0, 1], ids=["references", "system"])
def test_save_predictions_raises_on_an_input_file(write_file, overwritten_index):
    paths = [write_file(name, CONLL_TEXT) for name in ("references", "system")]

    with expect_input_error("output_overwrites_input", "`save_predictions`"):
        seqmm.read_files(*paths, model=MODEL_NAME, save_predictions=paths[overwritten_index])

    assert paths[overwritten_index].read_text() == CONLL_TEXT


def test_save_predictions_raises_on_a_file_of_the_dataset(tmp_path):
    data_path = tmp_path / "data/test.jsonl"
    data_path.parent.mkdir()
    build_sample_dataset().to_json(data_path)
    splits = datasets.load_dataset(str(data_path.parent), cache_dir=tmp_path / "cache")
    [cache_file] = splits["test"].cache_files
    cases = [
        (data_path.parent, data_path),
        (splits, cache_file["filename"]),
        (splits["test"], cache_file["filename"]),
    ]

    for dataset, output_path in cases:
        with expect_input_error("output_overwrites_input"):
            seqmm.read_dataset(dataset, model=MODEL_NAME, save_predictions=output_path)


def test_save_predictions_is_checked_before_the_input_is_read(tmp_path):
    output_path = tmp_path / "absent/out.jsonl"

    with expect_input_error("output_not_writable"):
        seqmm.read_files(tmp_path / "absent.conll", model=MODEL_NAME, save_predictions=output_path)


@pytest.mark.parametrize(("system_count", "model"), [(0, None), (1, MODEL_NAME)])
def test_align_tokens_raises_without_a_file_for_each_system(write_file, system_count, model):
    path = write_file("references", CONLL_TEXT)

    with expect_input_error("align_tokens_without_files"):
        seqmm.read_files(path, *[path] * system_count, align_tokens=True, model=model)
