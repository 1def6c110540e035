"""A backtest's result on a terminal."""

import sys

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from redraft.rules import FALSE, parse
from redraft.rules.diff import TermChange, diff, lines
from redraft.rules.spelling import visible
from redraftd.backtest.summary import Result, Summary
from redraftd.config.file import dump_rules
from redraftd.wording import counted

TENANTS = 10
_STYLES = {"added": "green", "removed": "red", "note": "dim"}


def show(summary: Summary) -> None:
    Console(width=None if sys.stdout.isatty() else 100).print(screen(summary), crop=False)


def screen(summary: Summary) -> Group:
    parts: list[RenderableType] = [Text.assemble((visible(summary.file), "bold"), ": ", summary.counts())]
    parts += [Text(visible(note), "dim") for note in summary.notes]
    parts += ["", Text(summary.headline(), "bold")]
    if summary.total.scores:
        parts += ["", table(summary.score_table())]
    if len(summary.total.scorecards) > 1 or summary.total.rules:
        parts += ["", Text("Scorecards", "bold"), table(summary.scorecard_table())]
    if summary.total.scores and len(summary.tenants) > 1:
        parts += ["", Text(summary.tenant_title(TENANTS), "bold"), table(summary.tenant_table(TENANTS))]
        if len(summary.tenants) > TENANTS:
            parts.append(Text(f"and {len(summary.tenants) - TENANTS:,} more, which --json lists", "dim"))
    for tenant, result in summary.most_changed(TENANTS).items():
        is_shared = summary.total.shared and not result.revisions and result.rule == summary.total.rule
        if result.rule is not None and not is_shared:
            parts += ["", Text(visible(rule_title(tenant, result, summary)), "bold")]
            parts.append(Padding(coloured(changes(result.original_rule, result.rule)), (0, 1), expand=False))
    if summary.total.rule and summary.total.rule != summary.total.original_rule:
        lines = dump_rules(summary.total.rules) if summary.total.rules else [summary.total.rule]
        parts += [
            "",
            Text("The shared rule" if summary.total.shared else "The revised rule", "bold"),
            Text("\n".join(lines), no_wrap=True, overflow="ignore"),
        ]
    if summary.warnings:
        parts += [
            "",
            *(Text.assemble(("Warning: ", "bold yellow"), visible(text)) for text in summary.warnings),
        ]
    return Group(*parts)


def rule_title(tenant: str, result: Result, summary: Summary) -> str:
    whose = f"The rule of {tenant}" if len(summary.tenants) > 1 else "The rule"
    if result.revisions:
        return f"{whose}, after {counted(result.revisions, 'revision')}"
    return f"{whose}, unchanged" if result.rule == result.original_rule else f"{whose}, as it ended"


def changes(old: str | None, new: str) -> list[TermChange]:
    return diff(parse(old) if old else FALSE, parse(new))


def coloured(terms: list[TermChange]) -> Table:
    """The marks and the notes say what the colours do, for output that has none."""
    grid = Table.grid()
    grid.add_column()
    grid.add_column(overflow="fold")
    for line in lines(terms):
        style = _STYLES.get(line.status, "")
        text = Text.assemble(*((piece, "bold" * differs) for piece, differs in line.pieces), style=style)
        grid.add_row(Text(line.mark[:2], style), Padding(text, (0, 0, 0, len(line.mark) - 2)))
    if not terms:
        grid.add_row("  ", "false")
    return grid


def table(rows: list[list[str]]) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", collapse_padding=True)
    for number, name in enumerate(rows[0]):
        drawn.add_column(Text(visible(name)), justify="right" if number else "left", overflow="fold")
    for row in rows[1:]:
        drawn.add_row(*(Text(visible(cell)) for cell in row))
    return drawn
