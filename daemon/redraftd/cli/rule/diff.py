"""`redraft rule diff`."""

from rich.console import Console

from redraft import pdnf, rules
from redraft.rules import diff as structure
from redraft.rules.spelling import DERIVED
from redraft.rules.tree import Scalar
from redraft.rules.witness import Witness, only_in
from redraftd.backtest.screen import coloured
from redraftd.cli.rule.shared import JsonFlag, RuleText, to_json
from redraftd.wording import counted


def diff(old: RuleText, new: RuleText, *, json: JsonFlag = False) -> None:
    """Show the edits between two rules, and a record on which they differ.

    Parameters
    ----------
    old
        The rule as it was.
    new
        The rule as it is to be.
    """
    before, after = rules.parse(old), rules.parse(new)
    changes = structure.diff(before, after)
    distance = _distance(before, after)
    sides = {"old": only_in(before, after), "new": only_in(after, before)}
    differ = any(side.record is not None for side in sides.values())
    limit = next((side.limit for side in sides.values() if side.limit), None)
    if json:
        report = {"old": str(before), "new": str(after), "edits": structure.describe(changes)}
        equivalent = False if differ else None if limit else True
        records = {f"only_{name}": _shown(side) for name, side in sides.items()}
        print(to_json(report | {"distance": distance, "equivalent": equivalent, **records, "limit": limit}))
        return
    Console().print(coloured(changes))
    print()
    print(f"Revision distance: {'too large to work out' if distance is None else counted(distance, 'edit')}.")
    if differ or limit:
        print(*(_sentence(name, side) for name, side in sides.items()), sep="\n")
    else:
        print("The rules fire on the same records.")


def _distance(before: rules.Rule, after: rules.Rule) -> int | None:
    variables = pdnf.Variables.of(before, after)
    old, new = variables.dnf(before), variables.dnf(after)
    return pdnf.distance(old, new) if len(old.terms) * len(new.terms) <= structure.MAX_PAIRS else None


def _shown(side: Witness) -> dict[str, Scalar] | None:
    """Its record, with each window under its text."""
    return side.record and {name.removeprefix(DERIVED): value for name, value in side.record.items()}


def _sentence(name: str, side: Witness) -> str:
    if side.record is not None:
        return f"Only the {name} rule fires on {to_json(_shown(side))}"
    if side.limit:
        return f"No record was found on which only the {name} rule fires. The search ran into {side.limit}."
    return f"The {name} rule never fires alone."
