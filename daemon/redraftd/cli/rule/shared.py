"""What the rule commands' arguments and output have in common."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from redraft.errors import RedraftError
from redraft.rules.spelling import visible

# A rule may start with a SQL comment or a minus sign.
RuleText = Annotated[str, Parameter(allow_leading_hyphen=True)]
JsonFlag = Annotated[bool, Parameter(negative=(), help="Print one JSON object.")]


def rule_from(text: str | None, file: Path | None) -> str | dict[str, str] | None:
    """A rule that is given as text, or as a file of named rules."""
    if file is None:
        return text
    if text is not None:
        raise RedraftError("Give the rule's text or --rule-file, not both.")
    from redraftd.config.file import load_rules  # which is slow to import

    return load_rules(file)


def to_json(value: Any) -> str:
    """JSON on one line, with nothing in it that a terminal would obey."""
    return visible(msgspec.json.encode(value).decode())
