"""The command-line arguments, the dataset and the model that the training examples share."""

import argparse

import datasets
import transformers


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--max-length", type=int, default=256, help="subwords in a window")
    parser.add_argument("--out", default="tagger", help="the output directory")


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dataset", default="lhoestq/conll2003", help="with tokens and ner_tags")
    add_training_arguments(parser)
    return parser.parse_args()


def build_training_arguments(arguments: argparse.Namespace) -> transformers.TrainingArguments:
    """Evaluate after each epoch, and keep the checkpoint with the best span F1."""
    return transformers.TrainingArguments(
        arguments.out,
        num_train_epochs=arguments.epochs,
        learning_rate=arguments.learning_rate,
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
        load_best_model_at_end=True,
        metric_for_best_model="f1",
    )


def get_label_names(raw: datasets.DatasetDict) -> list[str]:
    return raw["train"].features["ner_tags"].feature.names


def load_tokenizer_and_model(
    model_name: str, label_names: list[str]
) -> tuple[transformers.PreTrainedTokenizerBase, transformers.PreTrainedModel]:
    """Load a pretrained encoder, with a new classification head for `label_names`."""
    transformers.set_seed(0)
    # A byte-level tokenizer needs the space before each word. Other tokenizers ignore the setting.
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name, add_prefix_space=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        model_name, id2label=dict(enumerate(label_names))
    )
    return tokenizer, model
