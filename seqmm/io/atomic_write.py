"""Writes an output file completely or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..engine.exceptions import InputError


def check_output_path(
    path: str | os.PathLike[str], inputs: Iterable[object], option_name: str = "save_predictions"
) -> None:
    """Raise `InputError` if `path` is not writable, or if writing it would replace an input.

    Args:
        path: The output file.
        inputs: The input files and directories. Items that are not existing paths are skipped.
        option_name: The option that names the output file, for the hint.
    """
    output_path = Path(path).resolve()
    if output_path.is_file():
        for input_path in inputs:
            if _contains_file(input_path, output_path):
                raise InputError(
                    f"Cannot write {path}: that would overwrite the input {input_path}.",
                    code="output_overwrites_input",
                    hint=f"Set `{option_name}` to another path.",
                )
    _create_temporary_file(path).unlink()


def _contains_file(input_path: object, file_path: Path) -> bool:
    """Return whether `input_path` is `file_path` or one of its directories, under any name."""
    if not isinstance(input_path, str | os.PathLike) or not os.path.exists(input_path):
        return False
    return any(candidate.samefile(input_path) for candidate in (file_path, *file_path.parents))


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces `path` if the block raises no exception."""
    temporary_path = _create_temporary_file(path)
    try:
        with temporary_path.open("wb") as temporary_file:
            yield temporary_file
        temporary_path.replace(Path(path).resolve())
    finally:
        temporary_path.unlink(missing_ok=True)


def _create_temporary_file(path: str | os.PathLike[str]) -> Path:
    """Create an empty file in the directory of `path`, and return its path."""
    output_path = Path(path).resolve()
    if output_path.exists() and not output_path.is_file():
        raise InputError(
            f"Cannot write {path}: it is not a regular file.",
            code="output_not_a_file",
            hint="Use the path of a file.",
        )
    temporary_path = output_path.with_name(f".{output_path.name}.{os.getpid()}.part")
    try:
        temporary_path.touch(exist_ok=False)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}.",
            code="output_not_writable",
            hint="Check that its directory exists and is writable.",
        ) from None
    return temporary_path
