"""Notes on the entity types or labels that only the references or only the predictions have."""

from collections.abc import Iterable

from .engine.counting.events import SPAN_LEVEL
from .engine.counting.state import ObservedLabels
from .engine.exceptions import Notice
from .engine.inputs.tag_batches import TagBatch
from .engine.inputs.vocabulary import LabelVocabulary
from .engine.messages import format_values
from .engine.options import Options
from .engine.tags import OUTSIDE, get_tag_type
from .results.system_match import SystemMatch
from .tag_profile import list_observed_tags

_MAX_NOTE_TYPES = 20


def build_unshared_type_notes(match: SystemMatch) -> list[Notice]:
    """Build a note for each role that has types which the other role lacks."""
    options = match.vocabulary.options
    observed = _list_observed_labels(match)
    reference_types = _collect_types(observed.references, options)
    predicted_types = _collect_types(observed.predictions, options)
    reference_subject = "the references have"
    prediction_subject = "the predictions have"
    has_model_labels = bool(options.prediction_label_names)
    if has_model_labels:
        # A model has every type that it can predict, whether or not it did predict it.
        reference_types |= _collect_types(options.declared_labels, options)
        predicted_types |= _collect_types(options.declared_prediction_labels, options)
        reference_subject = "the data has"
        prediction_subject = "the model has"
    elif options.mode == "strict" and not isinstance(match.batch, TagBatch):
        reference_subject += " valid spans of"
        prediction_subject += " valid spans of"
    reference_only_types = sorted(reference_types - predicted_types)
    prediction_only_types = sorted(predicted_types - reference_types)

    # If a system merely missed a type, dropping that type would inflate its score.
    hint = ""
    if has_model_labels or (reference_only_types and prediction_only_types):
        hint = "`label_map` can rename or drop types."

    notes = []
    for code, subject, types in (
        ("reference_only_types", reference_subject, reference_only_types),
        ("prediction_only_types", prediction_subject, prediction_only_types),
    ):
        if types:
            message = f"Only {subject} {format_values(types, _MAX_NOTE_TYPES)}."
            notes.append(Notice(message, code=code, hint=hint))
    return notes


def _list_observed_labels(match: SystemMatch) -> ObservedLabels:
    """Return the span types of span input, or else the tags, even those of invalid spans."""
    batch = match.batch
    if not isinstance(batch, TagBatch):
        return match.total_state.get_observed_labels(SPAN_LEVEL)
    vocabulary = match.vocabulary
    return ObservedLabels(
        references=_convert_tags(list_observed_tags(batch.references, vocabulary), vocabulary),
        predictions=_convert_tags(list_observed_tags(batch.predictions, vocabulary), vocabulary),
    )


def _convert_tags(names: list[str], vocabulary: LabelVocabulary) -> list[str]:
    """Return the span types of the tags if spans are scored, and otherwise the tags."""
    if not vocabulary.options.spans:
        return names
    tags = map(vocabulary.parse_span_tag, names)
    return [tag.type for tag in tags if tag and tag.prefix != OUTSIDE]


def _collect_types(labels: Iterable[str], options: Options) -> set[str]:
    """Return the types of `labels`, without O and the masked labels."""
    types = {get_tag_type(label, options.suffix) for label in labels}
    return types - {OUTSIDE} - options.masked_labels
