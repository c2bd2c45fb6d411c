"""Self-contained HTML, in which every value is escaped."""

import base64

import jinja2

from repro import __version__


def render_page(template: str, **values: object) -> str:
    """`template` is a path within the package."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(p, ".") for p in ("repro.report", "repro")])
    templates = jinja2.Environment(loader=loader, autoescape=True)
    templates.filters["base64"] = lambda png: base64.b64encode(png).decode()
    return templates.get_template(template).render(version=__version__, **values)
