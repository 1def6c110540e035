"""What the console and the backtest's report are made of: templates, one style sheet, rules and charts."""

from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from redraft.rules.spelling import visible
from redraftd.pages import figures, rules
from redraftd.wording import counted

STYLE = files(__name__).joinpath("style.css").read_text("utf-8")


def environment(package: str) -> Environment:
    """For the `templates` folder of a package, whose pages extend `base.html` and import `parts.html`."""
    made = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__name__)]),
        autoescape=True,
        finalize=_readable,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "counted": counted,
        "number": figures.number,
        "signed": figures.signed,
        "share": figures.share,
        "when": figures.when,
    }
    made.globals |= {"style": Markup(STYLE), "diff_lines": rules.diff_lines}
    return made


def _readable(value: object) -> object:
    """Escaping leaves the characters that hide or reorder text, so those are spelt out."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(map(visible, value.split("\n")))
    return value
