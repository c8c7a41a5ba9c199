"""`metric.tokenize` against the batched function of transformers' tutorial."""

from functools import partial
from itertools import pairwise

import datasets
import pyarrow.compute as pc
import transformers

from .corpora import IGNORE_INDEX
from .jobs import load_metric
from .timing import Benchmark, print_benchmarks

TOKENIZER_NAMES = ("google-bert/bert-base-cased", "FacebookAI/roberta-base", "google-t5/t5-small")


def run_benchmarks(corpus, directory):
    """The corpus is not repeated, because `tokenize` is faster on words that recur."""
    datasets.disable_progress_bars()
    print_benchmarks(build_benchmark(corpus, name) for name in TOKENIZER_NAMES)


def build_benchmark(corpus, tokenizer_name):
    metric = load_metric(label_names=corpus.label_names)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name, add_prefix_space=True)
    examples = []
    for tokens, tags in zip(corpus.tokens, corpus.id_inputs["references"], strict=True):
        if all(map(tokenizer.tokenize, tokens)):  # The tutorial loses words without subwords.
            examples.append({"tokens": tokens, "ner_tags": tags})
    raw = datasets.Dataset.from_list(examples)
    tutorial_function = partial(tokenize_and_align_labels, tokenizer=tokenizer)
    return Benchmark(
        f"`metric.tokenize`, {tokenizer_name}, {len(raw):,} sentences",
        "the tutorial's function",
        lambda: compute_checksum(metric.tokenize(raw, tokenizer)),
        lambda: compute_checksum(raw.map(tutorial_function, batched=True)),
    )


def tokenize_and_align_labels(batch, tokenizer):
    encoded = tokenizer(batch["tokens"], is_split_into_words=True, truncation=True)
    encoded["labels"] = []
    for row_index, tags in enumerate(batch["ner_tags"]):
        labels = []
        for previous_word_id, word_id in pairwise([None, *encoded.word_ids(row_index)]):
            is_first_subword = word_id is not None and word_id != previous_word_id
            labels.append(tags[word_id] if is_first_subword else IGNORE_INDEX)
        encoded["labels"].append(labels)
    return encoded


def compute_checksum(dataset):
    flat_columns = [pc.list_flatten(dataset.data[name]) for name in ("input_ids", "labels")]
    return sum(pc.sum(column).as_py() for column in flat_columns)
