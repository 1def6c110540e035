"""What the configured models say about how their input is to be read."""

import re

from redraft import kinds
from redraft.rules import parse, tree
from redraftd.config import Config

_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?")


def is_binary(config: Config) -> bool:
    model = config.setup().learners["model"]
    kind = kinds.find(model.kind)
    return model.rule is not None or not (kind.many_classes or kind.answer)


def dated_fields(config: Config) -> set[str]:
    """The fields that some rule of the configuration compares with a date."""
    return {
        node.subject.name
        for text in filter(_DATE.search, config.rules())
        for node in tree.walk(parse(text))
        if isinstance(node, tree.Compare | tree.Between | tree.In) and isinstance(node.subject, tree.Field)
        if any(isinstance(value, str) and _DATE.match(value) for value in _literals(node))
    }


def _literals(node: tree.Rule) -> tuple[tree.Scalar, ...]:
    if isinstance(node, tree.In):
        return node.values
    return tuple(child.value for child in tree.children(node) if isinstance(child, tree.Literal))
