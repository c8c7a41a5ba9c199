"""Validate the paths of a command's output files, before the command does any work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..engine.exceptions import InputError
from ..io.atomic_write import check_output_path
from ..render.plot_loader import import_plots

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
# Where it exists, this path resolves to the file that standard input is redirected from.
_STANDARD_INPUT_PATH = "/dev/stdin"


@dataclass(frozen=True)
class OutputFile:
    """A file that a command will write, and the option that names it."""

    option_name: str
    path: Path


def list_plot_files(
    option_name: str, path: str | None, plot_names: Sequence[str] = ()
) -> list[OutputFile]:
    """Return the files of a plot flag, and raise if plots cannot be saved in their format.

    If there are several `plot_names`, each precedes the suffix of a file, as in f1.seen.png.
    """
    if not path:
        return []
    import_plots()
    plot_path = Path(path)
    if plot_path.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(
            f"`{option_name}` must end in .png, .svg or .pdf, got {path}.",
            code="unsupported_plot_format",
        )
    if len(plot_names) < 2:
        return [OutputFile(option_name, plot_path)]
    files = []
    for name in plot_names:
        safe_name = name.replace("/", "_").replace("\\", "_")  # A column name may have slashes.
        files.append(OutputFile(option_name, plot_path.with_stem(f"{plot_path.stem}.{safe_name}")))
    return files


def check_output_files(files: Sequence[OutputFile], input_paths: Sequence[str]) -> None:
    """Raise `InputError` if a file is not writable, is an input, or is written twice."""
    input_paths = [_STANDARD_INPUT_PATH if path == "-" else path for path in input_paths]
    resolved_paths = set()
    for file in files:
        check_output_path(file.path, input_paths, file.option_name)
        resolved_path = file.path.resolve()
        if resolved_path in resolved_paths:
            raise InputError(
                f"Cannot write {file.path}: two outputs of this command have that path.",
                code="duplicate_output_path",
                hint=f"Set `{file.option_name}` to another path.",
            )
        resolved_paths.add(resolved_path)
