"""The bytes of a text file, or of standard input, as UTF-8."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from riata.tables.limits import check_fits

_CHUNK = 1 << 26


def read_text(path: Path, encoding: str | None) -> bytes:
    """The text of a file, with Unix line ends and no byte-order mark."""
    data = _read_bytes(path)
    try:
        if encoding or not data.isascii():
            data = data.decode(encoding or "utf-8").lstrip("\ufeff").encode()
        if b"\0" in data[:1000]:
            raise UnicodeError
    except LookupError as error:
        raise ValueError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        # On a few names among many numbers, a guessed encoding is more often wrong than right.
        raise ValueError(
            f"The file is not {encoding or 'utf-8'} text. Save it as CSV in UTF-8, or name its "
            "encoding: --encoding cp1252 (Western Windows), --encoding cp932 (Japanese Windows) "
            "or --encoding utf-16 (Excel's Unicode Text)."
        ) from error
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _read_bytes(path: Path) -> bytes:
    if path.is_file() and path.suffix.lower() not in _OPENERS and str(path) != "-":
        _check_size(path.stat().st_size)
        return path.read_bytes()
    opener = _OPENERS.get(path.suffix.lower(), open)
    data = io.BytesIO()
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else opener(path, "rb") as file:
            while data.write(file.read(_CHUNK)):
                _check_size(data.tell())
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ValueError(f"The compressed file is damaged or cut short: {error}.") from error
    return data.getvalue()


def _check_size(n_bytes: int) -> None:
    check_fits(2 * n_bytes, f"Reading {n_bytes / 1e9:,.1f} GB of text")


def _open_zip(path: Path, _: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # The Finder adds a folder of its own to every archive.
        names = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX/" in n)]
        if len(names) != 1:
            raise ValueError(f"The archive holds {len(names)} files, not one table. Unpack it.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or an unknown compression
            raise ValueError(f"Cannot open {names[0]!r} in the archive. Unpack it.") from error


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}
