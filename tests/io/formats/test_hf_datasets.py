"""Datasets on a mock Hub. Its address is read at import time, so scoring runs in subprocesses."""

import io
import json
import os

import datasets
import pytest

from tests.io.layouts import build_records, format_json_lines
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import find_free_port, run_python
from tests.support.sample_datasets import build_sample_dataset, compute_sample_scores
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES

pytestmark = pytest.mark.slow

PARQUET_REVISION = "refs/convert/parquet"
CONFIG_NAMES = [f"language-{index}" for index in range(60)]
SCORING_SCRIPT = """
import json, sys, seqmm
for keywords in json.loads(sys.argv[1]):
    try:
        print(json.dumps(seqmm.score_dataset(**keywords, spans=True).to_dict()))
    except seqmm.InputError as error:
        print(json.dumps({"code": error.code, "text": str(error)}))
"""
CONVERTED = {"dataset": "user/converted", "revision": PARQUET_REVISION}

# The keywords of `score_dataset`, and the indices of the sample rows that they select.
VALID_CASES = [
    ({"dataset": "user/ner", "split": "test"}, [0, 1, 2]),
    ({"dataset": "user/ner", "split": "test[1:]", "limit": 1}, [1]),
    ({"dataset": "user/ner", "split": "test", "limit": 2}, [0, 1]),
    ({"dataset": "user/lines", "limit": 2}, [0, 1]),
    (
        {"dataset": "user/configs", "config": "language-0", "revision": "main", "streaming": True},
        [0],
    ),
    (CONVERTED | {"config": "en", "split": "test", "limit": 9}, [0, 1]),
    (CONVERTED | {"config": "de"}, [2]),
    (CONVERTED | {"config": "en", "split": "test"}, [0, 1]),
]
# The keywords, the error's code, and a part of its text.
INVALID_CASES = [
    ({"dataset": "user/ner", "split": "test", "revision": "v9"}, "unknown_revision", "`revision`"),
    ({"dataset": "user/ner", "split": "validation"}, "withheld_labels", "withheld"),
    (
        {"dataset": "user/ner", "split": "dev"},
        "unknown_split",
        "'dev'. Set `split` to one of 'validation', 'test'.",
    ),
    ({"dataset": "user/ner"}, "missing_split", "`split` to one of 'validation', 'test'."),
    (
        {"dataset": "user/configs"},
        "missing_config",
        f"`config` to one of {', '.join(map(repr, CONFIG_NAMES))}.",
    ),
    ({"dataset": "user/configs", "config": "xx"}, "unknown_config", "'xx'. Set `config`"),
    ({"dataset": "user/unknown"}, "dataset_not_found", "'user/unknown'"),
    ({"dataset": "user/gated"}, "dataset_gated", "'user/gated'"),
    (
        {"dataset": "user/script"},
        "dataset_requires_script",
        "a copy of it that is stored as Parquet",
    ),
    # The valid cases have cached its conversion, which `datasets` then tries to fall back to.
    ({"dataset": "user/converted"}, "dataset_requires_script", f'`revision="{PARQUET_REVISION}"`'),
    ({"dataset": "user/empty"}, "dataset_has_no_data", "no data files"),
    ({"dataset": "user/binary"}, "dataset_has_no_data", "no data files"),
    ({"dataset": "user/stale-card"}, "data_file_not_found", "missing on the Hub"),
    ({"dataset": "user/status-401"}, "data_file_forbidden", "HTTP 401"),
    ({"dataset": "user/status-403"}, "data_file_forbidden", "HTTP 403"),
    ({"dataset": "user/status-404"}, "data_file_not_found", "missing on the Hub"),
    ({"dataset": "user/status-401", "limit": 2}, "data_file_forbidden", "HTTP 401"),
    ({"dataset": "user/status-404", "limit": 2}, "data_file_not_found", "missing on the Hub"),
    ({"dataset": "user/status-404", "streaming": True}, "data_file_not_found", "missing"),
    ({"dataset": "user/uncached"}, "dataset_requires_script", f'`revision="{PARQUET_REVISION}"`'),
    (CONVERTED, "missing_config", "`config` to one of 'de', 'en'."),
]


