"""The engine's terms, in the words of a rule's owner."""

from typing import Any, NamedTuple

import msgspec

SHOWN_FIELDS, SHOWN_CHARACTERS = 8, 80  # which keep an example to a few lines


class Concern(NamedTuple):
    name: str
    tone: str
    meaning: str


CONCERNS = {
    "set_aside": Concern(
        "Model failed",
        "error",
        "A model hit an error and is not being run. If it is the main one, the original rule decides. "
        "Tell whoever runs Redraft, or roll back.",
    ),
    "fallback": Concern(
        "Back on the original rule",
        "error",
        "Redraft stopped trusting what it learned here, so the original rule decides until it does better. "
        "Check whether the labels are right.",
    ),
    "worse": Concern(
        "Doing worse",
        "error",
        "Redraft is doing clearly worse than the original rule would. Check the labels, or roll back.",
    ),
    "misfit": Concern(
        "Rule does not fit the data",
        "warning",
        "The rule uses a field that does not arrive, or whose values it cannot use.",
    ),
    "labels_stopped": Concern(
        "Labels stopped", "warning", "Labels have stopped coming, so nothing more is being learned."
    ),
    "paused": Concern(
        "Learning paused",
        "warning",
        "Redraft is short of memory, so this tenant gets verdicts but learns nothing. "
        "Tell whoever runs Redraft.",
    ),
    "pending": Concern("Revision to review", "review", "A change to the rule is waiting for a decision."),
}

COMMANDS = {
    "approve": "Revision approved",
    "reject": "Revision rejected",
    "set-rule": "Rule replaced",
    "rollback": "Rolled back",
    "reset": "Started afresh",
    "freeze": "Learning stopped",
    "unfreeze": "Learning resumed",
    "retry": "Model restarted",
    "import": "Imported from a file",
    "configure": "Configuration changed",
    "fall-back": "Back on the original rule",
    "resume": "Redraft decides again",
}

BEFORE = {
    "set-rule": "Before the rule was replaced",
    "rollback": "Before a rollback",
    "reset": "Before a fresh start",
    "import": "Before an import",
    "configure": "Before the configuration changed",
}

DECIDERS = {
    "model": "Verdicts come from Redraft's model, which starts from this rule and may overrule it.",
    "rule": "Verdicts come from this rule.",
    "frozen": "Verdicts come from the original rule. What Redraft learns is only scored.",
}

OTHER_DECIDERS = {
    "model": "verdicts here come from Redraft's model, which may overrule it.",
    "frozen": "verdicts here come from the original rule.",
}

# By verdict and label.
OUTCOMES = {
    (True, True): "A new catch",
    (True, False): "A new false alarm",
    (False, True): "A catch lost",
    (False, False): "A false alarm avoided",
}

EXAMPLES = [
    ("Compare and combine", "amount > 500 and not verified or attempts >= 4"),
    ("Lists and ranges", 'country in ["DE", "FR"] and age between 18 and 25'),
    ("Text and gaps", 'email ends with ".example" or phone is null'),
    ("Recent history", "count(by card within 1h) > 5"),
    ("Named rules, one a line", "large: amount > 500\nmany tries: attempts >= 4"),
]


def fired(said: dict[str, Any]) -> bool:
    """Whether the rule in force did. Under a budget `revised` may be false although it did."""
    return bool(said.get("terms") or said.get("revised", said["baseline"]))


def because(said: dict[str, Any], decide: str) -> str:
    """What decided a prediction."""
    rule = f"The rule {'fired' if fired(said) else 'did not fire'}"
    if said["prediction"] is None:
        return "This kind of model gives no verdicts."
    if "forced" in said:
        return f"It meets the condition for records that are {said['forced']} flagged, whatever is learned."
    if said.get("held_back"):
        return "It would have been flagged, but the budget held it back for records that rank higher."
    if said.get("fallback"):
        return "The original rule decided, because Redraft's own verdicts were not trusted at the time."
    if decide == "frozen":
        return "The original rule decided, as this tenant is set up."
    if decide == "model" and said["prediction"] != said.get("model", said["prediction"]):
        return "It ranked high enough for a place in the budget, though the model would not have flagged it."
    if said["prediction"] == fired(said):
        return f"{rule} on it."
    fields = f", mainly because of {', '.join(said['overruled'])}" if said.get("overruled") else ""
    return f"{rule}, but Redraft's model overruled it{fields}."


def verdict(value: Any) -> str:
    """
    >>> [verdict(value) for value in (True, False, None, "spam")]
    ['Flagged', 'Not flagged', 'No verdict', 'spam']
    """
    if isinstance(value, bool):
        return "Flagged" if value else "Not flagged"
    return "No verdict" if value is None else str(value)


def label(value: Any) -> str:
    if isinstance(value, bool):
        return "Positive" if value else "Negative"
    return "Withdrawn" if value is None else str(value)


def values(features: dict[str, Any], rule: str) -> list[str]:
    """A glimpse of a record, the rule's fields first.

    >>> values({"items": 2, "amount": 900.0}, "amount > 500")
    ['amount = 900', 'items = 2']
    """
    names = sorted(features, key=lambda name: name not in rule)
    shown = [f"{name} = {spelt(features[name])}" for name in names[:SHOWN_FIELDS]]
    shown = [text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…" for text in shown]
    return shown + [f"and {len(names) - SHOWN_FIELDS:,} more"] * (len(names) > SHOWN_FIELDS)


def spelt(value: Any) -> str:
    """A field's value, as a rule would have it."""
    return "missing" if value is None else msgspec.json.encode(value).decode().removesuffix(".0")
