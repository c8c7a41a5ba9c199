"""Environment settings and the fixtures that all tests share."""

import gc
import os
import re
from functools import partial

# Set before the libraries are imported: they would report each load to an outside host.
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# httpx overflows on the very large timeouts that some build machines set.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "120"
os.environ["HF_HUB_DOWNLOAD_TIMEOUT"] = "300"
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from tests.mock_hub import MockHub
from tests.support.availability import skip_unless_ci
from tests.support.paths import REPOSITORY_ROOT, SHARED_DATA_DIRECTORY

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", deadline=None, database=None, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))
gc.set_threshold(100_000)  # With torch and transformers loaded, frequent collections are slow.

EXPENSIVE_MARKERS = ("slow", "browser", "network")
SLOW_MODULE_PATTERN = re.compile(r"^pytestmark = \[?[\w\s.,]*\bmark\.slow\b", re.MULTILINE)


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help=f"skip the tests marked {', '.join(EXPENSIVE_MARKERS)}"
    )


def pytest_configure(config):
    if config.getoption("quick"):
        config.option.markexpr = f"not ({' or '.join(EXPENSIVE_MARKERS)})"


def pytest_ignore_collect(collection_path, config):
    """With --quick, do not import a module that is slow as a whole, because it may need torch."""
    if not config.getoption("quick"):
        return None
    if collection_path.is_dir():
        paths = list(collection_path.rglob("test_*.py"))
    else:
        paths = [collection_path] if collection_path.suffix == ".py" else []
    sources = [path.read_text(encoding="utf-8") for path in paths]
    if sources and all(map(SLOW_MODULE_PATTERN.search, sources)):
        return True
    return None


@pytest.fixture(scope="session")
def load_metric():
    """A function that loads the metric script with `evaluate.load`."""
    import evaluate

    return partial(evaluate.load, str(REPOSITORY_ROOT / "seq_micro_macro.py"))


@pytest.fixture(scope="session")
def shared_data_directory():
    """The directory of the public corpora. The test is skipped if it is absent."""
    if not SHARED_DATA_DIRECTORY.is_dir():
        pytest.skip("the public corpora are not in ../shared/data")
    return SHARED_DATA_DIRECTORY


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or bytes to a temporary file, and returns its path."""

    def write_content(name, content):
        if isinstance(content, str):
            content = content.encode()
        path = tmp_path / name
        path.write_bytes(content)
        return path

    return write_content


@pytest.fixture(scope="module")
def mock_hub(tmp_path_factory):
    """A running `MockHub` with an empty Hugging Face cache."""
    with MockHub(tmp_path_factory.mktemp("hub-home")) as hub:
        yield hub


@pytest.fixture(scope="session")
def download_model():
    """A function that ensures that a model's weights are cached, and returns the model's name."""

    def download_weights(name):
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(name, "model.safetensors")
        except Exception as error:
            skip_unless_ci(f"{name} cannot be downloaded ({type(error).__name__})")
        return name

    return download_weights
