"""How stored models identify fields, formulas and the starting rule. None of this can ever change."""

import json
import re
from functools import cache

import msgspec

from redraft.features.rows import hash_texts
from redraft.rules import tree as t

_PLAIN = re.compile(r"[^\W\d]\w*(\.\w+)*")
_QUOTED = (
    "and|or|not|in|is|between|true|false|null|where|none|current_(date|time|timestamp)|localtimestamp|sysdate"
)
_fields_of = cache(msgspec.structs.fields)


def key_of(subject: t.Operand) -> int:
    """The hash by which a tenant knows a field or a formula."""
    return int(hash_texts([subject.name if isinstance(subject, t.Field) else "\0" + _spelling(subject)])[0])


def structure(value: object) -> str:
    """Syntax trees as text that owes nothing to the printer, nor to a new field that has its default."""
    if isinstance(value, t.Node):
        fields = _fields_of(type(value))
        given = [(one.name, x) for one in fields if (x := getattr(value, one.name)) != one.default]
        return type(value).__name__ + structure(given)
    if isinstance(value, list | tuple):
        return f"({','.join(map(structure, value))})"
    return json.dumps(value + 0.0 if type(value) in (int, float) else value)  # type: ignore[operator]


def _spelling(node: t.Operand, tightest: int = 0) -> str:
    """A formula's text, which is kept apart from the printer's so that the printer is free to change."""
    match node:
        case t.Field(name):
            is_plain = _PLAIN.fullmatch(name) and not re.fullmatch(_QUOTED, name.casefold())
            text, binds = name if is_plain else "`" + name.replace("\\", "\\\\").replace("`", "``") + "`", 3
        case t.Literal(value):
            text = json.dumps(value + 0.0 if type(value) is float else value, ensure_ascii=False)
            text, binds = text.removesuffix(".0"), 2 if text[0] == "-" else 3
        case t.Arithmetic(left, op, right):
            binds = int(op not in "+-")
            text = f"{_spelling(left, binds)} {op} {_spelling(right, binds + 1)}"
        case t.Call("-", (operand,)):
            text, binds = "-" + _spelling(operand, 3), 2
        case t.Call(function, arguments):
            text, binds = f"{function}({', '.join(map(_spelling, arguments))})", 3
        case _:
            text, binds = structure(node), 3
    text = "".join(c if c.isprintable() else _escaped(c) for c in text)
    return text if binds >= tightest else f"({text})"


def _escaped(character: str) -> str:
    return json.dumps(character)[1:-1] if character > "\x7f" else f"\\u{ord(character):04x}"
