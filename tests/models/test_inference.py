"""Inference on tokens: windows, several models, prefix spaces, labels and devices."""

from itertools import chain

import pytest
import torch
import transformers
from tokenizers import pre_tokenizers

import seqmm
from tests.models.helpers import (
    NER_MODEL_NAME,
    TINY_CONFIG,
    add_model_predictions,
    build_text_corpus,
    build_token_corpus,
    record_model_inputs,
)
from tests.support.oracles import read_conll_column
from tests.support.samples import LABEL_NAMES, SAMPLE_REFERENCES, SAMPLE_TOKENS, encode_tags
from tests.tiny_model import TAG_BY_WORD, build_lookup_model, build_tiny_tokenizer
from tests.windowed import (
    MAX_LENGTH,
    build_position_invariant_model,
    generate_examples,
    predict_words_naively,
    tokenize_examples,
)

pytestmark = pytest.mark.slow

ROBERTA_NAME = "FacebookAI/roberta-base"
# transformers 4 accepts pre-split words for RoBERTa only with a prefix space.
IS_PREFIX_SPACE_REQUIRED = transformers.__version__.startswith("4.")
DEFAULT_SPACE_NOTE_CODE = "prefix_space_required" if IS_PREFIX_SPACE_REQUIRED else "no_prefix_space"


def join_rows(rows, group_size):
    starts = range(0, len(rows), group_size)
    return [list(chain.from_iterable(rows[start : start + group_size])) for start in starts]


def test_every_token_is_tagged_in_rows_longer_than_the_model_limit(model_path):
    unusual_tokens = ["Anas", "\u200b", "", "Rome" + "s" * 40, "New York", "unheard", "\ud83d"]
    unusual_tags = ["B-PER", "O", "O", "B-LOC", "B-LOC", "O", "O"]
    tokens = [*SAMPLE_TOKENS, (unusual_tokens + SAMPLE_TOKENS[0]) * 9, []]
    references = [*SAMPLE_REFERENCES, (unusual_tags + SAMPLE_REFERENCES[0]) * 9, []]

    corpus = add_model_predictions(build_token_corpus(references, tokens), model_path)

    assert corpus.report()["accuracy"] == 1
    assert corpus.report()["tokens"] == 110
    assert f"{model_path} tokenized the words with its tokenizer as saved." in corpus.notes


def test_batched_windows_give_the_same_tags_as_naive_inference(predict_to_records):
    examples = generate_examples(12)
    references = [example["ner_tags"] for example in examples]
    tokens = [example["tokens"] for example in examples]
    corpus = build_token_corpus(references, tokens, label_names=LABEL_NAMES)
    model = build_position_invariant_model().train()
    tokenizer = build_tiny_tokenizer(model_max_length=MAX_LENGTH)

    records = predict_to_records(corpus, model, tokenizer=tokenizer)

    assert model.training
    windows = tokenize_examples(examples, stride=(MAX_LENGTH - 2) // 4)
    expected = predict_words_naively(examples, windows)
    assert encode_tags([record["predictions"] for record in records]) == expected
    assert encode_tags([record["references"] for record in records]) == references


def test_model_list_gives_unique_names_and_one_progress_range(model_path):
    progress_calls = []
    corpus = add_model_predictions(
        build_token_corpus(),
        [model_path, build_lookup_model({"rome": "B-LOC"}), model_path],
        tokenizer=[None, build_tiny_tokenizer(), None],
        progress=lambda completed, total: progress_calls.append((completed, total)),
    )
    recalls = {name: corpus.report(name)["span_micro_recall"] for name in corpus.systems}
    assert recalls == {model_path: 1, "model": 1 / 3, f"{model_path} (3)": 1}
    assert progress_calls == sorted(progress_calls)
    assert progress_calls[0] == (1, 3)
    assert progress_calls[-1] == (3, 3)


def test_model_dict_saves_a_column_for_each_name(model_path, predict_to_records):
    models = {"a": model_path, "b": build_lookup_model({"rome": "B-LOC"})}
    record = predict_to_records(build_token_corpus(), models, tokenizer=model_path)[0]
    assert record["predictions of a"] == SAMPLE_REFERENCES[0]
    assert record["predictions of b"] == ["O", "O", "O", "B-LOC"]


@pytest.mark.parametrize(
    ("saved_setting", "requested_setting", "has_space", "note_code", "note_text"),
    [
        (False, None, IS_PREFIX_SPACE_REQUIRED, DEFAULT_SPACE_NOTE_CODE, "space"),
        (False, True, True, "prefix_space_requested", "a space added before each word"),
        (True, None, True, "default_tokenization", "as saved."),
        (True, True, True, "default_tokenization", "as saved."),
        (True, False, False, "prefix_space_requested", "no space before each word"),
    ],
)
def test_prefix_space_follows_option_and_tokenizer(
    load_hub_tokenizer, saved_setting, requested_setting, has_space, note_code, note_text
):
    tokenizer = load_hub_tokenizer(ROBERTA_NAME, add_prefix_space=saved_setting)
    config = transformers.RobertaConfig(
        vocab_size=len(tokenizer),
        max_position_embeddings=20,
        id2label=dict(enumerate(LABEL_NAMES)),
        **TINY_CONFIG,
    )
    model = transformers.RobertaForTokenClassification(config)
    model_inputs = record_model_inputs(model)
    corpus = build_token_corpus([["O"] * 99, ["B-PER"] * 2], [["word"] * 99, ["Hello", "world"]])

    corpus = add_model_predictions(
        corpus, model, tokenizer=tokenizer, add_prefix_space=requested_setting
    )

    shortest_window = model_inputs[-1]["input_ids"][-1]
    subwords = tokenizer.convert_ids_to_tokens(shortest_window[:4])
    space = "Ġ" if has_space else ""
    assert subwords == ["<s>", f"{space}Hello", f"{space}world", "</s>"]
    assert corpus.notes[-1].code == note_code
    assert note_text in corpus.notes[-1]


def test_prefix_space_is_not_inserted_inside_a_word(load_hub_tokenizer):
    tokenizer = load_hub_tokenizer(ROBERTA_NAME)
    # Like Qwen2's tokenizer, this one splits a word before the byte-level step.
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(), byte_level])
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizer
    config = transformers.BertConfig(
        vocab_size=len(tokenizer), id2label=dict(enumerate(LABEL_NAMES)), **TINY_CONFIG
    )
    model = transformers.BertForTokenClassification(config)
    model_inputs = record_model_inputs(model)

    corpus = build_token_corpus([["O"]], [["B52"]])
    add_model_predictions(corpus, model, tokenizer=tokenizer, add_prefix_space=True)

    assert tokenizer.decode(model_inputs[0]["input_ids"][0, 1:-1]) == " B52"


