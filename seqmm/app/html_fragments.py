"""Renders parts of the page as HTML. All user-controlled text passes through `escape_html`."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from math import isnan

from ..engine.exceptions import Notice
from ..engine.messages import format_count
from ..render.document import Document, format_percent
from ..render.markup import escape_html, to_html
from ..results.comparison import Comparison
from ..results.mistakes import Mistake, Mistakes
from ..results.report import Report, Scores
from ..results.slices import Slices
from ..results.thresholds import Thresholds
from .control_labels import NoticeTranslator

TabularResult = Report | Comparison | Slices | Thresholds
StringRows = Sequence[Sequence[str]]

_MAX_FORMULA_TERMS = 30
_MAX_CONFUSIONS = 10
_UNNAMED_IDS_NOTE = Notice(
    "The tags are integer ids without names, so there is no O label and there are no spans.",
    code="unnamed_label_ids",
    hint="Enter their names in `label_names`.",
)
_TOKEN_ROW_HEADERS = (
    '<div class="token row-headers"><i>token</i><i>reference</i><i>prediction</i></div>'
)


def render_error(message: str) -> str:
    """Render an error message as an alert."""
    return (
        '<p class="error-message" role="alert">'
        f"<b>Cannot score this input.</b> {escape_html(message)}</p>"
    )


def render_status(message: str) -> str:
    """Render the status of a job or of a result."""
    return f'<p class="notice" role="status">{escape_html(message)}</p>'


def render_notices(notices: Iterable[str], translator: NoticeTranslator) -> str:
    """Render the distinct `notices` in one box, or return "" if there are none."""
    messages = translator.translate_all(dict.fromkeys(notices))
    if not messages:
        return ""
    paragraphs = "".join(f"<p>{escape_html(message)}</p>" for message in messages)
    return f'<div class="notice">{paragraphs}</div>'


def render_heading(title: str, subtitle: str) -> str:
    """Render the heading of a result's section."""
    return f'<h3>{escape_html(title)}</h3><p class="metadata">{escape_html(subtitle)}</p>'


def build_document(result: TabularResult) -> Document:
    """Return the tables of `result` that the page shows, which include a report's confusions."""
    if isinstance(result, Report):
        return result.to_document(_MAX_CONFUSIONS)
    return result.to_document()


def render_tables(result: TabularResult, translator: NoticeTranslator) -> str:
    """Render the tables of `result`, without the notes and headline that precede them."""
    document = build_document(result)
    tables = [
        replace(table, notes=translator.translate_all(table.notes)) for table in document.tables
    ]
    footnotes = [note for note in document.notes if note not in result.notes]
    return to_html(Document(tables, footnotes))


def render_code_snippet(statements: Iterable[str]) -> str:
    """Render Python `statements` after `import seqmm`, with a button that copies them."""
    source = "\n".join(["import seqmm", "", *statements])
    # Escape each line separately, because `escape_html` also escapes line breaks.
    escaped_source = "\n".join(escape_html(line) for line in source.split("\n"))
    return (
        '<h3>Python code for this result <button class="copy">Copy</button></h3>'
        f'<pre class="python scrollable">{escaped_source}</pre>'
    )


def render_downloads(contents_by_name: Mapping[str, str]) -> str:
    """Render download links as data URLs, so that the files always match the page."""
    links = []
    for file_name, content in contents_by_name.items():
        encoded_content = b64encode(content.encode(errors="replace")).decode()
        url = f"data:application/octet-stream;base64,{encoded_content}"
        links.append(f'<a download="{file_name}" href="{url}">{file_name}</a>')
    return f'<p class="downloads">Download: {" ".join(links)}</p>'


def render_score_cards(report: Report, translator: NoticeTranslator) -> str:
    """Render micro and macro F1 for tokens, for tokens without O, and for spans."""
    cards = [
        _render_score_card("Tokens", report.averages),
        _render_score_card("Tokens without O", report.averages, key_prefix="non_o_"),
        _render_score_card("Spans", report.span_averages),
    ]
    html = f'<div class="cards">{"".join(cards)}</div>'
    if report.labels and all(label.lstrip("-").isdecimal() for label in report.labels):
        html = render_notices([_UNNAMED_IDS_NOTE], translator) + html
    return html


def _render_score_card(title: str, averages: Mapping[str, Scores], key_prefix: str = "") -> str:
    """Render micro and macro F1, or return "" if `averages` lacks them."""
    figures = ""
    for average_name in ("micro", "macro"):
        scores = averages.get(key_prefix + average_name)
        if scores is None:
            return ""
        figures += f"<span><strong>{format_percent(scores.f1)}</strong>{average_name} F1</span>"
    return f'<div class="card"><b>{title}</b><div>{figures}</div></div>'


def render_formulas(report: Report) -> str:
    """Render the formulas of micro and macro F1 with the values of `report` substituted."""
    non_outside_labels = {label: scores for label, scores in report.labels.items() if label != "O"}
    cards = [
        _render_formula_card("Tokens", report.labels, report.averages),
        _render_formula_card("Tokens without O", non_outside_labels, report.averages, "non_o_"),
        _render_formula_card("Spans", report.span_types, report.span_averages),
    ]
    return f'<div class="cards">{"".join(cards)}</div>'


def _render_formula_card(
    title: str,
    scores_by_label: Mapping[str, Scores],
    averages: Mapping[str, Scores],
    key_prefix: str = "",
) -> str:
    """Render both formulas, or return "" if there are no labels or `averages` lacks them."""
    if not scores_by_label or f"{key_prefix}micro" not in averages:
        return ""
    micro_formula = _render_micro_formula(averages[f"{key_prefix}micro"])
    macro_formula = _render_macro_formula(scores_by_label, averages[f"{key_prefix}macro"])
    return f'<div class="formulas"><b>{title}</b>{micro_formula}{macro_formula}</div>'


