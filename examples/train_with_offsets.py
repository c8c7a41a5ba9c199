"""Fine-tunes a tagger on JSON Lines files of texts and character offsets, as doccano exports."""

import argparse
import json
from pathlib import Path

import evaluate
from training_setup import (
    add_training_arguments,
    build_training_arguments,
    load_tokenizer_and_model,
)
from transformers import DataCollatorForTokenClassification, Trainer

import seq_micro_macro


def read_records(path: Path) -> list[dict[str, object]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", type=Path, help="records with a text and a list of spans")
parser.add_argument("validation", type=Path)
parser.add_argument("--types", nargs="+", required=True, help="the span types, such as PER LOC")
add_training_arguments(parser)
arguments = parser.parse_args()

label_names = ["O"]
for span_type in arguments.types:
    label_names += [f"B-{span_type}", f"I-{span_type}"]
tokenizer, model = load_tokenizer_and_model(arguments.model, label_names)

metric = evaluate.load(
    seq_micro_macro.__file__, label_names=label_names, span_types=arguments.types
)
encoded = {}
for split_name, path in [("train", arguments.train), ("validation", arguments.validation)]:
    records = read_records(path)
    encoded[split_name] = metric.tokenize(records, tokenizer, max_length=arguments.max_length)

trainer = Trainer(
    model,
    build_training_arguments(arguments),
    train_dataset=encoded["train"],
    eval_dataset=encoded["validation"],
    processing_class=tokenizer,  # saves the tokenizer with the model
    data_collator=DataCollatorForTokenClassification(tokenizer),
    compute_metrics=metric.by_word(encoded["validation"]),  # scores the original offsets
    preprocess_logits_for_metrics=metric.preprocess_logits,
)
trainer.train()
trainer.save_model()
trainer.save_metrics("eval", trainer.evaluate())
