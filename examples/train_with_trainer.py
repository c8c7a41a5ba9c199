"""Fine-tunes a tagger with the Trainer, and keeps the checkpoint with the best span F1."""

import datasets
import evaluate
from training_setup import (
    build_training_arguments,
    get_label_names,
    load_tokenizer_and_model,
    parse_arguments,
)
from transformers import DataCollatorForTokenClassification, Trainer

import seq_micro_macro

arguments = parse_arguments(__doc__)
raw = datasets.load_dataset(arguments.dataset)
label_names = get_label_names(raw)
tokenizer, model = load_tokenizer_and_model(arguments.model, label_names)

# With the types pinned, every checkpoint's macro score is a mean over the same types.
span_types = sorted({name[2:] for name in label_names if name != "O"})
metric = evaluate.load(seq_micro_macro.__file__, label_names=label_names, span_types=span_types)
encoded = metric.tokenize(raw, tokenizer, max_length=arguments.max_length)

trainer = Trainer(
    model,
    build_training_arguments(arguments),
    train_dataset=encoded["train"],
    eval_dataset=encoded["validation"],
    processing_class=tokenizer,  # saves the tokenizer with the model
    data_collator=DataCollatorForTokenClassification(tokenizer),
    compute_metrics=metric.by_word(encoded),
    preprocess_logits_for_metrics=metric.preprocess_logits,
)
trainer.train()
trainer.save_model()
scores = trainer.evaluate()
trainer.log_metrics("eval", scores)
trainer.save_metrics("eval", scores)
