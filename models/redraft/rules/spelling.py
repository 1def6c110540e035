"""How names, text and numbers are written and read."""

import json
import re

from redraft.parsing.durations import UNITS

RESERVED = {"and", "or", "not", "in", "is", "between", "true", "false", "null", "where"}
# These mean something in Python or SQL, so to read them as fields would be to misread them.
RESERVED |= {"none", "current_date", "current_time", "current_timestamp", "localtimestamp", "sysdate"}

# Starts the name of a field that Redraft derives. The rest of the name is its expression, as rule text.
# Unicode keeps this noncharacter for a program's own use.
DERIVED = "\ufdd0"

_PLAIN_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*")
_STEP = re.compile(r'`((?:[^`]|``)*)`|"((?:[^"\\]|\\.|"")*)"|(\w+)', re.DOTALL)
_ESCAPE = re.compile(r"\\\\|(?:\\u[0-9a-fA-F]{4})+")


def write_number(number: float) -> str:
    """The shortest spelling that reads back as the same number, but every digit of what may be an id."""
    is_id = 1e16 <= abs(number) <= 2**64  # where repr would round it, with an exponent
    return f"{number:.0f}" if is_id else repr(float(number) + 0.0).removesuffix(".0")


def write_duration(seconds: object) -> str:
    """A number of seconds in the largest unit that leaves it whole, or "" if no duration spells it.

    >>> write_duration(5400.0), write_duration(-0.5), write_duration(1e-6)
    ('90m', '-500ms', '')
    """
    if (
        isinstance(seconds, float)
        and abs(seconds) < 1e12
        and (whole := round(seconds * 1000)) / 1000 == seconds
    ):
        for unit in ("d", "h", "m", "s", "ms") if whole else ("s",):
            if whole % UNITS[unit] == 0 and abs(whole // UNITS[unit]) < 10**8:
                return f"{whole // UNITS[unit]}{unit}"
    return ""


def write_text(text: str) -> str:
    return visible(json.dumps(text, ensure_ascii=False))


def write_name(name: str) -> str:
    if name.startswith(DERIVED):
        return name.removeprefix(DERIVED)
    if _PLAIN_NAME.fullmatch(name) and name.casefold() not in RESERVED and name.isprintable():
        return name
    return "`" + visible(name.replace("\\", "\\\\").replace("`", "``")) + "`"


def visible(text: str) -> str:
    """Text with escapes in place of whatever a terminal would act on or hide."""
    return text if text.isprintable() else "".join(c if c.isprintable() else _escaped(c) for c in text)


def _escaped(character: str) -> str:
    return "\\u" + character.encode("utf-16-be", "surrogatepass").hex(" ", 2).replace(" ", "\\u")


def read_text(token: str) -> str:
    """The content of SQL's single quotes or JSON's double quotes. Raises ValueError for a bad escape."""
    text: str = token[1:-1].replace("''", "'") if token[0] == "'" else json.loads(token, strict=False)
    return text.encode().decode()  # refuses half of a surrogate pair


def read_pattern(token: str) -> str:
    r"""A regular expression. Double quotes have the escapes \\, \" and \u, and leave it any other backslash.

    >>> print(read_pattern(r'"\bwin \\d+"'))
    \bwin \d+
    """
    if token[0] == '"':
        token = re.sub(r"(?s)\\(.)", lambda escape: "\\" * (escape[1] not in '\\"u') + escape[0], token)
    # As escapes of RE2's, since JSON's for a backspace or a new line would be read back as others.
    return re.sub("[\0-\x1f]", lambda control: f"\\x{ord(control[0]):02x}", read_text(token))


def read_name(token: str) -> str:
    """A path as a dotted name. Raises ValueError for a bad escape.

    >>> read_name('items[0].`unit price`')
    'items.0.unit price'
    """
    steps = (
        _ESCAPE.sub(lambda escape: read_text(f'"{escape[0]}"'), ticked.replace("``", "`"))
        + quoted.replace('""', '"')
        + plain
        for ticked, quoted, plain in _STEP.findall(token)
    )
    return ".".join(steps)
