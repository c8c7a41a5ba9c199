"""The tags that the benchmarks score, and their conversion to each form of input."""

import random
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
from seqeval.metrics.sequence_labeling import get_entities

from tests.support.oracles import read_conll_column

WNUT_TOKEN_COUNT = 23_394
IGNORE_INDEX = -100


@dataclass(frozen=True)
class TaggedCorpus:
    """Tokens with their reference and predicted tags, as a list for each sentence.

    The members whose names end in `_inputs` are dicts with the keys "references" and
    "predictions", to pass as keyword arguments.
    """

    tokens: list[list[str]]
    references: list[list[str]]
    predictions: list[list[str]]

    def __len__(self):
        return len(self.references)

    def __mul__(self, repeat_count):
        columns = []
        for column in self.columns:
            columns.append([list(row) for row in column * repeat_count])
        return TaggedCorpus(*columns)

    def __getitem__(self, row_slice):
        return TaggedCorpus(*(column[row_slice] for column in self.columns))

    @property
    def columns(self):
        return self.tokens, self.references, self.predictions

    @cached_property
    def token_count(self):
        return sum(map(len, self.references))

    @cached_property
    def label_names(self):
        return sorted(set(chain.from_iterable(self.references + self.predictions)))

    @cached_property
    def texts(self):
        return [" ".join(row) for row in self.tokens]

    @property
    def tag_inputs(self):
        return {"references": self.references, "predictions": self.predictions}

    @cached_property
    def id_inputs(self):
        id_by_name = {name: label_id for label_id, name in enumerate(self.label_names)}
        return self.convert_inputs(lambda row: [id_by_name[tag] for tag in row])

    @cached_property
    def token_offset_inputs(self):
        return self.convert_inputs(_decode_token_spans)

    @cached_property
    def character_offset_inputs(self):
        return {
            role: list(map(_convert_to_character_spans, span_rows, self.tokens))
            for role, span_rows in self.token_offset_inputs.items()
        }

    def convert_inputs(self, convert_row):
        """Return the references and the predictions with `convert_row` applied to each row."""
        return {role: list(map(convert_row, rows)) for role, rows in self.tag_inputs.items()}

    def pad_id_inputs(self, width):
        """Return the ids as (sentence, width) arrays, padded as a Trainer pads them."""
        arrays = {}
        for role, padding_id in (("references", IGNORE_INDEX), ("predictions", 0)):
            arrays[role] = np.full((len(self), width), padding_id)
            for row_index, row in enumerate(self.id_inputs[role]):
                arrays[role][row_index, : len(row)] = row
        return arrays


def _decode_token_spans(tags):
    return [
        {"start": first_index, "end": last_index + 1, "label": span_type}
        for span_type, first_index, last_index in get_entities(tags)
    ]


def _convert_to_character_spans(token_spans, tokens):
    token_starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    return [
        span | {"start": token_starts[span["start"]], "end": token_starts[span["end"]] - 1}
        for span in token_spans
    ]


def read_wnut(directory: Path) -> TaggedCorpus:
    """Read WNUT-17's test set, with the shared task's best entry as the predictions."""
    reference_path = directory / "emerging.test.annotated"
    return TaggedCorpus(
        tokens=read_conll_column(reference_path, column=0),
        references=read_conll_column(reference_path),
        predictions=read_conll_column(directory / "submissions/uh_ritual"),
    )


def generate_corpus(token_count, span_density=0.05, type_count=6, mean_length=18) -> TaggedCorpus:
    """Generate IOB2 tags, seeded by `token_count`. About half of the predicted spans are correct.

    `span_density` is the probability that a span starts at a position that is not in a span.
    """
    rng = random.Random(token_count)
    span_templates = [[f"B-type{n}", f"I-type{n}", f"I-type{n}"] for n in range(type_count)]
    vocabulary = [f"w{n}" for n in range(5000)]
    corpus = TaggedCorpus([], [], [])
    remaining_count = token_count
    while remaining_count > 0:
        length = min(remaining_count, rng.randint(mean_length // 4, mean_length * 7 // 4))
        references, predictions = _generate_tags(rng, length, span_density, span_templates)
        corpus.tokens.append(rng.choices(vocabulary, k=length))
        corpus.references.append(references)
        corpus.predictions.append(predictions)
        remaining_count -= length
    return corpus


def generate_untuned_corpus(token_count) -> TaggedCorpus:
    """Generate a corpus whose density, types and lengths all differ from WNUT-17's."""
    return generate_corpus(token_count, span_density=0.12, type_count=18, mean_length=24)


def _generate_tags(rng, length, span_density, span_templates):
    references = []
    predictions = []
    while len(references) < length:
        if rng.random() < span_density:
            span = rng.choice(span_templates)[: rng.choice((1, 1, 2, 3))]
            missed = ["O", "O", "O"]
            retyped = rng.choice(span_templates)
            truncated = [span[0], "O", "O"]
            references += span
            predictions += rng.choice((span, span, missed, retyped, truncated))[: len(span)]
        else:
            is_spurious = rng.random() <= span_density / 5
            references.append("O")
            predictions.append(span_templates[0][0] if is_spurious else "O")
    return references[:length], predictions[:length]
