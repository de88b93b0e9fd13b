"""Compiled kernels on disk, in the folder that Numba picks.

Numba's own files can give a kernel the wrong code. They stay valid when a callee or a constant in
another file changes, as after an upgrade. And they are numbered through an index, so two processes
that compile at once can give one number to two signatures.
"""

import hashlib
import pickle
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (riata[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):
    """Raises RuntimeError if no folder can be written to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        stem = Path(self.cache_path, f"{source.stem}.{function.__name__}")
        self._cache_file = _Files(stem, _fingerprint(source))


class _Files:
    """A file for each signature and processor, which appears whole or not at all."""

    def __init__(self, stem: Path, fingerprint: bytes) -> None:
        self._stem, self._fingerprint = stem, fingerprint

    def _path(self, key: Any) -> Path:
        variant = repr((key, numba.config.BOUNDSCHECK)).encode()
        return Path(f"{self._stem}.{_digest(variant).hex()[:16]}.nbc")

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        seal, code = content[: len(self._fingerprint)], content[len(self._fingerprint) :]
        return pickle.loads(code) if seal == _digest(self._fingerprint, code) else None

    def save(self, key: Any, compiled: Any) -> None:
        code, draft = dumps(compiled), Path(f"{self._stem}.{uuid.uuid4().hex[:16]}.tmp")
        with suppress(OSError):  # a full disk is no reason to fail a fit
            try:
                draft.write_bytes(_digest(self._fingerprint, code) + code)
                draft.replace(self._path(key))
            finally:
                draft.unlink(missing_ok=True)


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


@cache
def _fingerprint(source: Path) -> bytes:
    """Of Numba's version, a file, and all of riata that the file imports, however indirectly."""
    files = [source]
    for file in files:
        files += [imported for imported in _read(file)[1] if imported not in files]
    return _digest(numba.__version__.encode(), *(_read(file)[0] for file in files))


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the files of riata that it imports."""
    content, imported = source.read_bytes(), []
    for module, names in _IMPORT.findall(content.decode()):
        place = _ROOT.joinpath(*module.split("."))
        if place.is_dir():
            imported += [place / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
        else:
            imported.append(place.with_suffix(".py"))
    return _digest(content), [file for file in dict.fromkeys(imported) if file.exists()]
