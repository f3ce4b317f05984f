"""Pages from templates. Every value is escaped; only our own prose goes through `typeset`."""

import math
import re
from functools import cache
from typing import Any

import jinja2
from latex2mathml.converter import convert
from markupsafe import Markup, escape


@cache
def typeset(prose: str) -> Markup:
    """Text with $inline$ and $$displayed$$ TeX, as MathML: no script, font or network."""
    parts = re.split(r"(\$\$.+?\$\$|\$.+?\$)", prose, flags=re.DOTALL)
    return Markup("").join(
        _mathml(part) if index % 2 else escape(part) for index, part in enumerate(parts)
    )


def _mathml(tex: str) -> Markup:
    displayed = tex.startswith("$$")
    # Browsers draw \bar too small to see, and space neither \log nor | as TeX does.
    tex = re.sub(r"\\log\b", r"\\log\\,", tex.strip("$").replace(r"\bar", r"\overline"))
    tex = tex.replace("|", r"\text{|}")
    mathml = Markup(convert(tex, display="block" if displayed else "inline"))
    return Markup('<span class="{}">{}</span>').format("equation" if displayed else "term", mathml)


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant ones, and no exponent where people would write it out."""
    if math.isnan(value):
        return "–"
    if 1 <= abs(value) < 1e15:
        digits = max(digits, len(str(round(abs(value)))))
    return f"{value + 0:.{digits}g}".replace("-", "−")


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(typeset=typeset, number=number)
    return environment


def render(package: str, template: str, **values: Any) -> str:
    """Fills one of the package's own templates, which may extend the shared base.html."""
    return _environment(package).get_template(template).render(values)
