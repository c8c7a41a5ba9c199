"""A wheel and a git URL both install a working product outside the checkout."""

import os
import shutil
import subprocess

import pytest

from tests.support.paths import REPOSITORY_ROOT, SAMPLE_FILE
from tests.support.processes import create_virtual_environment, run_python
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES

pytestmark = [pytest.mark.slow, pytest.mark.network]

SCORING_SCRIPT = f"""
import evaluate, seq_micro_macro
metric = evaluate.load(seq_micro_macro.__file__, spans=True)
scores = metric.compute(references={SAMPLE_REFERENCES}, predictions={SAMPLE_PREDICTIONS})
print(seq_micro_macro.__file__, scores["span_micro_f1"])
"""


def build_wheel(source_directory):
    output_directory = source_directory.parent
    run_python("-m", "uv", "build", "-q", "--wheel", "-o", output_directory, source_directory)
    [wheel_path] = output_directory.glob("*.whl")
    return wheel_path


def create_git_url(source_directory):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Copy"]):
        subprocess.run(["git", *arguments], cwd=source_directory, check=True)
    return f"git+{source_directory.as_uri()}"


@pytest.mark.parametrize("create_requirement", [build_wheel, create_git_url], ids=["wheel", "git"])
def test_installed_package_works_outside_the_checkout(create_requirement, tmp_path):
    source_directory = tmp_path / "source"
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "*venv")
    shutil.copytree(REPOSITORY_ROOT, source_directory, ignore=ignored)
    python = create_virtual_environment(tmp_path / "venv", create_requirement(source_directory))

    offline_environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_EVALUATE_OFFLINE": "1"}
    metric_run = run_python(
        "-c", SCORING_SCRIPT, python=python, cwd=tmp_path, env=offline_environment
    )
    script_path, span_f1 = metric_run.stdout.split()
    assert script_path.startswith(str(tmp_path / "venv"))
    assert float(span_f1) == 2 / 7

    command = python.with_name("seqmm")
    cli_run = run_python("score", SAMPLE_FILE, python=command)
    assert "Token scores in percent" in cli_run.stdout

    plot_run = run_python(
        "score", SAMPLE_FILE, "--plot", "a.png", python=command, cwd=tmp_path, expected_status=2
    )
    assert 'pip install ".[plot]"' in plot_run.stderr
