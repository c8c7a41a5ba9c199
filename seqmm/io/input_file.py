"""A file or standard input, decompressed and decoded in chunks of whole lines."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import BinaryIO, cast

from ..engine.exceptions import InputError
from ..engine.messages import format_value

STANDARD_INPUT = "-"
MAX_BYTES = 2**30
BYTE_ORDER_MARK = "\ufeff"

_BLOCK_SIZE = 2**21  # The approximate number of characters that Arrow receives at once.
_CHUNKS_PER_BLOCK = 128
_GZIP_SIGNATURE = b"\x1f\x8b"
_SIGNATURE_SEARCH_SIZE = 4096
_ERROR_CONTEXT_SIZE = 20


@dataclass(frozen=True)
class _NonTextFormat:
    """A format that is not parsed as text, with a regular expression for its first bytes."""

    signature: bytes
    description: str
    code: str
    hint: str


# The first match wins: a workbook is also a ZIP archive.
_NON_TEXT_FORMATS = (
    _NonTextFormat(
        signature=rb"PK\x03\x04.*(?:xl/|spreadsheet|Content_Types)|\xd0\xcf\x11\xe0",
        description="a spreadsheet workbook",
        code="workbook_file",
        hint="Save the sheet as CSV.",
    ),
    _NonTextFormat(
        signature=(
            rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|\s*<svg "
        ),
        description="an image",
        code="image_file",
        hint="Save the tags in a text file.",
    ),
    _NonTextFormat(
        signature=rb"%PDF-",
        description="a PDF document",
        code="pdf_file",
        hint="Save the tags in a text file.",
    ),
    _NonTextFormat(
        signature=rb"PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar\0",
        description="an archive",
        code="archive_file",
        hint="Extract it first. Only gzip files are decompressed automatically.",
    ),
    _NonTextFormat(
        signature=rb"PAR1[\x15\0]",
        description="Parquet data",
        code="unrecognized_parquet_file",
        hint="A Parquet file must not be gzipped, and its name must end in .parquet.",
    ),
    _NonTextFormat(
        signature=rb"\x93NUMPY|\x80[\x02-\x05]",
        description="NumPy or pickle data",
        code="numpy_or_pickle_file",
        hint="Load it in Python and pass the values to seqmm.score.",
    ),
)


@dataclass(frozen=True)
class InputFile:
    """A file, a directory or a pipe to read from.

    Attributes:
        path: The file system path, or `STANDARD_INPUT`.
        name: The name that messages show. Its suffix also helps to detect the format.
        encoding: The text encoding.
        max_bytes: The limit on the decompressed size.
    """

    path: str
    name: str
    encoding: str = "utf-8"
    max_bytes: int = MAX_BYTES

    @property
    def is_parquet(self) -> bool:
        return self.name.lower().endswith((".parquet", ".pq"))

    def has_suffix(self, *suffixes: str) -> bool:
        """Return whether the name ends in one of `suffixes`, ignoring case and a final ".gz"."""
        return self.name.lower().removesuffix(".gz").endswith(suffixes)

    def build_error(
        self, message: str, line_number: int | None = None, *, code: str, hint: str | Iterable[str]
    ) -> InputError:
        """Build an error whose message starts with the file's name and `line_number`."""
        location = self.name
        if line_number is not None:
            location += f", line {line_number}"
        return InputError(f"{location}: {message}", code=code, hint=hint)

    def build_no_tokens_error(self) -> InputError:
        """Build the error for a file that has no data rows."""
        return self.build_error(
            "the file contains no tokens.",
            code="no_tokens",
            hint="Check that this is the correct file.",
        )

    def check_size(self, byte_count: int) -> None:
        """Raise if `byte_count` exceeds `max_bytes`."""
        if byte_count > self.max_bytes:
            raise self.build_error(
                f"the uncompressed size exceeds the limit of {self.max_bytes:,} bytes.",
                code="file_too_large",
                hint=["Score a subset of the data.", "To score all of it, use seqmm.Scorer."],
            )

    def check_text_file(self) -> None:
        """Raise if the file has a non-text format or exceeds `max_bytes`, without decoding it."""
        with self._open_binary() as stream:
            first_bytes = stream.read(_SIGNATURE_SEARCH_SIZE)
            for file_format in _NON_TEXT_FORMATS:
                if re.match(file_format.signature, first_bytes, re.DOTALL):
                    raise self.build_error(
                        f"expected a text file, got {file_format.description}.",
                        code=file_format.code,
                        hint=file_format.hint,
                    )
            stream.seek(self.max_bytes)
            excess_byte = stream.read(1)
            self.check_size(self.max_bytes + len(excess_byte))

    def iter_text_chunks(self, *, verbatim: bool = False) -> Iterator[str]:
        """Yield the text in chunks of whole lines.

        Unless `verbatim` is set, line endings become LF and byte-order marks are removed.
        """
        chunk_size = _BLOCK_SIZE // _CHUNKS_PER_BLOCK
        newline = "" if verbatim else None
        with self._open_binary() as stream:
            text_stream = io.TextIOWrapper(stream, self.encoding, newline=newline)
            while text_chunk := text_stream.read(chunk_size) + text_stream.readline(self.max_bytes):
                self.check_size(stream.tell())
                if "\0" in text_chunk:  # UTF-16 without a byte-order mark can be valid UTF-8.
                    raise self._build_encoding_error()
                if not verbatim and BYTE_ORDER_MARK in text_chunk:
                    # Concatenated files can have a byte-order mark at the start of any line.
                    text_chunk = re.sub(f"(?m)^{BYTE_ORDER_MARK}", "", text_chunk)
                yield text_chunk

    def iter_utf8_blocks(self) -> Iterator[bytes]:
        """Yield the text in large UTF-8 blocks of whole lines, for Arrow."""
        encoded_chunks = map(str.encode, self.iter_text_chunks())
        while block := b"".join(islice(encoded_chunks, _CHUNKS_PER_BLOCK)):
            yield block

    def iter_lines(self) -> Iterator[str]:
        """Yield each line with its line ending."""
        for text_chunk in self.iter_text_chunks():
            yield from io.StringIO(text_chunk)

    def read_text(self, *, verbatim: bool = False) -> str:
        """Return the whole text. `verbatim` is as in `iter_text_chunks`."""
        return "".join(self.iter_text_chunks(verbatim=verbatim))

    @cached_property
    def first_line(self) -> str:
        """The first line that is not blank, or "" if there is none."""
        for text_chunk in self.iter_text_chunks():
            for line in text_chunk.split("\n"):
                if line.strip():
                    return line
        return ""

    @cached_property
    def _pipe_content(self) -> bytes | None:
        """The bytes of a pipe, which can be read only once. None for a regular file."""
        if self.path == STANDARD_INPUT:
            if sys.stdin is None:
                raise self.build_error(
                    "the stream is closed.",
                    code="stdin_closed",
                    hint="Pipe a file into the command, or pass the file's path.",
                )
            return sys.stdin.buffer.read(self.max_bytes + 1)
        if os.path.isfile(self.path):
            return None
        with open(self.path, "rb") as pipe:
            return pipe.read(self.max_bytes + 1)

    def _open_raw(self) -> BinaryIO:
        if self._pipe_content is None:
            return open(self.path, "rb")
        return io.BytesIO(self._pipe_content)

    @contextmanager
    def _open_binary(self) -> Iterator[BinaryIO]:
        """Open the decompressed bytes, and translate I/O and decoding errors to `InputError`."""
        try:
            with self._open_raw() as raw_stream:
                is_gzipped = raw_stream.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE
                raw_stream.seek(0)
                if is_gzipped:
                    yield cast(BinaryIO, gzip.GzipFile(fileobj=raw_stream))
                else:
                    yield raw_stream
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise self.build_error(
                "the gzip data is corrupt or truncated.",
                code="corrupt_gzip",
                hint="Copy or download the file again.",
            ) from None
        except OSError as error:
            raise self.build_error(
                f"the file cannot be read: {error.strerror}.",
                code="unreadable_file",
                hint="Check the path.",
            ) from None
        except UnicodeDecodeError as error:
            raise self._build_encoding_error(error.object[: error.start]) from None
        except UnicodeError:
            raise self._build_encoding_error() from None
        except LookupError:
            raise self.build_error(
                f"`encoding` must be a known text encoding, got {self.encoding!r}.",
                code="unknown_encoding",
                hint="Use a name such as utf-8, utf-16 or cp1252.",
            ) from None

    def _build_encoding_error(self, preceding_bytes: bytes = b"") -> InputError:
        message = f"the file is not valid {self.encoding} text"
        if preceding_bytes:
            context = preceding_bytes[-_ERROR_CONTEXT_SIZE:].decode(errors="ignore")
            message += f" after {format_value(context)}"
        return self.build_error(
            f"{message}.",
            code="invalid_encoding",
            hint=[
                "Save it as UTF-8.",
                'To read another encoding, set it for all files, as in `encoding="cp1252"`, or for'
                ' each file, as in `encoding="utf-8,utf-16"`.',
            ],
        )
