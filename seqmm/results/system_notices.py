"""Prefix errors, warnings and notes with the name of the system or dataset that they concern."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_value


class _HasNotices(Protocol):
    @property
    def notes(self) -> Sequence[Notice]: ...
    @property
    def warnings(self) -> Sequence[Notice]: ...


def add_system_name(name: str) -> AbstractContextManager[None]:
    """Return a context in which each `InputError` names the system."""
    return _add_error_prefix(f"System {format_value(name)}: ")


def add_dataset_name(name: str) -> AbstractContextManager[None]:
    """Return a context in which each `InputError` names the dataset."""
    return _add_error_prefix(f"Dataset {format_value(name)}: ")


@contextmanager
def _add_error_prefix(prefix: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.notice.with_prefix(prefix)) from None


def collect_notes(results: Mapping[str, _HasNotices]) -> list[Notice]:
    """Return the notes of all `results`, each prefixed with its key."""
    notes = []
    for name, result in results.items():
        notes += [note.with_prefix(f"{name}: ") for note in result.notes]
    return notes


def collect_warnings(results: Mapping[str, _HasNotices]) -> list[Notice]:
    """Return the warnings of all `results`, each prefixed with its key."""
    warnings = []
    for name, result in results.items():
        warnings += [warning.with_prefix(f"{name}: ") for warning in result.warnings]
    return warnings
