"""A backtest's result as one HTML page, which has no scripts and loads nothing."""

import html
from importlib.resources import files
from itertools import count, cycle

from redraft.rules import sql_of
from redraft.rules.diff import lines
from redraft.rules.spelling import visible
from redraftd.backtest.screen import changes, rule_title
from redraftd.backtest.summary import FROZEN, REVISED, Result, Summary, title

TENANTS = 50
_COLOURS = ["#d55e00", "#2f7fe0", "#009e73", "#cc79a7", "#e0a100", "#56b4e9"]
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 860, 12, 300


def page(summary: Summary) -> str:
    parts = [
        f'<p class="faint">Backtest of {escape(summary.file)}: {summary.counts()}</p>',
        f"<h1>{summary.headline()}</h1>",
        *(f'<p class="faint">{escape(note)}</p>' for note in summary.notes),
        *(f'<p class="warning">{escape(warning)}</p>' for warning in summary.warnings),
    ]
    if summary.total.scores:
        parts += [_table(summary.score_table()), "<h2>Mistakes so far</h2>", _chart(summary)]
        parts.append('<p class="faint">Each record was predicted before its label was learned.</p>')
    if summary.total.scores and len(summary.tenants) > 1:
        shown = f" (the {TENANTS} busiest)" * (len(summary.tenants) > TENANTS)
        parts += [f"<h2>Mistakes by tenant{shown}</h2>", _table(summary.tenant_table(TENANTS))]
    parts += [_rule(tenant, result, summary) for tenant, result in summary.busiest(TENANTS).items()]
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    body = "\n".join(parts)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Backtest of {escape(summary.file)}</title>
<style>{style}</style>
{body}
</html>
"""


def escape(text: str) -> str:
    return html.escape("\n".join(map(visible, text.split("\n"))))


def _table(rows: list[list[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    return f'<div class="table"><table>{"".join(lines)}</table></div>'


def _rule(tenant: str, result: Result, summary: Summary) -> str:
    if result.rule is None:
        return ""
    terms = changes(result.original_rule, result.rule)
    tags = {"added": "<ins>{}</ins>", "removed": "<del>{}</del>"}
    text = (
        "\n".join(tags.get(line.status, "{}").format(escape(str(line))) for line in lines(terms)) or "false"
    )
    parts = [f"<h2>{escape(rule_title(tenant, result, summary))}</h2><pre>{text}</pre>"]
    parts.append(
        f"<details><summary>As rule text and as SQL</summary><pre>{escape(result.rule)}</pre>"
        f"<pre>{escape(sql_of(result.rule) or '')}</pre></details>"
    )
    if edits := summary.edits.get(tenant):
        items = "".join(
            f'<li value="{edit.revision}">{escape("; ".join(edit.changes))} <span class="faint">'
            f"(of {edit.evidence:,} remembered records, it fixes {edit.fixes:,} and breaks {edit.causes:,})"
            "</span></li>"
            for edit in edits
        )
        opened = " open" * (len(summary.tenants) == 1)
        parts.append(f"<details{opened}><summary>The revisions</summary><ol>{items}</ol></details>")
    return "".join(parts)


def _chart(summary: Summary) -> str:
    across, up = summary.marks[-1], _ticks(max(curve[-1] for curve in summary.curves.values()))

    def x(labelled: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * labelled / across, 1)

    def y(mistakes: int) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * mistakes / up[-1], 1)

    shapes = [
        f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y(tick)}" y2="{y(tick)}"/>'
        f'<text x="{_LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{tick:,}</text>'
        for tick in up
    ]
    labels = [(x(tick), 20, f"{tick:,}") for tick in _ticks(across) if tick <= across]
    for at, down, text in [*labels, ((_LEFT + _RIGHT) / 2, 42, "labelled records")]:
        shapes.append(f'<text x="{at}" y="{_BOTTOM + down}" text-anchor="middle">{text}</text>')
    colours, legend = cycle(_COLOURS), []
    for name, curve in summary.curves.items():
        colour = "#8a929e" if name == FROZEN else next(colours)
        points = " ".join(
            f"{x(mark)},{y(mistakes)}" for mark, mistakes in zip(summary.marks, curve, strict=True)
        )
        dashes = "none" if name in (FROZEN, REVISED) else "9 6"  # so that equal curves both show
        shapes.append(f'<polyline stroke="{colour}" stroke-dasharray="{dashes}" points="{points}"/>')
        legend.append(f'<span><b style="color:{colour}">━</b> {escape(title(name))}: {curve[-1]:,}</span>')
    return (
        f'<p class="legend">{" ".join(legend)}</p><svg viewBox="0 0 900 {_BOTTOM + 50}" role="img" '
        f'aria-label="Mistakes against labelled records">{"".join(shapes)}</svg>'
    )


def _ticks(most: int) -> range:
    """Round numbers from 0 to at least `most`."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if 6 * step >= most)
    return range(0, max(most, 1) + step, step)
