"""The decisions that apply to all spans of a result: the matching rule and the offset units.

Each decision is a function of the options and of evidence. Evidence is a set of flags, and that of
several batches is the union of their sets, so no decision depends on how the input is split. If
further evidence changes a decision under which spans were already counted, that is an error.
"""

from dataclasses import replace
from enum import IntFlag, StrEnum
from typing import Any, NamedTuple

from ..exceptions import InputError
from ..inputs.roles import PREDICTIONS, REFERENCES
from ..options import Options, selects_role


class MatchingRule(StrEnum):
    """Whether spans are matched by their offsets, or by their text as mentions."""

    OFFSETS = "offsets"
    MENTIONS = "mentions"


class OffsetUnit(StrEnum):
    """What the offsets of one role count."""

    CHARACTERS = "characters"
    UTF16 = "utf16"
    TOKENS = "tokens"


class MatchingEvidence(IntFlag):
    """What the input has shown about the matching rule. A pickled `Scorer` stores these values."""

    NONE = 0
    MENTION = 1  # a span without offsets, in either role
    RESPONSE = 2  # a row of predictions that is a language model's response
    PREDICTED_OFFSETS = 4  # a predicted span with offsets, or predicted tags
    OFFSETS_WITHOUT_TEXT = 8  # a reference span with offsets, in a row whose text was not passed


class UnitEvidence(IntFlag):
    """What the spans of one role have shown about their unit. A `Scorer` stores these values."""

    NONE = 0
    AFTER_ASTRAL = 1  # a span that differs between characters and UTF-16 code units
    INVALID_AS_CHARACTERS = 2  # such a span that is implausible as characters
    INVALID_AS_UTF16 = 4  # such a span that is implausible as UTF-16 code units
    EXCEEDS_TOKEN_COUNT = 8  # a span that ends after the number of tokens in its row
    SPLITS_TOKEN = 16  # a span that, as characters, is not on token boundaries


class SpanPlan(NamedTuple):
    """The matching rule under which spans were counted, and the evidence of all their batches."""

    matching_rule: MatchingRule
    matching_evidence: MatchingEvidence = MatchingEvidence.NONE
    reference_evidence: UnitEvidence = UnitEvidence.NONE
    prediction_evidence: UnitEvidence = UnitEvidence.NONE

    @classmethod
    def from_fields(cls, fields: list[Any]) -> "SpanPlan":
        """Build a plan from the parsed JSON array of its fields."""
        rule, matching_flags, reference_flags, prediction_flags = fields
        return cls(
            MatchingRule(rule),
            MatchingEvidence(matching_flags),
            UnitEvidence(reference_flags),
            UnitEvidence(prediction_flags),
        )

    def get_unit_evidence(self, role: str) -> UnitEvidence:
        """Return the evidence about the offsets of `role`."""
        return self.reference_evidence if role == REFERENCES else self.prediction_evidence

    def with_unit_evidence(self, role: str, new_evidence: UnitEvidence) -> "SpanPlan":
        """Return the plan after further spans of `role`.

        Raises:
            InputError: If `new_evidence` changes the unit of spans that were already counted.
        """
        if not new_evidence:
            return self
        evidence = self.get_unit_evidence(role) | new_evidence
        _check_same_unit(self.get_unit_evidence(role), evidence, role)
        if role == REFERENCES:
            return self._replace(reference_evidence=evidence)
        return self._replace(prediction_evidence=evidence)

    def merge(self, other: "SpanPlan") -> "SpanPlan":
        """Return the plan of the spans of both plans, which have the same matching rule.

        Raises:
            InputError: If the spans of either plan were counted in another unit than the result's.
        """
        merged = self._replace(matching_evidence=self.matching_evidence | other.matching_evidence)
        for role in (REFERENCES, PREDICTIONS):
            other_evidence = other.get_unit_evidence(role)
            merged = merged.with_unit_evidence(role, other_evidence)
            _check_same_unit(other_evidence, merged.get_unit_evidence(role), role)
        check_not_token_offsets(merged, is_read_as_characters=False)
        return merged


