"""`redraft rule`: tools for a rule's author. None needs a broker."""

from cyclopts import App

rule = App(name="rule", help="Check, compare and convert rules.", help_format="plaintext")

for name, summary in {
    "check": "Find faults and needless parts in a rule, and its mistake bound.",
    "diff": "Show the edits between two rules, and a record on which they differ.",
    "convert": "Print a rule as SQL, a DNF, a k-PDNF or a decision list.",
    "variables": "Draft model.variables from a sample of records.",
}.items():
    rule.command(f"{__name__}.{name}:{name}", name=name, help=summary)
