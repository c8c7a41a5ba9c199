"""Model-labelled files and other projects' real files, scored through the CLI."""

import json
from pathlib import Path

import pytest

from tests.support.paths import SHARED_DATA_DIRECTORY
from tests.support.processes import run_cli

FILE_CASES_PATH = Path(__file__).with_name("file_cases.json")
LAYOUT_CASES_PATH = SHARED_DATA_DIRECTORY / "layouts" / "expected.json"


def load_cases(path):
    if not path.exists():
        return []
    cases = json.loads(path.read_text(encoding="utf-8"))
    return [pytest.param(case, id=case["id"]) for case in cases]


def assert_expected_outcome(case):
    """Assert the case's scores or, if it has `raises`, an input error."""
    result = run_cli("score", *case["args"], "--format", "json")
    if case.get("raises"):
        assert result.exit_code == 2, result.stdout
        return
    assert result.exit_code == 0, result.stderr
    scores = json.loads(result.stdout)
    assert {key: round(scores[key], 4) for key in case["expect"]} == case["expect"]


@pytest.mark.parametrize("case", load_cases(FILE_CASES_PATH))
def test_file_case_has_expected_outcome(write_file, tmp_path, monkeypatch, case):
    monkeypatch.chdir(tmp_path)
    for name, text in case["files"].items():
        write_file(name, text)
    assert_expected_outcome(case)


@pytest.mark.skipif(not LAYOUT_CASES_PATH.exists(), reason="../shared is absent")
@pytest.mark.parametrize("case", load_cases(LAYOUT_CASES_PATH))
def test_real_layout_has_expected_scores(monkeypatch, case):
    monkeypatch.chdir(LAYOUT_CASES_PATH.parent)
    assert_expected_outcome(case)
