"""Drop-in replacements for the functions of `seqeval.metrics`, with its signatures and results."""

from collections.abc import Container, Mapping
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .engine.compute.label_totals import compute_label_totals
from .engine.compute.summaries import Summary, compute_summary
from .engine.counting.accumulator import CountAccumulator
from .engine.counting.decoding import decode_spans, find_non_outside_tokens, find_unprefixed_tags
from .engine.counting.events import TOKEN_LEVEL
from .engine.exceptions import InputError, LocatedError, Notice, emit_warnings
from .engine.huggingface.configurations import (
    SEQEVAL_MEASURES,
    SeqevalConfiguration,
    select_seqeval_warnings,
)
from .engine.inputs.containers import SequencesLike, convert_to_ragged
from .engine.inputs.ragged import find_row_indices
from .engine.inputs.roles import PREDICTIONS, REFERENCES
from .engine.inputs.tag_batches import TagEncoder
from .engine.inputs.vocabulary import LabelVocabulary
from .engine.messages import drop_unsupported_hints, format_count, format_value, format_values
from .engine.options import Options
from .engine.tags import OUTSIDE
from .seqeval_scores import AVERAGES, SpanScores, format_report, tabulate_report

__all__ = [
    "accuracy_score",
    "classification_report",
    "f1_score",
    "get_entities",
    "performance_measure",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
]

_PARAMETER_BY_ROLE = {REFERENCES: "y_true", PREDICTIONS: "y_pred"}
_MEASURE_BY_WARNING_NAME = {"precision": "precision", "recall": "recall", "f-score": "f1"}
_MAX_CACHED_CONFIGURATIONS = 16
# Values of these types are hashable and immutable, so they can be keys of the configuration cache.
_CACHEABLE_OPTION_TYPES = frozenset({bool, int, float, str, type, type(None)})


class _SpanOptions(NamedTuple):
    """The options of the functions that compute span scores."""

    suffix: bool
    mode: str | None
    sample_weight: None
    zero_division: float | str
    scheme: type | str | None


def precision_score(
    y_true: SequencesLike,
    y_pred: SequencesLike,
    *,
    average: str | None = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: None = None,
    zero_division: float | str = "warn",
    scheme: type | str | None = None,
) -> Any:
    """Compute the proportion of predicted entity spans that are correct.

    Args:
        y_true: The reference tags of each sequence.
        y_pred: The predicted tags, with the shape of `y_true`.
        average: "micro", "macro", "weighted", or None for the precision of each type.
        suffix: Whether tags end with their prefix, as in `PER-B`.
        mode: "strict" counts only spans that are valid in `scheme`.
        sample_weight: Not supported. It must be None.
        zero_division: The precision if no span is predicted: 0, 1, NaN, or "warn" (0).
        scheme: The tagging scheme, as a name such as "IOB2" or a class of `seqeval.scheme`.

    Returns:
        A float, or if `average` is None, an array with one value per type in sorted order.

    Raises:
        InputError: If the inputs do not align, or a tag or an option value is invalid.

    Example:
        >>> float(precision_score([["B-PER", "O"]], [["B-PER", "B-LOC"]]))
        0.5
    """
    options = _SpanOptions(suffix, mode, sample_weight, zero_division, scheme)
    return _compute_measure("precision", y_true, y_pred, average, options)


def recall_score(
    y_true: SequencesLike,
    y_pred: SequencesLike,
    *,
    average: str | None = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: None = None,
    zero_division: float | str = "warn",
    scheme: type | str | None = None,
) -> Any:
    """Compute the proportion of reference entity spans that are predicted.

    Args:
        y_true: The reference tags of each sequence.
        y_pred: The predicted tags, with the shape of `y_true`.
        average: "micro", "macro", "weighted", or None for the recall of each type.
        suffix: Whether tags end with their prefix, as in `PER-B`.
        mode: "strict" counts only spans that are valid in `scheme`.
        sample_weight: Not supported. It must be None.
        zero_division: The recall if there is no reference span: 0, 1, NaN, or "warn" (0).
        scheme: The tagging scheme, as a name such as "IOB2" or a class of `seqeval.scheme`.

    Returns:
        A float, or if `average` is None, an array with one value per type in sorted order.

    Raises:
        InputError: If the inputs do not align, or a tag or an option value is invalid.

    Example:
        >>> float(recall_score([["B-PER", "B-LOC"]], [["B-PER", "O"]]))
        0.5
    """
    options = _SpanOptions(suffix, mode, sample_weight, zero_division, scheme)
    return _compute_measure("recall", y_true, y_pred, average, options)


