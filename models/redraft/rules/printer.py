"""The syntax tree to text, in Redraft's spelling or as SQL."""

from itertools import count

from redraft.errors import RedraftError
from redraft.rules import tree as t
from redraft.rules.spelling import write_name, write_number, write_text

# How tightly each form binds.
OR, AND, NOT, TEST, SUM, PRODUCT, SIGN, ATOM = range(8)


def to_text(node: t.Node) -> str:
    return _Printer().show(node)


def to_sql(rule: t.Rule) -> str:
    """A standard SQL condition, to follow WHERE.

    >>> print(to_sql(t.compare("last name", "!=", "O'Hara")))
    "last name" <> 'O''Hara'
    """
    sql = _SqlPrinter().show(rule)
    if "\0" in sql:
        raise RedraftError("The rule holds a NUL character, which SQL cannot quote.")
    return sql


class _Printer:
    def word(self, word: str) -> str:
        return word

    def scalar(self, value: t.Scalar) -> str:
        if value is None or isinstance(value, bool):
            return self.word({None: "null", True: "true", False: "false"}[value])
        return write_text(value) if isinstance(value, str) else write_number(value)

    def listed(self, items: str) -> str:
        return f"[{items}]"

    def show(self, node: t.Node, tightest: int = OR) -> str:
        text, binds = self.form(node)
        return text if binds >= tightest else f"({text})"

    def test(self, subject: t.Node, words: str, *rest: str) -> tuple[str, int]:
        return " ".join([self.show(subject, SUM), self.word(words), *rest]), TEST

    def form(self, node: t.Node) -> tuple[str, int]:
        """A node's text, and how tightly it binds."""
        no = "not " * getattr(node, "negated", False)
        match node:
            case t.Field(name):
                return write_name(name), ATOM
            case t.Literal(value) | t.Constant(value):
                text = self.scalar(value)
                return text, SIGN if text[0] == "-" else ATOM
            case t.Arithmetic(left, op, right):
                binds = SUM if op in "+-" else PRODUCT
                return f"{self.show(left, binds)} {op} {self.show(right, binds + 1)}", binds
            case t.Call("-", (operand,)):
                return f"-{self.show(operand, ATOM)}", SIGN
            case t.Call(function, arguments):
                return f"{self.word(function)}({', '.join(map(self.show, arguments))})", ATOM
            case t.Flag(subject):
                return self.form(subject)
            case t.Compare(subject, op, other):
                return self.test(subject, op, self.show(other))
            case t.In(subject, values):
                return self.test(subject, f"{no}in", self.listed(", ".join(map(self.scalar, values))))
            case t.Between(subject, low, high):
                return self.test(subject, f"{no}between", self.show(low), self.word("and"), self.show(high))
            case t.IsNull(subject):
                return self.test(subject, f"is {no}null")
            case t.Is(part, value):
                return self.test(part, f"is {no}{str(value).lower()}")
            case t.Match():
                return self.match(node, "")
            case t.Not(t.Match(op="like" | "ilike") as part):
                return self.match(part, "not ")
            case t.Not(part):
                return f"{self.word('not')} {self.show(part, ATOM)}", NOT
            case t.And(parts):
                return self.word(" and ").join([self.show(part, NOT) for part in parts]), AND
            case t.Or(parts):
                return self.word(" or ").join([self.show(part, AND) for part in parts]), OR
        raise TypeError(type(node))

    def match(self, node: t.Match, no: str) -> tuple[str, int]:
        return self.test(node.subject, no + node.op, self.scalar(node.pattern))


class _SqlPrinter(_Printer):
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
            case t.Field(name):
                return '"' + name.replace('"', '""') + '"', ATOM
            case t.Flag(subject):
                return self.test(subject, "==", "TRUE")
            case t.In(_, (), negated):
                return self.form(t.Constant(negated))
            # Many databases divide whole numbers without a fraction, and fail on a divisor of zero.
            case t.Arithmetic(left, "/", right):
                return f"{self.show(left, PRODUCT)} * 1.0 / {self.divisor(right)}", PRODUCT
            case t.Arithmetic(left, "%", right):
                return f"MOD({self.show(left)}, {self.divisor(right)})", ATOM
        return super().form(node)

    def divisor(self, node: t.Operand) -> str:
        safe = isinstance(node, t.Literal) and node.value
        return self.show(node if safe else t.Call("nullif", (node, t.Literal(0.0))))

    def match(self, node: t.Match, no: str) -> tuple[str, int]:
        subject, pattern = node.subject, node.like()
        if node.op == "ilike":
            subject, pattern = t.Call("lower", (subject,)), pattern.lower()
        if "\\" not in pattern:
            return self.test(subject, f"{no}like", self.scalar(pattern))
        # "!" is the escape because a backslash means more in some databases' strings.
        pieces = (piece.replace("!", "!!").replace("\\", "!") for piece in pattern.split("\\\\"))
        return self.test(subject, f"{no}like", self.scalar("\\".join(pieces)), "ESCAPE '!'")
