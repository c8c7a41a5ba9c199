"""Corrupts files of every format, and prints the seeds that crash or give a malformed error.

Usage: python -m tests.readers.fuzz SECONDS [FIRST_SEED]. The test suite checks the first seeds.
"""

import gzip
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import seqmm
from seqmm.io.read_options import READERS
from seqmm.reading import read_file_with_optional_predictions
from tests.io.layouts import FORMATS, write_in_format
from tests.io.treebanks import format_treebank, generate_treebank, retokenize
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
)

MAX_CPU_SECONDS_PER_SEED = 2
MAX_ERROR_LENGTH = 1500
REPORTED_FRAME_COUNT = 4

TEXT_FRAGMENTS = [
    *'\n\n\t ,;|"#/[]{}\\-.:019\r\ufeff\0é😊',
    *["\n\n", '""', "# newdoc", "# text = ", "9" * 30],
    *["O", "B-", "I-x", "-100", "null", "-X-", "-DOCSTART-", "tag", "pred", "\\ud800"],
]
JSON_VALUES = [
    *[None, True, -1, 0, 3, 2.5, 1e99, 10**30, "", "O", "\ud800", [], [[]], {}, [None], [{}]],
    *[[0, 1, "x"], [[0, 1, "x"]], ["O", 1], {"start": 0}, [["a", "b"]]],
]
JSON_KEYS = [
    *["text", "tokens", "tags", "pred", "spans", "ner", "id", "answer", "data", "annotations"],
    *["predictions", "tokenized_text", "label", "labels", "start", "doc_id"],
]
KEYWORD_SETS = [
    *[{"spans": True}, {"allow_truncated": True}, {"label_names": LABEL_NAMES}, {"delimiter": ","}],
    *[{"header": True}, {"header": False}, {"column": 1}, {"column": 2}],
    *[{}] * 8,
    *[{"token_column": 1}, {"token_column": 3}, {"sentence_column": 1}, {"sentence_column": 3}],
    *[{"prediction_column": 1}, {"prediction_column": 3}, {"align_tokens": True}],
]
TREEBANK_KEYWORD_SETS = [
    {"column": column, "align_tokens": align_tokens}
    for column in (None, "FEATS", "FEATS.Case")
    for align_tokens in (False, True)
]


def mutate_bytes(content, rng):
    """Delete, duplicate or replace a few random byte ranges."""
    for _ in range(rng.choice([0, 1, 1, 2, 5])):
        start = rng.randint(0, len(content))
        end = start + rng.choice([0, 0, 1, 2, 10, 1000])
        fragment = rng.choice(TEXT_FRAGMENTS).encode()
        replacement = rng.choice([b"", content[start:end] * 2, fragment, fragment, fragment])
        content = content[:start] + replacement + content[end:]
    return content


def mutate_json_value(value, rng):
    """Replace values, rename keys and add keys, at random and at every depth."""
    if rng.random() < 0.02:
        return rng.choice(JSON_VALUES)
    if isinstance(value, list):
        return [mutate_json_value(item, rng) for item in value]
    if not isinstance(value, dict):
        return value
    items = list(value.items())
    extra_item = (rng.choice(JSON_KEYS), rng.choice([*JSON_VALUES, *value.values()]))
    if rng.random() < 0.1:
        items.append(extra_item)
    mutated_object = {}
    for key, item in items:
        new_key = rng.choice(JSON_KEYS) if rng.random() < 0.03 else key
        mutated_object[new_key] = mutate_json_value(item, rng)
    return mutated_object


def mutate_json_text(content, rng):
    is_json_lines = content.startswith(b"{")
    documents = content.splitlines() if is_json_lines else [content]
    values = [mutate_json_value(json.loads(document), rng) for document in documents]
    return "\n".join(map(json.dumps, values)).encode()


