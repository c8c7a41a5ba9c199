"""Fine-tunes a tagger in a plain Accelerate loop. Start it with python or accelerate launch."""

import datasets
import evaluate
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
from training_setup import get_label_names, load_tokenizer_and_model, parse_arguments
from transformers import DataCollatorForTokenClassification

import seq_micro_macro

accelerator = Accelerator()
arguments = parse_arguments(__doc__)
raw = datasets.load_dataset(arguments.dataset)
label_names = get_label_names(raw)
tokenizer, model = load_tokenizer_and_model(arguments.model, label_names)

metric = evaluate.load(seq_micro_macro.__file__, label_names=label_names, spans=True)
encoded = metric.tokenize(raw, tokenizer, max_length=arguments.max_length)
by_word = metric.by_word(encoded["validation"])
collator = DataCollatorForTokenClassification(tokenizer)

model, optimizer, train_loader, validation_loader = accelerator.prepare(
    model,
    torch.optim.AdamW(model.parameters(), lr=arguments.learning_rate),
    DataLoader(encoded["train"], batch_size=8, shuffle=True, collate_fn=collator),
    DataLoader(encoded["validation"], batch_size=8, collate_fn=collator),
)
for epoch in range(1, arguments.epochs + 1):
    model.train()
    for batch in train_loader:
        loss = model(**batch).loss
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()

    model.eval()
    for batch in validation_loader:
        with torch.no_grad():
            logits = model(**batch).logits
        outputs = (metric.preprocess_logits(logits), batch["labels"])
        padded = accelerator.pad_across_processes(outputs, dim=1, pad_index=-100)
        # This drops the rows that were repeated to fill the last batch.
        gathered = accelerator.gather_for_metrics(padded)
        is_last_batch = accelerator.gradient_state.end_of_dataloader
        scores = by_word(gathered, compute_result=is_last_batch)
    accelerator.print(f"epoch {epoch}: {scores['tokens']} tokens, span F1 {scores['f1']}")
accelerator.unwrap_model(model).save_pretrained(
    arguments.out, is_main_process=accelerator.is_main_process
)
if accelerator.is_main_process:
    tokenizer.save_pretrained(arguments.out)
