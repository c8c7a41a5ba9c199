"""The mapping from users' labels, which are strings or ids, to small integer codes."""

from array import array
from numbers import Integral, Real
from typing import Any

from ..exceptions import InputError, InvalidLabelError
from ..messages import format_value
from ..options import Options
from ..tags import (
    OUTSIDE,
    OUTSIDE_TAG,
    PREFIX_CODES,
    SCHEME_PREFIXES,
    Tag,
    get_tag_type,
    parse_tag_in_scheme,
)
from .factorization import check_label_count
from .logits import NO_PREDICTION_ID
from .roles import PREDICTIONS, REFERENCES
from .tag_checks import check_tag

# The code of a masked reference, of a missing prediction, and of the span type of `O`.
NULL_CODE = 0
OUTSIDE_CODE = 1

_NULL_NAME = ""


class NameIndex(dict[str, int]):
    """A mapping from names to consecutive codes, in order of insertion."""

    def get_or_add(self, name: str) -> int:
        """Return the code of `name`, assigning the next code if `name` is new."""
        return self.setdefault(name, len(self))


class _UsedTypes:
    """The span types of a vocabulary, without those that only a previous input had."""

    __slots__ = ("_types", "_unused_codes")

    def __init__(self, types: NameIndex, unused_codes: set[int]) -> None:
        self._types = types
        self._unused_codes = unused_codes

    def __contains__(self, name: object) -> bool:
        return name in self._types and self._types[str(name)] not in self._unused_codes


