"""Opening files as people save them: gzipped or not, with any byte order mark or line end."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from moorage.model.errors import InvalidInputError
from moorage.wire import limits

STDIN = Path("-")
_GZIP = b"\x1f\x8b"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Spreadsheets on Windows save this without saying so."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("moorage-1252", _as_windows_1252)


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    with ExitStack() as stack:
        try:
            raw: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            if raw.peek(2).startswith(_GZIP):
                raw = stack.enter_context(gzip.GzipFile(fileobj=raw))
            start = raw.peek(2)[:2]
            if start == b"PK" and raw.peek(4).startswith(b"PK\x03\x04"):
                raise InvalidInputError(f"{path}: this is a workbook or a zip file; save it as CSV")
            if start in {codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE}:
                yield io.TextIOWrapper(raw, "utf-16", "replace")
            else:
                yield io.TextIOWrapper(raw, "utf-8-sig", "moorage-1252")
        except BrokenPipeError:
            raise
        except EOFError:
            raise InvalidInputError(f"{path}: the compressed file is cut off") from None
        except (OSError, zlib.error) as error:
            raise InvalidInputError(f"{path}: {getattr(error, 'strerror', 0) or error}") from None


def read_text(path: Path) -> str:
    too_large = InvalidInputError(f"{path}: larger than the limit of {limits.FILE_BYTES:,} bytes")
    if path.is_file() and path.stat().st_size > limits.FILE_BYTES:
        raise too_large
    whole = ""
    with open_text(path) as text:
        while piece := text.read(2**22):
            whole += piece  # It grows in place, where joining pieces would need the room twice.
            if len(whole) > limits.FILE_BYTES:
                raise too_large
    return whole


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def files_under(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The file itself, or those in a folder. Hidden ones are editors' and Kubernetes' own."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if suffix_of(file) in suffixes
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        and file.is_file()
    )
