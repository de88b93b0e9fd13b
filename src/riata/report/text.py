"""Users' names as labels: short, literal, and in a font that has their letters."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any

import matplotlib
from matplotlib.font_manager import (
    FontEntry,
    FontProperties,
    findfont,
    findSystemFonts,
    fontManager,
    get_font,
)

from riata.runtime.messages import visible

_LABEL_WIDTH = 26
_LAST_RESORT = "Last Resort"  # Matplotlib's font of placeholders, which claims every letter


def shorten(name: object, width: int = _LABEL_WIDTH) -> str:
    """At most `width` wide. The middle goes, as related names tend to differ at an end."""
    text = visible(str(name))
    widths = [1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text]
    if sum(widths) <= width:
        return text
    head = sum(total <= width // 2 for total in accumulate(widths))
    tail = sum(total <= (width - 1) // 2 for total in accumulate(reversed(widths)))
    return f"{text[:head]}…{text[len(text) - tail :]}"


def feature_labels(names: Sequence[str], columns: Iterable[int]) -> list[str]:
    """The labels of some columns. Any that shortening makes alike are told apart by position."""
    labels = [(j, shorten(names[j])) for j in columns]
    uses = Counter(label for _, label in labels)
    return [label if uses[label] == 1 else f"{label} [{j}]" for j, label in labels]


def literal(*texts: str) -> dict[str, Any]:
    """The text properties that show `texts` as they are written."""
    letters = {letter for text in texts for letter in text if not letter.isascii()}
    default = findfont(FontProperties())
    families = list(matplotlib.rcParams["font.family"])
    fallbacks = (_family_with(letter) for letter in sorted(letters) if not _has(default, letter))
    families += dict.fromkeys(filter(None, fallbacks))
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _has(font_file: str, letter: str) -> bool:
    try:
        return get_font(font_file).get_char_index(ord(letter)) != 0
    except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives their files
        return False


@cache
def _family_with(letter: str) -> str | None:
    return next((font.name for font in _installed_fonts() if _has(font.fname, letter)), None)


@cache
def _installed_fonts() -> list[FontEntry]:
    """The regular fonts, sans serif first."""
    # Matplotlib lists the fonts once, and would never see one installed for these very names.
    for file in set(findSystemFonts()).difference(font.fname for font in fontManager.ttflist):
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            fontManager.addfont(file)
    regular = [
        font
        for font in fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and _LAST_RESORT not in font.name
    ]
    return sorted(regular, key=lambda f: ("Sans" not in f.name, "Mono" in f.name, f.name))
