"""The syntax tree and its text. Nodes are immutable and hashable, and `str` prints them."""

from collections.abc import Iterable, Iterator

import msgspec

from redraft.rules.spelling import DERIVED, write_duration, write_name, write_number, write_text

Scalar = bool | float | str | None

OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Node(msgspec.Struct, frozen=True, cache_hash=True):
    def __str__(self) -> str:
        return Printer().show(self)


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
    """The arguments of `seconds` are the two times that it subtracts."""

    function: str  # one of the parser's FUNCTIONS but mod and ifnull, or "-"
    arguments: tuple[Operand, ...]


class Rule(Node, frozen=True):
    """Something that is true, false or unknown of a record."""


class Window(Field, frozen=True):
    """An aggregate over earlier records. `redraft.history` adds it to each record as a derived field.

    Build one with `window`. Stored models know it by its name, so that spelling cannot change.
    """

    function: str
    subject: Operand | None
    keys: tuple[Field, ...]
    within: str | None  # a duration; only `since` does without
    where: Rule | None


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
    op: str  # starts with, ends with, contains, like, ilike, matches
    pattern: str

    def like(self) -> str:
        """The same test as a pattern for `like`. There is none for `matches`."""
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


def window(
    function: str,
    subject: Operand | None,
    keys: tuple[Field, ...],
    within: str | None,
    where: Rule | None = None,
) -> Window:
    """
    >>> print(window("sum", Field("amount"), (Field("card"),), "24h"))
    sum(amount by card within 24h)
    """
    parts = (
        subject,
        f"by {', '.join(map(str, keys))}",
        within and f"within {within}",
        where and f"where {where}",
    )
    name = f"{DERIVED}{function}({' '.join(str(part) for part in parts if part)})"
    return Window(name, function, subject, keys, within, where)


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


# How tightly each form binds.
OR, AND, NOT, TEST, SUM, PRODUCT, SIGN, ATOM = range(8)


class Printer:
    """Writes Redraft's spelling. A dialect overrides the parts that differ."""

    def word(self, word: str) -> str:
        return word

    def scalar(self, value: Scalar) -> str:
        if value is None or isinstance(value, bool):
            return self.word({None: "null", True: "true", False: "false"}[value])
        return write_text(value) if isinstance(value, str) else write_number(value)

    def listed(self, items: str) -> str:
        return f"[{items}]"

    def show(self, node: Node, tightest: int = OR) -> str:
        text, binds = self.form(node)
        return text if binds >= tightest else f"({text})"

    def test(self, subject: Node, words: str, *rest: str) -> tuple[str, int]:
        return " ".join([self.show(subject, SUM), self.word(words), *rest]), TEST

    def form(self, node: Node) -> tuple[str, int]:
        """A node's text, and how tightly it binds."""
        no = "not " * getattr(node, "negated", False)
        match node:
            case Field(name):
                return write_name(name), ATOM
            case Literal(value) | Constant(value):
                text = self.scalar(value)
                return text, SIGN if text[0] == "-" else ATOM
            case Arithmetic(left, op, right):
                binds = SUM if op in "+-" else PRODUCT
                return f"{self.show(left, binds)} {op} {self.show(right, binds + 1)}", binds
            case Call("-", (operand,)):
                return f"-{self.show(operand, ATOM)}", SIGN
            case Call("seconds", (later, earlier)):
                return f"seconds({self.show(Arithmetic(later, '-', earlier))})", ATOM
            case Call(function, arguments):
                return f"{self.word(function)}({', '.join(map(self.show, arguments))})", ATOM
            case Flag(subject):
                return self.form(subject)
            case Compare() | Between() if (short := self.with_durations(node)) is not None:
                return short, TEST
            case Compare(subject, op, other):
                return self.test(subject, op, self.show(other))
            case In(subject, values):
                return self.test(subject, f"{no}in", self.listed(", ".join(map(self.scalar, values))))
            case Between(subject, low, high):
                return self.test(subject, f"{no}between", self.show(low), self.word("and"), self.show(high))
            case IsNull(subject):
                return self.test(subject, f"is {no}null")
            case Is(part, value):
                return self.test(part, f"is {no}{str(value).lower()}")
            case Match():
                return self.match(node, "")
            case Not(Match(op="like" | "ilike") as part):
                return self.match(part, "not ")
            case Not(part):
                return f"{self.word('not')} {self.show(part, ATOM)}", NOT
            case And(parts):
                return self.word(" and ").join([self.show(part, NOT) for part in parts]), AND
            case Or(parts):
                return self.word(" or ").join([self.show(part, AND) for part in parts]), OR
        raise TypeError(type(node))

    def with_durations(self, node: Compare | Between) -> str | None:
        """`seconds(a - b) < 600` as `a - b < 10m`, if its numbers can be written so."""
        match node.subject:
            case Call("seconds", (later, earlier)):
                subject = self.show(Arithmetic(later, "-", earlier))
            case Call("abs", (Call("seconds", (later, earlier)),)):
                subject = f"abs({self.show(Arithmetic(later, '-', earlier))})"
            case _:
                return None
        ends = [write_duration(getattr(end, "value", None)) for end in children(node)[1:]]
        op = node.op if isinstance(node, Compare) else "not " * node.negated + "between"
        return f"{subject} {op} {' and '.join(ends)}" if all(ends) else None

    def match(self, node: Match, no: str) -> tuple[str, int]:
        return self.test(node.subject, no + node.op, self.scalar(node.pattern))
