"""A real BERT token classifier that is small enough to build in a test, with data and a Trainer."""

import random

import tokenizers
import torch
import transformers

from tests.support.samples import LABEL_NAMES, SAMPLE_TOKENS

_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_SAMPLE_WORDS = [word.lower() for sentence in SAMPLE_TOKENS for word in sentence]
VOCABULARY = [*_SPECIAL_TOKENS, "##s", *_SAMPLE_WORDS]
TAG_BY_WORD = {"ana": "B-PER", "silva": "I-PER", "rome": "B-LOC", "new": "B-LOC", "york": "I-LOC"}

# The `TrainingArguments` that change what a Trainer passes to `compute_metrics`.
EVALUATION_MODES = {
    "default": {},
    "per_batch": {"batch_eval_metrics": True},
    "unconcatenated": {"eval_do_concat_batches": False},
    "with_inputs": {"include_for_metrics": ["inputs", "loss"]},
    "per_batch_with_inputs": {"batch_eval_metrics": True, "include_for_metrics": ["inputs"]},
    "accumulated": {"eval_accumulation_steps": 2},
}
EVALUATION_ROW_COUNT = 23
if transformers.__version__.startswith("4."):
    GROUP_BY_LENGTH = {"group_by_length": True}
else:
    GROUP_BY_LENGTH = {"train_sampling_strategy": "group_by_length"}


def build_tiny_model(label_names=LABEL_NAMES, layer_count=1, max_positions=32):
    """Build a model with seeded random weights."""
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=32,
        num_hidden_layers=layer_count,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=max_positions,
        initializer_range=0.5,
        id2label=dict(enumerate(label_names)),
        label2id={name: label_id for label_id, name in enumerate(label_names)},
    )
    return transformers.BertForTokenClassification(config).eval()


def build_tiny_tokenizer(**tokenizer_options):
    """Build a tokenizer in which each sample word is one subword, and each appended "s" another."""
    id_by_subword = {subword: subword_id for subword_id, subword in enumerate(VOCABULARY)}
    serialized = tokenizers.BertWordPieceTokenizer(id_by_subword).to_str()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(serialized),
        pad_token="[PAD]",
        unk_token="[UNK]",
        **tokenizer_options,
    )


def save_tiny_model(directory, model=None):
    """Save a model and the tiny tokenizer, and return the directory as a string."""
    if model is None:
        model = build_tiny_model()
    build_tiny_tokenizer().save_pretrained(directory)
    model.save_pretrained(directory)
    return str(directory)


def build_lookup_model(tag_by_subword, label_names=LABEL_NAMES):
    """Build a model that predicts each subword's tag in `tag_by_subword`, or O, in any context."""
    model = build_tiny_model(label_names, layer_count=0, max_positions=16)
    embeddings = model.bert.embeddings
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.zero_()
        embeddings.LayerNorm.weight.fill_(1)
        model.classifier.weight[:, : len(label_names)] = torch.eye(len(label_names))
        for subword_id, subword in enumerate(VOCABULARY):
            label_id = label_names.index(tag_by_subword.get(subword, "O"))
            embeddings.word_embeddings.weight[subword_id, label_id] = 1
    return model


def generate_subword_rows(row_count, seed=0):
    """Generate tokenized rows of different lengths, in which some labels are -100."""
    rng = random.Random(seed)
    lengths = [rng.randint(2, 14) for _ in range(row_count)]
    rows = []
    for length in lengths:
        input_ids = rng.choices(range(len(_SPECIAL_TOKENS), len(VOCABULARY)), k=length)
        labels = [-100, *rng.choices([-100, 0, 0, 1, 2, 3, 4], k=length - 1)]
        rows.append({"input_ids": input_ids, "labels": labels})
    return rows


def collate_rows(rows):
    """Pad `rows` on the right into one batch of tensors."""

    def pad_column(column_name, padding_value):
        tensors = [torch.tensor(row[column_name]) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, True, padding_value)

    input_ids = pad_column("input_ids", 0)
    return {
        "input_ids": input_ids,
        "attention_mask": (input_ids > 0).long(),
        "labels": pad_column("labels", -100),
    }


def build_training_arguments(output_directory, **overrides):
    """Build `TrainingArguments` for a quiet run on the CPU."""
    defaults = {"per_device_eval_batch_size": 4, "report_to": "none", "use_cpu": True}
    arguments = defaults | overrides
    return transformers.TrainingArguments(str(output_directory), disable_tqdm=True, **arguments)


def build_subword_trainer(
    metric, output_directory, model=None, preprocess_logits=False, **training_arguments
):
    """Build a Trainer that evaluates with `metric.compute_metrics`."""
    return transformers.Trainer(
        model or build_tiny_model(),
        build_training_arguments(output_directory, **training_arguments),
        train_dataset=generate_subword_rows(16, seed=9),
        eval_dataset=generate_subword_rows(EVALUATION_ROW_COUNT),
        data_collator=collate_rows,
        compute_metrics=metric.compute_metrics,
        preprocess_logits_for_metrics=metric.preprocess_logits if preprocess_logits else None,
    )
