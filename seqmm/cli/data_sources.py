"""Converts a command's arguments and flags to calls of the library's readers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import reading
from ..corpus import Corpus
from ..engine.exceptions import InputError
from ..engine.options import OPTION_FIELDS
from ..io.read_options import DATASET_OPTION_NAMES, FILE_OPTION_NAMES
from ..models.model_options import MODEL_OPTION_NAMES
from .output_paths import OutputFile, check_output_files
from .translation import format_flag_name

# The value of each flag by its option name, as click passes them. An absent flag is None.
CliArgs = Mapping[str, Any]

_LIBRARY_OPTION_NAMES = FILE_OPTION_NAMES.union(
    DATASET_OPTION_NAMES, MODEL_OPTION_NAMES, OPTION_FIELDS
)
_LABEL_LIST_OPTION_NAMES = ("mask_labels", "labels", "exclude_labels")
_LABEL_ID_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,8}")
_COMPARE_HINT = "Use seqmm compare for several systems."


@dataclass(frozen=True)
class DataSource:
    """Files or a dataset that have not been read yet.

    Attributes:
        name: The path of the reference file, or the name of the dataset.
        system_paths: The paths of the prediction files. A dataset has none.
        is_dataset: Whether `name` is a dataset.
        keywords: The keywords for `read_files` or `read_dataset`.
    """

    name: str
    system_paths: Sequence[str]
    is_dataset: bool
    keywords: dict[str, Any]

    @classmethod
    def from_files(
        cls, references: str, system_paths: Sequence[str], cli_args: CliArgs
    ) -> "DataSource":
        """Create a source of files, and reject the flags that apply only to datasets."""
        keywords = _extract_keywords(cli_args)
        dataset_options = keywords.keys() & (DATASET_OPTION_NAMES - FILE_OPTION_NAMES)
        if dataset_options:
            raise InputError(
                f"`{min(dataset_options)}` applies only to datasets, but the input is a file.",
                code="dataset_option_with_files",
                hint="To read a dataset, pass its name and set `split`.",
            )
        return cls(references, system_paths, is_dataset=False, keywords=keywords)

    @classmethod
    def from_dataset(cls, name: str, cli_args: CliArgs) -> "DataSource":
        """Create the source of a dataset, and reject the flags that apply only to files."""
        keywords = _extract_keywords(cli_args)
        file_options = keywords.keys() & (FILE_OPTION_NAMES - DATASET_OPTION_NAMES)
        if file_options:
            raise InputError(
                f"{format_flag_name(min(file_options))} applies only to files, but `split` makes"
                " the input a dataset.",
                code="file_option_with_dataset",
            )
        return cls(name, (), is_dataset=True, keywords=keywords)

    @classmethod
    def from_files_or_dataset(
        cls, name: str, system_paths: Sequence[str], cli_args: CliArgs
    ) -> "DataSource":
        """Create the source of a dataset if --split is set, and otherwise a source of files."""
        if cli_args["split"] is None:
            return cls.from_files(name, system_paths, cli_args)
        if system_paths:
            raise InputError(
                "Prediction files are not supported with `split`.",
                code="prediction_files_with_dataset",
                hint="Select the systems with `model` or `prediction_column`.",
            )
        return cls.from_dataset(name, cli_args)

    def check_single_system(self) -> None:
        """Raise `InputError` if the arguments name more than one system."""
        if "model" in self.keywords and self.system_paths:
            raise InputError(
                "`model` is not supported together with a prediction file.",
                code="several_systems",
                hint=_COMPARE_HINT,
            )
        for option_name in ("model", "prediction_column"):
            values = self.keywords.get(option_name)
            if isinstance(values, list):
                raise InputError(
                    f"`{option_name}` must be passed once, got {len(values)} values.",
                    code="several_systems",
                    hint=_COMPARE_HINT,
                )

    def check_two_systems(self) -> None:
        """Raise `InputError` unless the arguments name exactly two systems."""
        system_count = len(self._list_values("model"))
        if self.system_paths:
            system_count += len(self.system_paths)
        else:
            system_count += len(self._list_values("prediction_column"))
        if system_count != 2:
            raise InputError(
                f"A diff requires exactly two systems, got {system_count}.",
                code="diff_requires_two_systems",
                hint="Pass two prediction files, or pass `prediction_column` or `model` twice.",
            )

    def check_outputs(
        self, plot_files: Sequence[OutputFile] = (), train: str | None = None
    ) -> None:
        """Check `plot_files` and the file of --save-predictions against all inputs."""
        files = list(plot_files)
        if "save_predictions" in self.keywords:
            files.append(OutputFile("save_predictions", Path(self.keywords["save_predictions"])))
        input_paths = [self.name, *self.system_paths]
        input_paths += self._list_values("model")
        input_paths += self._list_values("tokenizer")
        if train and not self.is_dataset:
            input_paths.append(train)
        check_output_files(files, input_paths)

    def read_corpus(self) -> Corpus:
        """Read the references and the predictions, and run any models."""
        if self.is_dataset:
            return reading.read_dataset(self.name, **self.keywords)
        return reading.read_files(self.name, *self.system_paths, **self.keywords)

    def read_training_corpus(self, path_or_split: str) -> Corpus:
        """Read training references, from another file or from another split of the dataset."""
        if self.is_dataset:
            return reading.read_training_split(self.name, path_or_split, self.keywords)
        return reading.read_references(path_or_split, **self.keywords)

    def _list_values(self, option_name: str) -> list[str]:
        """Return the values of a flag that may be absent or repeated."""
        values = self.keywords.get(option_name, [])
        return values if isinstance(values, list) else [values]


@dataclass(frozen=True)
class SystemArgument:
    """An argument of `seqmm compare` or `seqmm diff`: a prediction file and its system's name."""

    path: str
    name: str | None = None

    @classmethod
    def parse(cls, argument: str) -> "SystemArgument":
        """Parse FILE or NAME=FILE. An existing path, such as lr=3e-5/tags.txt, is not split."""
        if "=" not in argument[1:] or Path(argument).exists():
            return cls(argument)
        name, _, path = argument.partition("=")
        return cls(path, name or None)


def _extract_keywords(cli_args: CliArgs) -> dict[str, Any]:
    """Return the flags that were passed and that are keywords of the library's readers."""
    keywords = {
        name: value
        for name, value in cli_args.items()
        if name in _LIBRARY_OPTION_NAMES and value is not None
    }
    label_names = keywords.get("label_names", ())
    for name in _LABEL_LIST_OPTION_NAMES:
        if name in keywords:
            keywords[name] = [_parse_label(entry, label_names) for entry in keywords[name]]
    return keywords


def _parse_label(entry: str, label_names: Sequence[str]) -> str | int:
    """Parse a number as a label id, as the file readers do, unless it is in `label_names`."""
    if _LABEL_ID_PATTERN.fullmatch(entry) and entry not in label_names:
        return int(entry)
    return entry
