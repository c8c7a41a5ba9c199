"""Token-level and span-level scores for sequence tagging, as a Hugging Face `evaluate` metric."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, Unpack
from weakref import WeakSet

import datasets
import evaluate

# evaluate parses these imports line by line. Without a "From:" comment on the first line of each,
# it would tell a user who has not installed this project to install an unrelated PyPI package.
from seqmm.engine.counting.accumulator import CountAccumulator  # From: /path/to/your/clone
from seqmm.engine.exceptions import emit_warnings  # From: /path/to/your/clone
from seqmm.engine.huggingface.configurations import (  # From: /path/to/your/clone
    create_configuration,
)
from seqmm.engine.huggingface.dataset_columns import DatasetLike  # From: /path/to/your/clone
from seqmm.engine.huggingface.distributed import gather_counts  # From: /path/to/your/clone
from seqmm.engine.huggingface.model_outputs import LogitReducer  # From: /path/to/your/clone
from seqmm.engine.huggingface.picklable_lock import PicklableLock  # From: /path/to/your/clone
from seqmm.engine.huggingface.preprocessing import tokenize_datasets  # From: /path/to/your/clone
from seqmm.engine.huggingface.split_selection import TokenizeRequest  # From: /path/to/your/clone
from seqmm.engine.huggingface.subwords import SubwordTokenizer  # From: /path/to/your/clone
from seqmm.engine.huggingface.trainer_hooks import (  # From: /path/to/your/clone
    SubwordHook,
    WordHook,
)
from seqmm.engine.huggingface.window_identity import WindowRegistry  # From: /path/to/your/clone
from seqmm.engine.inputs.containers import SequencesLike  # From: /path/to/your/clone
from seqmm.engine.options import (  # From: /path/to/your/clone
    OPTION_FIELDS,
    OptionKeywords,
    append_options_docstring,
)
from seqmm.engine.version import VERSION  # From: /path/to/your/clone

_METRIC_DESCRIPTION = """\
Precision, recall, F1 and accuracy for sequence tagging, such as named entity recognition,
part-of-speech tagging and slot filling. The metric returns micro, macro, weighted and per-label
scores for tokens, and optionally for entity spans under seqeval's rules. It also scores spans with
character offsets, and it tokenizes and evaluates datasets for transformers' Trainer.
"""

_METRIC_CITATION = f"""\
@software{{seq_micro_macro,
  title = {{seq_micro_macro: token-level and span-level scores for sequence tagging}},
  version = {{{VERSION}}},
  license = {{MIT}},
}}
"""

_OPTION_DESCRIPTIONS = "\n".join(
    f"    {name}: {option.metadata['help']}" for name, option in OPTION_FIELDS.items()
)

_INPUTS_DESCRIPTION = f"""
Args:
    references: A list of tags for each sequence, as strings or integer ids. With the "offsets"
        configuration, a list of spans or mentions for each text.
    predictions: Tags in the shape of `references`, or logits with one additional axis. With
        "offsets", the spans, the mentions or a language model's response for each text.
    texts: With "offsets", the text of each sequence.
    tokens: With "offsets", the tokens of each sequence, to compare tags with spans.
{_OPTION_DESCRIPTIONS}
    keys: For `evaluate.load` and `by_word`: the keys that the Trainer hooks return, or "all".
Returns:
    A flat dict of numbers. Scores range from 0 to 1, and higher is better.
    accuracy, micro_f1, macro_f1, weighted_f1: Token scores. Each F1 has a precision and a recall.
    non_o_micro_f1, non_o_macro_f1: The same scores without the label O.
    span_micro_f1, span_macro_f1: Entity scores, with `spans=True` or with "offsets".
    label/<label>/f1, span/<type>/f1: The scores of each label and each entity type.
Examples:
    >>> references = [["B-PER", "I-PER", "O", "B-LOC"]]
    >>> predictions = [["B-PER", "I-PER", "O", "O"]]
    >>> scores = metric.compute(references=references, predictions=predictions, spans=True)
    >>> scores["accuracy"], scores["span_micro_recall"]
    (0.75, 0.5)
