"""Examples tokenized into windows without this project's code, and their expected word scores."""

import random
from collections import defaultdict
from typing import NamedTuple

import datasets
import pytest
import torch
import transformers
from seqeval.metrics import accuracy_score, f1_score

from tests.support.samples import LABEL_NAMES, SAMPLE_TOKENS
from tests.tiny_model import build_tiny_model, build_tiny_tokenizer, build_training_arguments

MAX_LENGTH = 14


class _WindowPrediction(NamedTuple):
    """One window's prediction for a word."""

    context_length: int
    label_id: int


def generate_examples(example_count, seed=0):
    """Generate examples with random tags, whose words have one to four subwords."""
    rng = random.Random(seed)
    stems = [word for sentence in SAMPLE_TOKENS for word in sentence]
    word_counts = [rng.choice([1, 3, 6, 20, 30]) for _ in range(example_count)]
    examples = []
    for word_count in word_counts:
        words = [rng.choice(stems) + "s" * rng.choice([0, 0, 1, 3]) for _ in range(word_count)]
        tag_ids = rng.choices(range(len(LABEL_NAMES)), k=word_count)
        examples.append({"tokens": words, "ner_tags": tag_ids})
    return examples


def tokenize_examples(examples, stride=None, label_all_subwords=False):
    """Tokenize as transformers' tutorial does. Without `stride`, long examples are truncated."""
    tokenizer = build_tiny_tokenizer()
    rows = []
    for example_index, example in enumerate(examples):
        windows = tokenizer(
            [example["tokens"]],
            is_split_into_words=True,
            truncation=True,
            max_length=MAX_LENGTH,
            stride=stride or 0,
            return_overflowing_tokens=stride is not None,
        )
        for window_index, input_ids in enumerate(windows["input_ids"]):
            word_ids = windows.word_ids(window_index)
            rows.append(
                {
                    "input_ids": input_ids,
                    "word_ids": word_ids,
                    "labels": _align_labels(example["ner_tags"], word_ids, label_all_subwords),
                    "example_id": f"text {example_index}",
                    "ner_tags": example["ner_tags"],
                }
            )
    return datasets.Dataset.from_list(rows)


def _align_labels(tag_ids, word_ids, label_all_subwords):
    labels = []
    previous_word_id = None
    for word_id in word_ids:
        is_first_subword = word_id != previous_word_id
        if word_id is not None and (is_first_subword or label_all_subwords):
            labels.append(tag_ids[word_id])
        else:
            labels.append(-100)
        previous_word_id = word_id
    return labels


def build_position_invariant_model():
    """Build a model whose predictions depend on the window, but not on the padding side."""
    model = build_tiny_model()
    model.bert.embeddings.position_embeddings.weight.data.zero_()
    return model


def build_word_trainer(
    metric,
    encoded,
    output_directory,
    padding_side="right",
    model=None,
    preprocess_logits=False,
    **training_arguments,
):
    """Build a Trainer that evaluates `encoded` with `metric.by_word`."""
    tokenizer = build_tiny_tokenizer(padding_side=padding_side)
    return transformers.Trainer(
        model or build_position_invariant_model(),
        build_training_arguments(output_directory, **training_arguments),
        eval_dataset=encoded,
        data_collator=transformers.DataCollatorForTokenClassification(tokenizer),
        compute_metrics=metric.by_word(encoded),
        preprocess_logits_for_metrics=metric.preprocess_logits if preprocess_logits else None,
    )


def predict_words_naively(examples, windows):
    """Predict one window at a time, and return each word's label id, or None if it is truncated."""
    model = build_position_invariant_model()
    candidates_by_word = defaultdict(list)
    for window in windows:
        # The slices remove [CLS] and [SEP].
        logits = model(torch.tensor([window["input_ids"]])).logits[0, 1:-1]
        label_ids = logits.argmax(-1).tolist()
        word_ids = window["word_ids"][1:-1]
        for word_id in set(word_ids):
            position = word_ids.index(word_id)
            candidates = candidates_by_word[window["example_id"], word_id]
            if position == 0 and candidates:
                continue  # The window may begin inside the word.
            context_length = min(position, len(word_ids) - 1 - position)
            candidates.append(_WindowPrediction(context_length, label_ids[position]))

    predictions = []
    for example_index, example in enumerate(examples):
        word_ids = range(len(example["tokens"]))
        keys = [(f"text {example_index}", word_id) for word_id in word_ids]
        predictions.append([_select_label_id(candidates_by_word[key]) for key in keys])
    return predictions


def _select_label_id(candidates):
    if not candidates:
        return None
    return max(candidates, key=lambda candidate: candidate.context_length).label_id


def decode_label_ids(rows, missing_tag=None):
    """Convert rows of label ids to tags, with `missing_tag` in place of None."""
    tag_by_id = {None: missing_tag, **dict(enumerate(LABEL_NAMES))}
    return [[tag_by_id[label_id] for label_id in row] for row in rows]


def compute_seqeval_scores(reference_ids, predicted_ids):
    """Return seqeval's scores under this project's keys. A prediction of None is a miss."""
    references = decode_label_ids(reference_ids)
    scores = {
        "span_micro_f1": f1_score(references, decode_label_ids(predicted_ids, missing_tag="O")),
        "accuracy": accuracy_score(references, decode_label_ids(predicted_ids, missing_tag="?")),
        "tokens": sum(len(row) for row in references),
    }
    assert scores["span_micro_f1"] > 0
    return pytest.approx(scores, abs=1e-12)


def compute_expected_word_scores(examples, windows):
    """Return the scores that `metric.by_word` must give for `windows`."""
    reference_ids = [example["ner_tags"] for example in examples]
    return compute_seqeval_scores(reference_ids, predict_words_naively(examples, windows))


def select_compared_scores(trainer_metrics, prefix="eval"):
    """Select the keys of `compute_seqeval_scores` from a Trainer's prefixed metrics."""
    keys = ("span_micro_f1", "accuracy", "tokens")
    return {key: trainer_metrics[f"{prefix}_{key}"] for key in keys}
