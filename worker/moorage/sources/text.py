"""Opening text files: gzipped or plain, in UTF-8, UTF-16 or Windows-1252."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import chardet
import filetype

from moorage.model.errors import InvalidInputError
from moorage.wire import limits

STDIN = Path("-")
NOT_TEXT = "a character is cut off or in another encoding; save the file as UTF-8"
_BUFFER_BYTES = 4 * 2**20
_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
# Windows-1252 gives these bytes a meaning too, and would turn damaged UTF-8 into a wrong name.
_PIECE_OF_UTF_8 = re.compile(rb"[\xc2-\xf4][\x80-\xbf]|\xc3(?![A-Za-z])")
_UTF_8_LEADS = bytes(range(0xC2, 0xF5))
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def read_text(path: Path) -> str:
    too_large = InvalidInputError(f"{path}: larger than the limit of {limits.FILE_BYTES:,} bytes")
    if path.is_file() and path.stat().st_size > limits.FILE_BYTES:
        raise too_large
    with _decompressed(path) as file:
        data = file.read(limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise too_large
    try:
        return io.TextIOWrapper(io.BytesIO(data), _encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(f"{path}:{line}: {NOT_TEXT}") from None


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """For reading line by line. Pass each line to `as_text`, so that a bad one costs no other.

    The encoding is recognised from the first buffer, because a pipe cannot be read twice.
    """
    with _decompressed(path) as file:
        start = file.peek(_BUFFER_BYTES).rstrip(_UTF_8_LEADS)  # It may end inside a character.
        try:
            yield io.TextIOWrapper(file, _encoding(start), "surrogateescape")
        except UnicodeDecodeError:
            raise InvalidInputError(f"{path}: {NOT_TEXT}") from None


def as_text(line: str) -> str | None:
    """A line from `open_text`, with its own encoding if the first buffer's did not fit it.

    None if it is in no encoding that we read.
    """
    if line.isascii() or not _ESCAPED_BYTE.search(line):
        return line
    try:
        data = line.encode(errors="surrogateescape")
        return data.decode(_encoding(data))
    except UnicodeError:
        return None


@contextmanager
def _decompressed(path: Path) -> Iterator[Any]:
    file: Any
    try:
        with (
            nullcontext(sys.stdin.buffer)
            if path == STDIN
            else path.open("rb", _BUFFER_BYTES) as file
        ):
            kind = filetype.guess_extension(file.peek(1))
            if kind in {"zip", "xlsx", "xls", "ods"}:
                raise InvalidInputError(f"{path}: this is a workbook or a zip file; save it as CSV")
            # xopen would choose for us, but it drops the last lines of a file that is cut off.
            yield gzip.GzipFile(fileobj=file) if kind == "gz" else file
    except BrokenPipeError:
        raise
    except EOFError:
        raise InvalidInputError(f"{path}: the compressed file is cut off") from None
    except (zlib.error, gzip.BadGzipFile) as error:
        raise InvalidInputError(f"{path}: the compressed file is damaged: {error}") from None
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror or error}") from None


def _encoding(data: bytes) -> str:
    if data.isascii():  # chardet may call it Windows-1252, and its models stay in memory: 25 MB.
        return "utf-8"
    default = "utf-8" if _PIECE_OF_UTF_8.search(data) else "cp1252"
    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings={*_UNICODE, default},
        no_match_encoding=default,
    )
    return found["encoding"] or default


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def files_under(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The file itself, or the files in a folder without the hidden ones."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if suffix_of(file) in suffixes
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        and file.is_file()
    )