"""


class SeqMicroMacro(evaluate.Metric):  # type: ignore[misc]
    """Precision, recall, F1 and accuracy for sequence tagging.

    Unlike the base class, this metric counts each batch in memory. Writing the inputs to an Arrow
    file would be slow and would cast their values. An instance can be shared between threads.

    Example:
        >>> import evaluate, seq_micro_macro
        >>> metric = evaluate.load(seq_micro_macro.__file__, spans=True)
        >>> metric.add_batch(references=[["B-PER", "O"]], predictions=[["B-PER", "B-LOC"]])
        >>> scores = metric.compute()
        >>> scores["accuracy"], scores["span_micro_recall"]
        (0.5, 1.0)
    """

    @append_options_docstring
    def __init__(
        self,
        config_name: str | None = None,
        *,
        keys: Iterable[str] | None = None,
        keep_in_memory: bool = False,
        cache_dir: str | None = None,
        num_process: int = 1,
        process_id: int = 0,
        experiment_id: str | None = None,
        hash: str | None = None,
        max_concurrent_cache_files: int = 10_000,
        timeout: float = 100,
        **options: Unpack[OptionKeywords],
    ) -> None:
        """Create the metric. `evaluate.load` forwards its keyword arguments to this constructor.

        Args:
            config_name: None for tags, "seqeval" for the options and the result of evaluate's
                seqeval module, or "offsets" for spans and mentions.
            keys: The scores that the Trainer hooks return: a list of keys, or "all".
            keep_in_memory: Passed to `evaluate.Metric`.
            cache_dir: The directory through which several processes exchange their counts.
            num_process: The number of processes that each add a shard of the data.
            process_id: The rank of this process, from 0 to `num_process - 1`.
            experiment_id: An id that the processes of one job share, and no other job has.
            hash: Passed to `evaluate.Metric`.
            max_concurrent_cache_files: Passed to `evaluate.Metric`.
            timeout: How long `compute` waits for the other processes, in seconds.
            **options: Scoring options, listed below.

        Raises:
            InputError: If `config_name` or an option value is invalid.
            TypeError: If an option name is unknown.
        """
        self._configuration = create_configuration(config_name, options)
        self._hook_keys = keys
        self._hooks: WeakSet[SubwordHook | WordHook] = WeakSet()
        self._window_registry = WindowRegistry()
        self._lock = PicklableLock()
        super().__init__(
            config_name,
            keep_in_memory=keep_in_memory,
            cache_dir=cache_dir,
            num_process=num_process,
            process_id=process_id,
            experiment_id=experiment_id,
            hash=hash,
            max_concurrent_cache_files=max_concurrent_cache_files,
            timeout=timeout,
        )

    def _info(self) -> evaluate.MetricInfo:
        label_feature = datasets.Value("string")
        item_feature = label_feature
        if self._configuration.is_span_input:
            offset_feature = datasets.Value("int64")
            item_feature = {"start": offset_feature, "end": offset_feature, "label": label_feature}
        features = datasets.Features({"predictions": [item_feature], "references": [item_feature]})
        return evaluate.MetricInfo(
            description=_METRIC_DESCRIPTION,
            citation=_METRIC_CITATION,
            inputs_description=_INPUTS_DESCRIPTION,
            license="MIT",
            features=features,
        )

    def add_batch(
        self,
        *,
        predictions: SequencesLike = None,
        references: SequencesLike = None,
        texts: Iterable[str] | None = None,
        tokens: SequencesLike = None,
    ) -> None:
        """Count a batch of sequences for the next call to `compute`.

        Args:
            predictions: Predicted labels with the shape of `references`, or logits with one
                additional axis. With "offsets", the predicted spans or mentions of each text.
            references: Sequences of reference labels, as strings or integer ids. With "offsets",
                the reference spans or mentions of each text.
            texts: The text of each sequence. Requires the "offsets" configuration.
            tokens: The tokens of each sequence, to compare tags with spans or mentions. Requires
                the "offsets" configuration.

        Raises:
            InputError: If the inputs do not align, or a label is invalid. The batch is not counted.
        """
        with self._lock:
            self._configuration.add_batch(references, predictions, texts, tokens)

    def add(
        self,
        *,
        prediction: SequencesLike = None,
        reference: SequencesLike = None,
        text: str | None = None,
        tokens: Iterable[str] | None = None,
        predictions: SequencesLike = None,
        references: SequencesLike = None,
    ) -> None:
        """Count one sequence for the next call to `compute`.

        Args:
            prediction: The predicted labels of the sequence or, with "offsets", its spans.
            reference: The reference labels of the sequence or, with "offsets", its spans.
            text: The text of the sequence. Requires the "offsets" configuration.
            tokens: The tokens of the sequence. Requires the "offsets" configuration.
            predictions: The name under which `evaluate.combine` passes `prediction`.
            references: The name under which `evaluate.combine` passes `reference`.

        Raises:
            InputError: If the inputs do not align, or a label is invalid.
        """
        if reference is None:
            reference = references
        if prediction is None:
            prediction = predictions
        if self._configuration.is_span_input or text is not None or tokens is not None:
            token_rows = None if tokens is None else [tokens]
            self.add_batch(
                references=[reference], predictions=[prediction], texts=text, tokens=token_rows
            )
        else:
            # A flat sequence of tags is a valid batch, and has a fast path.
            with self._lock:
                self._configuration.add_batch(reference, prediction)

    def compute(
        self,
        *,
        predictions: SequencesLike = None,
        references: SequencesLike = None,
        texts: Iterable[str] | None = None,
        tokens: SequencesLike = None,
        **options: Unpack[OptionKeywords],
    ) -> dict[str, Any] | None:
        """Score all sequences that were added, and then reset the metric.

        Args:
            predictions: The predictions of an optional final batch, as in `add_batch`.
            references: The references of the final batch.
            texts: The texts of the final batch.
            tokens: The tokens of the final batch.
            **options: Scoring options that override those of `evaluate.load` for this call. An
                option that affects counting cannot differ from that of the batches already added,
                except in the "seqeval" configuration.

        Returns:
            A dict of scores, with keys such as `"micro_f1"`. With several processes, rank 0 gets
            the scores of all processes, and the other ranks get None.

        Raises:
            InputError: If there is nothing to score, or an input or an option value is invalid.
                With a single process, the batches that were added are retained.
            TypeError: If an option name is unknown.
            ValueError: If another process does not call `compute` within `timeout` seconds.
        """
        configuration = self._configuration
        count_local_batches = partial(
            configuration.count_all_batches, options, references, predictions, texts, tokens
        )
        with self._lock:
            accumulator: CountAccumulator | None
            if self.num_process == 1:
                accumulator = count_local_batches()
            else:
                try:
                    accumulator = gather_counts(self, count_local_batches)
                finally:
                    # The other ranks start the next round even if this one fails.
                    configuration.reset()
            if accumulator is None:
                return None
            summary = configuration.summarize_counts(accumulator)
            configuration.reset()
        emit_warnings(configuration.get_warnings(summary))
        return configuration.build_result(summary)

    def tokenize(
        self,
        raw: DatasetLike | Mapping[str, DatasetLike],
        tokenizer: Any,
        *,
        max_length: int | None = None,
        stride: int | None = None,
        token_column: str | None = None,
        text_column: str | None = None,
        reference_column: str | None = None,
        keep_columns: Iterable[str] | None = None,
        label_all_tokens: bool = False,
        add_prefix_space: bool | None = None,
    ) -> datasets.Dataset | datasets.DatasetDict:
        """Convert words with tags, or texts with spans, to model inputs for a Trainer.

        The first subword of each word gets the word's label, and the others get -100. A long
        example is split into overlapping windows instead of being truncated. A text is split into
        words as model inference splits it, and its words are tagged in the scheme of
        `label_names`. A column `bbox`, `bboxes` or `boxes` with a box for each word becomes the
        model input `bbox`.

        Args:
            raw: A `Dataset` or a `DatasetDict` with a list of words or a text for each example.
                The references are optional.
            tokenizer: A fast tokenizer from transformers.
            max_length: The maximum number of subwords in a window, including special tokens. The
                default is the tokenizer's limit, up to 4,096.
            stride: The number of subwords that consecutive windows share. The default is a
                quarter of a window.
            token_column: The column of words. By default, it is selected by its name.
            text_column: The column of texts. By default, it is selected as in `score_dataset`.
            reference_column: The column of tags, or of spans with character offsets. By default,
                it is selected by its name, or else as the only column that can be references.
            keep_columns: Other columns to copy from each example to each of its windows.
            label_all_tokens: Whether the later subwords of a word also get its label, with I- in
                place of B-. `by_word` still scores only the first.
            add_prefix_space: Whether a byte-level tokenizer gets a space before each word. It is
                required for lists of words if the tokenizer would omit that space.

        Returns:
            A `Dataset` with one row per window, or a `DatasetDict` of them. It has the model's
            inputs, `labels` if there are references, and the columns `word_ids`, `example_id` and
            `word_count`, which `by_word` uses. For texts, the first window of each example also has
            `example_text`, `word_starts`, `word_ends` and `example_spans`.

        Raises:
            InputError: If a column cannot be selected, a tag has no id in `label_names`, a span or
                a box is invalid, `stride` is not less than the window's length, or the tokenizer
                is not a fast one, requires boxes or requires `add_prefix_space`.
        """
        request = TokenizeRequest(
            token_column=token_column,
            text_column=text_column,
            reference_column=reference_column,
            keep_columns=keep_columns,
            label_all_tokens=label_all_tokens,
        )
        subword_tokenizer = SubwordTokenizer(tokenizer, add_prefix_space, max_length, stride)
        options = self._configuration.options
        return tokenize_datasets(raw, subword_tokenizer, request, options, self._window_registry)

    def by_word(
        self,
        encoded: DatasetLike | Mapping[str, DatasetLike],
        *,
        reference_column: str | None = None,
        keys: Iterable[str] | None = None,
    ) -> WordHook:
        """Create a `compute_metrics` function that scores each word of each example once.

        The rows may be evaluated in any order. If only some are evaluated, the whole examples among
        them are scored, with a warning. A dataset that was tokenized from spans gets span scores
        against the original offsets.

        Args:
            encoded: The dataset that the Trainer will evaluate, or a dict of such datasets,
                typically from `tokenize`. Any other dataset needs the columns `labels` and
                `word_ids`, a column with each example's tags, and `example_id` if examples are
                split into windows.
            reference_column: The column of word-level tags. By default, it is selected by its
                name. Pass "labels" to score only the words that have a label.
            keys: The scores to return: a list of keys, or "all". The default is the value that
                was passed to `evaluate.load`.

        Returns:
            A callable for `Trainer(compute_metrics=...)`.

        Raises:
            InputError: If `encoded` has no labels, has inconsistent columns or is truncated
                without its tags, or if a key or a label name is invalid.
        """
        if keys is None:
            keys = self._hook_keys
        hook = WordHook(self._configuration, keys, encoded, reference_column)
        self._hooks.add(hook)
        return hook

    @cached_property
    def compute_metrics(self) -> SubwordHook:
        """A callable for `Trainer(compute_metrics=...)` that scores every labeled subword.

        It raises on the overlapping windows of this metric's `tokenize`, which require `by_word`.

        Raises:
            InputError: If a key or a label name is invalid, or if span scores are requested
                without `label_names`.
        """
        hook = SubwordHook(self._configuration, self._hook_keys, self._window_registry)
        self._hooks.add(hook)
        return hook

    @property
    def preprocess_logits(self) -> LogitReducer:
        """A callable for `Trainer(preprocess_logits_for_metrics=...)` that takes the argmax."""
        # A bound method could not be unpickled in another process, because evaluate loads this
        # class into a dynamically created module.
        return LogitReducer(self._configuration.options.resolved_prediction_names)

    def reset(self) -> None:
        """Discard the batches that were added, and those of an interrupted Trainer evaluation."""
        with self._lock:
            self._configuration.reset()
        for hook in list(self._hooks):
            hook.reset()

    def __len__(self) -> int:
        """Return the number of sequences that were added since the last call to `compute`."""
        with self._lock:
            return self._configuration.count_pending_sequences()
