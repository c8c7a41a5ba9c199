"""Conventional column names, and lookup of a column by a requested name or number.

Each `*_NAME_PATTERN` is a regular expression that `matches_name_pattern` applies to a whole
normalized name, such as "ner tags".
"""

import re
from collections.abc import Collection, Iterable, Sequence

from ..exceptions import InputError
from ..messages import format_value, format_values


def _build_exact_name_pattern(alternatives: str) -> str:
    """Build a pattern for a name that is one of `alternatives`, in singular or plural."""
    return f"(?:{alternatives})s?"


def _build_contains_word_pattern(alternatives: str) -> str:
    """Build a pattern for a name that has one of `alternatives` among its words."""
    return f"(?:.* )?(?:{alternatives})s?(?: .*)?"


# Columns of annotations.
_REFERENCE_WORD_PATTERN = _build_contains_word_pattern(
    "gold|golden|true|truth|ref|reference|expected|target|manual|human"
)


def _build_name_pattern_without_reference_word(alternatives: str) -> str:
    """Build a pattern for a name that has one of `alternatives`, but no word such as "gold"."""
    return f"(?!{_REFERENCE_WORD_PATTERN}$){_build_contains_word_pattern(alternatives)}"


EXPLICIT_PREDICTION_NAME_PATTERN = _build_name_pattern_without_reference_word(
    "pred|predict|prediction|predicted|guess|sys|system|hyp|hypothesis|model"
)
# Instruction datasets use these words for their references too.
OUTPUT_NAME_PATTERN = _build_name_pattern_without_reference_word("output|response")
PREDICTION_NAME_PATTERN = f"{EXPLICIT_PREDICTION_NAME_PATTERN}|{OUTPUT_NAME_PATTERN}"
# "actual" means the references by itself, and the predictions in "actual_output".
EXPLICIT_REFERENCE_NAME_PATTERN = (
    f"{_REFERENCE_WORD_PATTERN}"
    f"|(?!(?:{PREDICTION_NAME_PATTERN})$){_build_contains_word_pattern('actual')}"
)
TAG_NAME_PATTERN = _build_exact_name_pattern(
    "(?:(?:ner|ne|bio|iob2?|slot|entity) )?(?:tag|label)|ner|ne|bio|iob2?|slot"
)
SPAN_NAME_PATTERN = _build_exact_name_pattern(
    "span|spans .*|ent|entity|entitie|annotation|mention|upos"
)
REFERENCE_NAME_PATTERNS = (  # In order of priority.
    EXPLICIT_REFERENCE_NAME_PATTERN,
    TAG_NAME_PATTERN,
    SPAN_NAME_PATTERN,
    _build_contains_word_pattern("tag|label|ner|ne|[ux]?pos|chunk|annotation"),
)
ANY_TAG_NAME_PATTERN = "|".join([PREDICTION_NAME_PATTERN, *REFERENCE_NAME_PATTERNS])
# Annotation layers that often accompany entity tags, and are not a system's predictions.
OTHER_LAYER_NAME_PATTERN = _build_contains_word_pattern(
    "x?pos|chunk|dep|deprel|feat|misc|nested|inner|outer|coarse|fine(?! tuned)"
)
# A mask is a list of numbers, but a column such as "privacy_mask" may contain spans.
MASK_NAME_PATTERN = _build_contains_word_pattern("mask")
NON_TAG_NAME_PATTERN = "|".join(
    [
        MASK_NAME_PATTERN,
        _build_contains_word_pattern(
            "lemma|score|conf|confidence|prob|probability|logit|start|end|offset"
        ),
        _build_exact_name_pattern(
            "(?:(?:input|token|token type|word|row) )?(?:id|idx|index)|position|token|sent"
        ),
        _build_exact_name_pattern(
            "head|comment|relation|draft|b?boxe?|language|(?:is )?(?:correct|match|error)"
        ),
    ]
)

# Columns of tokens and texts.
TOKEN_NAME_PATTERNS = (  # In order of priority.
    _build_exact_name_pattern("token|word|form|char|character|tokenized text|token text"),
    "text",
)
ANY_TOKEN_NAME_PATTERN = "|".join(TOKEN_NAME_PATTERNS)
TEXT_NAME_PATTERN = _build_exact_name_pattern("text|full text|raw text|sentence|content")
TEXT_SUFFIX_NAME_PATTERN = ".* text"  # As in "source_text" and "target_text".

# Columns that identify sentences, documents and records.
_ID_SUFFIX_PATTERN = " ?(?:id|idx|index|no|nr|num|number|name)?"
SENTENCE_NAME_PATTERN = _build_exact_name_pattern(
    f"(?:sentence|sent|sequence|seq|utterance){_ID_SUFFIX_PATTERN}"
)
DOCUMENT_NAME_PATTERN = _build_exact_name_pattern(
    f"(?:document|doc|article|file){_ID_SUFFIX_PATTERN}|pmid"
)
RECORD_ID_NAME_PATTERN = "(?:.* )?id|uid|uuid|guid|pmid|idx|index|index level 0"

