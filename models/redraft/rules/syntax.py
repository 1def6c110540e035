"""Rule text to Lark's tree, with errors that point at the place."""

import re
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from redraft.errors import RedraftError
from redraft.rules.spelling import visible

MAX_LENGTH = 200_000  # characters, which bounds the time to parse
MAX_DEPTH = 100  # of nesting, which keeps recursion within Python's limit

Syntax = Tree[Token] | Token

NO_CASTS = "Casts are not needed: numbers and times in text compare as numbers and times."
_HINTS = {
    r"&": 'Write "and".',
    r"\|": 'Write "or". Text cannot be joined.',
    r"!": 'Write "not" or "!=".',
    r"['\"`]": "Is a quote left open, or an operator missing?",
    r"/\*": "This comment is never closed.",
    r"[“”‘’]": "Use straight quotes.",
    r"::": NO_CASTS,
    r"[0-9]+[^\W\d]": "A name that starts with a digit goes in `backticks`.",
    r"(?i)~|(regexp|rlike)\b": 'Write "matches".',
    r"(?i)(sec|second|min|minute|hour|day|week)s?\b": "A duration reads like 90s, 15m, 12h, 30d or 2w.",
    r"[≤≥≠]": "Write <=, >= or !=.",
    r"\[[^\W\d]": "A name with spaces goes in `backticks`.",
    r"(?i)(is|not)null\b": 'Write "is null" or "is not null".',
    r"(?i)none\b": 'Write "null".',
    r"(?i)(order|group)\s+by\b|limit\s+[0-9]": "Paste the WHERE clause alone.",
}
# These are read as names, so the fault shows only at a later word.
_HINTS_BEFORE = {
    r"^\s*select\b.*": "Paste the WHERE clause alone.",
    r"\bcase(\s+\w+)?\s+": 'Write CASE with "and" and "or".',
    r"\bcast\s*\([^()]*": NO_CASTS,
    r"\b(count|sum|mean|min|max|distinct|since|positive\w+)\s*\([^()]*": (
        "A window reads like count(by card within 1h) or sum(amount by card within 24h)."
    ),
    r"\bextract\s*\([^()]*": "Write hour(created_at), weekday(created_at) or seconds(paid_at - created_at).",
    r"\binterval\s*": "Write a duration like 10m, as in paid_at - created_at < 10m.",
}


class RuleError(RedraftError):
    """A fault at one character of a rule's text."""

    at: int
    problem: str  # without the place


def read(text: str) -> Tree[Token]:
    if not isinstance(text, str):
        raise RedraftError(f"A rule is text, not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise RedraftError(f"The rule has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    if broken := re.search("[\ud800-\udfff]", text):
        raise error(text, broken.start(), "this is not Unicode text.")
    try:
        tree = _grammar().parse(text)
    except UnexpectedToken as failure:
        at = len(text.rstrip()) if failure.token.type == "$END" else failure.token.start_pos
        raise _unexpected(text, at, failure.accepts) from None
    except UnexpectedCharacters as failure:
        accepted = failure.interactive_parser.accepts()  # type: ignore[no-untyped-call]
        raise _unexpected(text, failure.pos_in_stream or 0, accepted) from None
    level = [tree]
    for _ in range(MAX_DEPTH + 1):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise error(text, start(level[0]), f"it is nested more than {MAX_DEPTH} deep.")
    return tree


def start(node: Syntax) -> int:
    """Where a node's first token is."""
    while isinstance(node, Tree) and node.children:
        node = next(child for child in node.children if child is not None)
    return getattr(node, "start_pos", 0)


def error(text: str, at: int, problem: str) -> RuleError:
    """An error that shows the line, and a caret under the character at `at`."""
    lines = text[:at].split("\n")
    before = visible(lines[-1][-60:].replace("\t", " "))
    after = visible(re.split("[\r\n]", text[at : at + 40])[0].replace("\t", " "))
    place = f"line {len(lines)}, column {len(lines[-1]) + 1}"
    made = RuleError(f"Cannot read the rule at {place}: {problem}\n  {before}{after}\n  {' ' * len(before)}^")
    made.at, made.problem = at, problem
    return made


@cache
def _grammar() -> Lark:
    return Lark(files("redraft.rules").joinpath("grammar.lark").read_text(), parser="lalr")


def _unexpected(text: str, at: int, accepted: set[str]) -> RedraftError:
    if "DURATION" in accepted and "NAME" not in accepted:
        wanted = "a duration, such as 90s, 15m, 12h, 30d or 2w"
    elif "_WITHIN" in accepted:
        wanted = 'another key after a comma, "within", "where" or ")"'
    elif "NAME" in accepted:
        wanted = "a condition" if "NOT" in accepted else "a field or a value"
    elif "MISSING" in accepted:
        wanted = "null, true or false"
    elif "LSQB" in accepted:
        wanted = 'a list, such as ["DE", "FR"]'
    elif "_OR" not in accepted and "MATCH" in accepted and "COMPARE" not in accepted:
        wanted = "in, between, like, matches, contains, starts with or ends with"
    elif at >= len(text.rstrip()):
        wanted = '"]"' if "RSQB" in accepted else '")"' if "RPAR" in accepted else '"and"'
    else:
        wanted = (
            'an operator, "and", "or" or a comma' if "COMMA" in accepted else 'an operator, "and" or "or"'
        )
    found = re.match(r"\w{1,30}|\S", text[at:])
    before = text[max(at - 200, 0) : at]
    hints = [hint for pattern, hint in _HINTS_BEFORE.items() if re.search(f"(?is){pattern}$", before)]
    hints += [hint for pattern, hint in _HINTS.items() if re.match(pattern, text[at:])]
    seen = f'found "{visible(found[0])}"' if found else "the rule ends"
    return error(text, at, f"expected {wanted}, but {seen}. {''.join(hints[:1])}".rstrip())
