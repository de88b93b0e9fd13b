"""The bytes of a text file, or of standard input, as UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from riata.tables.limits import check_fits

_CHUNK = 1 << 20
NAME_THE_ENCODING = (
    "Save it as CSV in UTF-8, or name its encoding: --encoding cp1252 (Western Windows), "
    "--encoding cp932 (Japanese Windows) or --encoding utf-16 (Excel's Unicode Text)."
)


def read_text(path: Path, encoding: str) -> bytes:
    """The text of a file, with Unix line ends and no byte-order mark."""
    is_input, opener = str(path) == "-", _OPENERS.get(path.suffix.lower(), open)
    if has_size := opener is open and not is_input and path.is_file():
        _check_size(path.stat().st_size)
    data = io.BytesIO()
    try:
        with (
            sys.stdin.buffer if is_input else opener(path, "rb") as file,
            io.TextIOWrapper(file, encoding) as text,
        ):
            while data.write(text.read(_CHUNK).encode()):
                if not has_size:
                    _check_size(data.tell())
    except LookupError as error:
        raise ValueError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise ValueError(f"The file is not {encoding} text. {NAME_THE_ENCODING}") from error
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ValueError(f"The compressed file is damaged or cut short: {error}.") from error
    return data.getvalue().removeprefix(codecs.BOM_UTF8)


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