_KNOWN_NAME_PATTERN = "|".join(
    [
        ANY_TOKEN_NAME_PATTERN,
        TEXT_NAME_PATTERN,
        SENTENCE_NAME_PATTERN,
        DOCUMENT_NAME_PATTERN,
        ANY_TAG_NAME_PATTERN,
        "id|lemma",
    ]
)
_MAX_COLUMN_NAME_LENGTH = 99  # Bounds the time to match a pattern against a very long cell.

# The keys under which exported spans store their label.
EXPORT_LABEL_KEYS = ("label", "entity_group", "entity_type", "type", "category", "entity")
# Identifies entity tags in files. Scoring also accepts lowercase prefixes.
ENTITY_TAG_PATTERN = r"O|[BIESLUMW][-_].+"


def normalize_column_name(name: str) -> str:
    """Convert a name such as "ner_tags", "NER Tags" or "nerTags" to the form "ner tags"."""
    split_at_case_changes = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = re.findall(r"[^\W_]+", split_at_case_changes.casefold())
    return " ".join(words)


def matches_name_pattern(name: str, pattern: str) -> bool:
    """Return whether the normalized `name` matches `pattern` in full."""
    return re.fullmatch(pattern, normalize_column_name(name)) is not None


def find_name_by_pattern(names: Iterable[str], pattern: str) -> str | None:
    """Return the first of `names` that matches `pattern`, or None."""
    return next((name for name in names if matches_name_pattern(name, pattern)), None)


def find_known_column_names(cells: Iterable[str]) -> set[str]:
    """Return the conventional column names among `cells`, normalized and in the singular."""
    known_names = set()
    for cell in cells:
        if not matches_name_pattern(cell[:_MAX_COLUMN_NAME_LENGTH], _KNOWN_NAME_PATTERN):
            continue
        is_tag = cell.startswith("LABEL_") or "=" in cell  # As in LABEL_1 and Degree=Pos.
        if not is_tag:
            known_names.add(normalize_column_name(cell).removesuffix("s"))
    return known_names


def find_equivalent_names(names: Iterable[str], requested: str | int) -> list[str]:
    """Return the `names` that equal `requested` after normalization. A number matches none."""
    normalized_name = normalize_column_name(str(requested))
    if str(requested).isdecimal() or not normalized_name:
        return []
    return [name for name in names if normalize_column_name(name) == normalized_name]


def has_requested_column(names: Collection[str], requested: str | int) -> bool:
    """Return whether a column that was requested for the reference file applies to a system's.

    A column number does not apply to a file with a single column, which must be the predictions.
    """
    if str(requested).isdecimal():
        return len(names) > 1
    return bool(find_equivalent_names(names, requested))


def resolve_column_name(names: Collection[str], requested: str | int, file_name: str) -> str:
    """Return the one of `names` that `requested` identifies, by name or by one-based number."""
    requested_text = str(requested)
    if requested_text.isdecimal():
        numbered_names = enumerate(names, start=1)
        matches = [name for number, name in numbered_names if str(number) == requested_text]
    elif requested in names:
        matches = [requested_text]
    else:
        matches = find_equivalent_names(names, requested)

    if not matches:
        raise InputError(
            f"{file_name}: there is no column {format_value(requested)}.",
            code="unknown_column",
            hint=format_available_columns(names),
        )
    if len(matches) > 1:
        raise InputError(
            f"{file_name}: {format_value(requested)} matches the columns {format_values(matches)}.",
            code="ambiguous_column_name",
            hint="Use the exact name of one of them.",
        )
    return matches[0]


def deduplicate_column_names(header: Sequence[str]) -> list[str]:
    """Replace each empty name with its column number, and append that number to repeated names."""
    unique_names: dict[str, None] = {}
    for column_number, name in enumerate(header, start=1):
        unique_name = name or str(column_number)
        if unique_name in unique_names:
            unique_name = f"{unique_name} ({column_number})"
        unique_names[unique_name] = None
    return list(unique_names)


def format_available_columns(names: Collection[str]) -> str:
    """Format a sentence that lists the columns of a table."""
    if all(name.isdecimal() for name in names):
        return f"The columns are numbered 1 to {len(names)}."
    return f"The columns are {format_values(names, max_items=12)}."


def format_column_reference(name: str) -> str:
    """Format a column for a message, as in "column 2" or "column 'tags'"."""
    if name.isdecimal():
        return f"column {name}"
    return f"column {format_value(name)}"
