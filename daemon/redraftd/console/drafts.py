"""The editor's text: one rule, or named rules that each start a line with `name:`."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from redraft.rules import parse
from redraft.rules.spelling import write_text
from redraft.rules.syntax import RuleError
from redraft.rules.tree import Or

_PLAIN_NAME = r"\w(?:[\w ./-]*\w)?"
# No rule has a colon outside its quotes and comments, so no rule is mistaken for a name.
_NAME = re.compile(rf'^[ \t]*({_PLAIN_NAME}|"(?:[^"\\\n]|\\.)*")[ \t]*:(?!:)', re.MULTILINE)


@dataclass
class Fault(Exception):
    problem: str
    text: str
    at: int | None = None  # the character at fault

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.at) + 1

    @property
    def pieces(self) -> tuple[str, str, str]:
        """That line: what comes before the word at fault, the word, and the rest."""
        rest = self.text[self.at :].partition("\n")[0]
        word = re.match(r"\w+|.?", rest)
        assert word
        return self.text[: self.at].rpartition("\n")[2][-200:], word[0], rest[word.end() :][:200]


def written(rule: str | Mapping[str, str] | None) -> str:
    """With a line for each name, or for each side of a plain rule's "or"."""
    if isinstance(rule, Mapping):
        return "\n".join(
            f"{name if re.fullmatch(_PLAIN_NAME, name) else write_text(name)}: {text}"
            for name, text in rule.items()
        )
    parsed = parse(rule or "false", stored=True)
    return "\nor ".join(map(str, parsed.parts if isinstance(parsed, Or) else [parsed]))


def read(text: str) -> str | dict[str, str]:
    """
    >>> read("large: amount > 500.0\\n  and not verified\\nmany tries: attempts >= 4")
    {'large': 'amount > 500 and not verified', 'many tries': 'attempts >= 4'}
    """
    names = list(_NAME.finditer(text))
    if not names or text[: names[0].start()].strip():
        return _condition(text, 0, len(text))
    rules = {}
    for found, end in zip(names, [*(one.start() for one in names[1:]), len(text)], strict=True):
        name = found[1]
        with suppress(ValueError):
            name = json.loads(name) if name.startswith('"') else name
        if name in rules:
            raise Fault("Two rules have this name.", text, found.start(1))
        if (name, found) != ("rule", names[0]) or text[found.end() : end].strip():  # a pasted YAML key
            rules[name] = _condition(text, found.end(), end)
    return rules


def _condition(text: str, start: int, end: int) -> str:
    try:
        return str(parse(text[start:end]))
    except RuleError as error:
        raise Fault(error.problem[:1].upper() + error.problem[1:], text, start + error.at) from None
