"""What the rule commands' arguments and output have in common."""

from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from redraft.rules.spelling import visible

# A rule may start with a SQL comment or a minus sign.
RuleText = Annotated[str, Parameter(allow_leading_hyphen=True)]
JsonFlag = Annotated[bool, Parameter(negative=(), help="Print one JSON object.")]


def to_json(value: Any) -> str:
    """JSON on one line, with nothing in it that a terminal would obey."""
    return visible(msgspec.json.encode(value).decode())
