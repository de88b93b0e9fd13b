"""A plot as compact SVG for a page. Its text stays text, drawn in the reader's own fonts."""

import io
import re
import warnings
import zlib
from collections.abc import Callable
from typing import NamedTuple
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# These hold only while a page's figure is drawn, so that no matplotlibrc changes the page.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "riata", "font.family": "DejaVu Sans"}
_COORDINATES = ("d", "x", "y")


class Drawing(NamedTuple):
    svg: str
    styles: dict[str, str]
    """The CSS of each class that it uses."""


def draw(plot: Callable[[Axes], object], size: tuple[float, float]) -> Drawing:
    """Call `plot` on new axes of `size` inches."""
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size, dpi=72, layout="constrained")
        plot(figure.add_subplot())
        figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None})
    root = ElementTree.fromstring(buffer.getvalue())
    styles: dict[str, str] = {}
    _compact(root, styles)
    _rename(root, f"{zlib.crc32(buffer.getvalue()):08x}"[:6])
    root.attrib = {"viewBox": root.attrib["viewBox"], "aria-hidden": "true"}
    return Drawing(ElementTree.tostring(root, "unicode"), styles)


def _compact(
    element: ElementTree.Element, styles: dict[str, str], is_defined: bool = False
) -> None:
    """Drop what a page has no use for, round coordinates, and turn styles into classes."""
    element.tag = _local(element.tag)
    element.attrib = {_local(name): value for name, value in element.attrib.items()}
    element.tail = None
    if element.tag != "text":
        element.text = None
    if not is_defined:  # "axes_1" and the like would repeat from figure to figure
        element.attrib.pop("id", None)
    for name in _COORDINATES:
        if name in element.attrib:
            element.attrib[name] = _rounded(element.attrib[name])
    if element.get("transform", "").startswith("rotate(-0 "):
        del element.attrib["transform"]
    if style := element.attrib.pop("style", None):
        element.attrib["class"] = name = f"s{zlib.crc32(style.encode()):x}"
        styles[name] = style

    children: list[ElementTree.Element] = []
    for child in element:
        if _local(child.tag) not in ("metadata", "style"):
            _compact(child, styles, element.tag == "defs")
            children += child if child.tag == "g" and not child.attrib else [child]
    element[:] = children
    # The dots of a scatter can inherit the class that they share.
    dots = element.findall("use")
    if len({dot.get("class", dot) for dot in dots}) == 1 and len(dots) == len(children) > 1:
        for dot in dots:
            element.attrib["class"] = dot.attrib.pop("class")


def _rename(root: ElementTree.Element, prefix: str) -> None:
    """Short ids that no other figure of the page has."""
    defined = [element for element in root.iter() if "id" in element.attrib]
    short = {element.attrib["id"]: f"{prefix}{place}" for place, element in enumerate(defined)}
    for element in root.iter():
        for name in element.attrib.keys() & {"id", "href", "clip-path"}:
            if element.tag != "image" or name != "href":
                element.set(
                    name, re.sub(r"\w+", lambda m: short.get(m[0], m[0]), element.attrib[name])
                )


def _local(name: str) -> str:
    """Without its namespace, which HTML supplies."""
    return name.rpartition("}")[2]


def _rounded(numbers: str) -> str:
    short = re.sub(r"\d+\.\d\d+", lambda match: f"{round(float(match[0]), 1):g}", numbers)
    return re.sub(r"\s*([A-Za-z])\s*", r"\1", short)
