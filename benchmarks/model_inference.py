"""Model inference against evaluate's evaluator and a batched pipeline, on a GPU if there is one.

The time to load the model is excluded. The variable SEQMM_BENCHMARK_MODEL selects another model.
"""

import os
from itertools import accumulate

import datasets
import evaluate
import torch
import transformers

import seqmm

from .jobs import load_metric
from .timing import Benchmark, print_benchmarks, time_interleaved

MODEL_NAME = os.environ.get("SEQMM_BENCHMARK_MODEL", "dslim/bert-base-NER")
CPU_SENTENCE_COUNT = 200
PIPELINE_BATCH_SIZES = {"cpu": 8, "cuda": 128}
# Padding changes the last bits of a logit, and so the label of a few words.
ACCURACY_TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 5e-3}


def run_benchmarks(corpus, directory):
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL_NAME)
    # The evaluator fails on a word that has no subwords.
    sentences = [tokens for tokens in corpus.tokens if all(map(tokenizer.tokenize, tokens))]
    if not torch.cuda.is_available():
        model = load_model("cpu", torch.float32)
        print_benchmarks(iter_benchmarks(model, tokenizer, sentences[:CPU_SENTENCE_COUNT]))
        print_overhead(model, tokenizer, sentences[:CPU_SENTENCE_COUNT])
        return
    print(f"\nThe GPU is {torch.cuda.get_device_name()}.")
    for dtype in (torch.float32, torch.bfloat16):
        model = load_model("cuda", dtype)
        print_benchmarks(iter_benchmarks(model, tokenizer, sentences))
        print_overhead(model, tokenizer, sentences)
        print_overhead(model, tokenizer, sentences * 20)


def load_model(device, dtype):
    model = transformers.AutoModelForTokenClassification.from_pretrained(MODEL_NAME, dtype=dtype)
    return model.to(device)


def build_dataset(sentences, model):
    """Label every word as `O`, because the evaluator cannot map the corpus's labels."""
    label_names = list(model.config.id2label.values())
    tags = [[label_names.index("O")] * len(tokens) for tokens in sentences]
    dataset = datasets.Dataset.from_dict({"tokens": sentences, "ner_tags": tags})
    return dataset.cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=label_names)))


def iter_benchmarks(model, tokenizer, sentences):
    dataset = build_dataset(sentences, model)
    metric = load_metric()
    evaluator = evaluate.evaluator("token-classification")
    evaluator_device = 0 if model.device.type == "cuda" else -1
    batch_size = PIPELINE_BATCH_SIZES[model.device.type]
    pipeline = transformers.pipeline(
        "token-classification", model, tokenizer=tokenizer, device=model.device
    )

    def score_with_seqmm():
        return seqmm.score_dataset(dataset, model=model, tokenizer=tokenizer)["accuracy"]

    def score_with_evaluator():
        scores = evaluator.compute(
            model, dataset, metric=metric, tokenizer=tokenizer, device=evaluator_device
        )
        return scores["accuracy"]

    def score_with_pipeline():
        outputs = pipeline([" ".join(tokens) for tokens in sentences], batch_size=batch_size)
        predictions = list(map(convert_pipeline_output, outputs, sentences))
        references = [["O"] * len(tokens) for tokens in sentences]
        return metric.compute(references=references, predictions=predictions)["accuracy"]

    title = f"`score_dataset`, {len(dataset):,} sentences, {model.dtype}"
    peer_jobs = {
        "evaluate's evaluator": score_with_evaluator,
        f"a pipeline with batches of {batch_size}": score_with_pipeline,
    }
    for peer_name, peer_job in peer_jobs.items():
        tolerance = ACCURACY_TOLERANCES[model.dtype]
        yield Benchmark(title, peer_name, score_with_seqmm, peer_job, tolerance=tolerance)


def convert_pipeline_output(subword_entities, tokens):
    """Return the tag of each word's first subword. The pipeline omits those tagged `O`."""
    tag_by_start = {entity["start"]: entity["entity"] for entity in reversed(subword_entities)}
    word_starts = accumulate((len(token) + 1 for token in tokens[:-1]), initial=0)
    return [tag_by_start.get(start, "O") for start in word_starts]


def print_overhead(model, tokenizer, sentences):
    """Compare `score_dataset` with the forward passes alone, on the batches that it builds."""
    dataset = build_dataset(sentences, model)
    batches = []

    def score_with_seqmm():
        seqmm.score_dataset(dataset, model=model, tokenizer=tokenizer)

    def record_batch(module, args, kwargs):
        batches.append(kwargs)

    @torch.inference_mode()
    def run_forward_passes():
        for batch in batches:
            logits = model(**batch).logits
        logits.cpu()  # This waits until the device has finished.

    with model.register_forward_pre_hook(record_batch, with_kwargs=True):
        score_with_seqmm()
    total, forward = time_interleaved(score_with_seqmm, run_forward_passes)
    token_count = sum(map(len, sentences))
    print(
        f"\n{token_count:,} tokens in {model.dtype} take {total.seconds:.3f} s, of which"
        f" {1 - forward.seconds / total.seconds:.0%} is outside the model."
    )
