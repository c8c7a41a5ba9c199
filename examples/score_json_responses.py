"""Scores a language model's JSON responses, which have no offsets. The data is model-labelled."""

import seqmm

texts = [
    "Ada Lovelace wrote to Babbage from London.",
    "Marie Curie taught in Paris.",
    "The Danube runs through Vienna.",
]
references = [
    [(0, 12, "PER"), (22, 29, "PER"), (35, 41, "LOC")],
    [(0, 11, "PER"), (22, 27, "LOC")],
    [(4, 10, "LOC"), (24, 30, "LOC")],
]
responses = [
    '[{"text": "Ada Lovelace", "type": "PER"}, {"text": "Charles Babbage", "type": "PER"},'
    ' {"text": "London", "type": "LOC"}]',
    '[{"text": "Marie Curie", "type": "PER"}, {"text": "Paris", "type": "LOC"}]',
    "I found two places: the Danube and Vienna.",
]

corpus = seqmm.Corpus(references=references, systems={"responses": responses}, texts=texts)
print(corpus.report(), corpus.errors(), sep="\n\n")
