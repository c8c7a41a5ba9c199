"""The errors, warnings and notes that users see. Each has a code, a message and hints."""

import inspect
import re
import warnings
from collections.abc import Iterable
from typing import Any

_PROJECT_MODULE_PATTERN = re.compile(r"^seqmm\b|\bseq_micro_macro$")


class Notice(str):
    """The text of an error, a warning or a note. As a string, it is the message and the hints.

    Attributes:
        code: A stable identifier of the cause, such as `"length_mismatch"`.
        message: What was found, and where.
        hints: How to fix it. Each hint is a complete sentence that can be omitted by itself, so
            that an interface can drop those that name an option it does not have.
    """

    code: str
    message: str
    hints: tuple[str, ...]

    def __new__(cls, message: str, *, code: str, hint: str | Iterable[str] = ()) -> "Notice":
        """Create a notice. `hint` is one sentence, or several independent sentences."""
        hints = (hint,) if isinstance(hint, str) else hint
        hints = tuple(sentence for sentence in hints if sentence)
        notice = super().__new__(cls, " ".join([message, *hints]))
        notice.code = code
        notice.message = str(message)
        notice.hints = hints
        return notice

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.message,), {"code": self.code, "hint": self.hints}

    def with_prefix(self, prefix: str) -> "Notice":
        """Return a copy whose message starts with `prefix`, such as a file's name."""
        return Notice(prefix + self.message, code=self.code, hint=self.hints)

    def with_hints(self, hints: str | Iterable[str]) -> "Notice":
        """Return a copy that has `hints` in place of its own."""
        return Notice(self.message, code=self.code, hint=hints)


class _NoticeException(Exception):
    """An exception whose text is a `Notice`."""

    def __init__(
        self, message: str, *, code: str | None = None, hint: str | Iterable[str] = ()
    ) -> None:
        if isinstance(message, Notice):
            self.notice = message
        elif code is None:
            raise TypeError("`code` is required unless `message` is a Notice.")
        else:
            self.notice = Notice(message, code=code, hint=hint)
        super().__init__(str(self.notice))

    @property
    def code(self) -> str:
        """A stable identifier of the cause, such as `"length_mismatch"`."""
        return self.notice.code

    @property
    def message(self) -> str:
        """What was found, and where."""
        return self.notice.message

    @property
    def hint(self) -> str:
        """How to fix it, or an empty string."""
        return " ".join(self.notice.hints)

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have other constructor parameters, so unpickling must not call `__init__`.
        return type(self).__new__, (type(self), *self.args), vars(self)


class InputError(_NoticeException, ValueError):
    """The input or an option is invalid. `str(error)` is the message followed by the hint.

    Args:
        message: What is invalid, and where. A `Notice` brings its own code and hints.
        code: A stable identifier of the cause. It is required unless `message` is a `Notice`.
        hint: How to fix it, as one sentence or several independent sentences.
    """


class LocatedError(InputError):
    """An error at one position of one input, which a file reader can map to a line number.

    Attributes:
        role: The name of the input, such as `"references"`.
        row_index: The zero-based index of the row.
        position: The zero-based index within the row, or None for the whole row.
        reason: The notice without its location.
    """

    def __init__(
        self,
        role: str,
        row_index: int,
        position: int | None,
        message: str,
        *,
        code: str | None = None,
        hint: str | Iterable[str] = (),
    ) -> None:
        self.role = role
        self.row_index = row_index
        self.position = position
        self.reason = InputError(message, code=code, hint=hint).notice
        location = f"{role}[{row_index}]"
        if position is not None:
            location += f"[{position}]"
        super().__init__(self.reason.with_prefix(f"{location}: "))


class InvalidLabelError(InputError):
    """A label cannot be scored. The caller adds its location."""


class ScoreWarning(_NoticeException, UserWarning):
    """The scores are computed as defined, but the input is probably not what was intended.

    Like `InputError`, it has the attributes `code`, `message` and `hint`.
    """


def emit_warnings(notices: Iterable[str]) -> None:
    """Emit a `ScoreWarning` for each notice, attributed to the first caller outside the project."""
    for notice in notices:
        frame = inspect.currentframe()
        stack_level = 1
        while frame and _PROJECT_MODULE_PATTERN.search(frame.f_globals.get("__name__", "")):
            frame = frame.f_back
            stack_level += 1
        warnings.warn(ScoreWarning(notice), stacklevel=stack_level)
