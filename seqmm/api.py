"""Functions that compute one result from references and predictions in memory, or from corpora."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack

from .annotation_conversion import check_predictions_by_name
from .corpus import Corpus, compare_corpus_systems
from .engine.counting.accumulator import check_span_options
from .engine.exceptions import InputError, emit_warnings
from .engine.inputs.containers import SequencesLike, unwrap_container
from .engine.inputs.kind_detection import convert_for_span_alignment
from .engine.inputs.roles import PREDICTIONS, REFERENCES
from .engine.messages import format_value
from .engine.options import OptionKeywords, append_options_docstring
from .results.comparison import Comparison
from .results.comparison_arguments import RunsLike, match_runs_across_datasets
from .results.corpus_comparison import CorpusComparison, check_dataset_names, combine_comparisons
from .results.mistakes import Mistakes
from .results.report import Report
from .results.system_notices import add_dataset_name

_UNNAMED_SYSTEM = ""


@append_options_docstring
def score(
    *,
    references: SequencesLike,
    predictions: SequencesLike,
    texts: SequencesLike = None,
    tokens: SequencesLike = None,
    groups: SequencesLike = None,
    **options: Unpack[OptionKeywords],
) -> Report:
    """Compute precision, recall, F1 and accuracy for predicted tags.

    A score that would be 0/0 has the value of `zero_division`, which is 0 by default.

    Args:
        references: Reference labels as strings or integer ids: a batch of sequences, or one
            sequence. Spans and mentions are accepted as in `score_spans`.
        predictions: Predicted labels with the shape of `references`, or logits with one
            additional axis.
        texts: The text of each sequence. Used only if an input contains spans or mentions.
        tokens: The tokens of each sequence. Required to compare tags with spans or mentions.
        groups: A group id for each sequence, such as its document id. Confidence intervals
            treat groups, rather than sequences, as independent.
        **options: Scoring options, listed below. `spans=True` adds span-level scores.

    Returns:
        A `Report`, which maps keys such as `"micro_f1"` to scores.

    Raises:
        InputError: If the inputs do not align, or a label or an option value is invalid.
        TypeError: If an option name is unknown.

    Example:
        >>> score(references=["DET", "NOUN"], predictions=["DET", "VERB"])["accuracy"]
        0.5
    """
    systems = {_UNNAMED_SYSTEM: predictions}
    corpus = Corpus(references=references, systems=systems, texts=texts, tokens=tokens, **options)
    if not corpus.references.has_tags or not corpus.systems[_UNNAMED_SYSTEM].has_tags:
        check_span_options(corpus.options)
    return corpus.report(groups=groups)


@append_options_docstring
def score_spans(
    *,
    references: SequencesLike,
    predictions: SequencesLike,
    texts: SequencesLike = None,
    tokens: SequencesLike = None,
    groups: SequencesLike = None,
    **options: Unpack[OptionKeywords],
) -> Report:
    """Compute precision, recall and F1 for spans with offsets, or for mentions without them.

    A span is a dict with the keys `start`, `end` and `label`, or a tuple of these values. Its end
    is exclusive. A mention is a dict with the keys `text` and `type`, or a tuple of these values.
    Spans may be nested. A span that is predicted twice is correct only once.

    Args:
        references: A list of spans, mentions or tags for each text.
        predictions: A list of spans, mentions or tags for each text, or a language model's
            response to it. The kind of input may differ from that of `references`.
        texts: The text of each row, in which inputs of different kinds are compared.
        tokens: The tokens of each row. Required if an input contains tags.
        groups: A group id for each row, such as its document id. Confidence intervals treat
            groups, rather than rows, as independent.
        **options: Scoring options, listed below.

    Returns:
        A `Report`, which maps keys such as `"span_micro_f1"` to scores.

    Raises:
        InputError: If the inputs differ in their number of rows, or a span or an option value is
            invalid.
        TypeError: If an option name is unknown.

    Example:
        >>> spans = [[(0, 4, "PER")]]
        >>> score_spans(references=spans, predictions=spans)["span_micro_f1"]
        1.0
    """
    options["spans"] = True
    return score(
        references=convert_for_span_alignment(references, REFERENCES),
        predictions=convert_for_span_alignment(predictions, PREDICTIONS),
        texts=texts,
        tokens=tokens,
        groups=groups,
        **options,
    )


@append_options_docstring
def errors(
    *,
    references: SequencesLike,
    predictions: SequencesLike,
    tokens: SequencesLike = None,
    texts: SequencesLike = None,
    types: Iterable[str] | None = None,
    kinds: Iterable[str] | None = None,
    **options: Unpack[OptionKeywords],
) -> Mistakes:
    """List the mistakes in the predictions.

    Span mistakes are listed if the inputs contain spans or span tags. Otherwise, or with
    `spans=False`, token mistakes are listed.

    Args:
        references: Tags, spans or mentions, as in `score` and `score_spans`.
        predictions: Tags, spans or mentions, with one row for each row of `references`.
        tokens: The tokens of each row, from which each mistake gets its text and context.
        texts: The text of each row, which serves the same purpose for spans with offsets.
        types: Keep only the mistakes that involve these span types or labels.
        kinds: Keep only these kinds of mistake, such as `"missed"` or `"wrong_type"`.
        **options: Scoring options, listed below.

    Returns:
        The `Mistakes`, in the order of the input.

    Raises:
        InputError: If the inputs do not align, or a label, a kind or an option value is invalid.
        TypeError: If an option name is unknown.

    Example:
        >>> mistakes = errors(references=["B-PER", "I-PER"], predictions=["B-PER", "O"])
        >>> [mistake.kind for mistake in mistakes]
        ['wrong_boundary']
    """
    systems = {_UNNAMED_SYSTEM: predictions}
    corpus = Corpus(references=references, systems=systems, tokens=tokens, texts=texts, **options)
    return corpus.errors(types=types, kinds=kinds)


@append_options_docstring
def compare(
    *,
    references: SequencesLike,
    systems: Mapping[str, SequencesLike] | None = None,
    runs: Mapping[str, Sequence[SequencesLike]] | None = None,
    metric: str | Sequence[str] | None = None,
    groups: SequencesLike = None,
    tokens: SequencesLike = None,
    texts: SequencesLike = None,
    **options: Unpack[OptionKeywords],
) -> Comparison:
    """Test whether each system's score differs significantly from that of the first system.

    Ties count as evidence of no difference, so a system compared with itself has p = 1.

    Args:
        references: Tags, spans or mentions, as in `score` and `score_spans`.
        systems: The predictions of each system, by name.
        runs: For each model's name, a list with the predictions of each of its training runs.
        metric: A key such as `"span_macro_f1"` or `"span/PER/f1"`, or a list of keys. The default
            is `"span_micro_f1"` for spans and span tags, and otherwise `"accuracy"`.
        groups: A group id for each row, such as its document id. Tests and intervals treat
            groups, rather than rows, as independent.
        tokens: The tokens of each row. Required to compare tags with spans or mentions.
        texts: The text of each row. Used only if an input contains spans or mentions.
        **options: Scoring options, listed below.

    Returns:
        A `Comparison` with the score, the interval and the p-value of each system or model.

    Raises:
        InputError: If there are fewer than two systems or runs, a name is in both `systems` and
            `runs`, a metric is unknown, or a system cannot be scored.
        TypeError: If an option name is unknown.

    Example:
        >>> tags = [["B-PER"], ["B-LOC"]]
        >>> compare(references=tags, systems={"a": tags, "b": tags}).to_dict()["b"]["p_value"]
        1.0
    """
    check_predictions_by_name(systems, "systems")
    check_predictions_by_name(runs, "runs")
    all_systems = {str(name): predictions for name, predictions in (systems or {}).items()}
    system_names_by_run_name = {name: [name] for name in all_systems}
    for name, run_predictions in (runs or {}).items():
        if str(name) in system_names_by_run_name:
            raise InputError(
                f"The name {format_value(name)} is in both `systems` and `runs`.",
                code="duplicate_system_name",
                hint="Use a different name for one of them.",
            )
        run_systems = _build_run_systems(name, run_predictions)
        all_systems.update(run_systems)
        system_names_by_run_name[str(name)] = list(run_systems)

    corpus = Corpus(
        references=references, systems=all_systems, tokens=tokens, texts=texts, **options
    )
    if runs is None:
        return corpus.compare(metric, groups=groups)
    return corpus.compare(metric, groups=groups, runs=system_names_by_run_name)


@append_options_docstring
def compare_corpora(
    corpora: Mapping[str, Corpus],
    metric: str | Sequence[str] | None = None,
    *,
    groups: str | None = None,
    runs: RunsLike | None = None,
    **options: Unpack[OptionKeywords],
) -> CorpusComparison:
    """Compare the same systems on several corpora, and average their scores over the corpora.

    Each corpus is scored separately, as by `Corpus.compare`, so their label sets may differ.

    Args:
        corpora: A `Corpus` for each dataset name. Systems are matched across the corpora by name,
            or by position if `runs` is a list.
        metric: A key such as `"span_macro_f1"`, or a list of keys. The default is
            `"span_micro_f1"` for spans and span tags, and otherwise `"accuracy"`.
        groups: The name of a column of group ids that every corpus has. Tests and intervals treat
            groups, rather than rows, as independent.
        runs: Which systems are training runs of one model, as in `Corpus.compare`. The runs of a
            model are paired across the corpora in order.
        **options: Scoring options, listed below. They override those of each corpus.

    Returns:
        A `CorpusComparison` with a row for each system or model, a column for each dataset, and
        the unweighted mean of the columns.

    Raises:
        InputError: If `corpora` is not a dict of corpora, the corpora differ in their systems or
            their default metrics, or one of them cannot be compared.
        TypeError: If an option name is unknown.

    Example:
        >>> systems = {"old": [["DET"], ["DET"]], "new": [["DET"], ["NOUN"]]}
        >>> first = Corpus(references=[["DET"], ["NOUN"]], systems=systems)
        >>> second = Corpus(references=[["NOUN"], ["NOUN"]], systems=systems)
        >>> compare_corpora({"first": first, "second": second}).to_dict()["mean"]["new"]["score"]
        0.75
    """
    corpus_by_name = _parse_corpora(corpora)
    if groups is not None and not isinstance(groups, str):
        raise InputError(
            f"`groups` must be the name of a column of every corpus, got {format_value(groups)}.",
            code="groups_not_a_column_name",
            hint="Pass the group ids of each corpus in its `columns`.",
        )
    system_names = {name: list(corpus.systems) for name, corpus in corpus_by_name.items()}
    rows_by_dataset = match_runs_across_datasets(runs, system_names)

    comparisons = {}
    for name, corpus in corpus_by_name.items():
        with add_dataset_name(name):
            comparison = compare_corpus_systems(
                corpus,
                metric,
                rows_by_dataset[name],
                options,
                groups=groups,
                has_runs=runs is not None,
            )
        assert isinstance(comparison, Comparison)
        comparisons[name] = comparison
    table = combine_comparisons(comparisons)
    emit_warnings(table.warnings)
    return table


def _parse_corpora(corpora: object) -> dict[str, Corpus]:
    """Validate the argument of `compare_corpora`, and convert its keys to strings."""
    if not isinstance(corpora, Mapping):
        raise InputError(
            "`corpora` must be a dict that maps each dataset's name to a Corpus, got a"
            f" {type(corpora).__name__}.",
            code="invalid_corpora",
        )
    corpus_by_name = {}
    for key, corpus in corpora.items():
        name = str(key)
        if not isinstance(corpus, Corpus):
            raise InputError(
                f"`corpora` must contain only Corpus objects, got a {type(corpus).__name__} for"
                f" {format_value(name)}.",
                code="invalid_corpora",
                hint="Create each one with seqmm.Corpus, seqmm.read_files or seqmm.read_dataset.",
            )
        if name in corpus_by_name:
            raise InputError(
                f"`corpora` has two keys that both print as {format_value(name)}.",
                code="invalid_corpora",
            )
        corpus_by_name[name] = corpus
    check_dataset_names(list(corpus_by_name))
    return corpus_by_name


def _build_run_systems(
    name: str, run_predictions: Sequence[SequencesLike]
) -> dict[str, SequencesLike]:
    """Return the predictions of each training run under a system name of its own."""
    numbered_runs = enumerate(unwrap_container(run_predictions, "runs"), start=1)
    return {f"{name}, run {run_number}": predictions for run_number, predictions in numbered_runs}
