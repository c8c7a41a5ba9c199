"""Paths of the repository and of the public corpora."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
SHARED_DATA_DIRECTORY = REPOSITORY_ROOT.parent / "shared" / "data"
SAMPLE_FILE = REPOSITORY_ROOT / "examples" / "sample.conll"