class LabelVocabulary:
    """The tags observed so far, after renaming, and the properties of each.

    The four arrays are indexed by tag code. `label_codes` is maintained only with `strip_prefix`,
    and the other three only with `spans`.

    Attributes:
        options: The options under which labels are renamed, masked and validated.
        tags: The code of each tag, such as `B-PER`.
        labels: The code of each token-level label. Without `strip_prefix`, this is `tags`.
        types: The code of each span type, such as `PER`.
        label_codes: The code in `labels` of each tag.
        type_codes: The code in `types` of each tag.
        prefix_codes: The value in `PREFIX_CODES` of each tag's prefix.
        strict_prefix_codes: The same, except that a prefix outside `options.scheme` counts as `O`.
        unprefixed_tag_codes: The predicted tags that have no span prefix, such as `[SEP]`.
        used_label_map_keys: The keys of `label_map` that have applied to some label.
        has_unnamed_ids: Whether labels are ids without names, or None before the first label.
    """

    def __init__(self, options: Options) -> None:
        options.check_complete()
        self.options = options
        self.tags = NameIndex({_NULL_NAME: NULL_CODE, OUTSIDE: OUTSIDE_CODE})
        self.labels = NameIndex(self.tags) if options.strip_prefix else self.tags
        self.types = NameIndex({_NULL_NAME: NULL_CODE})
        self.label_codes = array("i", [NULL_CODE, OUTSIDE_CODE])
        self.type_codes = array("i", [NULL_CODE, NULL_CODE])
        self.prefix_codes = array("B", [PREFIX_CODES[OUTSIDE], PREFIX_CODES[OUTSIDE]])
        self.strict_prefix_codes = self.prefix_codes[:]
        self.unprefixed_tag_codes: list[int] = []
        self.used_label_map_keys: set[str] = set()
        self.has_unnamed_ids: bool | None = None
        # For each role, the tag code of each raw label that has passed validation.
        self._code_caches: dict[str, dict[object, int]] = {REFERENCES: {}, PREDICTIONS: {}}
        # The type codes from `reuse_codes` that have not occurred in this input.
        self._unused_type_codes: set[int] = set()

    def copy_codes(self) -> "LabelVocabulary":
        """Copy the codes, without `used_label_map_keys` and `has_unnamed_ids`."""
        # `__init__` would validate the options again, and build only values that are replaced.
        vocabulary = LabelVocabulary.__new__(LabelVocabulary)
        vocabulary.options = self.options
        vocabulary.tags = NameIndex(self.tags)
        vocabulary.labels = vocabulary.tags
        if self.options.strip_prefix:
            vocabulary.labels = NameIndex(self.labels)
        vocabulary.types = NameIndex(self.types)
        vocabulary.label_codes = self.label_codes[:]
        vocabulary.type_codes = self.type_codes[:]
        vocabulary.prefix_codes = self.prefix_codes[:]
        vocabulary.strict_prefix_codes = self.strict_prefix_codes[:]
        vocabulary.unprefixed_tag_codes = self.unprefixed_tag_codes[:]
        vocabulary.used_label_map_keys = set()
        vocabulary.has_unnamed_ids = None
        vocabulary._unused_type_codes = self._unused_type_codes.copy()
        vocabulary._code_caches = {REFERENCES: {}, PREDICTIONS: {}}
        # A cache hit would bypass the recording of `used_label_map_keys`.
        if not self.options.label_map:
            for role, code_cache in self._code_caches.items():
                vocabulary._code_caches[role] = code_cache.copy()
        return vocabulary

    @property
    def is_reusable(self) -> bool:
        """Whether every tag is valid in any input. One without a prefix depends on the types."""
        return not self.unprefixed_tag_codes

    def reuse_codes(self) -> "LabelVocabulary":
        """Copy the codes for an unrelated input, whose validation must not depend on them."""
        vocabulary = self.copy_codes()
        vocabulary._unused_type_codes.update(range(NULL_CODE + 1, len(self.types)))
        return vocabulary

    def record_unnamed_ids(self, has_unnamed_ids: bool | None) -> None:
        """Record whether the labels of a batch are ids without names. None means no labels.

        Raises:
            InputError: If one batch has ids without names, and another has named labels.
        """
        if has_unnamed_ids is None:
            return
        if self.has_unnamed_ids not in (None, has_unnamed_ids):
            raise InputError(
                "Some batches have integer ids without names, and others have string labels.",
                code="ids_compared_with_strings",
                hint=[
                    "Pass strings in every batch.",
                    "To keep the ids, name them in `label_names`.",
                ],
            )
        self.has_unnamed_ids = has_unnamed_ids

    def get_label_names(self, role: str) -> dict[int, str] | None:
        """Return the names of the ids of `role`, if there are any."""
        if role == REFERENCES:
            return self.options.label_names
        return self.options.resolved_prediction_names

    def encode_tag(self, raw_label: object, role: str) -> int:
        """Return the tag code of a string or an id, adding the tag if it is new.

        Raises:
            InvalidLabelError: If the label cannot be scored under `options`.
        """
        code_cache = self._code_caches[role]
        code = code_cache.get(raw_label)
        if code is None:
            name = self._resolve_name(raw_label, role)
            if name != _NULL_NAME:
                check_tag(name, role, self.options, _UsedTypes(self.types, self._unused_type_codes))
            code = self._get_or_add_tag(name)
            code_cache[raw_label] = code
        if self._unused_type_codes:
            self._unused_type_codes.discard(self.type_codes[code])
        return code

    def encode_span_type(self, raw_label: str | int, role: str) -> int:
        """Return the type code of a span's label, which is `NULL_CODE` if it is masked or `O`."""
        name = self._resolve_name(raw_label, role)
        check_label_count(len(self.types) - 1)
        if name == OUTSIDE:
            return NULL_CODE
        code = self.types.get_or_add(name)
        self._unused_type_codes.discard(code)
        return code

    def map_codes(self, labels: list[str], types: list[str]) -> tuple[list[int], list[int]]:
        """Return the codes of another vocabulary's `labels` and `types`, adding any new names."""
        encode_label = self.labels.get_or_add if self.options.strip_prefix else self._get_or_add_tag
        label_codes = list(map(encode_label, labels))
        type_codes = list(map(self.types.get_or_add, types))
        self._unused_type_codes.difference_update(type_codes)
        return label_codes, type_codes

    def parse_span_tag(self, name: str) -> Tag | None:
        """Parse a tag under the options `scheme` and `suffix`. Return None if it has no prefix."""
        return parse_tag_in_scheme(name, self.options.scheme, self.options.suffix)

    def _resolve_name(self, raw_label: object, role: str) -> str:
        """Return the name of a string or an id after renaming, or `_NULL_NAME` if it is masked."""
        options = self.options
        if isinstance(raw_label, str) and raw_label != str(options.ignore_index):
            name = str(raw_label)
        else:
            label_id = _parse_label_id(raw_label, options.ignore_index)
            if self._is_masked_id(label_id, role):
                return _NULL_NAME
            name = self._get_id_name(label_id, role)

        label_map_key = options.find_label_map_key(name)
        if label_map_key is not None:
            self.used_label_map_keys.add(label_map_key)
        new_name = options.rename_label(name)
        if name in options.masked_labels or new_name in options.masked_labels:
            return _NULL_NAME
        if not new_name.strip():
            raise InvalidLabelError(
                f"the label {format_value(new_name)} is empty.",
                code="empty_label",
                hint=[
                    "Replace it with a label.",
                    "To exclude such positions from scoring, add it to `mask_labels`.",
                ],
            )
        return new_name

    def _is_masked_id(self, label_id: int, role: str) -> bool:
        options = self.options
        # Masked ids refer to the references' numbering, and padding is not a valid prediction.
        if role == PREDICTIONS and (label_id < 0 or options.prediction_label_names):
            return label_id == NO_PREDICTION_ID
        return label_id == options.ignore_index or label_id in (options.mask_labels or ())

    def _get_id_name(self, label_id: int, role: str) -> str:
        """Return the name of `label_id`, or its digits if there are no label names."""
        if label_id < 0:
            raise _build_negative_id_error(label_id, role)
        label_names = self.get_label_names(role)
        if label_names is None:
            if self.options.spans and str(label_id) not in (self.options.label_map or ()):
                raise InvalidLabelError(
                    f"the id {label_id} has no name, so it cannot be decoded into spans.",
                    code="missing_label_names",
                    hint=[
                        "Pass the tags as strings.",
                        "To keep the ids, name them in `label_names`.",
                    ],
                )
            return str(label_id)
        if label_id not in label_names:
            raise InvalidLabelError(
                f"the id {label_id} has no name: there are {len(label_names):,} label names, and"
                f" the largest id is {max(label_names)}.",
                code="unknown_label_id",
                hint="Name every id in `label_names`.",
            )
        return label_names[label_id]

    def _get_or_add_tag(self, name: str) -> int:
        if name in self.tags:
            return self.tags[name]
        code = len(self.tags)
        check_label_count(code - OUTSIDE_CODE)
        # `name` is registered last, and slice assignment overwrites any leftover entry, so a
        # `KeyboardInterrupt` leaves the arrays consistent with `tags`.
        if self.options.strip_prefix:
            label_code = self.labels.get_or_add(get_tag_type(name, self.options.suffix))
            self.label_codes[code:] = array("i", [label_code])
        if self.options.spans:
            self._set_span_properties(code, self.parse_span_tag(name))
        return self.tags.get_or_add(name)

    def _set_span_properties(self, code: int, tag: Tag | None) -> None:
        """Store the type and the prefix of a new tag. A tag without a prefix counts as `O`."""
        prefix, type_name = tag or OUTSIDE_TAG
        scheme = self.options.scheme
        is_in_scheme = scheme is not None and prefix in SCHEME_PREFIXES[scheme]
        strict_prefix = prefix if is_in_scheme else OUTSIDE
        self.type_codes[code:] = array("i", [self.types.get_or_add(type_name)])
        self.prefix_codes[code:] = array("B", [PREFIX_CODES[prefix]])
        self.strict_prefix_codes[code:] = array("B", [PREFIX_CODES[strict_prefix]])
        if tag is None:
            self.unprefixed_tag_codes.append(code)


