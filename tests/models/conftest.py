"""Models, tokenizers and saved predictions for the inference tests."""

import json

import pytest
import transformers

from tests.models.helpers import NER_MODEL_NAME, add_model_predictions
from tests.tiny_model import TAG_BY_WORD, build_lookup_model, save_tiny_model


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    """The directory of a model, with its tokenizer, that tags the samples without a mistake."""
    return save_tiny_model(tmp_path_factory.mktemp("model"), build_lookup_model(TAG_BY_WORD))


@pytest.fixture(scope="module")
def load_hub_tokenizer(download_model):
    """A function that loads a tokenizer by name. The test is skipped if the Hub is unreachable."""
    download_model(NER_MODEL_NAME)
    return transformers.AutoTokenizer.from_pretrained


@pytest.fixture
def predict_to_records(tmp_path):
    """A function that runs a model with `save_predictions`, and returns the saved records."""

    def predict_and_read(corpus, model, **model_options):
        output_path = tmp_path / "saved.jsonl"
        add_model_predictions(corpus, model, save_predictions=output_path, **model_options)
        return [json.loads(line) for line in output_path.read_bytes().splitlines()]

    return predict_and_read
