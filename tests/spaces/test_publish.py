"""The built Space, uploaded to a mock Hub and used from a new virtual environment."""

import json
import re
import urllib.request

import pytest
from huggingface_hub import SpaceCard

from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import (
    create_virtual_environment,
    find_free_port,
    run_python,
    serve_app,
)
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES

pytestmark = pytest.mark.slow

PUBLISH_SCRIPT = REPOSITORY_ROOT / "spaces/publish.py"
APP_REPO = "user/seq_micro_macro"
STATIC_REPO = "free/seq_micro_macro"
NEW_REPO = "new/seq_micro_macro"
TAG_INPUTS = {"references": SAMPLE_REFERENCES, "predictions": SAMPLE_PREDICTIONS}
ARGUMENTS_BY_CONFIGURATION = {
    "default": TAG_INPUTS | {"partial": True, "confidence": 0.9},
    "seqeval": TAG_INPUTS | {"scheme": "IOB2", "mode": "strict"},
    "offsets": {"references": [[[0, 2, "PER"]]], "predictions": [[[0, 2, "PER"], [1, 3, "LOC"]]]},
}
HUB_USER_SCRIPT = f"""
import importlib.util, json
import datasets, evaluate, tokenizers, transformers

assert not importlib.util.find_spec("seqmm")
metric = evaluate.load({STATIC_REPO!r})
assert metric.compute(references=[["a"]], predictions=[["a"]])["accuracy"] == 1

metric = evaluate.load({APP_REPO!r}, label_names=["O", "B-A"], spans=True)
columns = dict(word_ids=[[0, 0]], labels=[[1, -100]], ner_tags=[[1, 1]])
by_word = metric.by_word(datasets.Dataset.from_dict(columns))
assert by_word(([[1, 0]], [[1, -100]]))["recall"] == 0.5

vocabulary = {{"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "##a": 4}}
backend = tokenizers.BertWordPieceTokenizer(vocabulary)._tokenizer
tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
metric = evaluate.load({STATIC_REPO!r}, label_names=["O", "B-A"], spans=True)
raw = dict(tokens=[["aa", "a"]], tags=[["B-A", "O"]])
encoded = metric.tokenize(raw, tokenizer, max_length=4)
assert list(encoded["input_ids"]) == [[1, 3, 4, 2], [1, 3, 2]]
assert metric.by_word(encoded)(([[0, 1, 0, 0], [0, 0, 0]], list(encoded["labels"])))["f1"] == 1

scores = {{}}
for configuration, arguments in {ARGUMENTS_BY_CONFIGURATION}.items():
    metric = evaluate.load({APP_REPO!r}, configuration, spans=True)
    scores[configuration] = metric.compute(**arguments)
print(json.dumps(scores))
"""


@pytest.fixture(scope="module")
def app_space_directory(mock_hub, tmp_path_factory):
    """The built Gradio Space, which is also uploaded over an earlier upload."""
    directory = tmp_path_factory.mktemp("space")
    mock_hub.repos["spaces", APP_REPO] = {"stale.py": b""}
    run_python(PUBLISH_SCRIPT, "--out", directory, "--repo", APP_REPO, env=mock_hub.environment)
    return directory


@pytest.fixture(scope="module")
def static_space_files(mock_hub, app_space_directory):
    """The files of a static Space that an account without a paid plan has uploaded."""
    mock_hub.is_paid = False
    run_python(PUBLISH_SCRIPT, "--repo", STATIC_REPO, "--metric-only", env=mock_hub.environment)
    return mock_hub.repos["spaces", STATIC_REPO]


@pytest.fixture(scope="module")
def space_python(app_space_directory, tmp_path_factory):
    """A Python that has the Space's requirements and transformers, but not this project."""
    requirements_path = app_space_directory / "requirements.txt"
    directory = tmp_path_factory.mktemp("venv")
    return create_virtual_environment(directory, "-r", requirements_path, "transformers")


def test_upload_equals_the_built_directory(mock_hub, app_space_directory):
    built_files = {}
    for path in app_space_directory.rglob("*"):
        if path.is_file():
            built_files[path.relative_to(app_space_directory).as_posix()] = path.read_bytes()
    assert mock_hub.repos["spaces", APP_REPO] == built_files


def test_card_configures_a_gradio_space(app_space_directory):
    card = SpaceCard.load(app_space_directory / "README.md")
    requirements = (app_space_directory / "requirements.txt").read_text().splitlines()
    assert card.data.sdk == "gradio"
    assert card.data.python_version == "3.12"
    assert card.data.app_file == "app.py"
    assert f"gradio>={card.data.sdk_version}" in requirements
    assert APP_REPO in card.text
    assert len(card.data["short_description"]) <= 60


