"""Turn event totals into notes, warnings and errors.

`event_counts` is the total of each `Event`, indexed by its value. Messages number rows and tokens
from 1.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ..counting.events import SPAN_ERROR_EVENTS, Event, FirstOccurrence
from ..counting.state import CountState, ObservedLabels
from ..exceptions import InputError, Notice
from ..messages import format_count
from ..options import Options
from .metric_keys import LEVEL_NAMES


class _EventTemplate(NamedTuple):
    """The notice for one event. In `message`, {count} is the event's total followed by `noun`."""

    code: str
    noun: str
    message: str
    hints: tuple[str, ...] = ()


_NOTE_TEMPLATES = {
    Event.UTF16_SPAN: _EventTemplate(
        "utf16_offsets",
        "span",
        "Offsets were read as UTF-16 units, as doccano exports them, which shifted {count}.",
    ),
    Event.TRIMMED_SPAN: _EventTemplate(
        "whitespace_trimmed",
        "span",
        "Leading or trailing whitespace was trimmed from {count}.",
    ),
    Event.OFFSETS_IGNORED: _EventTemplate(
        "offsets_ignored",
        "predicted span",
        "Some spans have no offsets, so all spans were matched by text. The offsets of {count}"
        " were ignored.",
    ),
    Event.NOT_IN_TEXT: _EventTemplate(
        "mention_not_in_text",
        "predicted mention",
        "{count} could not be found in the text. Such mentions count as spurious.",
    ),
}

# {row}, {position} and {text} describe the event's first occurrence.
_WARNING_TEMPLATES = {
    Event.UNPARSED_ROW: _EventTemplate(
        "unparsed_prediction",
        "text",
        "The prediction is missing or cannot be parsed as spans for {count} of {row_count}. Such"
        " texts count as having no predicted spans. The first is text {row}: {text}",
    ),
    Event.AMBIGUOUS_RESPONSE: _EventTemplate(
        "ambiguous_response",
        "text",
        "The response is ambiguous or only partly valid for {count} of {row_count}. The first is"
        " the response to text {row}, which {text}.",
    ),
    Event.UNPREFIXED_TAG: _EventTemplate(
        "unprefixed_tag",
        "predicted tag",
        "Found {count} without a span prefix. Such tags count as outside any span. The first is"
        " {text}, in sequence {row}.",
    ),
    Event.SPAN_WITHOUT_SCORE: _EventTemplate(
        "span_without_score",
        "predicted span",
        "`min_score` was not applied to {count} without a score. Such spans are kept.",
    ),
    Event.UTF16_AMBIGUOUS: _EventTemplate(
        "ambiguous_offset_unit",
        "span",
        "Offsets were read as characters, but some are valid only as UTF-16 units, first in text"
        " {row}.",
        (
            "Set `utf16` to the input whose offsets count UTF-16 units.",
            'If all offsets count characters, set `utf16="neither"`.',
        ),
    ),
    Event.MALFORMED_REFERENCE: _EventTemplate(
        "malformed_reference",
        "reference span",
        "Strict mode excluded {count} whose tags are not valid {scheme}. The first starts in"
        " sequence {row}{position}, counting from 1.",
        (
            "Check that `scheme` is the scheme of the references.",
            "Correct the invalid reference tags.",
        ),
    ),
}


def build_event_notes(
    event_counts: Sequence[int], events: Iterable[Event] = _NOTE_TEMPLATES
) -> list[Notice]:
    """Return a note for each of `events` that occurred."""
    notes = []
    for event in events:
        if event_counts[event]:
            notes.append(_fill_event_template(_NOTE_TEMPLATES[event], event_counts[event]))
    return notes


def build_event_warnings(
    state: CountState, event_counts: Sequence[int], options: Options
) -> list[Notice]:
    """Return a warning for each event that indicates a problem with the input."""
    warnings = []
    for event, template in _WARNING_TEMPLATES.items():
        if not event_counts[event]:
            continue
        if event == Event.MALFORMED_REFERENCE and options.mode != "strict":
            continue  # Lenient mode scores these spans.
        warning = _fill_event_template(
            template,
            event_counts[event],
            row_count=f"{state.row_count:,}",
            scheme=str(options.scheme),
            **_format_first_occurrence(state.first_occurrences.get(event)),
        )
        warnings.append(warning)
    return warnings


