"""`Scorer`, the library's accumulator. Pickles refer to this module, so it must keep its name."""

from threading import Lock
from typing import Any, Unpack

from .engine.compute.summaries import compute_summary
from .engine.counting.accumulator import CountAccumulator
from .engine.counting.span_inputs import detect_span_input
from .engine.counting.state import CountState
from .engine.exceptions import InputError, emit_warnings
from .engine.inputs.containers import SequencesLike, unwrap_container
from .engine.inputs.roles import PREDICTIONS, REFERENCES
from .engine.options import (
    OptionKeywords,
    Options,
    append_options_docstring,
    find_differing_settings,
)
from .migrations import STORED_FORMAT_VERSION, load_stored_state
from .results.report import Report, build_report


class Scorer:
    """Accumulates counts over batches of tags or spans, without storing the batches.

    A scorer is thread-safe and can be pickled. `first + second` and `sum(scorers)` merge scorers
    that have equal options, and `len(scorer)` is the number of sequences counted. Any split of an
    input into batches or scorers gives the scores of one call, or raises an error.

    Example:
        >>> scorer = Scorer(spans=True)
        >>> scorer.update(references=["B-PER", "O"], predictions=["B-PER", "B-LOC"])
        >>> scorer.report()["span_micro_precision"]
        0.5
    """

    @append_options_docstring
    def __init__(self, **options: Unpack[OptionKeywords]) -> None:
        """Create a scorer with no counts.

        Args:
            **options: Scoring options, listed below. They apply to every batch.

        Raises:
            InputError: If an option value is invalid.
            TypeError: If an option name is unknown.
        """
        self._options = Options.from_user_options(options)
        self._lock = Lock()
        self.reset()

    def reset(self) -> None:
        """Discard all counts, and keep the options."""
        with self._lock:
            self._accumulator = CountAccumulator(self._options)
            # Until a row is non-empty, the input can be tags or spans. It is counted as tags.
            self._is_kind_known = False

    def update(
        self,
        *,
        references: SequencesLike,
        predictions: SequencesLike,
        texts: SequencesLike = None,
        tokens: SequencesLike = None,
    ) -> None:
        """Count one batch. The first non-empty batch determines whether inputs are tags or spans.

        Args:
            references: Reference tags as in `seqmm.score`, or spans as in `seqmm.score_spans`.
            predictions: The predictions for the same sequences.
            texts: The text of each sequence. Used only with spans or mentions.
            tokens: The tokens of each sequence. Required to compare tags with spans or mentions.

        Raises:
            InputError: If the inputs do not align or are invalid, or if they contradict how the
                spans of earlier batches were matched. The counts do not change.
        """
        with self._lock:
            if self._is_kind_known:
                self._accumulator.update(references, predictions, texts, tokens)
                return
            references = unwrap_container(references, REFERENCES)
            predictions = unwrap_container(predictions, PREDICTIONS)
            is_span_input = detect_span_input(
                references, predictions, has_tokens=tokens is not None
            )
            accumulator = self._create_span_accumulator() if is_span_input else self._accumulator
            accumulator.update(references, predictions, texts, tokens)
            self._accumulator = accumulator
            self._is_kind_known = is_span_input is not None

    def report(self) -> Report:
        """Compute the scores of all batches so far, and keep the counts.

        Returns:
            A `Report`, which maps keys such as `"micro_f1"` to scores.

        Raises:
            InputError: If nothing has been counted, or the counted labels contradict the options
                or each other.
        """
        with self._lock:
            summary = compute_summary(self._accumulator.get_state(), self._accumulator.options)
        emit_warnings(summary.warnings)
        return build_report(summary)

    def __add__(self, other: "Scorer") -> "Scorer":
        """Merge the counts of two scorers.

        Args:
            other: A scorer with the same options.

        Returns:
            A new scorer. The operands do not change.

        Raises:
            InputError: If the options differ, if one scorer has counted tags and the other spans,
                or if their spans were matched under different rules or in different units.
        """
        if not isinstance(other, Scorer):
            return NotImplemented
        differing_names = find_differing_settings(
            self._options.serialize_settings(), other._options.serialize_settings()
        )
        if differing_names:
            raise InputError(
                f"Cannot merge scorers that differ in {', '.join(differing_names)}.",
                code="scorer_options_mismatch",
                hint="Create both scorers with the same options.",
            )
        merged = self._copy()
        merged._merge_state(other._get_state())
        return merged

    def __radd__(self, other: int) -> "Scorer":
        """Return a copy for `0 + scorer`, with which `sum(scorers)` starts."""
        if type(other) is not int or other != 0:
            return NotImplemented
        return self._copy()

    def __len__(self) -> int:
        """Return the number of sequences counted."""
        with self._lock:
            return len(self._accumulator)

    def __getstate__(self) -> dict[str, Any]:
        """Return built-in types only, so that a pickle does not depend on the engine's classes."""
        return {
            "format": STORED_FORMAT_VERSION,
            "options": self._options.get_non_defaults(),
            "counts": self._get_state().to_json(),
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        """Restore a scorer from any stored format that has been released."""
        state = load_stored_state(stored)
        Scorer.__init__(self, **stored["options"])
        self._merge_state(state)

    def _copy(self) -> "Scorer":
        scorer = Scorer()
        with self._lock:
            scorer._options = self._options
            scorer._accumulator = self._accumulator.copy()
            scorer._is_kind_known = self._is_kind_known
        return scorer

    def _get_state(self) -> CountState:
        with self._lock:
            return self._accumulator.get_state()

    def _create_span_accumulator(self) -> CountAccumulator:
        """Create an accumulator for spans that includes the empty rows counted so far."""
        accumulator = CountAccumulator(self._options, is_span_input=True)
        row_count = self._accumulator.get_state().row_count
        if row_count:
            _add_empty_rows(accumulator, row_count)
        return accumulator

    def _merge_state(self, state: CountState) -> None:
        """Add `state` to a new scorer that no other thread can access yet."""
        has_counts = len(state.counts.keys) > 0
        is_span_input = state.span_plan is not None
        if is_span_input and not self._is_kind_known:
            self._accumulator = self._create_span_accumulator()

        if is_span_input == self._accumulator.is_span_input:
            self._accumulator.merge_state(state)
        elif not has_counts:
            _add_empty_rows(self._accumulator, state.row_count)
        else:
            raise InputError(
                "Cannot merge the scorers, because one has counted tags and the other spans.",
                code="scorer_input_kind_mismatch",
                hint="Call report() on each scorer separately.",
            )
        if has_counts:
            self._is_kind_known = True


def _add_empty_rows(accumulator: CountAccumulator, row_count: int) -> None:
    empty_rows: list[list[object]] = [[]] * row_count
    accumulator.update(empty_rows, empty_rows)
