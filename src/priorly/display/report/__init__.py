"""A fit as one self-contained HTML page, and any result as a fragment of one for a notebook. Neither has a script."""

import base64
import os
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import metadata
from itertools import islice
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from priorly.display.explanation import typeset
from priorly.display.layout import Section
from priorly.display.plots.picture import Picture
from priorly.display.plots.sheet import svg
from priorly.display.report.findings import Findings, Subject, method_sections
from priorly.display.report.recipe import recipe
from priorly.display.typesetting.mathml import MathPage
from priorly.display.typesetting.page import Page
from priorly.errors import printable
from priorly.output import format_of, write_file

_IN_NOTEBOOK = 2
"""Pictures."""


def write_report(subject: Subject, pictures: Iterable[Picture], path: str | os.PathLike[str]) -> None:
    format_of("report", path)
    page = _render(
        "page.html",
        pictures,
        **_about(subject),
        derivation=typeset(subject.posterior, MathPage),
        checks=subject.checks(),
        recipe=recipe(subject),
        version=metadata.version("priorly"),
    )
    write_file("report", path, page.encode(errors="backslashreplace"))


def notebook_html(subject: Subject, pictures: Iterable[Picture]) -> str:
    """A notebook shows this unasked, so it leaves out what is slow: the checks, and all but the first pictures.

    The formulas are plain text. Until a notebook is trusted Jupyter strips MathML, and 1497^14 would read 149714.
    """
    derivation = typeset(subject.posterior, Page)
    return _render("fit.html", islice(pictures, _IN_NOTEBOOK), **_about(subject), derivation=derivation)


def sections_html(sections: Sequence[Section], pictures: Iterable[Picture] = ()) -> str:
    """Any other result, for a notebook."""
    return _render("notebook.html", islice(pictures, _IN_NOTEBOOK), sections=sections)


def formulas_html(typeset: str, plain: str) -> str:
    """For a notebook. Where Jupyter strips the MathML it strips the style sheet too, which uncovers the plain text."""
    return _render("formulas.html", (), typeset=typeset, plain=plain)


def _about(subject: Subject) -> dict[str, Any]:
    findings = Findings(subject)
    return {"subject": subject, "findings": findings, "method": method_sections(subject, findings.marginals)}


def _render(template: str, pictures: Iterable[Picture], **content: Any) -> str:
    encoded = [(picture, base64.b64encode(svg(picture).encode()).decode()) for picture in pictures]
    return _templates().get_template(template).render(pictures=encoded, **content)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _visible(value: object) -> object:
    """Control characters in text are spelt out. Markup is left as it is."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
