"""Reading of Flair's labels, spans and sentences, without importing Flair.

Flair shares one `Span` between its annotation layers, and predicts into a second layer of the
reference sentences. The attribute `tag` is the first layer's label, so it is never used.
"""

from typing import Any

from ..exceptions import InvalidLabelError
from ..messages import format_value, format_values

_GET_LABELS_HINT = 'Pass the labels of one layer for each text, as sentence.get_labels("ner").'


def is_flair_sentence(value: object) -> bool:
    """Return whether `value` is a `Sentence`, which is a row although it has a span's fields."""
    return hasattr(value, "get_spans")


def is_flair_item(value: object) -> bool:
    """Return whether `value` is a `Label`, or a part of a sentence such as a `Span`."""
    if hasattr(value, "annotation_layers"):
        return not is_flair_sentence(value)
    return hasattr(value, "data_point")


def list_flair_labels(data_point: Any) -> list[Any]:
    """Return the labels of a sentence or a span, and raise if they are in several layers."""
    layer_names = [name for name, labels in data_point.annotation_layers.items() if labels]
    if len(layer_names) > 1:
        raise InvalidLabelError(
            f"{format_value(data_point.text)} has labels in several Flair layers:"
            f" {format_values(layer_names)}.",
            code="multiple_flair_layers",
            hint=_GET_LABELS_HINT,
        )
    return list(data_point.get_labels())


def extract_flair_fields(item: Any) -> dict[str, Any]:
    """Return the span fields of a `Label`, or of a `Span` that has exactly one label."""
    label = item if hasattr(item, "data_point") else _get_only_flair_label(item)
    span = label.data_point
    is_relation = hasattr(span, "first")
    if is_relation or is_flair_sentence(span):
        raise InvalidLabelError(
            f"the Flair label {format_value(label.value)} belongs to a {type(span).__name__}, not"
            " to a span.",
            code="flair_label_without_span",
            hint=_GET_LABELS_HINT,
        )
    return {
        "label": label.value,
        "start": span.start_position,
        "end": span.end_position,
        "text": span.text,
        "score": label.score,
    }


def _get_only_flair_label(span: Any) -> Any:
    labels = list_flair_labels(span)
    if len(labels) != 1:
        raise InvalidLabelError(
            f"the Flair span {format_value(span.text)} must have one label, got {len(labels)}.",
            code="flair_label_count",
            hint=_GET_LABELS_HINT,
        )
    return labels[0]
