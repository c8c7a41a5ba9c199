"""Independent implementations that tests compare the product with."""

from collections import defaultdict


def read_conll_column(path, column=-1):
    """Read one column of a clean CoNLL file, without any of the product's code."""
    sentences = path.read_text(encoding="utf-8").strip().split("\n\n")
    rows = []
    for sentence in sentences:
        lines = sentence.strip().split("\n")
        rows.append([line.split()[column] for line in lines])
    return rows


def decode_with_seqeval(tags):
    """Return seqeval's spans as (type, first token index, last token index) triples."""
    # Imported here because seqeval imports scikit-learn, which most test processes do not need.
    from seqeval.metrics.sequence_labeling import get_entities

    return get_entities(tags)


def convert_tags_to_offsets(tags, words, texts):
    """Return seqeval's spans of each row as (start, end, type) triples of character offsets."""
    rows = []
    for row_tags, tokens, text in zip(tags, words, texts, strict=True):
        token_starts = []
        token_ends = []
        search_start = 0
        for token in tokens:
            start = text.index(token, search_start)
            search_start = start + len(token)
            token_starts.append(start)
            token_ends.append(search_start)
        spans = []
        for span_type, first_index, last_index in decode_with_seqeval(row_tags):
            spans.append((token_starts[first_index], token_ends[last_index], span_type))
        rows.append(spans)
    return rows


def count_spans_by_key(get_key, references, predictions, words):
    """Count seqeval's spans as [TP, FP, FN] for each `get_key(row_index, span_tokens)`."""
    counts = defaultdict(lambda: [0, 0, 0])
    rows = zip(references, predictions, words, strict=True)
    for row_index, (reference_tags, predicted_tags, tokens) in enumerate(rows):
        reference_spans = set(decode_with_seqeval(reference_tags))
        predicted_spans = set(decode_with_seqeval(predicted_tags))
        true_positives = reference_spans & predicted_spans
        false_positives = predicted_spans - reference_spans
        false_negatives = reference_spans - predicted_spans
        for count_index, spans in enumerate([true_positives, false_positives, false_negatives]):
            for _, first_index, last_index in spans:
                key = get_key(row_index, tokens[first_index : last_index + 1])
                counts[key][count_index] += 1
    return dict(counts)


def get_span_counts_by_slice(slices):
    """Return [TP, FP, FN] of each slice that has a span, in the form of `count_spans_by_key`."""
    counts_by_slice = {}
    for name, report in slices.items():
        micro = report.span_averages["micro"]
        counts = [micro.tp, micro.fp, micro.fn]
        if any(counts):
            counts_by_slice[name] = counts
    return counts_by_slice
