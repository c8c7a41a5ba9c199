"""Checks that the text boxes of the "Try it" tab contain the same sentences."""

from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_count, format_value
from .list_syntax import ItemRow
from .textbox_parsing import Textbox, TextLayout

_ITEM_PER_LINE_HINT = "For sentences of one token, put a blank line between them."


def check_sentence_alignment(references: Textbox, other: Textbox) -> None:
    """Raise if a sentence of one text box is missing from the other.

    Blank lines are skipped, so a line that was emptied would shift all later sentences.
    """
    textboxes = sorted([references, other], key=lambda textbox: len(textbox.rows))
    shorter, longer = textboxes
    has_equal_counts = len(shorter.rows) == len(longer.rows)
    unpaired_row = _find_row_at_blank_line(longer, shorter)
    # With equal counts, the sentences are shifted only if each text box lacks one of them.
    if has_equal_counts and _find_row_at_blank_line(shorter, longer) is None:
        return
    if unpaired_row is not None:
        line_number = unpaired_row.line_number
        raise InputError(
            f"{shorter.name}, line {line_number}: the line is empty, but line {line_number} of"
            f" {longer.name} has {format_count(len(unpaired_row.items), longer.item_noun)}.",
            code="empty_textbox_line",
            hint=f"Enter its {shorter.item_noun}s, or remove the sentence from every text box.",
        )
    if not has_equal_counts:
        raise _build_sentence_count_error(shorter, longer)


def check_token_counts(tokens: Textbox, references: Textbox) -> None:
    """Raise unless each sentence has one token for each reference tag."""
    length_pairs = zip(tokens.row_lengths, references.row_lengths, strict=True)
    for row_index, (token_count, tag_count) in enumerate(length_pairs):
        if token_count != tag_count:
            raise InputError(
                f"{references.format_location(row_index)}: the sentence has"
                f" {format_count(tag_count, 'tag')}, but {format_count(token_count, 'token')} on"
                f" line {tokens.get_line_number(row_index)} of {tokens.name}.",
                code="token_textbox_length_mismatch",
                hint="Enter one token for each tag, or leave `tokens` empty.",
            )


def build_layout_notes(tokens: Textbox, references: Textbox, predictions: Textbox) -> list[Notice]:
    """Return a note if the aligned text boxes have another plausible reading."""
    layouts = {textbox.layout for textbox in (tokens, references, predictions) if textbox.rows}
    [first_length, *other_lengths] = references.row_lengths
    if layouts == {TextLayout.ITEM_PER_LINE} and first_length > 1 and not other_lengths:
        message = f"Each line has one tag, so the {first_length:,} lines are read as one sentence."
        return [Notice(message, code="lines_joined", hint=_ITEM_PER_LINE_HINT)]
    if not tokens.rows and _has_possible_word_column(references, predictions):
        first_item = references.rows[0].items[0].text
        note = Notice(
            f"Each line is read as a sentence, so {format_value(first_item)} is scored as a tag.",
            code="possible_word_column",
            hint="If it is a word, enter the words in `tokens` and only the tags in the others.",
        )
        return [note]
    return []


def _find_row_at_blank_line(textbox: Textbox, other: Textbox) -> ItemRow | None:
    """Return the first sentence of `textbox` whose line is blank in `other`."""
    if textbox.layout is TextLayout.ITEM_PER_LINE and max(textbox.row_lengths) > 1:
        return None  # Its lines are not sentences.
    blank_line_numbers = set(other.blank_line_numbers)
    return next((row for row in textbox.rows if row.line_number in blank_line_numbers), None)


def _build_sentence_count_error(shorter: Textbox, longer: Textbox) -> InputError:
    """Return an error at the first sentence of `longer` that differs in length or is extra."""
    row_index = len(shorter.rows)
    length_pairs = zip(shorter.row_lengths, longer.row_lengths, strict=False)
    for index, (shorter_length, longer_length) in enumerate(length_pairs):
        if shorter_length != longer_length:
            row_index = index
            break

    hints = ["Enter the same sentences in every text box."]
    if shorter.layout is TextLayout.ITEM_PER_LINE and max(shorter.row_lengths) > 1:
        hints = [
            f"Each line of {shorter.name} has one {shorter.item_noun}, so consecutive lines are"
            " read as one sentence.",
            _ITEM_PER_LINE_HINT,
        ]
    return InputError(
        f"{shorter.name} has {format_count(len(shorter.rows), 'sentence')}, but {longer.name} has"
        f" {len(longer.rows):,}. They first differ at {longer.format_location(row_index)}.",
        code="textbox_sentence_count_mismatch",
        hint=hints,
    )


def _has_possible_word_column(references: Textbox, predictions: Textbox) -> bool:
    """Return whether both have the same first column, of items that the last column lacks."""
    is_table = len(references.rows) > 1 and len(set(references.row_lengths)) == 1
    if not is_table or {references.layout, predictions.layout} != {TextLayout.SENTENCE_PER_LINE}:
        return False
    first_column = _get_column(references, 0)
    if first_column != _get_column(predictions, 0):
        return False
    last_column = set(_get_column(references, -1))
    has_lowercase_word = any(item.isalpha() and item.islower() for item in first_column)
    return has_lowercase_word and last_column.isdisjoint(first_column)


def _get_column(textbox: Textbox, position: int) -> list[str]:
    return [row.items[position].text for row in textbox.rows]
