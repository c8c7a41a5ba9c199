"""Batch size, precision, out-of-memory errors, compiled models and prefixed tokens."""

import datasets
import pytest
import torch

import seqmm
from tests.io.expectations import expect_input_error
from tests.models.helpers import record_model_inputs
from tests.support.samples import SAMPLE_REFERENCES, SAMPLE_TOKENS, format_conll
from tests.tiny_model import TAG_BY_WORD, build_lookup_model, build_tiny_tokenizer

pytestmark = pytest.mark.slow

ROW_COUNT = 30
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")


def score_model(model, tokens=SAMPLE_TOKENS, repeat_count=ROW_COUNT // 3, **keywords):
    columns = {"tokens": tokens * repeat_count, "ner_tags": SAMPLE_REFERENCES * repeat_count}
    dataset = datasets.Dataset.from_dict(columns)
    return seqmm.score_dataset(dataset, model=model, tokenizer=build_tiny_tokenizer(), **keywords)


def get_note_codes(report):
    return [note.code for note in report.notes]


def limit_memory(model, max_batch_size, error):
    """Make `model` raise `error` on larger batches, and return a list of all attempted sizes."""
    attempted_sizes = []

    def check_batch_size(module, args, kwargs):
        attempted_sizes.append(len(kwargs["input_ids"]))
        if attempted_sizes[-1] > max_batch_size:
            raise error

    model.register_forward_pre_hook(check_batch_size, with_kwargs=True)
    return attempted_sizes


@pytest.fixture
def perfect_model():
    return build_lookup_model(TAG_BY_WORD)


def test_batch_size_is_the_number_of_windows_in_a_batch(perfect_model):
    calls = record_model_inputs(perfect_model)
    report = score_model(perfect_model, batch_size=8)
    assert [len(call["input_ids"]) for call in calls] == [8, 8, 8, 6]
    assert report["accuracy"] == 1


@pytest.mark.parametrize(
    "keywords",
    [{"batch_size": 0}, {"batch_size": 2.5}, {"batch_size": True}, {"dtype": "int8"}],
    ids=str,
)
def test_inference_raises_on_an_invalid_batch_size_or_dtype(perfect_model, keywords):
    [name] = keywords
    with expect_input_error("invalid_option_value", f"`{name}`"):
        score_model(perfect_model, **keywords)


@pytest.mark.parametrize(
    "error",
    [
        torch.cuda.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        MemoryError(),
    ],
    ids=["cuda", "mps", "cpu", "python"],
)
def test_out_of_memory_halves_the_batch_and_continues(perfect_model, error):
    attempted_sizes = limit_memory(perfect_model, max_batch_size=9, error=error)
    report = score_model(perfect_model)
    assert attempted_sizes[:3] == [30, 15, 7]
    assert sum(size for size in attempted_sizes if size <= 9) == ROW_COUNT
    assert report["accuracy"] == 1
    assert "batch_size_reduced" in get_note_codes(report)


def test_inference_raises_if_a_single_window_exceeds_the_memory(perfect_model):
    limit_memory(perfect_model, max_batch_size=0, error=torch.cuda.OutOfMemoryError())
    with expect_input_error("out_of_memory", "`dtype"):
        score_model(perfect_model)


def test_other_runtime_errors_are_not_retried(perfect_model):
    attempted_sizes = limit_memory(perfect_model, max_batch_size=0, error=RuntimeError("shape"))
    with pytest.raises(RuntimeError, match="shape"):
        score_model(perfect_model)
    assert attempted_sizes == [ROW_COUNT]


@requires_cuda
def test_real_cuda_out_of_memory_error_halves_the_batch(perfect_model):
    _, total_bytes = torch.cuda.mem_get_info()

    def allocate_tenth_of_memory_per_window(module, args, kwargs):
        byte_count = len(kwargs["input_ids"]) * total_bytes // 10
        torch.empty(byte_count, dtype=torch.uint8, device="cuda")

    perfect_model.register_forward_pre_hook(allocate_tenth_of_memory_per_window, with_kwargs=True)
    report = score_model(perfect_model, device="cuda")
    torch.cuda.empty_cache()
    assert report["accuracy"] == 1
    assert "batch_size_reduced" in get_note_codes(report)


@pytest.mark.parametrize("dtype", ["bfloat16", torch.bfloat16], ids=["name", "object"])
def test_dtype_converts_a_copy_of_a_loaded_model(perfect_model, dtype):
    logit_dtypes = []
    perfect_model.register_forward_hook(
        lambda module, args, output: logit_dtypes.append(output.logits.dtype)
    )
    report = score_model(perfect_model, dtype=dtype)
    assert set(logit_dtypes) == {torch.bfloat16}
    assert perfect_model.dtype == torch.float32
    assert report["accuracy"] == 1
    assert "model ran in bfloat16." in report.notes


def test_dtype_applies_to_a_model_that_is_loaded_by_path(model_path):
    output_dtypes = set()

    def record_dtype(module, args, output):
        if isinstance(module, torch.nn.Linear):
            output_dtypes.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(record_dtype):
        report = score_model(model_path, dtype="float16")
    assert output_dtypes == {torch.float16}
    assert report["accuracy"] == 1


@pytest.mark.parametrize("dtype", [None, "bfloat16"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_compiled_model_is_scored(perfect_model, dtype):
    compiled_model = torch.compile(perfect_model, backend="eager")
    assert score_model(compiled_model, dtype=dtype)["accuracy"] == 1


def test_inference_restores_the_mode_of_each_submodule(perfect_model):
    perfect_model.train()
    perfect_model.bert.eval()
    score_model(perfect_model)
    assert perfect_model.training
    assert not perfect_model.bert.training


@pytest.mark.parametrize("prefixes", [["en:"] * 3, ["en:", "zh-min-nan:", "simple:"]])
def test_language_prefix_of_every_token_is_removed_for_the_model(model_path, write_file, prefixes):
    rows = zip(prefixes, SAMPLE_TOKENS, strict=True)
    tokens = [[prefix + token for token in row] for prefix, row in rows]
    path = write_file("wikiann.txt", format_conll(tokens, SAMPLE_REFERENCES, separator="\t"))
    corpus = seqmm.read_files(path, model=model_path)
    assert corpus.report()["span_micro_f1"] == 1
    assert "language_prefix_removed" in get_note_codes(corpus)
    assert corpus.tokens == tokens


def test_language_prefix_of_only_some_tokens_is_kept(perfect_model):
    tokens = [[f"en:{token}" for token in SAMPLE_TOKENS[0]], *SAMPLE_TOKENS[1:]]
    report = score_model(perfect_model, tokens)
    assert report["span_micro_recall"] == pytest.approx(1 / 3)
    assert "language_prefix_removed" not in get_note_codes(report)