def serialize_parquet(dataset, **options):
    stream = io.BytesIO()
    dataset.to_parquet(stream, **options)
    return stream.getvalue()


@pytest.fixture(scope="module", autouse=True)
def published_datasets(mock_hub):
    dataset = build_sample_dataset(predictions=SAMPLE_PREDICTIONS)
    withheld_ids = [[-1] * len(tags) for tags in SAMPLE_REFERENCES]
    withheld_dataset = build_sample_dataset(predictions=SAMPLE_PREDICTIONS, ner_tags=withheld_ids)
    mock_hub.add_dataset("user/ner", test=dataset, validation=withheld_dataset)

    data_files = [{"split": "test", "path": "train.parquet"}]
    card = {"configs": [{"config_name": name, "data_files": data_files} for name in CONFIG_NAMES]}
    mock_hub.add_dataset("user/configs", card, train=dataset.select([0]), test=dataset)

    mock_hub.add_dataset("user/gated", test=dataset)
    mock_hub.gated.add("user/gated")

    rows = zip(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, strict=True)
    json_lines = format_json_lines(build_records(rows, "tags", "predictions"))
    mock_hub.add_dataset("user/lines", **{"test.jsonl": json_lines.encode()})

    mock_hub.add_dataset("user/empty")
    mock_hub.add_dataset("user/binary", **{"weights.bin": b"0"})
    stale_files = [{"split": "test", "path": "deleted.parquet"}]
    stale_card = {"configs": [{"config_name": "default", "data_files": stale_files}]}
    mock_hub.add_dataset("user/stale-card", stale_card, train=dataset)
    for status in (401, 403, 404):
        mock_hub.add_dataset(f"user/status-{status}", test=dataset)
        mock_hub.faults[rf"status-{status}/resolve/.*\.parquet"] = status

    for name in ["script", "converted", "uncached"]:
        mock_hub.add_dataset(f"user/{name}", **{f"{name}.py": b"raise SystemExit(99)"})
    row_by_file = {"en/test/0000": 0, "en/test/0001": 1, "en/test_hard/0000": 2, "de/test/0000": 2}
    converted_files = {
        f"{name}.parquet": serialize_parquet(dataset.select([row_index]))
        for name, row_index in row_by_file.items()
    }
    mock_hub.branches["user/converted", PARQUET_REVISION] = converted_files
    mock_hub.branches["user/uncached", PARQUET_REVISION] = converted_files


def score_in_subprocess(keyword_sets, environment):
    """Return the scores, or the error's code and text, for each set of keywords."""
    process = run_python(
        "-c", SCORING_SCRIPT, json.dumps(keyword_sets), env=environment, cwd=REPOSITORY_ROOT
    )
    return [json.loads(line) for line in process.stdout.splitlines()]


@pytest.fixture(scope="module")
def outcomes(mock_hub):
    """The outcome of every case, by the `str` of its keywords."""
    # The valid cases run first, so that the invalid names are tested with a populated cache.
    keyword_sets = [keywords for keywords, *_ in VALID_CASES + INVALID_CASES]
    results = score_in_subprocess(keyword_sets, mock_hub.environment)
    return dict(zip(map(str, keyword_sets), results, strict=True))


def format_case_ids(cases):
    return [" ".join(map(str, keywords.values())) for keywords, *_ in cases]


