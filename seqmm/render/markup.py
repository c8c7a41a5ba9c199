"""Renders a document as Markdown, LaTeX or HTML. Labels and other user text are escaped."""

import html
import re
from collections.abc import Iterable, Sequence
from itertools import chain

from .document import SIGNIFICANCE_MARKERS, DisplayTable, Document, escape_control_characters

_MARKDOWN_SPECIAL_PATTERN = re.compile(
    r"""
    [\\`*\[\]<>|$&~@]
    | (?<![^\W_])_ | _(?![^\W_])  # An underscore, except inside a word such as span_micro_f1.
    | :(?=//) | (?<=www)\.        # The characters that would start an automatic link.
    """,
    re.VERBOSE,
)
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, these would be parsed as arguments of the preceding line break.
    | {character: f"{{{character}}}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
    }
)
_LATEX_LIGATURE_PATTERN = re.compile(r"([-'])(?=\1)")


def to_markdown(document: Document) -> str:
    """Render `document` as GitHub Flavored Markdown."""
    blocks = ["\n".join(f"- {line}" for line in _collapse_whitespace(document.headline))]
    for table in document.tables:
        blocks.append(f"**{_escape_markdown(table.title)}**")
        blocks.append(_format_markdown_table(table))
        blocks += map(_escape_markdown, table.notes)
    blocks += map(_escape_markdown, document.notes)
    return "\n\n".join(block for block in blocks if block)


def _format_markdown_table(table: DisplayTable) -> str:
    header = [_escape_markdown(heading) for heading in table.header]
    delimiter_row = table.get_alignments(left="---", right="---:")
    row_groups = table.format_body(_escape_markdown, lambda cell: f"**{cell}**")
    rows = [header, delimiter_row, *chain(*row_groups)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL_PATTERN.sub(r"\\\g<0>", escape_control_characters(text))


def to_latex(document: Document) -> str:
    """Render the tables of `document` for booktabs, and its headline and notes as comments."""
    lines = [r"% Needs \usepackage{booktabs}"]
    lines += [f"% {line}" for line in document.headline]
    for table in document.tables:
        lines += _format_latex_table(table)
    lines += [f"% {escape_control_characters(note)}" for note in document.notes]
    return "\n".join(lines)


def _format_latex_table(table: DisplayTable) -> list[str]:
    column_spec = "".join(table.get_alignments(left="l", right="r"))
    lines = [r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{{column_spec}}}", r"\toprule"]
    lines.append(_format_latex_row(map(_escape_latex_cell, table.header)))
    for rows in table.format_body(_escape_latex_cell, lambda cell: rf"\textbf{{{cell}}}"):
        lines.append(r"\midrule")
        lines += map(_format_latex_row, rows)
    caption = _escape_latex(" ".join([f"{table.title}.", *table.notes]))
    return [*lines, r"\bottomrule", r"\end{tabular}", rf"\caption{{{caption}}}", r"\end{table}"]


def _format_latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape_latex_cell(text: str) -> str:
    """Escape a cell, and give a significance marker zero width so that the digits stay aligned."""
    number = text[:-1]
    marker = text[-1:]
    if marker in SIGNIFICANCE_MARKERS and number[-1:].isdecimal():
        return rf"{_escape_latex(number)}\rlap{{{_escape_latex(marker)}}}"
    return _escape_latex(text)


def _escape_latex(text: str) -> str:
    escaped_text = escape_control_characters(text).translate(_LATEX_ESCAPES)
    return _LATEX_LIGATURE_PATTERN.sub(r"\1{}", escaped_text)


def to_html(document: Document) -> str:
    """Render `document` as an HTML fragment."""
    parts = []
    if document.headline:
        parts.append(f"<p>{'<br>'.join(_collapse_whitespace(document.headline))}</p>")
    parts += map(_format_html_table, document.tables)
    parts.append(_format_html_notes(document.notes))
    # The two "ignore" classes prevent a notebook's MathJax from typesetting $...$ in a label.
    return f'<div class="seqmm tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _format_html_table(table: DisplayTable) -> str:
    alignments = table.get_alignments(left="left", right="right")
    header = _format_html_row(map(escape_html, table.header), alignments, "th")
    body = ""
    for rows in table.format_body(escape_html, lambda cell: f"<b>{cell}</b>"):
        html_rows = "".join(_format_html_row(row, alignments, "td") for row in rows)
        body += f"<tbody>{html_rows}</tbody>"
    return (
        f"<section><p><b>{escape_html(table.title)}</b></p>"
        f'<div style="overflow-x:auto"><table><thead>{header}</thead>{body}</table></div>'
        f"{_format_html_notes(table.notes)}</section>"
    )


def _format_html_row(cells: Iterable[str], alignments: Sequence[str], element: str) -> str:
    html_cells = [
        f'<{element} style="text-align:{alignment}">{cell}</{element}>'
        for cell, alignment in zip(cells, alignments, strict=True)
    ]
    return f"<tr>{''.join(html_cells)}</tr>"


def _format_html_notes(notes: Iterable[str]) -> str:
    return "".join(f"<p><small>{escape_html(note)}</small></p>" for note in notes)


def escape_html(text: str) -> str:
    """Escape HTML markup, control characters and the delimiters of math formulas."""
    # JupyterLab extracts $...$ before it checks CSS classes, so each "$" gets its own element.
    return html.escape(escape_control_characters(text)).replace("$", "<span>$</span>")


def _collapse_whitespace(lines: Iterable[str]) -> list[str]:
    return [" ".join(line.split()) for line in lines]
