"""The tags or spans of the references or of one system, with their metadata."""

from dataclasses import dataclass

from .containers import SequencesLike
from .provenance import Provenance
from .ragged import RaggedArray


@dataclass(frozen=True)
class Annotations:
    """The references, or the predictions of one system.

    Attributes:
        values: One row per sequence. A corpus converts the user's container to a `RaggedArray` of
            tags or to `RaggedSpans`.
        provenance: The file or dataset that `values` was read from.
        label_names: The names of the ids in `values`, if they are specific to this input.
        tokens: The tokens of a system's tags, if they differ from the references' tokens.
        has_token_spans: Whether each span is one token, as the option `align_tokens` reads tags.
    """

    values: SequencesLike
    provenance: Provenance | None = None
    label_names: dict[int, str] | None = None
    tokens: SequencesLike | None = None
    has_token_spans: bool = False

    @property
    def has_tags(self) -> bool:
        """Whether the converted `values` are tags rather than spans or mentions."""
        return isinstance(self.values, RaggedArray)

    def list_labels(self) -> list[str]:
        """Return the labels that occur in the converted `values`, then those in `label_names`."""
        label_array = self.values if self.has_tags else self.values.labels
        labels = [str(label) for label in label_array.categories or ()]
        if self.label_names:
            labels.extend(self.label_names.values())
        return labels