def build_unnamed_ids_error(role: str) -> InputError:
    """Build the error for ids without names in `role`, where the other role has named labels."""
    option_name = "label_names" if role == REFERENCES else "prediction_label_names"
    other_role = PREDICTIONS if role == REFERENCES else REFERENCES
    return InputError(
        f"The {role} are integer ids without names, so they cannot be compared with the named"
        f" labels of the {other_role}.",
        code="ids_compared_with_strings",
        hint=[
            f"Set `{option_name}` to the names of the ids, starting with id 0.",
            "A dataset's card, or a file such as label2id.json, usually lists the names.",
        ],
    )


def _parse_label_id(value: Any, ignore_index: int | None) -> int:
    """Convert a whole number, as a Python, NumPy or torch scalar or as digits, to an `int`."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, (int, str, Integral)) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if value is None or str(value) in ("nan", "<NA>"):
        hints = ["Every token requires a label."]
        if ignore_index is not None:
            hints.append(
                f"To exclude a position from scoring, set its reference to {ignore_index}."
            )
        raise InvalidLabelError(
            f"the label is missing ({value}).", code="missing_label", hint=hints
        )
    if isinstance(value, Real):
        raise InvalidLabelError(
            f"the id {value} is fractional.",
            code="fractional_label_id",
            hint="Pass integer ids, or logits with one more axis than the references.",
        )
    raise InvalidLabelError(
        f"{format_value(value)} is not a label.",
        code="invalid_label_type",
        hint="Pass one string or integer id per token.",
    )


def _build_negative_id_error(label_id: int, role: str) -> InvalidLabelError:
    if role == REFERENCES:
        hint = f"To exclude such positions from scoring, set `ignore_index={label_id}`."
    else:
        hint = (
            "Check that the references and the predictions are aligned and not swapped, because"
            " only references can mask a position."
        )
    return InvalidLabelError(
        f"the id {label_id} at a scored position is negative.", code="negative_label_id", hint=hint
    )