def f1_score(
    y_true: SequencesLike,
    y_pred: SequencesLike,
    *,
    average: str | None = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: None = None,
    zero_division: float | str = "warn",
    scheme: type | str | None = None,
) -> Any:
    """Compute the harmonic mean of the precision and the recall of entity spans.

    Args:
        y_true: The reference tags of each sequence.
        y_pred: The predicted tags, with the shape of `y_true`.
        average: "micro", "macro", "weighted", or None for the F1 of each type.
        suffix: Whether tags end with their prefix, as in `PER-B`.
        mode: "strict" counts only spans that are valid in `scheme`.
        sample_weight: Not supported. It must be None.
        zero_division: The F1 if neither input has a span: 0, 1, NaN, or "warn" (0).
        scheme: The tagging scheme, as a name such as "IOB2" or a class of `seqeval.scheme`.

    Returns:
        A float, or if `average` is None, an array with one value per type in sorted order.

    Raises:
        InputError: If the inputs do not align, or a tag or an option value is invalid.

    Example:
        >>> f1_score([["B-PER", "B-LOC"]], [["B-PER", "O"]], average=None).tolist()
        [0.0, 1.0]
    """
    options = _SpanOptions(suffix, mode, sample_weight, zero_division, scheme)
    return _compute_measure("f1", y_true, y_pred, average, options)


def precision_recall_fscore_support(
    y_true: SequencesLike,
    y_pred: SequencesLike,
    *,
    average: str | None = None,
    warn_for: Container[str] = ("precision", "recall", "f-score"),
    beta: float = 1.0,
    sample_weight: None = None,
    zero_division: float | str = "warn",
    suffix: bool = False,
) -> tuple[Any, Any, Any, Any]:
    """Compute the precision, recall, F-beta score and support of leniently decoded entity spans.

    Args:
        y_true: The reference tags of each sequence.
        y_pred: The predicted tags, with the shape of `y_true`.
        average: "micro", "macro", "weighted", or None for the values of each type.
        warn_for: The scores for which `zero_division="warn"` reports 0/0.
        beta: The weight of recall relative to precision. With infinity, F-beta equals the recall.
        sample_weight: Not supported. It must be None.
        zero_division: The value of a score that is 0/0: 0, 1, NaN, or "warn" (0).
        suffix: Whether tags end with their prefix, as in `PER-B`.

    Returns:
        The precision, the recall, the F-beta score and the number of reference spans. If `average`
        is None, each is an array with one value per type in sorted order.

    Raises:
        InputError: If the inputs do not align, or a tag or an option value is invalid.

    Example:
        >>> scores = precision_recall_fscore_support([["B-PER", "B-PER"]], [["B-PER", "O"]], beta=2)
        >>> [values.round(2).tolist() for values in scores]
        [[1.0], [0.5], [0.56], [2]]
    """
    _check_average(average)
    if not isinstance(beta, Real) or not beta >= 0:
        raise InputError(
            f"`beta` must be a number of at least 0, got {format_value(beta)}.",
            code="invalid_option_value",
        )
    options = _SpanOptions(suffix, None, sample_weight, zero_division, None)
    supported_options = ("suffix", "sample_weight", "zero_division")
    span_scores = _compute_span_scores(y_true, y_pred, options, supported_options)
    measures = [measure for name, measure in _MEASURE_BY_WARNING_NAME.items() if name in warn_for]
    _emit_translated_warnings(span_scores.select_warnings(measures, average), supported_options)

    precision = span_scores.compute("precision", average)
    recall = span_scores.compute("recall", average)
    fbeta = span_scores.compute("f1", average, beta)
    support = span_scores.counts.support
    return precision, recall, fbeta, support if average is None else support.sum()


def accuracy_score(y_true: SequencesLike, y_pred: SequencesLike) -> float:
    """Compute the proportion of tokens whose predicted tag is correct.

    Unlike in seqeval, a position whose reference is -100 is not scored.

    Args:
        y_true: The reference tags: a batch of sequences, or one sequence.
        y_pred: The predicted tags, with the shape of `y_true`.

    Returns:
        The accuracy, from 0 to 1.

    Raises:
        InputError: If the inputs do not align, contain no tokens, or contain an invalid tag.

    Example:
        >>> accuracy_score(["NOUN", "VERB"], ["NOUN", "NOUN"])
        0.5
    """
    return _compute_token_summary(y_true, y_pred).overall["accuracy"]


