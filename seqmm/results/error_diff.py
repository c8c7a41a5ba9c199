"""`ErrorDiff`, the mistakes that only one of two systems makes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..engine.exceptions import InputError, Notice
from ..engine.inputs.provenance import Provenance
from ..engine.messages import format_count, format_value
from ..render.document import Document
from ..render.mistake_tables import build_change_table, build_frequency_table, build_mistake_table
from .base import BaseResult
from .mistake_arrays import select_mistakes
from .mistakes import Mistakes, build_mistakes, validate_match
from .system_match import SystemMatch
from .system_notices import add_system_name, collect_notes, collect_warnings
from .unshared_mistakes import find_unshared_mistakes


@dataclass(frozen=True)
class ChangeCounts:
    """The number of changes between two systems, for one type or for all types.

    The number of true positives changes by `fixed - regressed`.

    Attributes:
        regressed: The reference spans or tokens that only the old system predicts correctly.
        fixed: The reference spans or tokens that only the new system predicts correctly.
        spurious_added: The spurious spans that only the new system predicts.
        spurious_removed: The spurious spans that only the old system predicts.
    """

    regressed: int
    fixed: int
    spurious_added: int
    spurious_removed: int


@dataclass(frozen=True, repr=False, eq=False)
class ErrorDiff(BaseResult):
    """What regressed and what was fixed between two systems. It prints as tables.

    A reference span or token has regressed if the old system predicts it correctly and the new
    system does not. A spurious span has regressed if only the new system predicts it. The same
    rules with the systems exchanged define what was fixed. A reference that both systems get wrong
    is in neither list, even if their mistakes differ.

    Attributes:
        old: The name of the old system.
        new: The name of the new system.
        regressed: The mistakes that only the new system makes, with its predictions.
        fixed: The mistakes that only the old system makes, with its predictions.
        notes: How the input was interpreted.
        warnings: The likely problems with the input, each with its system's name.

    Example:
        >>> import seqmm
        >>> corpus = seqmm.Corpus(
        ...     references=[["B-PER", "O", "B-LOC"]],
        ...     systems={"old": [["B-PER", "O", "O"]], "new": [["O", "O", "B-LOC"]]},
        ...     tokens=[["Ana", "saw", "Rome"]],
        ... )
        >>> diff = corpus.diff_errors("old", "new")
        >>> diff.regressed[0].text, diff.fixed[0].text
        ('Ana', 'Rome')
    """

    old: str
    new: str
    regressed: Mistakes
    fixed: Mistakes
    notes: tuple[Notice, ...]
    warnings: list[Notice]

    @property
    def counts(self) -> dict[str, ChangeCounts]:
        """The counts of each span type or token label that has a change, in alphabetical order."""
        regressed = Counter(self.regressed.count_by_type())
        fixed = Counter(self.fixed.count_by_type())
        added = _count_spurious_spans(self.regressed)
        removed = _count_spurious_spans(self.fixed)
        return {
            name: ChangeCounts(
                regressed=regressed[name] - added[name],
                fixed=fixed[name] - removed[name],
                spurious_added=added[name],
                spurious_removed=removed[name],
            )
            for name in sorted(regressed.keys() | fixed.keys())
        }

    @property
    def total(self) -> ChangeCounts:
        """The sum of `counts` over all types."""
        added_count = _count_spurious_spans(self.regressed).total()
        removed_count = _count_spurious_spans(self.fixed).total()
        return ChangeCounts(
            regressed=len(self.regressed) - added_count,
            fixed=len(self.fixed) - removed_count,
            spurious_added=added_count,
            spurious_removed=removed_count,
        )

    def filter(
        self, *, types: Iterable[str] | None = None, kinds: Iterable[str] | None = None
    ) -> "ErrorDiff":
        """Apply `Mistakes.filter` to both lists.

        Args:
            types: Keep a mistake if its reference or its prediction has one of these span types or
                token labels. A type that only one of the systems predicts is accepted.
            kinds: Keep a mistake if it has one of these kinds, such as "missed".

        Returns:
            A diff whose lists and counts include only the selected mistakes.

        Raises:
            InputError: If a type or a kind is unknown.
        """
        types = _convert_iterator_to_list(types)
        kinds = _convert_iterator_to_list(kinds)
        return replace(
            self,
            regressed=self.regressed.filter(types=types, kinds=kinds),
            fixed=self.fixed.filter(types=types, kinds=kinds),
        )

    def with_context(self, word_count: int) -> "ErrorDiff":
        """Change the length of each mistake's `before` and `after`.

        Args:
            word_count: The number of words in each. For a text, it is approximate.

        Returns:
            A copy with the same mistakes.
        """
        return replace(
            self,
            regressed=self.regressed.with_context(word_count),
            fixed=self.fixed.with_context(word_count),
        )

    def to_json_dict(self, limit: int | None = None) -> dict[str, Any]:
        """Convert the diff to the object that the CLI writes as JSON.

        Args:
            limit: The maximum number of mistakes in each list. The counts include all mistakes.

        Returns:
            A dict with the keys "old", "new", "total", "counts", "regressed" and "fixed".
        """
        return {
            "old": self.old,
            "new": self.new,
            "total": asdict(self.total),
            "counts": self._get_count_fields(),
            "regressed": self.regressed.records(limit),
            "fixed": self.fixed.records(limit),
        }

    def records(self, limit: int | None = None) -> list[dict[str, Any]]:
        """Convert both lists to the rows of one table.

        Args:
            limit: The maximum number of mistakes from each list. By default, all.

        Returns:
            One dict for each mistake, with "change", which is "regressed" or "fixed", and the
            fields of `Mistake`.
        """
        records = []
        for change, mistakes in (("regressed", self.regressed), ("fixed", self.fixed)):
            records += [{"change": change, **record} for record in mistakes.records(limit)]
        return records

    def to_document(self, limit: int | None = 50, top: int = 0) -> Document:
        """Lay out the counts and both lists as tables. `render` accepts the same keywords.

        Args:
            limit: The maximum number of mistakes in each list, or None for all. With 0, the lists
                are omitted.
            top: How many of the most frequent mistakes of each list to rank in a further table.

        Returns:
            The tables and notes, independent of an output format.
        """
        is_span_level = self.regressed.is_span_level
        count_table = build_change_table(
            self.old, self.new, self._get_count_fields(), asdict(self.total), is_span_level
        )
        tables = [count_table]
        for change, name, mistakes in (
            ("Regressed", self.new, self.regressed),
            ("Fixed", self.old, self.fixed),
        ):
            if not mistakes:
                continue
            if limit != 0:
                title = f"{change}: {format_count(len(mistakes), 'mistake')} that only {name} makes"
                tables.append(build_mistake_table(title, mistakes.records(limit), len(mistakes)))
            if top:
                groups = [(vars(mistake), count) for mistake, count in mistakes.most_frequent(top)]
                tables.append(build_frequency_table(f"{change} most frequently", groups))
        return Document(tables, self.notes)

    def _get_count_fields(self) -> dict[str, dict[str, int]]:
        return {name: asdict(counts) for name, counts in self.counts.items()}


def _count_spurious_spans(mistakes: Mistakes) -> Counter[str]:
    if not mistakes.is_span_level:
        return Counter()
    return Counter(mistakes.filter(kinds=["spurious"]).count_by_type())


def _convert_iterator_to_list(entries: Iterable[str] | None) -> Iterable[str] | None:
    """Convert a one-time iterator to a list, so that both filters receive its entries."""
    return list(entries) if isinstance(entries, Iterator) else entries


def compute_error_diff(
    old: tuple[str, SystemMatch],
    new: tuple[str, SystemMatch],
    prefer_tokens: bool,
    provenance: Provenance | None,
    notes: Sequence[Notice],
) -> ErrorDiff:
    """Find the mistakes that only one of two systems makes.

    Args:
        old: The name and the match of the old system.
        new: Those of the new system, which is matched under the same options and matching rule.
        prefer_tokens: Whether to compare tokens even if spans are scored.
        provenance: The source of the references.
        notes: How the corpus was read.
    """
    old_name, old_match = old
    new_name, new_match = new
    summaries = {}
    for name, match in (old, new):
        with add_system_name(name):
            summaries[name] = validate_match(match)
    all_notes = (*notes, *collect_notes(summaries))
    warnings = collect_warnings(summaries)

    old_mistakes = select_mistakes(old_match, prefer_tokens)
    new_mistakes = select_mistakes(new_match, prefer_tokens)
    if old_mistakes.is_span_level != new_mistakes.is_span_level:
        span_system_name = old_name if old_mistakes.is_span_level else new_name
        raise InputError(
            f"Token mistakes cannot be compared, because {format_value(span_system_name)} has no"
            " tags on the tokens of the references.",
            code="token_diff_requires_tags",
            hint="Set `spans=True` to compare the spans.",
        )

    fixed, regressed = find_unshared_mistakes(old_match, old_mistakes, new_match, new_mistakes)
    return ErrorDiff(
        old=old_name,
        new=new_name,
        regressed=build_mistakes(regressed, new_match, provenance, all_notes, warnings),
        fixed=build_mistakes(fixed, old_match, provenance, all_notes, warnings),
        notes=all_notes,
        warnings=warnings,
    )
