"""Installing next to transformers 4 changes no package, and the Hugging Face integrations work."""

import shutil
import sysconfig
from importlib.metadata import distribution

import pytest

from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import create_virtual_environment, run_python

pytestmark = [pytest.mark.slow, pytest.mark.network]

OLDER_REQUIREMENTS = [
    "click==8.1.*",
    "datasets==3.6.*",
    "evaluate==0.4.6",
    "fsspec==2024.6.*",
    "huggingface_hub==0.36.*",
    "numpy==1.26.*",
    "pyarrow==19.*",
    "rich==13.7.*",
    "scipy==1.11.*",
    "transformers==4.57.*",
]
SELECTED_TESTS = [
    "tests/engine/huggingface/test_word_alignment.py"
    "::test_by_word_matches_seqeval_in_every_mode_on_several_splits",
    "tests/engine/huggingface/test_preprocessing.py",
    "tests/models/test_model_interfaces.py",
    "tests/models/test_inference.py::test_prefix_space_follows_option_and_tokenizer",
    "tests/io/formats/test_hf_datasets.py::TestScoreDataset",
]


def link_installed_torch(environment_directory):
    """Link the installed torch into an environment, which avoids a download of gigabytes.

    Returns the requirement that the linked version satisfies.
    """
    torch = distribution("torch")
    site_packages = environment_directory / sysconfig.get_path("purelib", "venv", {"base": "."})
    top_level_names = {path.parts[0] for path in torch.files} - {".."}
    for name in top_level_names:
        if name.endswith(".dist-info"):  # uv ignores metadata that is a symbolic link.
            shutil.copytree(torch.locate_file(name), site_packages / name)
        else:
            (site_packages / name).symlink_to(torch.locate_file(name))
    return f"torch=={torch.version}"


def run_pip(python, command, *arguments):
    return run_python("-m", "uv", "pip", command, "--python", python, *arguments).stdout


def list_installed_packages(python):
    return set(run_pip(python, "freeze").splitlines())


def test_install_preserves_older_libraries_and_integrations_pass(tmp_path):
    environment_directory = tmp_path / "venv"
    python = create_virtual_environment(environment_directory, *OLDER_REQUIREMENTS)
    torch_requirement = link_installed_torch(environment_directory)
    test_requirements = [torch_requirement, "accelerate", "hypothesis", "pytest"]
    run_pip(python, "install", *OLDER_REQUIREMENTS, *test_requirements)
    original_packages = list_installed_packages(python)

    project_copy = tmp_path / "project"
    ignored_files = shutil.ignore_patterns(".*", "build", "*.egg-info", "*venv")
    shutil.copytree(REPOSITORY_ROOT, project_copy, ignore=ignored_files)
    run_pip(python, "install", f"{project_copy}[model]", torch_requirement)

    assert original_packages <= list_installed_packages(python)
    pytest_options = ["-q", "-o", "addopts=", f"--basetemp={tmp_path / 'pytest'}"]
    run_python("-m", "pytest", *pytest_options, *SELECTED_TESTS, python=python, cwd=project_copy)
