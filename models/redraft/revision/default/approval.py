"""A tenant's revisions by number: the one in force, the one that waits, and those that were turned down."""

from redraft.compiled import Array
from redraft.pool import Defers
from redraft.revision.default.search import rejections
from redraft.revision.default.state.rule import Conditions
from redraft.revision.default.storage.buffer import Buffer


def waits(buffer: Buffer) -> bool:
    rule = buffer.state("rule")
    return bool(rule["drafted"] > max(rule["revision"], buffer.state("rejections")["revision"]))


def defers(buffer: Buffer) -> tuple[Defers, Defers]:
    """Of the rule in force, and of the newest revision."""
    rule = buffer.state("rule")
    return _defers(rule["defers"], rule["revision"]), _defers(rule["proposed_defers"], rule["drafted"])


def _defers(sides: Array, revision: int) -> Defers:
    return bool(sides[0] or not revision), bool(sides[1] or not revision)


def last_number(buffer: Buffer) -> int:
    return int(max(buffer.state("rule")["drafted"], buffer.state("rejections")["revision"]))


def number_after(buffer: Buffer, number: int) -> None:
    rule, spent = buffer.state("rule"), buffer.state("rejections")
    if waits(buffer):
        rule["drafted"] = max(rule["drafted"], number + 1)
    spent["revision"] = max(spent["revision"], number)


def withdraw(buffer: Buffer, expert: Conditions) -> None:
    """Put the expert's rule back into force."""
    rule = buffer.state("rule")
    rule["in_force_size"], rule["revision"] = len(expert), 0
    buffer.state("rejections")["revision"] = 0
    buffer.in_force()[:] = expert


def rejected(old: Buffer, revision: int, has_edits: bool) -> Buffer:
    """A copy in which the waiting revision is turned down. It `has_edits` if it changes the rule's text."""
    learned, earlier = int(old.state("stream")["learned"]), old.part("rejections.rejected")
    has_lapsed = learned >= old.state("rejections")["until"]
    edits = rejections.with_edits(earlier[:0] if has_lapsed else earlier, old.in_force(), old.proposed())
    buffer = old.resized(old.capacity._replace(rejected=len(edits)))
    buffer.part("rejections.rejected")[:] = edits
    state, rule, trial = map(buffer.state, ("rejections", "rule", "trial"))
    state["revision"], state["until"] = revision, learned + max(learned, rejections.LEAST_LABELS)
    for name in "draft", "proposed", "steady":  # the search starts again from the rule in force
        rule[f"{name}_size"] = rule["in_force_size"]
        buffer.part(f"rule.{name}")[:] = buffer.part("rule.in_force")
    in_force, _ = defers(buffer)
    if not has_edits:  # so what was rejected is that the other rule gets the last word
        buffer.state("shared_rule")["barred_until"][rule["proposed_defers"] != in_force] = state["until"]
    rule["proposed_defers"] = in_force
    trial["edits"] = trial["lead"] = trial["squares"] = 0
    return buffer
