"""The fields that a rule reads."""

from collections.abc import Iterable, Iterator

from redraft.errors import RedraftError, suggestion
from redraft.rules import tree as t
from redraft.rules.spelling import visible, write_name, write_text

# The functions that always give a number
NUMERIC = "abs", "-", "length", "digits", "capitals", "punctuation", "hour", "weekday", "seconds"


def fields(rule: t.Node) -> list[str]:
    """Each field of a record that it reads, once, in the order written."""
    return list(dict.fromkeys(node.name for node in t.walk(rule) if type(node) is t.Field))


def windows(rule: t.Node) -> list[t.Window]:
    return list(dict.fromkeys(node for node in t.walk(rule) if isinstance(node, t.Window)))


def variables(rule: t.Node) -> list[str]:
    """The names of its fields and its windows."""
    return [*fields(rule), *(window.name for window in windows(rule))]


def numeric_fields(rule: t.Rule) -> list[str]:
    """The fields that the rule does arithmetic on, or orders against a number."""
    numeric = {name for node in t.walk(rule) for part in _numeric_parts(node) for name in _sources(part)}
    return [name for name in fields(rule) if name in numeric]


def check_fields(rule: t.Rule, known: Iterable[str]) -> None:
    """Raise a RedraftError if the rule reads a field that is not among `known`."""
    names = dict.fromkeys(known)
    folded = {name.casefold(): name for name in names}
    problems = []
    holders = {
        name[:at] for name in names for at, mark in enumerate(name) if mark == "."
    }  # lists and objects
    for name in [name for name in fields(rule) if name not in names and name not in holders][:5]:
        same = folded.get(name.casefold()) or folded.get(name.casefold().partition(".")[2])
        whole = next((other for other in names if name in other.split("-")), None)
        if whole and not same:  # its hyphens were read as minus signs
            raise RedraftError(f"{_lacks(name)} A name with a hyphen goes in backticks: {write_name(whole)}.")
        problems.append(_lacks(name) + suggestion(same or name, names))
    if problems:
        raise RedraftError(visible(" ".join(problems)))


def _lacks(name: str) -> str:
    return f"The rule uses the field {write_text(name)}, which the data lacks."


def _numeric_parts(node: t.Node) -> list[t.Node]:
    match node:
        case t.Window(function="sum" | "mean" | "min" | "max", subject=t.Operand() as subject):
            return [subject]
        case t.Arithmetic() | t.Call("abs" | "-"):
            return t.children(node)
        case t.Compare(op="<" | "<=" | ">" | ">=") | t.Between() if any(map(_is_number, t.children(node))):
            return t.children(node)
    return []


def _is_number(node: t.Node) -> bool:
    if isinstance(node, t.Literal):
        return not isinstance(node.value, str)
    return isinstance(node, t.Arithmetic | t.Window) or getattr(node, "function", "") in NUMERIC


def _sources(node: t.Node) -> Iterator[str]:
    """The fields whose values can come out of `node` unchanged."""
    match node:
        case t.Field(name):
            yield name
        case t.Call("coalesce", arguments):
            for argument in arguments:
                yield from _sources(argument)
        case t.Call("nullif", (first, second)) if _is_number(second):
            yield from _sources(first)
