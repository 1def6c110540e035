"""The syntax tree. Nodes are immutable and hashable, and `str` prints them."""

from collections.abc import Iterable, Iterator

import msgspec

Scalar = bool | float | str | None

OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Node(msgspec.Struct, frozen=True, cache_hash=True):
    def __str__(self) -> str:
        from redraft.rules.printer import to_text

        return to_text(self)


class Operand(Node, frozen=True):
    """Something that has a value: a number, text, a Boolean, or nothing."""


class Field(Operand, frozen=True):
    name: str


class Literal(Operand, frozen=True):
    value: Scalar


class Arithmetic(Operand, frozen=True):
    left: Operand
    op: str  # + - * / %
    right: Operand


class Call(Operand, frozen=True):
    function: str  # abs, coalesce, length, lower, nullif, upper, or "-"
    arguments: tuple[Operand, ...]


class Rule(Node, frozen=True):
    """Something that is true, false or unknown of a record."""


class Constant(Rule, frozen=True):
    value: bool


class Flag(Rule, frozen=True):
    """A bare name, which means `== true`."""

    subject: Operand


class Compare(Rule, frozen=True):
    """The subject is never a literal: the parser turns `5 < x` round."""

    subject: Operand
    op: str  # a key of OPPOSITE
    other: Operand


class In(Rule, frozen=True):
    subject: Operand
    values: tuple[Scalar, ...]
    negated: bool = False


class Between(Rule, frozen=True):
    subject: Operand
    low: Operand
    high: Operand
    negated: bool = False


class IsNull(Rule, frozen=True):
    subject: Operand
    negated: bool = False


class Match(Rule, frozen=True):
    """In the pattern of `like` and `ilike`, a backslash makes the next character plain."""

    subject: Operand
    op: str  # starts with, ends with, contains, like, ilike
    pattern: str

    def like(self) -> str:
        """The same test as a pattern for `like`."""
        if self.op.endswith("like"):
            return self.pattern
        plain = self.pattern.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
        return "%" * (self.op != "starts with") + plain + "%" * (self.op != "ends with")


class Is(Rule, frozen=True):
    """`is true` and its kin, which are never unknown."""

    part: Rule
    value: bool
    negated: bool = False


class Not(Rule, frozen=True):
    part: Rule


class And(Rule, frozen=True):
    """Two parts or more, none of them an `And`. Build one with `all_of`."""

    parts: tuple[Rule, ...]


class Or(Rule, frozen=True):
    """Two parts or more, none of them an `Or`. Build one with `any_of`."""

    parts: tuple[Rule, ...]


TRUE = Constant(True)
FALSE = Constant(False)


def all_of(parts: Iterable[Rule]) -> Rule:
    """The conjunction of any number of rules."""
    return _join(And, parts, TRUE)


def any_of(parts: Iterable[Rule]) -> Rule:
    """The disjunction of any number of rules."""
    return _join(Or, parts, FALSE)


def _join(kind: type[And | Or], parts: Iterable[Rule], empty: Rule) -> Rule:
    flat = [inner for part in parts for inner in (part.parts if isinstance(part, kind) else [part])]
    return kind(tuple(flat)) if len(flat) > 1 else flat[0] if flat else empty


def compare(field: str, op: str, value: bool | float | str) -> Compare:
    """The commonest condition.

    >>> print(compare("amount", ">", 500))
    amount > 500
    """
    return Compare(Field(field), op, Literal(value))


def children(node: Node) -> list[Node]:
    members = msgspec.structs.astuple(node)
    items = (item for member in members for item in (member if isinstance(member, tuple) else [member]))
    return [item for item in items if isinstance(item, Node)]


def walk(node: Node) -> Iterator[Node]:
    """A node and everything under it, in the order written."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(children(node))
