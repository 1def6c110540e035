"""Writes reference/commands.md from the commands' own help. Run it after changing a command."""

from collections import Counter
from collections.abc import Iterator
from inspect import Parameter
from pathlib import Path
from typing import Literal, get_args, get_origin

from cyclopts import App
from cyclopts.argument import Argument

from redraftd.cli import application

PAGE = Path(__file__).parent / "reference/commands.md"
INTRODUCTION = """\
<!-- Written by docs/commands.py. To change it, edit the commands' help and run that. -->
# Commands

`redraft COMMAND --help` prints the same. In a clone, `./run` stands for `redraft`.
Options that several commands take are described once, [at the end](#common-options).
"""
COMMON = 3  # an option that this many commands have, in the same words, is described once

Row = tuple[str, str]  # an option, and its meaning


def commands(app: App, path: str = "redraft") -> Iterator[tuple[str, App]]:
    for name in app:
        if not name.startswith("-"):
            if app[name].default_command:
                yield f"{path} {name}", app[name]
            yield from commands(app[name], f"{path} {name}")


def row(argument: Argument) -> Row:
    name, default = argument.name, argument.field_info.default
    if argument.field_info.is_positional and argument.required:
        name = name.lstrip("-").upper()
    meaning = " ".join((argument.parameter.help or "").split()).replace("|", r"\|")
    if get_origin(argument.hint) is Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(argument.hint))}."
    if argument.required and name.startswith("-"):
        meaning += " Required."
    elif default and default not in (Parameter.empty, True):
        meaning += f" The default is `{default}`."
    return f"`{name}`", meaning


def table(rows: list[Row]) -> str:
    return "| Option | Meaning |\n|---|---|\n" + "".join(f"| {name} | {text} |\n" for name, text in rows)


def render() -> str:
    found = dict(commands(application()))
    options = {
        name: [row(one) for one in app.assemble_argument_collection(parse_docstring=True) if one.show]
        for name, app in found.items()
    }
    uses = Counter(one for rows in options.values() for one in rows)
    common: dict[str, str] = {}
    for (name, meaning), count in uses.most_common():
        if count >= COMMON:
            common.setdefault(name, meaning)
    index = (f"[{name.removeprefix('redraft ')}](#{name.replace(' ', '-')})" for name in found)
    parts = [INTRODUCTION, ",\n".join(index) + "\n"]
    for name, rows in options.items():
        own = [one for one in rows if one not in common.items()]
        others = ", ".join(one[0] for one in rows if one not in own)
        summary = found[name].help.splitlines()[0]
        parts.append(f"## {name}\n\n{summary}{others and f' Common options: {others}.'}\n")
        if own:
            parts.append(table(own))
    return "\n".join([*parts, "## Common options\n", table(sorted(common.items()))])


if __name__ == "__main__":
    PAGE.write_text(render())
