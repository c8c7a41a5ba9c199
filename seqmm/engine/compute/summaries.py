"""Compute a `Summary`: all scores of a `CountState` as Python numbers, with notes and warnings."""

import math
from collections import Counter
from functools import lru_cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from ..counting.events import (
    EVENT_LEVELS,
    ROW_EVENTS,
    SPAN_ERROR_EVENTS,
    SPAN_LEVEL,
    TOKEN_LEVEL,
    Event,
)
from ..counting.span_plan import record_span_plan
from ..counting.state import CountState
from ..exceptions import Notice
from ..options import Options
from .count_layout import CountLayout
from .event_notices import build_event_notes
from .group_vectors import GroupVectors, require_multiple_groups
from .intervals import compute_intervals
from .label_totals import compute_label_totals
from .metric_keys import AVERAGE_KEY_PREFIXES, LABEL_KEY_PREFIXES, LEVEL_NAMES
from .score_matrix import ScoreMatrix

ScoreRow = dict[str, float]
# A reference label and a predicted label. None means that the role has no label.
LabelPair = tuple[str | None, str | None]

_COUNT_COLUMNS = ("support", "tp", "fp", "fn")
_INTERVAL_COLUMNS = ("f1_low", "f1_high")
_MAX_CACHED_KEY_LISTS = 16


class LevelScores(NamedTuple):
    """The scores and counts of the token level or the span level, as a table.

    Attributes:
        names: The labels or span types.
        columns: The column names, such as "f1" and "support".
        label_values: For each of `names`, one value for each of `columns`.
        average_values: The same for each average, by its name.
    """

    names: list[str]
    columns: list[str]
    label_values: list[list[float]]
    average_values: dict[str, list[float]]

    def get_column(self, column: str) -> list[float]:
        """Return the value of `column` for each of `names`."""
        column_index = self.columns.index(column)
        return [values[column_index] for values in self.label_values]

    def get_label_rows(self) -> dict[str, ScoreRow]:
        """Return each label's values by column name."""
        return dict(zip(self.names, map(self._build_row, self.label_values), strict=True))

    def get_average_rows(self) -> dict[str, ScoreRow]:
        """Return each average's values, without the columns that do not apply to it."""
        rows = {}
        for name, values in self.average_values.items():
            row = self._build_row(values)
            has_pooled_counts = name.endswith(("micro", "coverage"))
            if not has_pooled_counts:
                del row["tp"], row["fp"], row["fn"]
            if name not in ("micro", "macro"):
                row.pop("accuracy", None)
            rows[name] = row
        return rows

    def _build_row(self, values: list[float]) -> ScoreRow:
        return dict(zip(self.columns, values, strict=True))


class Summary(NamedTuple):
    """Everything that is computed from the counts of one system.

    Attributes:
        options: The options that the scores were computed with.
        state: The counts, summed over all groups.
        event_counts: The total of each `Event`, indexed by its value.
        notes: How the input was interpreted.
        levels: The table of each level that was scored.
        overall: The flat result dict, without the per-label keys.
        warnings: The likely problems with the input.
    """

    options: Options
    state: CountState
    event_counts: list[int]
    notes: list[Notice]
    levels: dict[int, LevelScores]
    overall: ScoreRow
    warnings: list[Notice]

    def to_dict(self) -> ScoreRow:
        """Return the flat result dict, with per-label keys if the option `per_label` is set."""
        result = dict(self.overall)
        if self.options.per_label:
            for level, scores in self.levels.items():
                keys = _build_label_keys(level, tuple(scores.names), tuple(scores.columns))
                result.update(zip(keys, chain.from_iterable(scores.label_values), strict=True))
        return result

    def count_confusions(self, level: int) -> dict[LabelPair, int]:
        """Count each pair of a reference and a predicted label at `level`, most frequent first."""
        counts = self.state.counts
        names = self.state.labels if level == TOKEN_LEVEL else self.state.types
        cells = np.column_stack([*counts.unpack_keys(), counts.values]).tolist()
        pair_counts: Counter[LabelPair] = Counter()
        for event, reference_code, prediction_code, count in cells:
            if EVENT_LEVELS[event] == level:
                reference = names[reference_code] or None
                prediction = names[prediction_code] or None
                pair_counts[reference, prediction] += count
        pairs = sorted(pair_counts, key=lambda pair: (-pair_counts[pair], str(pair)))
        return {pair: pair_counts[pair] for pair in pairs}

    def build_signature(self, groups: np.ndarray | None = None) -> str:
        """Format the signature. `groups` has each row's group index, if the user passed groups."""
        span_form = None
        if self.event_counts[Event.MENTION_ROW]:
            span_form = "mentions"
        elif self.event_counts[Event.OFFSET_ROW]:
            span_form = "offsets"
        options = record_span_plan(self.options, self.state.span_plan)
        return options.format_signature(span_form, count_user_groups(groups))


