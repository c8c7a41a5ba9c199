"""The script that each of two processes runs for test_training_recipes.py."""

import json
import os
import re
import sys
from pathlib import Path

import evaluate
import lightning
import torch

import seqmm
from tests.support.paths import REPOSITORY_ROOT
from tests.support.samples import LABEL_NAMES
from tests.tiny_model import GROUP_BY_LENGTH
from tests.windowed import build_word_trainer, generate_examples, tokenize_examples

# The recipe's model predicts its input. Rank 0 gets rows 0 and 2, and rank 1 gets rows 1 and 0.
LIGHTNING_PREDICTIONS = [[1, 0, 1], [1, 0, 1], [1, 0, 0]]
LIGHTNING_REFERENCES = [[1, 0, 1], [0, 1, 0], [1, 1, -100]]
# With one row, rank 1 has only the repeated row.
LIGHTNING_ROW_COUNTS = [1, 2, 3]


def validate_with_lightning():
    """Return the F1 that the manual's module logs for each row count and two batch sizes."""
    page_text = (REPOSITORY_ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", page_text, re.S)[1], namespace)
    module = namespace["Tagger"]()
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False)

    f1_rows = []
    for row_count in LIGHTNING_ROW_COUNTS:
        dataset = torch.utils.data.TensorDataset(
            torch.tensor(LIGHTNING_PREDICTIONS[:row_count]),
            torch.tensor(LIGHTNING_REFERENCES[:row_count]),
        )
        loaders = [torch.utils.data.DataLoader(dataset, batch_size) for batch_size in (1, 2)]
        f1_rows.append([trainer.validate(module, loader)[0]["f1"] for loader in loaders])
    return f1_rows


def evaluate_grouped_rows(directory):
    script_path = str(REPOSITORY_ROOT / "seq_micro_macro.py")
    metric = evaluate.load(script_path, label_names=LABEL_NAMES, spans=True)
    windows = tokenize_examples(generate_examples(9), stride=4)
    arguments = GROUP_BY_LENGTH | {"ddp_backend": "gloo"}
    trainer = build_word_trainer(metric, windows, directory, "left", **arguments)
    assert trainer.args.world_size == 2
    dropping_trainer = build_word_trainer(
        metric,
        windows,
        directory,
        "left",
        dataloader_drop_last=True,
        eval_use_gather_object=True,
        **arguments,
    )
    unlabeled = windows.remove_columns(["labels", "ner_tags"])
    return {
        "scores": trainer.evaluate(),
        "word_predictions": seqmm.word_predictions(dropping_trainer, unlabeled),
    }


def main():
    [directory] = sys.argv[1:]
    results = evaluate_grouped_rows(directory)
    results["lightning"] = validate_with_lightning()
    Path(directory, f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