def select_matching_rule(evidence: MatchingEvidence, options: Options) -> MatchingRule:
    """Return the rule for all spans of a result, given the evidence of its whole input."""
    if requires_mention_matching(evidence, options):
        return MatchingRule.MENTIONS
    if evidence == MatchingEvidence.RESPONSE:
        # No response has a span. Those of a better model would be mentions, and both results
        # should have the same keys and the same support.
        return MatchingRule.MENTIONS
    return MatchingRule.OFFSETS


def requires_mention_matching(evidence: MatchingEvidence, options: Options) -> bool:
    """Return whether spans are matched by text, whatever further batches contain."""
    return options.ignore_offsets or MatchingEvidence.MENTION in evidence


def select_offset_unit(evidence: UnitEvidence, role: str, options: Options) -> OffsetUnit:
    """Return the unit of the offsets of `role`. Tokens are never inferred."""
    if selects_role(options.token_offsets, role):
        return OffsetUnit.TOKENS
    if selects_role(options.utf16, role) or _proves_utf16(evidence):
        return OffsetUnit.UTF16
    return OffsetUnit.CHARACTERS


def record_span_plan(options: Options, plan: SpanPlan | None) -> Options:
    """Return `options` with the value of `utf16` that `plan` inferred, for the signature."""
    if plan is None:
        return options
    roles = [
        role for role in (REFERENCES, PREDICTIONS) if _proves_utf16(plan.get_unit_evidence(role))
    ]
    if not roles:
        return options
    return replace(options, utf16=_format_role_choice(roles))


def check_not_token_offsets(plan: SpanPlan, is_read_as_characters: bool) -> None:
    """Raise `InputError` if offsets that appear to count tokens would be used as characters.

    Unless `is_read_as_characters`, offsets are only compared with each other. They may then count
    tokens, provided that the other role's offsets can do so too.
    """
    roles = [
        role for role in (REFERENCES, PREDICTIONS) if _suggests_tokens(plan.get_unit_evidence(role))
    ]
    if not roles:
        return
    all_evidence = plan.reference_evidence | plan.prediction_evidence
    if not is_read_as_characters and UnitEvidence.EXCEEDS_TOKEN_COUNT not in all_evidence:
        return
    raise InputError(
        f"The offsets of the {' and the '.join(roles)} may count tokens: no span ends after the"
        " number of tokens in its sequence, and as characters, some span is not on token"
        " boundaries.",
        code="ambiguous_token_offsets",
        hint=[
            f'If they count tokens, set `token_offsets="{_format_role_choice(roles)}"`.',
            'If all offsets count characters, set `token_offsets="neither"`.',
        ],
    )


def build_matching_conflict_error() -> InputError:
    """Return the error for batches that were counted under different matching rules."""
    return InputError(
        "Some batches have spans without offsets, so all spans must be matched by text, but other"
        " batches were already matched by their offsets.",
        code="batch_matching_conflict",
        hint=[
            "To match the spans of all batches by text, set `ignore_offsets=True`.",
            "To match them by offsets, give every span a start and an end.",
        ],
    )


def _proves_utf16(evidence: UnitEvidence) -> bool:
    if UnitEvidence.INVALID_AS_UTF16 in evidence:
        return False
    return UnitEvidence.INVALID_AS_CHARACTERS in evidence


def _suggests_tokens(evidence: UnitEvidence) -> bool:
    if UnitEvidence.EXCEEDS_TOKEN_COUNT in evidence:
        return False
    return UnitEvidence.SPLITS_TOKEN in evidence


def _check_same_unit(counted_evidence: UnitEvidence, evidence: UnitEvidence, role: str) -> None:
    """Raise if spans that were counted under `counted_evidence` differ under `evidence`."""
    if UnitEvidence.AFTER_ASTRAL not in counted_evidence:
        return
    if _proves_utf16(counted_evidence) == _proves_utf16(evidence):
        return
    raise InputError(
        f"The offsets of the {role} appear to count characters in some batches and UTF-16 code"
        " units in others. The two differ after a character such as an emoji.",
        code="batch_unit_conflict",
        hint=[
            f'If they count UTF-16 code units, set `utf16="{role}"`.',
            'If all offsets count characters, set `utf16="neither"`.',
        ],
    )


def _format_role_choice(roles: list[str]) -> str:
    """Return the value of `utf16` or `token_offsets` that selects `roles`."""
    return roles[0] if len(roles) == 1 else "both"