class _ScoreValues(NamedTuple):
    """A `ScoreMatrix` as Python lists: for each of its rows, one value for each of `columns`."""

    matrix: ScoreMatrix
    columns: list[str]
    rows: list[list[float]]


def compute_summary(
    state: CountState,
    options: Options,
    *,
    is_slice: bool = False,
    allow_unparsed_responses: bool = False,
) -> Summary:
    """Validate the totals in `state`, and compute their scores.

    Args:
        state: The counts. They must be split by group if `options.confidence` is set.
        options: The scoring options.
        is_slice: Skip the validation, because it was done on the whole input.
        allow_unparsed_responses: Do not raise if none of a language model's responses could be
            parsed.
    """
    counts_by_group = state.counts
    if options.confidence:
        state = state._replace(counts=counts_by_group.sum_over_groups())
    layout, vector, event_counts, token_count, unpredicted_count, warnings = compute_label_totals(
        state, options, is_slice=is_slice, allow_unparsed_responses=allow_unparsed_responses
    )

    group_vectors = None
    if options.confidence:
        groups = require_multiple_groups(counts_by_group)
        group_vectors = GroupVectors(counts_by_group, layout, groups)
    values = _compute_score_values(vector, layout, options, group_vectors)

    levels: dict[int, LevelScores] = {}
    overall: ScoreRow = {}
    if token_count:
        levels[TOKEN_LEVEL] = _build_token_scores(values, layout)
        overall |= _flatten_averages(levels[TOKEN_LEVEL], TOKEN_LEVEL)
        overall |= _flatten_accuracies(values)
    if options.spans:
        levels[SPAN_LEVEL] = _build_span_scores(values, layout)
        overall |= _flatten_averages(levels[SPAN_LEVEL], SPAN_LEVEL)

    overall |= _flatten_input_sizes(levels, event_counts, token_count, unpredicted_count)
    if options.spans:
        overall |= _flatten_span_counts(levels[SPAN_LEVEL], event_counts, options)

    notes = build_event_notes(event_counts)
    return Summary(options, state, event_counts, notes, levels, overall, warnings)


def count_user_groups(groups: np.ndarray | None) -> int | None:
    """Return the number of groups, given each row's zero-based group index or None."""
    if groups is None:
        return None
    return int(groups.max()) + 1


def _compute_score_values(
    vector: np.ndarray, layout: CountLayout, options: Options, group_vectors: GroupVectors | None
) -> _ScoreValues:
    """Compute every row's scores and counts and, given `group_vectors`, the interval of its F1."""
    measures = ["precision", "recall", "f1"]
    if options.beta is not None:
        measures.append("fbeta")
    measures.append("accuracy")
    matrix = ScoreMatrix(vector, layout, options, measures)

    # Scores and counts are converted separately, so that the counts become ints.
    tp, support, predicted = matrix.counts
    count_rows = np.array([support, tp, predicted - tp, support - tp], np.int64).T.tolist()
    rows = list(map(list.__add__, matrix.scores.tolist(), count_rows))
    columns = [*measures, *_COUNT_COLUMNS]
    if group_vectors is not None:
        intervals = compute_intervals(group_vectors, "f1", options)
        bound_rows = np.column_stack([intervals.lower_bounds, intervals.upper_bounds]).tolist()
        rows = list(map(list.__add__, rows, bound_rows))
        columns += _INTERVAL_COLUMNS
    return _ScoreValues(matrix, columns, rows)


def _select_level(values: _ScoreValues, layout: CountLayout, level: int) -> LevelScores:
    """Return the rows of one level. They are not copied."""
    average_values = {}
    for (average_level, name), row_index in values.matrix.average_rows.items():
        if average_level == level:
            average_values[name] = values.rows[row_index]
    label_values = values.rows[layout.name_slices[level]]
    return LevelScores(layout.names[level], values.columns.copy(), label_values, average_values)


def _build_token_scores(values: _ScoreValues, layout: CountLayout) -> LevelScores:
    """Return the token level's table, in which the micro row has the overall accuracy."""
    scores = _select_level(values, layout, TOKEN_LEVEL)
    accuracy_values = scores.average_values.pop("accuracy")
    del scores.average_values["sequence_accuracy"]
    accuracy = accuracy_values[scores.columns.index("recall")]
    scores.average_values["micro"][scores.columns.index("accuracy")] = accuracy
    return scores


