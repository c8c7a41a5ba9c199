"""Corpora without predictions, and a function that runs models on them."""

import seqmm
from seqmm.corpus import extend_corpus
from seqmm.engine.inputs.ragged_spans import parse_spans
from seqmm.models.inference import run_inference
from seqmm.models.model_options import ModelOptions
from tests.support.samples import SAMPLE_REFERENCES, SAMPLE_TOKENS

NER_MODEL_NAME = "dslim/bert-base-NER"
SAMPLE_TEXT = "Ana  Silvas saw Rome, and New\nYork."
SAMPLE_SPANS = [(0, 11, "PER"), (16, 20, "LOC"), (26, 34, "LOC")]
TINY_CONFIG = {
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "intermediate_size": 4,
}


def build_token_corpus(references=SAMPLE_REFERENCES, tokens=SAMPLE_TOKENS, **options):
    return seqmm.Corpus(references=references, tokens=tokens, spans=True, **options)


def build_text_corpus(references=(SAMPLE_SPANS,), texts=(SAMPLE_TEXT,), **options):
    spans = parse_spans(list(references), "references")
    return seqmm.Corpus(references=spans, texts=list(texts), **options)


def add_model_predictions(corpus, model, **model_options):
    """Return a copy of `corpus` whose systems are the predictions of `model`."""
    result = run_inference(
        corpus.references,
        ModelOptions(model=model, **model_options),
        tokens=corpus.tokens,
        texts=corpus.texts,
        options=corpus.options,
    )
    return extend_corpus(corpus, systems=result.systems, notes=result.notes)


def record_model_inputs(model):
    """Return a list to which the keyword arguments of each forward pass are appended."""
    calls = []
    model.register_forward_pre_hook(
        lambda module, args, kwargs: calls.append(kwargs), with_kwargs=True
    )
    return calls
