"""The base class of all results, which renders them as text and converts them to pandas."""

import inspect
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from ..engine.exceptions import InputError
from ..engine.messages import format_value, format_values
from ..render.document import Document
from ..render.serializers import DOCUMENT_FORMATS, to_csv

if TYPE_CHECKING:
    import pandas as pd

_RENDER_FORMATS = (*DOCUMENT_FORMATS, "csv")


class BaseResult(ABC):
    """A result that prints as tables, displays in a notebook and converts to a `DataFrame`.

    The parameters of a subclass's `to_document` are the keywords that `render` accepts.
    """

    @abstractmethod
    def to_document(self) -> Document:
        """Return the tables and notes of the result, independent of the output format."""

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """Return the data of the result as one dict for each row."""

    def render(self, format: str = "table", **display_options: Any) -> str:
        """Render the result as text.

        Args:
            format: "table", "markdown", "latex", "html" or "csv". CSV contains the rows of
                `records`, without notes.
            **display_options: The parameters of this result's `to_document`, such as `digits`.
                CSV uses those that `records` also has.

        Returns:
            The text, without a trailing newline.

        Raises:
            InputError: If `format` or the name of a display option is unknown, or its value is
                invalid.

        Example:
            >>> import seqmm
            >>> report = seqmm.score(references=["DET", "NOUN"], predictions=["DET", "VERB"])
            >>> report.render("markdown", digits=1).splitlines()[0]
            '- Tokens: micro F1 50.0, macro F1 33.3'
        """
        if format not in _RENDER_FORMATS:
            raise InputError(
                f"`format` must be one of {format_values(_RENDER_FORMATS)}, got"
                f" {format_value(format)}.",
                code="unknown_output_format",
            )
        self._check_display_options(display_options)
        if format in DOCUMENT_FORMATS:
            return DOCUMENT_FORMATS[format](self.to_document(**display_options))
        record_parameters = inspect.signature(self.records).parameters
        record_options = {
            name: value for name, value in display_options.items() if name in record_parameters
        }
        return to_csv(self.records(**record_options))

    def to_pandas(self) -> "pd.DataFrame":
        """Convert the result to a table.

        Returns:
            A `pandas.DataFrame` with one row for each record of `records`.

        Raises:
            ImportError: If pandas is not installed.
        """
        import pandas as pd

        return pd.DataFrame(self.records())

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return self.render("html")

    def _check_display_options(self, display_options: dict[str, Any]) -> None:
        parameters = inspect.signature(self.to_document).parameters
        unknown_names = sorted(display_options.keys() - parameters.keys())
        if unknown_names:
            accepted_names = format_values(parameters) or "only a format"
            raise InputError(
                f"{type(self).__name__}.render does not accept {format_values(unknown_names)}.",
                code="unknown_display_option",
                hint=f"It accepts {accepted_names}.",
            )