def test_unprefixed_model_label_counts_as_outside(model_path):
    model = build_lookup_model(TAG_BY_WORD | {"saw": "[PAD]"}, [*LABEL_NAMES, "[PAD]"])
    with pytest.warns(seqmm.ScoreWarning, match="PAD"):
        report = add_model_predictions(build_token_corpus(), model, tokenizer=model_path).report()
    assert report["span_micro_f1"] == 1
    report = add_model_predictions(build_text_corpus(), model, tokenizer=model_path).report()
    assert report["span_micro_f1"] == 1


def test_labels_match_by_name_after_label_map(model_path):
    label_names = ["B-CITY", "I-CITY", "O", "I-PER", "B-PER"]
    tags = [[tag.replace("LOC", "CITY") for tag in row] for row in SAMPLE_REFERENCES]
    corpus = build_token_corpus(
        encode_tags(tags, label_names), label_names=label_names, label_map={"CITY": "LOC"}
    )
    assert add_model_predictions(corpus, model_path).report()["accuracy"] == 1


def test_interrupted_run_keeps_the_existing_output_file(model_path, write_file):
    def raise_interrupt(completed, total):
        raise KeyboardInterrupt

    output_path = write_file("saved.jsonl", "earlier")
    with pytest.raises(KeyboardInterrupt):
        add_model_predictions(
            build_token_corpus(), model_path, save_predictions=output_path, progress=raise_interrupt
        )
    assert [path.read_text() for path in output_path.parent.iterdir()] == ["earlier"]


def test_model_loaded_from_path_moves_to_the_available_accelerator(model_path, monkeypatch):
    devices = []

    def record_device(model, device):
        devices.append(device)
        return model

    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("mps"))
    monkeypatch.setattr(transformers.BertForTokenClassification, "to", record_device)
    add_model_predictions(build_token_corpus(), model_path)
    assert devices == [torch.device("mps", 0)]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
def test_model_loaded_from_path_runs_on_the_gpu(model_path):
    torch.cuda.reset_peak_memory_stats()
    assert add_model_predictions(build_token_corpus(), model_path).report()["accuracy"] == 1
    assert torch.cuda.max_memory_allocated() > 0


@pytest.mark.parametrize(("sentences_per_row", "expected_f1"), [(1, 0.6721), (10, 0.6585)])
def test_wikigold_f1_equals_seqeval_on_first_subwords(
    download_model, shared_data_directory, sentences_per_row, expected_f1
):
    path = shared_data_directory / "wikigold/wikigold.conll.txt"
    tokens = read_conll_column(path, 0)
    tags = read_conll_column(path)
    row_indices = [index for index, row in enumerate(tokens) if row != ["-DOCSTART-"]][:120]
    corpus = build_token_corpus(
        join_rows([tags[index] for index in row_indices], sentences_per_row),
        join_rows([tokens[index] for index in row_indices], sentences_per_row),
        strip_prefix=True,
    )
    report = add_model_predictions(corpus, download_model(NER_MODEL_NAME)).report()
    assert report["span_micro_f1"] == pytest.approx(expected_f1, abs=5e-5)
