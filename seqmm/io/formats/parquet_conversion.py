"""The Parquet copy that the Hub makes of a dataset, whose files are CONFIG/SPLIT/0000.parquet."""

from dataclasses import dataclass
from pathlib import Path

import datasets
from datasets.naming import camelcase_to_snakecase
from datasets.packaged_modules.cache.cache import Cache

PARQUET_REVISION = "refs/convert/parquet"

# `datasets` names the cache of selected files by a hash that requires the Hub, so the description
# of the cached dataset records which configuration it holds.
_DESCRIPTION_PREFIX = f"{PARQUET_REVISION}:"


@dataclass(frozen=True)
class CachedConversion:
    """The directory in the cache of `datasets` that holds all splits of one configuration."""

    dataset_name: str
    directory: Path

    def load_builder(self) -> datasets.DatasetBuilder:
        """Return a builder that reads the directory, without any request."""
        *_, config_id, version, commit = self.directory.parts
        return Cache(
            repo_id=self.dataset_name,
            dataset_name=self.dataset_name.rpartition("/")[-1],
            config_name=config_id,
            version=version,
            hash=commit,
        )


def group_splits_by_config(file_names: list[str]) -> dict[str, set[str]]:
    """Return the splits of each configuration, given the files of the conversion."""
    splits_by_config: dict[str, set[str]] = {}
    for file_name in sorted(file_names):
        if file_name.count("/") == 2:
            config, split, _ = file_name.split("/")
            splits_by_config.setdefault(config, set()).add(split)
    return splits_by_config


def load_conversion_builder(path: str, config: str, splits: set[str]) -> datasets.DatasetBuilder:
    """Select the files of `config`. Without a card, `datasets` would merge all configurations."""
    # The Hub names a truncated split "partial-train", but `datasets` rejects the hyphen.
    data_files = {
        split.replace("-", "_"): f"{config}/{split}/*.parquet" for split in sorted(splits)
    }
    builder = datasets.load_dataset_builder(path, data_files=data_files, revision=PARQUET_REVISION)
    builder.info.description = _DESCRIPTION_PREFIX + config
    return builder


def find_cached_conversions(path: str) -> dict[str, CachedConversion]:
    """Return the most recently cached copy of each configuration of the dataset `path`."""
    *owner, name = path.split("/")
    directory_name = "___".join([*owner, camelcase_to_snakecase(name)])
    dataset_directory = Path(datasets.config.HF_DATASETS_CACHE, directory_name).expanduser()
    info_paths = dataset_directory.glob(f"*/*/*/{datasets.config.DATASET_INFO_FILENAME}")
    conversions = {}
    for info_path in sorted(info_paths, key=lambda info_path: info_path.stat().st_mtime):
        directory = info_path.parent
        description = datasets.DatasetInfo.from_directory(str(directory)).description
        if description.startswith(_DESCRIPTION_PREFIX) and directory.suffix != ".incomplete":
            config = description.removeprefix(_DESCRIPTION_PREFIX)
            conversions[config] = CachedConversion(path, directory)
    return conversions