class TestScoreDataset:
    """The cases share one subprocess, so selecting this class runs them all once."""

    @pytest.mark.parametrize(
        ("keywords", "row_indices"), VALID_CASES, ids=format_case_ids(VALID_CASES)
    )
    def test_scores_the_selected_rows(self, outcomes, keywords, row_indices):
        assert outcomes[str(keywords)] == compute_sample_scores(row_indices)

    @pytest.mark.parametrize(
        ("keywords", "code", "text"), INVALID_CASES, ids=format_case_ids(INVALID_CASES)
    )
    def test_raises_on_an_unavailable_selection(self, outcomes, keywords, code, text):
        error = outcomes[str(keywords)]
        assert error["code"] == code, error["text"]
        assert text in error["text"]
        assert "://" not in error["text"]


@pytest.mark.usefixtures("outcomes")  # It populates the cache.
def test_limit_reads_from_the_cache_when_offline(mock_hub):
    offline_environment = mock_hub.environment | {"HF_HUB_OFFLINE": "1"}
    keywords = {"dataset": "user/ner", "split": "test", "revision": "main", "limit": 2}
    assert score_in_subprocess([keywords], offline_environment) == [compute_sample_scores([0, 1])]


@pytest.mark.usefixtures("outcomes")
@pytest.mark.parametrize(
    ("status", "expected_code"), [(None, "hub_unreachable"), (429, "hub_rate_limited")]
)
def test_conversion_is_read_from_the_cache_when_the_hub_is_unavailable(
    mock_hub, monkeypatch, status, expected_code
):
    environment = mock_hub.environment
    if status is None:
        environment = environment | {"HF_HUB_OFFLINE": "1"}
    else:
        monkeypatch.setitem(mock_hub.faults, "user/(converted|uncached)", status)
    keyword_sets = [
        CONVERTED | {"config": "en", "split": "test"},
        CONVERTED | {"config": "en", "split": "test_hard", "limit": 5},
        CONVERTED | {"config": "de", "streaming": True},
        CONVERTED,
        CONVERTED | {"config": "fr"},
        CONVERTED | {"dataset": "user/uncached", "config": "en"},
    ]

    *scores, no_config, uncached_config, uncached = score_in_subprocess(keyword_sets, environment)

    assert scores == [compute_sample_scores(rows) for rows in ([0, 1], [2], [2])]
    assert no_config["code"] == "missing_config"
    assert uncached_config["code"] == expected_code
    assert uncached["code"] == expected_code


def test_limit_downloads_only_the_first_row_group(mock_hub):
    dataset = (
        build_sample_dataset(predictions=SAMPLE_PREDICTIONS)
        .select([0, 1, 2] * 400)
        .flatten_indices()
    )
    incompressible_column = datasets.Dataset.from_dict(
        {"scan": [os.urandom(3000) for _ in dataset]}
    )
    dataset = datasets.concatenate_datasets([dataset, incompressible_column], axis=1)
    content = serialize_parquet(dataset, batch_size=30)
    first_shard = "test-00000-of-00002.parquet"
    second_shard = "test-00001-of-00002.parquet"
    train_shard = "train-0.parquet"
    files = dict.fromkeys([first_shard, second_shard, train_shard], content)
    mock_hub.add_dataset("user/large", **files)

    arguments = [
        "-m",
        "seqmm",
        "dataset",
        "user/large",
        "--split",
        "test",
        "--limit",
        "3",
        "--spans",
        "--format",
        "json",
    ]
    process = run_python(*arguments, env=mock_hub.environment)

    assert compute_sample_scores().items() <= json.loads(process.stdout).items()
    assert (
        0 < mock_hub.sent_byte_counts[first_shard] < len(content) / 8
    )  # The footer and 1 of 40 row groups.
    assert mock_hub.sent_byte_counts[second_shard] == 0
    assert mock_hub.sent_byte_counts[train_shard] == 0


@pytest.mark.slow
def test_cli_reports_an_unreachable_hub_in_one_line(mock_hub):
    environment = mock_hub.environment | {"HF_ENDPOINT": f"http://127.0.0.1:{find_free_port()}"}

    process = run_python("-m", "seqmm", "dataset", "user/far", env=environment, expected_status=2)

    assert "cannot be reached" in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr
    assert process.stdout == ""
