"""`Thresholds`, span precision, recall and F1 at every threshold on the predictions' scores."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.compute.formulas import LabelCounts, compute_f1, compute_precision, compute_recall
from ..engine.compute.summaries import compute_summary
from ..engine.counting.events import SPAN_LEVEL, Event
from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_count
from ..engine.options import Options
from ..render.document import Document
from ..render.plot_loader import import_plots
from ..render.threshold_tables import build_threshold_table
from .base import BaseResult
from .report import build_signature_note
from .system_match import SystemMatch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ADD_SCORES_HINT = 'Add a "score" field to each predicted span.'


@dataclass(frozen=True)
class Threshold:
    """The span micro scores of a report that is computed with this `min_score`.

    Attributes:
        min_score: Predicted spans with a lower score are dropped.
        precision: The value of "span_micro_precision".
        recall: The value of "span_micro_recall".
        f1: The value of "span_micro_f1".
    """

    min_score: float
    precision: float
    recall: float
    f1: float


_COLUMN_NAMES = [field.name for field in fields(Threshold)]


@dataclass(frozen=True, repr=False, eq=False)
class Thresholds(BaseResult):
    """A sequence with one `Threshold` for each distinct score, in increasing order.

    Attributes:
        rows: Shape (threshold_count, 4), with one column for each field of `Threshold`.
        signature: The version and every setting that affects a score.
        notes: How the input was interpreted.
        warnings: The likely problems with the input.
    """

    rows: np.ndarray
    signature: str
    notes: tuple[Notice, ...]
    warnings: list[Notice]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Threshold:
        return Threshold(*self.rows[index].tolist())

    def __iter__(self) -> Iterator[Threshold]:
        return (Threshold(*row) for row in self.rows.tolist())

    @property
    def best(self) -> Threshold:
        """The threshold with the highest F1. In a tie, the lowest threshold."""
        f1_scores = np.nan_to_num(self._get_column("f1"))
        return self[int(f1_scores.argmax())]

    def to_json_dict(self) -> dict[str, Any]:
        """Convert the best threshold to the object that the app writes as JSON.

        Returns:
            The fields of `best`.
        """
        return asdict(self.best)

    def records(self) -> list[dict[str, Any]]:
        """Convert the thresholds to the rows of one table.

        Returns:
            One dict for each threshold, with the fields of `Threshold`.
        """
        return [dict(vars(threshold)) for threshold in self]

    def to_document(self, digits: int = 2) -> Document:
        """Lay out the lowest and the best threshold. `render` accepts the same keywords.

        Args:
            digits: The number of decimal places of a percentage.

        Returns:
            The table and notes, independent of an output format.
        """
        rows = {"all spans": asdict(self[0]), "best F1": asdict(self.best)}
        table = build_threshold_table(rows, len(self), digits)
        return Document([table], [*self.notes, build_signature_note(self.signature)])

    def plot(self) -> "Figure":
        """Plot the precision-recall curve, with the best F1 marked. This requires matplotlib.

        Returns:
            A matplotlib figure.
        """
        recalls = self._get_column("recall")
        precisions = self._get_column("precision")
        return import_plots().plot_thresholds(recalls, precisions, asdict(self.best))

    def _get_column(self, name: str) -> np.ndarray:
        return self.rows[:, _COLUMN_NAMES.index(name)]


def compute_thresholds(match: SystemMatch, options: Options, notes: Sequence[Notice]) -> Thresholds:
    """Compute the span micro scores at each distinct score of the predicted spans."""
    summary = compute_summary(match.total_state, replace(options, confidence=None))
    pairs = match.batch_match.spans
    if pairs is None or pairs.scores is None:
        raise InputError(
            'Thresholds require predicted spans with a "score", and the predictions have none.',
            code="missing_span_scores",
            hint=_ADD_SCORES_HINT,
        )

    # Sort the predictions of the scored types by score. NaN sorts last, so a span without a score
    # passes every threshold.
    scored_type_mask = np.isin(list(match.vocabulary.types), summary.levels[SPAN_LEVEL].names)
    pair_indices = scored_type_mask.take(pairs.predictions.types).nonzero()[0]
    pair_indices = pair_indices[pairs.scores[pair_indices].argsort()]
    scores = pairs.scores[pair_indices]
    correct_mask = pairs.events[pair_indices] == Event.CORRECT_SPAN.value

    unscored_count = int(np.isnan(scores).sum())
    if unscored_count == len(scores):
        raise InputError(
            'No predicted span of the selected types has a "score".',
            code="missing_span_scores",
            hint=_ADD_SCORES_HINT,
        )
    warnings = list(summary.warnings)
    if unscored_count:
        message = f"Every threshold keeps {format_count(unscored_count, 'span')} without a score."
        warnings.append(Notice(message, code="span_without_score"))

    rows = _compute_curve(
        scores, correct_mask, summary.overall["span_support"], options.zero_division_value
    )
    return Thresholds(rows, summary.build_signature(), (*notes, *summary.notes), warnings)


def _compute_curve(
    sorted_scores: np.ndarray, correct_mask: np.ndarray, support: float, zero_division: float
) -> np.ndarray:
    """Return `Thresholds.rows`, given each prediction's score and whether it is correct."""
    # Each threshold keeps the predictions from the first one with its score to the end.
    start_indices = np.append(True, sorted_scores[1:] > sorted_scores[:-1]).nonzero()[0]
    remaining_correct_counts = correct_mask[::-1].cumsum()[::-1]
    counts = LabelCounts(
        tp=remaining_correct_counts[start_indices],
        support=np.full(len(start_indices), support),
        predicted=len(sorted_scores) - start_indices,
    )
    return np.column_stack(
        [
            sorted_scores[start_indices],
            compute_precision(counts, zero_division),
            compute_recall(counts, zero_division),
            compute_f1(counts, zero_division),
        ]
    )
