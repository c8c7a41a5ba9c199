"""Scores a transformers pipeline on raw text. The three texts are model-labelled."""

from transformers import pipeline

import seqmm

texts = [
    "Ada Lovelace met Charles Babbage in London.",
    "The Royal Society printed her notes, and Turin heard of them.",
    "Paris Hilton watched England beat Wales.",
]
references = [
    [(0, 12, "PER"), (17, 32, "PER"), (36, 42, "LOC")],
    [(4, 17, "ORG"), (41, 46, "LOC")],
    [(0, 12, "PER"), (21, 28, "ORG"), (34, 39, "ORG")],
]

# Without "first", the pipeline returns subwords and not entities.
tagger = pipeline("token-classification", "dslim/bert-base-NER", aggregation_strategy="first")
corpus = seqmm.Corpus(references=references, systems={"bert": tagger(texts)}, texts=texts)
print(corpus.report())
print(corpus.errors())
