"""Templates, and where pages go. Every value is escaped; styles and scripts are inlined, so a page needs no server."""

import textwrap
from functools import cache, partial
from pathlib import Path

import jinja2

from rightvoice import __version__
from rightvoice.dataset.items import Build
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.store import folders
from rightvoice.scoring.views.display import numbers, wording

REPORT_PAGE = "report.html"
LISTEN_PAGE = "listen.html"


def pages_folder(build: Build, scores_root: Path) -> Path:
    """The build's own folder, unless scores are kept elsewhere: the build may then be read-only."""
    return build.home if scores_root.resolve() == folders.scores_root(build).resolve() else scores_root


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(words=wording, numbers=numbers, metrics=METRICS, version=__version__)
    environment.filters.update(
        percent=lambda share: f"{100 * share:.2f}%",
        clock=clock,
        minus=lambda text: text.replace("-", "\N{MINUS SIGN}"),
        lines=partial(textwrap.wrap, break_on_hyphens=False),
    )
    return environment


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