def _render_micro_formula(micro: Scores) -> str:
    expression = f"2&times;{micro.tp} / (2&times;{micro.tp} + {micro.fp} + {micro.fn})"
    return (
        f"<p>Micro pools TP {micro.tp}, FP {micro.fp}, FN {micro.fn}.<br>"
        f"<code>{expression} = <b>{format_percent(micro.f1)}%</b></code></p>"
    )


def _render_macro_formula(scores_by_label: Mapping[str, Scores], macro: Scores) -> str:
    terms = [
        f"<span>{format_percent(scores.f1)}<sub>{escape_html(label)}</sub></span>"
        for label, scores in scores_by_label.items()
        if not isnan(scores.f1)
    ]
    term_count = len(terms)
    if term_count > _MAX_FORMULA_TERMS:
        terms = [*terms[:_MAX_FORMULA_TERMS], "…"]
    expression = f"({' + '.join(terms)}) / {term_count}"

    if term_count == len(scores_by_label):
        description = "Macro is the mean of each label's F1."
    else:
        description = "Macro is the mean of each F1 that is not 0/0."
    return f"<p>{description}<br><code>{expression} = <b>{format_percent(macro.f1)}%</b></code></p>"


def render_tagged_sentences(
    tokens: StringRows, references: StringRows, predictions: StringRows, token_mistakes: Mistakes
) -> str:
    """Render each token above its reference tag and its predicted tag."""
    incorrect_locations = {
        (mistake.sequence, mistake.reference_start) for mistake in token_mistakes
    }
    sentences = []
    for row_index, rows in enumerate(zip(tokens, references, predictions, strict=True)):
        cells = [_TOKEN_ROW_HEADERS]
        # A row of predictions is shorter than its tokens if it is truncated.
        columns = zip_longest(*rows, fillvalue="")
        for position, (token, reference, prediction) in enumerate(columns):
            is_incorrect = (row_index, position) in incorrect_locations
            cells.append(_render_token(token, reference, prediction, is_incorrect))
        sentences.append(f'<div class="sentence">{"".join(cells)}</div>')
    return "".join(sentences)


def _render_token(token: str, reference: str, prediction: str, is_incorrect: bool) -> str:
    # An incorrect tag has a marker and a border, so that color is not the only signal.
    css_class = "token incorrect" if is_incorrect else "token"
    marker = "✗ " if is_incorrect else ""
    return (
        f'<div class="{css_class}"><b>{escape_html(token)}</b>'
        f"{_render_tag(reference)}{_render_tag(prediction, marker)}</div>"
    )


def _render_tag(tag: str, marker: str = "") -> str:
    css_class = "outside" if tag == "O" else "tag"
    return f'<span class="{css_class}">{marker}{escape_html(tag)}</span>'


def render_mistake_descriptions(mistakes: Iterable[Mistake]) -> str:
    """Render a list that describes each mistake, without its location."""
    items = [f"<li>{escape_html(_describe_mistake(mistake))}</li>" for mistake in mistakes]
    return f"<ul>{''.join(items)}</ul>"


def render_changes(change: str, system: str, total_count: int, mistakes: Sequence[Mistake]) -> str:
    """Render the first `mistakes` of the `total_count` that only `system` makes."""
    title = (
        f"{change.capitalize()}: {format_count(total_count, 'mistake')} that only {system} makes"
    )
    mistake_list = render_mistakes_in_context(mistakes, change.capitalize())
    return (
        f'<div class="changes changes-{change}"><h4>{escape_html(title)}</h4>{mistake_list}</div>'
    )


def render_mistakes_in_context(mistakes: Sequence[Mistake], list_label: str) -> str:
    """Render a list of mistakes, each with its location and highlighted in its sentence."""
    if not mistakes:
        return ""
    items = []
    for mistake in mistakes:
        description = escape_html(f"{_format_location(mistake)}. {_describe_mistake(mistake)}")
        items.append(f"<li><small>{description}</small>{_render_context(mistake)}</li>")
    return f'<ul class="mistakes" tabindex="0" aria-label="{list_label}">{"".join(items)}</ul>'


def _format_location(mistake: Mistake) -> str:
    """Format the line and the record's id, which is the name of a brat file, or else the row."""
    if mistake.line is None:
        if mistake.record_id is None:
            return f"Sentence {mistake.sequence + 1:,}"
        return f"Record “{mistake.record_id}”"
    if mistake.record_id is None:
        return f"Line {mistake.line:,}"
    return f"Line {mistake.line:,}, record “{mistake.record_id}”"


def _render_context(mistake: Mistake) -> str:
    if not mistake.text:
        return ""
    text_before = escape_html(mistake.before or "")
    text_after = escape_html(mistake.after or "")
    return f"<p>{text_before}<mark>{escape_html(mistake.text)}</mark>{text_after}</p>"


def _describe_mistake(mistake: Mistake) -> str:
    """Describe a mistake, as in: Wrong type: LOC “Rome” predicted as PER “Rome”."""
    annotations = []
    if mistake.reference:
        annotations.append(_format_annotation(mistake.reference, mistake.reference_text))
    if mistake.prediction:
        annotations.append(_format_annotation(mistake.prediction, mistake.prediction_text))
    kind = mistake.kind.replace("_", " ").capitalize()
    description = f"{kind}: {' predicted as '.join(annotations)}"
    if mistake.score is not None:
        description += f", with the score {mistake.score:.4g}"
    return description


def _format_annotation(label: str, text: str | None) -> str:
    return f"{label} “{text}”" if text else label
