"""The parts of a report, and the one self-contained HTML page that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from riata.report.svg import Drawing
from riata.runtime.messages import visible


@dataclass(frozen=True)
class Field:
    """A column of a table."""

    header: str
    cells: Sequence[str]
    kind: str = "number"
    """"number", "name", "rank" or "remark"."""
    meaning: str = ""
    """Explained under the table."""
    bars: Sequence[float] = ()
    """From 0 to 1, drawn beside the cells."""


@dataclass(frozen=True)
class Plot:
    title: str
    drawing: Drawing
    caption: str = ""
    span: str = "half"
    """How much of the page's width it takes: "third", "half" or "full"."""


@dataclass(frozen=True)
class Section:
    """Its parts appear in this order."""

    title: str
    text: str = ""
    table: Sequence[Field] = ()
    plots: Sequence[Plot] = ()
    points: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: Sequence[Section]
    command: str
    versions: str
    warnings: Sequence[str] = ()

    def render(self) -> bytes:
        environment = Environment(
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_shown,
        )
        template = environment.from_string(_resource("page.html"))
        styles = {
            name: style
            for section in self.sections
            for plot in section.plots
            for name, style in plot.drawing.styles.items()
        }
        css = _resource("page.css") + "".join(f".{n}{{{style}}}" for n, style in styles.items())
        # A font's name is the only text in the styles that is not Matplotlib's own.
        return template.render(page=self, css=Markup(css.replace("<", ""))).encode()


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