def performance_measure(y_true: SequencesLike, y_pred: SequencesLike) -> dict[str, int]:
    """Count the true and false positives and negatives among tokens, where `O` is the negative.

    Args:
        y_true: The reference tags: a batch of sequences, or one sequence.
        y_pred: The predicted tags, with the shape of `y_true`.

    Returns:
        A dict in which each token counts once. "TP" and "TN" count the correct predictions of a
        tag other than `O` and of `O`, and "FP" and "FN" count the incorrect ones.

    Raises:
        InputError: If the inputs do not align, contain no tokens, or contain an invalid tag.

    Example:
        >>> performance_measure(["B-PER", "B-LOC", "O"], ["B-PER", "B-PER", "O"])
        {'TP': 1, 'FP': 1, 'FN': 0, 'TN': 1}
    """
    confusions = _compute_token_summary(y_true, y_pred).count_confusions(TOKEN_LEVEL)
    counts = {"TP": 0, "FP": 0, "FN": 0, "TN": 0}
    for (reference, prediction), token_count in confusions.items():
        is_correct = prediction == reference
        if prediction in (OUTSIDE, None):
            counts["TN" if is_correct else "FN"] += token_count
        else:
            counts["TP" if is_correct else "FP"] += token_count
    return counts


def get_entities(seq: SequencesLike, suffix: bool = False) -> list[tuple[str, int, int]]:
    """Decode tags into entity spans leniently, as the scoring functions do by default.

    Args:
        seq: One sequence of tags, or a batch of sequences. The indices in a batch refer to the
            concatenated sequences, with one additional position after each.
        suffix: Whether tags end with their prefix, as in `PER-B`.

    Returns:
        The type, the first token index and the last token index of each span, in order.

    Raises:
        InputError: If a tag is invalid.

    Example:
        >>> get_entities(["B-PER", "I-PER", "O", "B-LOC"])
        [('PER', 0, 1), ('LOC', 3, 3)]
    """
    with _ErrorTranslator(["suffix"], {PREDICTIONS: "seq"}):
        vocabulary = LabelVocabulary(Options.from_user_options({"spans": True, "suffix": suffix}))
        # As predictions, the tags may include special tokens such as [SEP].
        batch = TagEncoder(vocabulary).encode_single_role(
            convert_to_ragged(seq, "seq"), PREDICTIONS
        )
    unprefixed_tags = find_unprefixed_tags(batch.predictions, vocabulary)
    if unprefixed_tags is not None:
        indices, first_tag = unprefixed_tags
        warning = Notice(
            f"Found {format_count(len(indices), 'tag')} without a span prefix in `seq`. Such tags"
            f" count as outside any span. The first is {format_value(first_tag)}.",
            code="unprefixed_tag",
        )
        emit_warnings([warning])

    decoded = decode_spans(find_non_outside_tokens(batch), batch.row_offsets, vocabulary)
    spans = decoded.predictions.spans
    separator_counts = find_row_indices(batch.row_offsets, spans.starts)
    first_indices = spans.starts + separator_counts
    last_indices = spans.ends - 1 + separator_counts
    type_names = map(list(vocabulary.types).__getitem__, spans.types.tolist())
    return list(zip(type_names, first_indices.tolist(), last_indices.tolist(), strict=True))


def classification_report(
    y_true: SequencesLike,
    y_pred: SequencesLike,
    digits: int = 2,
    suffix: bool = False,
    output_dict: bool = False,
    mode: str | None = None,
    sample_weight: None = None,
    zero_division: float | str = "warn",
    scheme: type | str | None = None,
) -> Any:
    """Tabulate precision, recall, F1 and support for each entity type and each average.

    Args:
        y_true: The reference tags of each sequence.
        y_pred: The predicted tags, with the shape of `y_true`.
        digits: The number of decimal places in the text.
        suffix: Whether tags end with their prefix, as in `PER-B`.
        output_dict: Whether to return a dict instead of text.
        mode: "strict" counts only spans that are valid in `scheme`.
        sample_weight: Not supported. It must be None.
        zero_division: The value of a score that is 0/0: 0, 1, NaN, or "warn" (0).
        scheme: The tagging scheme, as a name such as "IOB2" or a class of `seqeval.scheme`.

    Returns:
        The table as text. With `output_dict`, a dict that maps each type, "micro avg", "macro avg"
        and "weighted avg" to a dict with the keys "precision", "recall", "f1-score" and "support".

    Raises:
        InputError: If the inputs do not align, or a tag or an option value is invalid.

    Example:
        >>> report = classification_report([["B-PER", "O"]], [["B-PER", "O"]], output_dict=True)
        >>> float(report["PER"]["f1-score"])
        1.0
    """
    options = _SpanOptions(suffix, mode, sample_weight, zero_division, scheme)
    span_scores = _compute_span_scores(y_true, y_pred, options)
    _emit_translated_warnings(span_scores.select_warnings(SEQEVAL_MEASURES, average=None))
    if output_dict:
        return tabulate_report(span_scores)
    return format_report(span_scores, digits)


