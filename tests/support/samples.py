"""Small model-labelled inputs, and generators of random tags."""

import random

LABEL_NAMES = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]

SAMPLE_TOKENS = [
    ["Ana", "Silva", "saw", "Rome"],
    ["It", "rained"],
    ["Go", "to", "New", "York", "now"],
]
SAMPLE_REFERENCES = [
    ["B-PER", "I-PER", "O", "B-LOC"],
    ["O", "O"],
    ["O", "O", "B-LOC", "I-LOC", "O"],
]
SAMPLE_PREDICTIONS = [
    ["B-PER", "I-PER", "O", "B-PER"],
    ["B-LOC", "O"],
    ["O", "O", "B-LOC", "O", "O"],
]


def encode_tags(rows, names=LABEL_NAMES):
    """Replace each tag with its index in `names`."""
    return [[names.index(tag) for tag in row] for row in rows]


def format_conll(*columns, separator=" "):
    """Return the text of a CoNLL file. Each column has a list of cells for each sentence."""
    sentences = []
    for sentence_columns in zip(*columns, strict=True):
        token_rows = zip(*sentence_columns, strict=True)
        lines = [separator.join(map(str, cells)) + "\n" for cells in token_rows]
        sentences.append("".join(lines))
    return "\n".join(sentences)


def generate_noisy_tags(sequence_count, seed, noise=0.25):
    """Return random references, and predictions with a proportion `noise` of resampled tags."""
    rng = random.Random(seed)
    label_weights = [6, 1, 1, 1, 1]
    references = []
    for _ in range(sequence_count):
        token_count = rng.randint(1, 12)
        references.append(rng.choices(LABEL_NAMES, label_weights, k=token_count))
    return references, corrupt_tags(references, rng, noise)


def corrupt_tags(references, rng, noise):
    """Return a copy of `references` in which each tag is resampled with probability `noise`."""
    predictions = [list(row) for row in references]
    for row in predictions:
        for position in range(len(row)):
            if rng.random() < noise:
                row[position] = rng.choice(LABEL_NAMES)
    return predictions
