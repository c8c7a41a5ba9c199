"""Convert the containers that users pass as references and systems to `Annotations`."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace

from .engine.exceptions import InputError
from .engine.inputs.annotations import Annotations
from .engine.inputs.containers import SequencesLike, convert_to_ragged, unwrap_container
from .engine.inputs.kind_detection import (
    contains_spans,
    convert_for_span_alignment,
    requires_span_alignment,
)
from .engine.inputs.provenance import add_error_location
from .engine.inputs.roles import PREDICTIONS, REFERENCES


def check_predictions_by_name(value: object, parameter_name: str) -> None:
    """Raise an `InputError` unless `value` is None or a mapping."""
    if value is not None and not isinstance(value, Mapping):
        raise InputError(
            f"`{parameter_name}` must be a dict that maps names to predictions, got a"
            f" {type(value).__name__}.",
            code="systems_not_a_mapping",
        )


def convert_annotations(
    references: SequencesLike, systems: Mapping[str, SequencesLike], *, has_texts: bool = False
) -> tuple[Annotations, dict[str, Annotations]]:
    """Convert the references and each system to a ragged array of tags or of spans.

    An input whose rows are all empty gets the kind of the input that it is compared with.
    """
    reference_annotations = _unwrap_annotations(references, REFERENCES)
    unwrapped_systems = {
        str(name): _unwrap_annotations(predictions, PREDICTIONS)
        for name, predictions in systems.items()
    }
    # For each system: True or False, or None if all its rows and all reference rows are empty.
    span_flags = requires_span_alignment(
        reference_annotations.values, [system.values for system in unwrapped_systems.values()]
    )
    reference_annotations = _convert_references(reference_annotations, span_flags, has_texts)

    converted_systems = {}
    for (name, system), has_spans in zip(unwrapped_systems.items(), span_flags, strict=True):
        with add_system_error_location(reference_annotations, unwrapped_systems, name):
            converted_systems[name] = _convert_system(
                system, reference_annotations, bool(has_spans)
            )
    return reference_annotations, converted_systems


def add_system_error_location(
    references: Annotations, systems: Mapping[str, Annotations], system_name: str
) -> AbstractContextManager[None]:
    """Return a context in which errors name their file and line, or else their system."""
    provenances = {REFERENCES: references.provenance, PREDICTIONS: systems[system_name].provenance}
    display_names = {}
    if len(systems) > 1:
        display_names[PREDICTIONS] = f"systems[{system_name!r}]"
    return add_error_location(provenances, display_names)


def _unwrap_annotations(data: SequencesLike, role: str) -> Annotations:
    """Wrap `data` in `Annotations` if necessary, and reduce its container to a basic type."""
    if isinstance(data, Annotations):
        return replace(data, values=unwrap_container(data.values, role))
    return Annotations(unwrap_container(data, role))


def _convert_references(
    references: Annotations, span_flags: list[bool | None], has_texts: bool
) -> Annotations:
    """Convert the references, given which systems require span alignment."""
    if not span_flags:
        has_spans = bool(contains_spans(references.values))
    elif set(span_flags) == {None}:
        # Empty rows with texts are texts without spans, not sequences without tokens.
        has_spans = has_texts
    else:
        has_spans = any(span_flags)

    with add_error_location({REFERENCES: references.provenance}, {}):
        if has_spans:
            return replace(
                references, values=convert_for_span_alignment(references.values, REFERENCES)
            )
        return replace(references, values=convert_to_ragged(references.values, REFERENCES))


def _convert_system(system: Annotations, references: Annotations, has_spans: bool) -> Annotations:
    """Convert one system's predictions, given the converted references."""
    if has_spans or not references.has_tags:
        return replace(system, values=convert_for_span_alignment(system.values, PREDICTIONS))
    logits_ndim = 2 if references.values.is_single_sequence else 3
    return replace(system, values=convert_to_ragged(system.values, PREDICTIONS, logits_ndim))