def _build_span_scores(values: _ScoreValues, layout: CountLayout) -> LevelScores:
    """Return the span level's table. Spans have no true negatives, so it has no accuracy."""
    scores = _select_level(values, layout, SPAN_LEVEL)
    accuracy_index = scores.columns.index("accuracy")
    del scores.columns[accuracy_index]
    for row in (*scores.label_values, *scores.average_values.values()):
        del row[accuracy_index]
    return scores


def _flatten_averages(scores: LevelScores, level: int) -> ScoreRow:
    """Return the result keys of a level's averages, such as "span_macro_f1"."""
    keys, score_mask = _build_average_keys(
        level, tuple(scores.average_values), tuple(scores.columns)
    )
    values = compress(chain.from_iterable(scores.average_values.values()), score_mask)
    return dict(zip(keys, values, strict=True))


@lru_cache(_MAX_CACHED_KEY_LISTS)
def _build_average_keys(
    level: int, names: tuple[str, ...], columns: tuple[str, ...]
) -> tuple[list[str], list[bool]]:
    """Return the keys of the averages `names`, and a row-major mask of the cells that have one."""
    prefix = AVERAGE_KEY_PREFIXES[level]
    column_mask = [column != "accuracy" and column not in _COUNT_COLUMNS for column in columns]
    score_columns = list(compress(columns, column_mask))
    keys = [f"{prefix}{name}_{column}" for name in names for column in score_columns]
    return keys, column_mask * len(names)


def _flatten_accuracies(values: _ScoreValues) -> ScoreRow:
    """Return the result keys of the accuracies."""

    def get_value(average_name: str, column: str) -> float:
        row_index = values.matrix.average_rows[TOKEN_LEVEL, average_name]
        return values.rows[row_index][values.columns.index(column)]

    # In the two accuracy rows, recall and F1 both equal the accuracy.
    result = {"accuracy": get_value("accuracy", "recall")}
    if "f1_low" in values.columns:
        result["accuracy_low"] = get_value("accuracy", "f1_low")
        result["accuracy_high"] = get_value("accuracy", "f1_high")
    result["macro_accuracy"] = get_value("macro", "accuracy")
    result["sequence_accuracy"] = get_value("sequence_accuracy", "recall")
    return result


def _flatten_input_sizes(
    levels: dict[int, LevelScores],
    event_counts: list[int],
    token_count: int,
    unpredicted_token_count: int,
) -> dict[str, int]:
    """Return the result keys that count sequences and tokens."""
    sequence_count = sum([event_counts[event] for event in ROW_EVENTS])
    if TOKEN_LEVEL not in levels:
        return {"sequences": sequence_count, "unpredicted": event_counts[Event.UNPARSED_ROW]}
    return {
        "sequences": sequence_count,
        "tokens": token_count,
        "unpredicted": unpredicted_token_count,
        "macro_labels": _count_macro_labels(levels[TOKEN_LEVEL]),
    }


def _flatten_span_counts(
    scores: LevelScores, event_counts: list[int], options: Options
) -> dict[str, int]:
    """Return the result keys that count spans, such as "span_support"."""
    result = {
        "span_support": int(sum(scores.get_column("support"))),
        "span_macro_types": _count_macro_labels(scores),
    }
    if event_counts[Event.MENTION_ROW]:
        result["span_not_in_text"] = event_counts[Event.NOT_IN_TEXT]
    if options.scheme:
        result["span_malformed_references"] = event_counts[Event.MALFORMED_REFERENCE]
        result["span_malformed_predictions"] = event_counts[Event.MALFORMED_PREDICTION]
    if options.partial:
        for event in SPAN_ERROR_EVENTS:
            result[f"span_errors/{event.name.lower()}"] = event_counts[event]
    return result


def _count_macro_labels(scores: LevelScores) -> int:
    """Count the labels in the macro average, which excludes those whose F1 is NaN."""
    return len(scores.names) - sum(map(math.isnan, scores.get_column("f1")))


@lru_cache(len(LEVEL_NAMES))  # A training loop requests the same keys at every evaluation.
def _build_label_keys(level: int, names: tuple[str, ...], columns: tuple[str, ...]) -> list[str]:
    """Return the per-label result keys, such as "span/PER/f1", in row-major order."""
    prefix = LABEL_KEY_PREFIXES[level]
    return [f"{prefix}{name}/{column}" for name in names for column in columns]