def _fill_event_template(template: _EventTemplate, event_count: int, **fields: str) -> Notice:
    message = template.message.format(count=format_count(event_count, template.noun), **fields)
    return Notice(message, code=template.code, hint=template.hints)


def _format_first_occurrence(occurrence: FirstOccurrence | None) -> dict[str, str]:
    """Return the template fields of `occurrence`, which old stored formats can lack."""
    if occurrence is None:
        return {"row": "unknown", "position": "", "text": ""}
    position = ""
    if occurrence.position is not None:
        position = f" at scored token {occurrence.position + 1:,}"
    return {"row": f"{occurrence.row_index + 1:,}", "position": position, "text": occurrence.text}


@cache
def build_zero_division_warning(level: int) -> Notice:
    """Return the warning with the code "token_zero_division" or "span_zero_division"."""
    level_name = LEVEL_NAMES[level]
    return Notice(
        f"Some {level_name} scores are 0/0 and were set to 0, because a label is never predicted"
        " or does not occur in the references.",
        code=f"{level_name}_zero_division",
        hint="Set `zero_division` to 0, 1 or nan to choose the value.",
    )


def build_unpredicted_warning(unpredicted_count: int, token_count: int) -> Notice:
    """Return the warning about scored tokens that have no prediction."""
    return Notice(
        f"{unpredicted_count:,} of {token_count:,} scored tokens have no prediction (NaN logits, a"
        " masked label or a truncated sequence). They count as false negatives.",
        code="unpredicted_tokens",
    )


def check_predictions_parsed(
    state: CountState,
    observed_types: ObservedLabels,
    event_counts: Sequence[int],
    allow_unparsed_responses: bool,
) -> None:
    """Raise if no prediction was usable, because a score of 0 would hide the format problem."""
    if event_counts[Event.UNPARSED_STRUCTURED_ROW] and _count_predicted_spans(event_counts) == 0:
        failure: Event | None = Event.UNPARSED_ROW
    elif allow_unparsed_responses:
        return
    else:
        predicted_span_count = _count_predicted_spans(event_counts)
        failure = _find_total_failure(state, observed_types, event_counts, predicted_span_count)
    if failure is None or failure not in state.first_occurrences:
        return

    occurrence = state.first_occurrences[failure]
    raise InputError(
        f"No prediction can be parsed as spans. The first, in row {occurrence.row_index + 1:,}"
        f" counting from 1, is {occurrence.text}.",
        code="no_parsed_predictions",
        hint='Pass tags such as B-PER, spans with a "start", an "end" and a "label", or mentions'
        ' with a "text" and a "type".',
    )


def _count_predicted_spans(event_counts: Sequence[int]) -> int:
    error_count = sum([event_counts[event] for event in SPAN_ERROR_EVENTS])
    return event_counts[Event.CORRECT_SPAN] + error_count - event_counts[Event.MISSED]


def _find_total_failure(
    state: CountState,
    observed_types: ObservedLabels,
    event_counts: Sequence[int],
    predicted_span_count: int,
) -> Event | None:
    """Return the event that occurred for every row, token or predicted span, if there is one."""

    def is_total(event: Event, total_count: int) -> bool:
        return total_count > 0 and event_counts[event] == total_count

    if is_total(Event.UNPARSED_ROW, state.row_count):
        return Event.UNPARSED_ROW
    token_count = event_counts[Event.CORRECT_TOKEN] + event_counts[Event.INCORRECT_TOKEN]
    if is_total(Event.UNPREFIXED_TAG, token_count):
        return Event.UNPREFIXED_TAG
    if is_total(Event.NOT_IN_TEXT, predicted_span_count):
        # With disjoint types, this typically means that each mention's text and type are swapped.
        reference_types = set(observed_types.references)
        if reference_types and reference_types.isdisjoint(observed_types.predictions):
            return Event.NOT_IN_TEXT
    return None
