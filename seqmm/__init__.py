"""Token-level and span-level scores for sequence taggers."""

from .api import compare, compare_corpora, errors, score, score_spans
from .corpus import Corpus
from .engine.exceptions import InputError, ScoreWarning
from .engine.huggingface.word_alignment import word_predictions
from .engine.options import OptionKeywords
from .engine.version import VERSION
from .reading import read_dataset, read_files, score_dataset, score_files
from .results.comparison import Comparison, SystemScore
from .results.corpus_comparison import CorpusComparison, MeanScore
from .results.error_diff import ChangeCounts, ErrorDiff
from .results.mistakes import Mistake, Mistakes
from .results.report import Report, Scores
from .results.slices import Slices
from .results.thresholds import Threshold, Thresholds
from .scoring import Scorer

__version__ = VERSION
__all__ = [
    "ChangeCounts",
    "Comparison",
    "Corpus",
    "CorpusComparison",
    "ErrorDiff",
    "InputError",
    "MeanScore",
    "Mistake",
    "Mistakes",
    "OptionKeywords",
    "Report",
    "ScoreWarning",
    "Scorer",
    "Scores",
    "Slices",
    "SystemScore",
    "Threshold",
    "Thresholds",
    "compare",
    "compare_corpora",
    "errors",
    "read_dataset",
    "read_files",
    "score",
    "score_dataset",
    "score_files",
    "score_spans",
    "word_predictions",
]
