"""Converts the contents of the upload boxes to library inputs: files and brat directories."""

import os
import shutil
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_values
from ..io.input_file import InputFile
from . import limits

# The keywords of the upload controls.
UPLOAD_BOXES = ("references", "systems", "train")


@dataclass(frozen=True)
class UploadedInputs:
    """The inputs of each upload box, in upload order, and notes on the uploads that are unused."""

    references: list[InputFile]
    systems: list[InputFile]
    train: list[InputFile]
    notes: list[Notice]


def prepare_uploads(
    uploads_by_box: Mapping[str, Sequence[Path]], temporary_directory: Path
) -> UploadedInputs:
    """Convert uploads to input files. brat directories are created in `temporary_directory`."""
    is_single_document = len(_filter_by_suffix(uploads_by_box["references"], ".ann")) == 1
    paths_by_box = {
        box: _collect_input_paths(uploads, box, temporary_directory / box, is_single_document)
        for box, uploads in uploads_by_box.items()
    }

    name_counts = Counter(path.name for path in chain.from_iterable(paths_by_box.values()))
    inputs_by_box: dict[str, list[InputFile]] = {box: [] for box in UPLOAD_BOXES}
    for box, paths in paths_by_box.items():
        for input_number, path in enumerate(paths, start=1):
            name = path.name
            if name_counts[name] > 1:
                # Add a directory, so that the names also work in the generated Python code.
                directory_name = f"system-{input_number}" if box == "systems" else box
                name = f"{directory_name}/{name}"
            inputs_by_box[box].append(_build_input_file(path, name))
    return UploadedInputs(**inputs_by_box, notes=_build_unused_text_notes(uploads_by_box))


def _build_input_file(path: Path, name: str) -> InputFile:
    """Return an input file with the limit on its unpacked size that suits its format."""
    if InputFile(str(path), name).is_parquet:
        max_bytes = limits.MAX_UNPACKED_TABLE_BYTES
    else:
        max_bytes = limits.MAX_UNPACKED_TEXT_BYTES
    return InputFile(str(path), name, max_bytes=max_bytes)


def _collect_input_paths(
    uploads: Sequence[Path], box: str, box_directory: Path, is_single_document: bool
) -> list[Path]:
    """Return the path of each input in one upload box.

    If a box has .ann files, they and all its .txt files form one brat directory. If the references
    are a single .ann file (`is_single_document`), each .ann file is a separate input instead.
    """
    _check_uploads_exist(uploads)
    annotation_files = _filter_by_suffix(uploads, ".ann")
    text_files = _filter_by_suffix(uploads, ".txt")
    non_input_suffixes = [".conf"]  # brat's configuration
    if annotation_files:
        non_input_suffixes += [".ann", ".txt"]

    input_paths = []
    for upload_index, upload in enumerate(uploads):
        input_directory = box_directory / str(upload_index)
        suffix = upload.suffix.lower()
        if suffix == ".zip":
            input_paths.append(_extract_brat_archive(upload, input_directory))
        elif suffix == ".ann" and is_single_document:
            _copy_files([upload, *text_files], input_directory)
            input_paths.append(input_directory / upload.name)
        elif suffix == ".ann" and upload == annotation_files[0]:
            _copy_files([*annotation_files, *text_files], input_directory / box)
            input_paths.append(input_directory / box)
        elif suffix not in non_input_suffixes:
            input_paths.append(upload)
        # Check inside the loop, so that no further archive is extracted.
        limits.check_limit(len(input_paths), limits.MAX_SYSTEMS, f"files in `{box}`")
    return input_paths


def _filter_by_suffix(paths: Iterable[Path], suffix: str) -> list[Path]:
    """Return the paths that end with `suffix`, in any case."""
    return [path for path in paths if path.suffix.lower() == suffix]


def _build_unused_text_notes(uploads_by_box: Mapping[str, Sequence[Path]]) -> list[Notice]:
    """Return a note for each box whose brat directory has .txt files without an .ann file."""
    notes = []
    for box, uploads in uploads_by_box.items():
        annotated_stems = {path.stem for path in _filter_by_suffix(uploads, ".ann")}
        text_files = _filter_by_suffix(uploads, ".txt")
        unused_names = [path.name for path in text_files if path.stem not in annotated_stems]
        if annotated_stems and unused_names:
            note = Notice(
                f"`{box}` has no .ann file for {format_values(unused_names)}, which is not read.",
                code="text_without_annotations",
                hint="For a document without spans, upload an empty .ann file.",
            )
            notes.append(note)
    return notes


def _check_uploads_exist(uploads: Sequence[Path]) -> None:
    for upload in uploads:
        if not upload.is_file():
            raise InputError(
                f"{upload.name} has been deleted from the server.",
                code="upload_expired",
                hint="Upload it again.",
            )


def _check_directory_size(byte_count: int) -> None:
    limits.check_limit(byte_count, limits.MAX_UNPACKED_TEXT_BYTES, "bytes in a directory")


def _copy_files(paths: Sequence[Path], target_directory: Path) -> None:
    _check_directory_size(sum(path.stat().st_size for path in paths))
    target_directory.mkdir(parents=True)
    for path in paths:
        if (target_directory / path.name).exists():
            raise InputError(
                f"{path.name} was uploaded twice to the same box.",
                code="duplicate_upload",
                hint="Upload each system's directory as a .zip file.",
            )
        shutil.copy(path, target_directory)


def _extract_brat_archive(archive_path: Path, target_directory: Path) -> Path:
    """Extract a .zip file, and return the directory with all its .ann files, named after it."""
    try:
        with ZipFile(archive_path) as archive:
            members = archive.infolist()
            limits.check_limit(len(members), limits.MAX_ARCHIVE_MEMBERS, "files in an archive")
            _check_directory_size(sum(member.file_size for member in members))
            archive.extractall(target_directory / archive_path.name)
    except (BadZipFile, EOFError, OSError, RuntimeError, zlib.error):
        raise InputError(
            f"{archive_path.name} is corrupt or encrypted.",
            code="unreadable_archive",
            hint="Create the archive again, without a password.",
        ) from None

    annotation_files = _filter_by_suffix(target_directory.rglob("[!.]*"), ".ann")
    annotation_directories = [path.parent for path in annotation_files]
    if not annotation_directories:
        raise InputError(
            f"{archive_path.name} contains no .ann files.",
            code="archive_without_annotations",
            hint="Extract it, and upload its files.",
        )
    brat_directory = Path(os.path.commonpath(annotation_directories))
    return brat_directory.rename(target_directory / archive_path.stem)