def test_card_has_the_sections_of_a_metric_card(app_space_directory):
    card_text = SpaceCard.load(app_space_directory / "README.md").text
    assert re.findall(r"(?m)^##+ (.*)", card_text) == [
        "Metric description",
        "How to use",
        "Inputs",
        "Output values",
        "Values from popular papers",
        "Examples",
        "Limitations and bias",
        "Citation",
        "Further references",
    ]


def test_publishing_the_app_fails_without_a_paid_plan(mock_hub, static_space_files):
    process = run_python(
        PUBLISH_SCRIPT, "--repo", NEW_REPO, env=mock_hub.environment, expected_status=1
    )
    assert "paid plan" in process.stderr
    assert "--metric-only" in process.stderr
    assert "login" not in process.stderr


def test_metric_only_publishes_a_static_space(mock_hub, static_space_files):
    assert mock_hub.sdks[STATIC_REPO] == "static"
    assert SpaceCard(static_space_files["README.md"].decode()).data.sdk == "static"
    assert STATIC_REPO.encode() in static_space_files["index.html"]
    assert set(static_space_files) == {"seq_micro_macro.py", "README.md", "index.html", "LICENSE"}


def test_existing_space_is_updated_without_a_create_request(mock_hub, static_space_files):
    mock_hub.requests.clear()
    process = run_python(PUBLISH_SCRIPT, "--repo", APP_REPO, env=mock_hub.environment)
    assert "Uploaded" in process.stdout
    assert "/api/repos/create" not in dict(mock_hub.requests)


def test_model_flag_adds_the_cpu_build_of_torch(tmp_path):
    run_python(PUBLISH_SCRIPT, "--out", tmp_path, "--model", "user/tagger")
    *_, index_line, torch_line = (tmp_path / "requirements.txt").read_text().splitlines()
    assert index_line.endswith("/whl/cpu")
    assert re.fullmatch(r"torch==[\d.]+\+cpu", torch_line)
    assert (tmp_path / "models.txt").read_text() == "user/tagger\n"


@pytest.mark.network
def test_metric_loads_from_the_hub_in_every_configuration(
    mock_hub, static_space_files, space_python, load_metric, tmp_path
):
    mock_hub.requests.clear()
    process = run_python(
        "-I", "-c", HUB_USER_SCRIPT, python=space_python, env=mock_hub.environment, cwd=tmp_path
    )

    download_paths = [path for path, _ in mock_hub.requests if "/resolve/" in path]
    assert {path.split("/")[-1] for path in download_paths} == {"seq_micro_macro.py"}
    expected_scores = {
        configuration: load_metric(configuration, spans=True).compute(**arguments)
        for configuration, arguments in ARGUMENTS_BY_CONFIGURATION.items()
    }
    assert json.loads(process.stdout) == expected_scores


@pytest.mark.network
def test_built_app_starts_with_only_its_requirements(mock_hub, app_space_directory, space_python):
    environment = mock_hub.environment | {"PYTHONDONTWRITEBYTECODE": "1"}
    with (
        serve_app(app_space_directory, environment, space_python) as url,
        urllib.request.urlopen(f"{url}/config") as response,
    ):
        config = json.load(response)
    assert config["analytics_enabled"] is False
    assert "Span scores in percent" in json.dumps(config["components"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--repo", "user/other"], "must be USER/"),
        (["--out", REPOSITORY_ROOT], "not empty"),
        (["--repo", APP_REPO, "--metric-only", "--model", "a/b"], "--model is for the app"),
    ],
)
def test_publish_exits_with_status_2_on_invalid_arguments(mock_hub, arguments, message):
    process = run_python(PUBLISH_SCRIPT, *arguments, env=mock_hub.environment, expected_status=2)
    assert message in process.stderr


@pytest.mark.parametrize(
    ("python_flags", "variables", "message"),
    [
        pytest.param(["-S"], {}, "Run `pip install .`", id="no site-packages"),
        pytest.param([], {"HF_TOKEN": "hf_expired"}, "hf auth login", id="expired token"),
        pytest.param([], {"HF_ENDPOINT": "http://127.0.0.1:{}"}, "The upload failed", id="no Hub"),
    ],
)
def test_publish_reports_a_failure_in_one_line(mock_hub, python_flags, variables, message):
    closed_port = find_free_port()
    variables = {name: value.format(closed_port) for name, value in variables.items()}
    process = run_python(
        *python_flags,
        PUBLISH_SCRIPT,
        "--repo",
        NEW_REPO,
        env=mock_hub.environment | variables,
        expected_status=1,
    )
    assert message in process.stderr
    assert process.stderr.count("\n") == 1
