"""A rule as SQL."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count

from redraft.errors import RedraftError
from redraft.parsing.durations import milliseconds
from redraft.rules import tree as t
from redraft.rules.parser import parse

_AGGREGATES = {"count": "COUNT(*)", "sum": "SUM({})", "mean": "AVG({})", "min": "MIN({})", "max": "MAX({})"}
_AGGREGATES |= {"distinct": "COUNT(DISTINCT {})", "since": "MAX({})"}

# What `digits` and its kin do not count
_OTHERS = {"digits": "[^0-9]", "capitals": r"[^\p{Lu}]|[^\x00-\x{7ff}]", "punctuation": "[^[:punct:]]"}

_DECIMAL = "DECIMAL(38, 9)"  # the widest that databases share
_ISO_IN_UTC = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?")


def to_sql(rule: t.Rule, time: str = "time") -> str:
    """A standard SQL condition, to follow WHERE; or QUALIFY if it has windows over the timestamp `time`.

    >>> print(to_sql(t.compare("last name", "!=", "O'Hara")))
    "last name" <> 'O''Hara'
    """
    sql = _SqlPrinter(time).show(rule)
    if "\0" in sql:
        raise RedraftError("The rule holds a NUL character, which SQL cannot quote.")
    return sql


def sql_of(text: str | None) -> str | None:
    """For reports: None where there is no rule, or SQL cannot express it."""
    try:
        return to_sql(parse(text, stored=True)) if text else None
    except RedraftError:
        return None


class _SqlPrinter(t.Printer):
    def __init__(self, time: str) -> None:
        self.time = t.Field(time)

    def word(self, word: str) -> str:
        return {"==": "=", "!=": "<>"}.get(word, word.upper())

    def scalar(self, value: t.Scalar) -> str:
        if not isinstance(value, str):
            return super().scalar(value)
        quoted = value.replace("'", "''") + "'"
        if "\\'" not in quoted:
            return "'" + quoted
        # Some databases take a backslash as an escape. Keep it from a quote, so that text cannot break out.
        gap = next(gap for gap in map(chr, count(ord("{"))) if gap.isprintable() and gap not in value)
        return "REPLACE('" + quoted.replace("\\'", f"\\{gap}'") + f", '{gap}', '')"

    def listed(self, items: str) -> str:
        return f"({items})"

    def form(self, node: t.Node) -> tuple[str, int]:
        match node:
            case t.Window():
                return self.window(node), t.ATOM
            case t.Field(name):
                return '"' + name.replace('"', '""') + '"', t.ATOM
            case t.Flag(subject):
                return self.form(t.Compare(subject, "==", t.Literal(True)))
            # PostgreSQL refuses both a number = TRUE and a Boolean = 1. The column may be either.
            case t.Compare(subject, "==" | "!=" as op, t.Literal(bool(value))):
                return f"CAST({self.show(subject)} AS INTEGER) {self.word(op)} {value:d}", t.TEST
            case t.Literal(str(text)):
                return self.scalar(_standard_time(text)), t.ATOM
            case t.In(subject, values, negated) if values:
                listed = ", ".join(self.show(t.Literal(value)) for value in values)
                return self.test(subject, "not in" if negated else "in", self.listed(listed))
            case t.In(_, (), negated):
                return self.form(t.Constant(negated))
            case t.Call("hour" | "weekday" as function, (time, *zones)):
                local = self.timestamp(time) + " AT TIME ZONE " + self.show((*zones, t.Literal("UTC"))[0])
                if function == "hour":
                    return f"EXTRACT(HOUR FROM {local})", t.ATOM
                return f"EXTRACT(ISODOW FROM {local}) - 1", t.SUM
            case t.Call("seconds", (later, earlier)):
                return f"EXTRACT(EPOCH FROM {self.timestamp(later)} - {self.timestamp(earlier)})", t.ATOM
            case t.Call(function, (text,)) if function in _OTHERS:
                return f"LENGTH(REGEXP_REPLACE({self.show(text)}, '{_OTHERS[function]}', '', 'g'))", t.ATOM
            # Many databases divide whole numbers without a fraction, and fail on a divisor of zero.
            case t.Arithmetic(left, "/", right):
                return (
                    f"{self.show(left, t.PRODUCT)} * 1.0 / {self.divisor(right, self.show(right))}",
                    t.PRODUCT,
                )
            case t.Arithmetic(left, "%", right):
                return f"MOD({self.decimal(left)}, {self.divisor(right, self.decimal(right))})", t.ATOM
        return super().form(node)

    def window(self, node: t.Window) -> str:
        if node.function not in _AGGREGATES:
            raise RedraftError(f"SQL cannot express {node}: a table does not say when each label arrived.")
        time, keys = self.show(self.time), list(map(self.show, node.keys))
        start = f"INTERVAL '{milliseconds(node.within)} milliseconds'" if node.within else "UNBOUNDED"
        # A table has no order of arrival, so rows with the same time do not see each other.
        frame = f"ORDER BY {time} RANGE BETWEEN {start} PRECEDING AND CURRENT ROW EXCLUDE GROUP"
        value = _AGGREGATES[node.function].format(self.show(node.subject or self.time))
        value += f" FILTER (WHERE {self.show(node.where)})" if node.where else ""
        value += f" OVER (PARTITION BY {', '.join(keys)} {frame})"
        value = {"sum": f"COALESCE({value}, 0)", "since": f"EXTRACT(EPOCH FROM {time} - {value})"}.get(
            node.function, value
        )
        return f"CASE WHEN {' AND '.join(f'{key} IS NOT NULL' for key in keys)} THEN {value} END"

    def timestamp(self, node: t.Operand) -> str:
        return f"CAST({self.show(node)} AS TIMESTAMP WITH TIME ZONE)"

    def with_durations(self, node: t.Compare | t.Between) -> None:
        return None

    def divisor(self, node: t.Operand, sql: str) -> str:
        return sql if isinstance(node, t.Literal) and node.value else f"NULLIF({sql}, 0)"

    def decimal(self, node: t.Operand) -> str:
        """PostgreSQL has no remainder of floats."""
        return self.show(node) if isinstance(node, t.Literal) else f"CAST({self.show(node)} AS {_DECIMAL})"

    def match(self, node: t.Match, no: str) -> tuple[str, int]:
        if node.op == "matches":
            return f"REGEXP_MATCHES({self.show(node.subject)}, {self.scalar(node.pattern)})", t.ATOM
        subject, pattern = node.subject, node.like()
        if node.op == "ilike":
            subject, pattern = t.Call("lower", (subject,)), pattern.lower()
        if "\\" not in pattern:
            return self.test(subject, f"{no}like", self.scalar(pattern))
        # "!" is the escape because a backslash means more in some databases' strings.
        pieces = (piece.replace("!", "!!").replace("\\", "!") for piece in pattern.split("\\\\"))
        return self.test(subject, f"{no}like", self.scalar("\\".join(pieces)), "ESCAPE '!'")


def _standard_time(text: str) -> str:
    """A time in UTC, as every database reads it. Other text is left as it is."""
    if _ISO_IN_UTC.fullmatch(text) or not re.search(r"\d{4}", text):
        return text
    from redraft.parsing.times import DAY, MIDNIGHT, time_of  # most rules are written without Numba

    if (time := time_of(text)) > MIDNIGHT + DAY:
        with suppress(OverflowError):
            return str(datetime(1970, 1, 1) + timedelta(microseconds=time)).removesuffix(" 00:00:00")
    return text
