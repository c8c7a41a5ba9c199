"""Runs the manual's samples in a directory where their files, datasets and models exist."""

import doctest
import importlib
import re
import shlex
import shutil

import datasets
import pytest
import transformers

import seqmm
from seqmm.engine.options import OPTION_FIELDS
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import run_cli
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
)
from tests.tiny_model import (
    TAG_BY_WORD,
    build_lookup_model,
    build_tiny_model,
    build_tiny_tokenizer,
    save_tiny_model,
)

pytestmark = pytest.mark.slow

PAGES = [
    REPOSITORY_ROOT / "README.md",
    *sorted((REPOSITORY_ROOT / "docs").glob("*.md")),
    REPOSITORY_ROOT / "spaces/card.md",
]
METRIC_SCRIPT_PATH = (REPOSITORY_ROOT / "seq_micro_macro.py").as_posix()
PAGES_WITH_A_REAL_MODEL = ("trainer.md", "models.md")  # test_examples.py runs their Python.
CODE_BLOCK_PATTERN = re.compile(r"```(\w+)\n(.*?)```", re.S)


def build_sample_dataset():
    columns = {"tokens": SAMPLE_TOKENS, "ner_tags": encode_tags(SAMPLE_REFERENCES)}
    tag_feature = datasets.Sequence(datasets.ClassLabel(names=LABEL_NAMES))
    return datasets.Dataset.from_dict(columns).cast_column("ner_tags", tag_feature)


@pytest.fixture
def sample_namespace(tmp_path, monkeypatch):
    """Create the files that the samples read, and return the variables that they assume."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(REPOSITORY_ROOT / "examples", "examples")
    for name in ("gold", "b", "d"):
        (tmp_path / f"{name}.conll").write_text(format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES))
    for name in ("a", "c"):
        (tmp_path / f"{name}.conll").write_text(format_conll(SAMPLE_TOKENS, SAMPLE_PREDICTIONS))
    dataset = build_sample_dataset()
    dataset.to_parquet(tmp_path / "lhoestq/conll2003/test.parquet")
    save_tiny_model(tmp_path / "dslim/bert-base-NER", build_lookup_model(TAG_BY_WORD))
    return {
        "names": LABEL_NAMES,
        "model": build_tiny_model(),
        "arguments": transformers.TrainingArguments("out", use_cpu=True),
        "raw": datasets.DatasetDict(train=dataset, validation=dataset),
        "tokenizer": build_tiny_tokenizer(),
        "collator": transformers.DataCollatorForTokenClassification(build_tiny_tokenizer()),
    }


def assert_output_contains(output, documented_output):
    """Assert that each documented line occurs in `output`, ignoring runs of whitespace."""
    normalized_output = " ".join(output.split())
    for line in documented_output.replace("...\n", "").splitlines():
        assert " ".join(line.split()) in normalized_output


def run_shell_sample(sample):
    """Run the sample's `seqmm` commands, and return the standard output of the last."""
    output = ""
    for arguments in re.findall(r"(?m)(?:^|&& )seqmm (.*)", sample):
        result = run_cli(*shlex.split(arguments, comments=True))
        assert result.exit_code == 0, result.stderr
        assert result.stdout
        output = result.stdout
    return output


def check_console_sample(sample):
    command, documented_output = sample.removeprefix("$ seqmm ").split("\n", 1)
    result = run_cli(*shlex.split(command))
    assert_output_contains(result.stdout + result.stderr, documented_output)


def check_doctest_sample(sample, namespace, page_name):
    test = doctest.DocTestParser().get_doctest(sample, namespace, page_name, None, 0)
    assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
    namespace.update(test.globs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_print_their_documented_output(page, sample_namespace, capsys):
    page_text = page.read_text(encoding="utf-8").replace("$repo", METRIC_SCRIPT_PATH)
    last_output = ""
    for language, sample in CODE_BLOCK_PATTERN.findall(page_text):
        if language == "sh":
            last_output = run_shell_sample(sample)
        elif language == "console":
            check_console_sample(sample)
        elif page.name in PAGES_WITH_A_REAL_MODEL:
            continue
        elif language == "python":
            exec(sample, sample_namespace)
            last_output = capsys.readouterr().out
        elif language == "text":
            assert_output_contains(last_output, sample)
        elif language == "pycon":
            check_doctest_sample(sample, sample_namespace, page.name)


def list_anchors(path):
    """Return the anchors that GitHub gives to the headings of a Markdown file."""
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8").lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page",
    [*PAGES, REPOSITORY_ROOT / "CHANGELOG.md", REPOSITORY_ROOT / "CONTRIBUTING.md"],
    ids=lambda page: page.name,
)
def test_relative_links_resolve(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            assert anchor in list_anchors(path)


def list_modules_with_doctests():
    modules = []
    for path in sorted(REPOSITORY_ROOT.glob("seqmm/**/*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            module_path = path.relative_to(REPOSITORY_ROOT).with_suffix("")
            modules.append(".".join(module_path.parts).removesuffix(".__init__"))
    return modules


@pytest.mark.parametrize("module_name", list_modules_with_doctests())
def test_docstring_examples_pass(module_name, monkeypatch):
    monkeypatch.chdir(REPOSITORY_ROOT)
    results = doctest.testmod(importlib.import_module(module_name), extraglobs={"seqmm": seqmm})
    assert results.attempted
    assert not results.failed


def test_every_option_is_in_the_options_table():
    page_text = (REPOSITORY_ROOT / "docs/options.md").read_text(encoding="utf-8")
    table_rows = [line for line in page_text.splitlines() if line.startswith("| `")]
    table = "\n".join(table_rows)
    assert [name for name in OPTION_FIELDS if f"`{name}`" not in table] == []