def write_random_format(path, tag_rows, rng):
    format_name = rng.choice([*FORMATS, "both roles", "both roles", "label ids"])
    if format_name in FORMATS:
        return write_in_format(format_name, path, SAMPLE_TOKENS, tag_rows)
    if format_name == "both roles":
        tag_columns = [SAMPLE_REFERENCES, SAMPLE_PREDICTIONS]
    else:
        tag_columns = [encode_tags(tag_rows)]
    path.write_text(format_conll(SAMPLE_TOKENS, *tag_columns, separator=rng.choice(" \t,")))
    return path


def write_corrupted_file(path, tag_rows, rng):
    path = write_random_format(path, tag_rows, rng)
    file_path = rng.choice(sorted(path.iterdir())) if path.is_dir() else path
    content = file_path.read_bytes()
    if content.startswith((b"[", b"{")) and rng.random() < 0.7:
        content = mutate_json_text(content, rng)
    else:
        content = mutate_bytes(content, rng)
    if rng.random() < 0.03:
        content = gzip.compress(content)
    file_path.write_bytes(content)
    return path


def write_corrupted_treebanks(directory, rng):
    """Write two CoNLL-U files with different tokenizations, and corrupt one of them."""
    seed = rng.getrandbits(32)
    references = generate_treebank(sentence_count=3, seed=seed)
    predictions = retokenize(references, rng.choice([0, 0.3]), seed)
    contents = [format_treebank(sentences).encode() for sentences in (references, predictions)]
    corrupted_index = rng.randrange(len(contents))
    contents[corrupted_index] = mutate_bytes(contents[corrupted_index], rng)
    paths = [Path(directory, "a"), Path(directory, "b.conllu")]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths


def write_random_case(directory, rng):
    """Return the paths of one or two corrupted files, and the keywords to read them with."""
    if rng.random() < 0.15:
        return write_corrupted_treebanks(directory, rng), rng.choice(TREEBANK_KEYWORD_SETS)
    paths = [write_corrupted_file(Path(directory, "a"), SAMPLE_REFERENCES, rng)]
    if rng.random() < 0.75:
        paths.append(write_corrupted_file(Path(directory, "b"), SAMPLE_PREDICTIONS, rng))
    keywords = dict(rng.choice(KEYWORD_SETS))
    if rng.random() < 0.05:
        keywords["reader"] = rng.choice(READERS)
    return paths, keywords


def check_scoring(paths, keywords):
    corpus = seqmm.read_files(*paths, **keywords)
    assert corpus.report()["sequences"] > 0
    assert "mistake" in corpus.errors().render()
    assert len(dict(corpus.columns)) < 100


def check_description(paths, keywords):
    corpus = read_file_with_optional_predictions(paths[0], keywords)
    assert str(corpus.describe())


def check_seed(seed):
    """Assert that the corrupted files of `seed` give a result or a well-formed `InputError`."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings():
        warnings.simplefilter("ignore", seqmm.ScoreWarning)
        paths, keywords = write_random_case(directory, rng)
        for check in (check_scoring, check_description):
            try:
                check(paths, keywords)
            except seqmm.InputError as error:
                assert str(error).endswith("."), str(error)
                assert len(str(error)) < MAX_ERROR_LENGTH, str(error)


def format_failure_location(error):
    frames = traceback.extract_tb(error.__traceback__)[-REPORTED_FRAME_COUNT:]
    return " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))


def main(duration_seconds, first_seed=0):
    """Print the first seed that fails at each code location, and return the exit status."""
    deadline = time.monotonic() + duration_seconds
    failure_locations = set()
    seed = first_seed
    while time.monotonic() < deadline:
        start_time = time.process_time()
        try:
            check_seed(seed)
            assert time.process_time() - start_time < MAX_CPU_SECONDS_PER_SEED, "too slow"
        except Exception as error:
            location = format_failure_location(error)
            if location not in failure_locations:
                failure_locations.add(location)
                print(seed, location, ascii(error)[:300], flush=True)
        seed += 1
    print(f"{len(failure_locations)} distinct failures in seeds {first_seed} to {seed - 1}")
    return 1 if failure_locations else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