def _compute_token_summary(y_true: SequencesLike, y_pred: SequencesLike) -> Summary:
    with _ErrorTranslator(supported_options=()):
        accumulator = CountAccumulator(Options())
        accumulator.update(y_true, y_pred)
        return compute_summary(accumulator.get_state(), accumulator.options)


def _compute_span_scores(
    y_true: SequencesLike,
    y_pred: SequencesLike,
    options: _SpanOptions,
    supported_options: Container[str] = _SpanOptions._fields,
) -> SpanScores:
    with _ErrorTranslator(supported_options):
        configuration = _get_configuration(options)
        accumulator = configuration.create_accumulator(configuration.options)
        accumulator.update(y_true, y_pred)
        totals = compute_label_totals(
            accumulator.get_state(), accumulator.options, allow_unparsed_responses=True
        )
    configuration.cache_vocabulary(accumulator.vocabulary)
    warnings = select_seqeval_warnings(totals.warnings)
    return SpanScores.from_totals(totals, accumulator.options.zero_division_value, warnings)


def _get_configuration(options: _SpanOptions) -> SeqevalConfiguration:
    """Return a configuration for `options`. Calls share only its options and its vocabulary."""
    if _CACHEABLE_OPTION_TYPES.issuperset(map(type, options)):
        # -0.0 equals 0.0 as a key, but it is not a valid value of `zero_division`.
        return _get_cached_configuration(str(options.zero_division), *options)
    return SeqevalConfiguration(options._asdict())


@lru_cache(_MAX_CACHED_CONFIGURATIONS, typed=True)
def _get_cached_configuration(zero_division_text: str, *values: object) -> SeqevalConfiguration:
    """Create the configuration for the `values` of a `_SpanOptions`, once for each cache key."""
    return SeqevalConfiguration(dict(zip(_SpanOptions._fields, values, strict=True)))


def _compute_measure(
    measure: str,
    y_true: SequencesLike,
    y_pred: SequencesLike,
    average: str | None,
    options: _SpanOptions,
) -> np.ndarray | np.floating[Any]:
    _check_average(average)
    span_scores = _compute_span_scores(y_true, y_pred, options)
    _emit_translated_warnings(span_scores.select_warnings([measure], average))
    return span_scores.compute(measure, average)


def _emit_translated_warnings(
    warnings: list[Notice], supported_options: Container[str] = _SpanOptions._fields
) -> None:
    """Emit `warnings` with only the hints that refer to parameters of the calling function."""
    emit_warnings([drop_unsupported_hints(notice, supported_options) for notice in warnings])


def _check_average(average: str | None) -> None:
    if average is not None and average not in AVERAGES:
        raise InputError(
            f"`average` must be None or one of {format_values(AVERAGES)}, got"
            f" {format_value(average)}.",
            code="invalid_option_value",
        )


class _ErrorTranslator:
    """A context in which an `InputError` refers only to the parameters of the calling function."""

    __slots__ = ("_parameter_by_role", "_supported_options")

    def __init__(
        self,
        supported_options: Container[str],
        parameter_by_role: Mapping[str, str] = _PARAMETER_BY_ROLE,
    ) -> None:
        self._supported_options = supported_options
        self._parameter_by_role = parameter_by_role

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, LocatedError):
            parameter_name = self._parameter_by_role.get(error.role, error.role)
            reason = drop_unsupported_hints(error.reason, self._supported_options)
            raise LocatedError(parameter_name, error.row_index, error.position, reason) from None
        if isinstance(error, InputError):
            notice = drop_unsupported_hints(error.notice, self._supported_options)
            raise InputError(notice) from None
