"""The search: try each small edit of the draft on the exemplars, and make the most profitable."""

from redraft.compiled import Struct, inner, separate
from redraft.revision.default.ensemble import members
from redraft.revision.default.ensemble.decision import doubted_of
from redraft.revision.default.search.budget import spend
from redraft.revision.default.search.conditions import (
    clause_end,
    count_cover,
    is_threshold,
    mark_term,
    term_end,
)
from redraft.revision.default.search.growing import NUMBER_BINS, complete, grow, run_of, tally
from redraft.revision.default.search.pricing import consider, could_pay, departure, set_prices
from redraft.revision.default.search.terms import conditions_of, copy_term, extract, insert, remove
from redraft.revision.default.search.thresholds import place_threshold, select, sort_rows
from redraft.revision.default.search.trial import note_edit, unnamed_term
from redraft.revision.default.state.fields import OTHER, fields_of
from redraft.revision.default.state.identifiers import categories_recur, is_whole
from redraft.revision.default.state.memory import codes_of, values_of
from redraft.revision.default.state.rule import (
    IS,
    IS_NOT,
    NUMBER_CODE,
    Conditions,
    draft_of,
    proposed_of,
    steady_of,
)

MAX_EDITS = 4  # in one revision, so that a person can review it; the search goes on at the next record
MAX_RESTART_EDITS = 12  # which bounds a restart to a few milliseconds; it too goes on at the next record
RESTART_MARGIN = 0.5  # conditions' worth by which a restart must win, so that a near tie changes nothing


@inner
def _link(tenant: Struct, conditions: Conditions) -> None:
    """Give the expert's conditions the numbers of their fields."""
    fields = fields_of(tenant)
    for place in range(len(conditions)):
        for number in range(len(fields) if conditions[place].field < 0 else 0):
            if fields[number].key == conditions[place].key and not fields[number].identifier:
                conditions[place].field = number
                fields[number].listed |= conditions[place].code == NUMBER_CODE


@inner
def _focus(tenant: Struct, search: Struct, expert: Conditions, name: int) -> None:
    """Make the term of this name, which the draft need not have, the one being edited."""
    extract(search.edited, draft_of(tenant), name)
    extract(search.original, expert, name)
    _link(tenant, conditions_of(search.original))
    mark_term(tenant, search, conditions_of(search.edited), -1)
    exists, current = search.edited.size > 0, 0.0
    for row in range(tenant.memory.size):
        search.held[row] = search.holds[row] & exists
        search.free[row] = search.cover[row] == search.held[row]
    for row in range(tenant.memory.size * exists):
        current += search.stake[row] * (search.held[row] & search.free[row])
    search.current = current
    search.effort += 30 + tenant.memory.size


@inner
def _widen_set(tenant: Struct, search: Struct, start: int, end: int) -> None:
    """Consider one more category or code for a clause that lists them."""
    head, extra = search.edited.conditions[start], search.surest
    field = fields_of(tenant)[head.field]
    coded = head.code == NUMBER_CODE
    if (
        not (coded or categories_recur(field))
        or field.length == 0
        or tenant.rule.draft_size == tenant.capacity.conditions
    ):
        return
    kept = 0
    for place in range(search.row_count):
        search.rows[kept] = search.rows[place]
        kept += search.held[search.rows[place]] == 0
    search.row_count = kept
    tally(tenant, search, head.field)
    best = 0.0
    values = values_of(tenant, head.field)
    place, count = 0, sort_rows(search, values, codes_of(tenant, head.field)) if coded else 0
    while place < count:
        number, first = values[search.order[place]], place
        place, positive, negative = run_of(search, values, first, count)
        if positive - negative > best and place - first > 1 and is_whole(number):
            best, extra.code, extra.value = positive - negative, NUMBER_CODE, number
    for level in range(1, field.levels + 1):
        gain = search.histogram[2 * (NUMBER_BINS + level)] - search.histogram[2 * (NUMBER_BINS + level) + 1]
        if gain > best:
            best, extra.code = gain, OTHER + level
    extra.field, extra.op = head.field, IS
    if best > 0 and could_pay(search, best, 1.0) and complete(tenant, search, extra):
        extra.alternative = True
        copy_term(search.trial, search.edited)
        insert(search.trial, end, extra)
        consider(tenant, search, search.trial)


@inner
def _edit_clause(tenant: Struct, search: Struct, start: int, end: int) -> None:
    edited, trial = search.edited, search.trial
    for place in range(start, end if edited.size > 1 else start):
        copy_term(trial, edited)
        remove(trial, place, place + 1)
        consider(tenant, search, trial)
    select(tenant, search, edited, start)
    if not could_pay(search, search.missed - search.current, 0.5):
        return
    head = edited.conditions[start]
    if head.field >= 0 and (head.op == IS or head.op == IS_NOT):
        _widen_set(tenant, search, start, end)
    for place in range(start, end):
        if edited.conditions[place].field >= 0 and is_threshold(edited.conditions[place]):
            copy_term(trial, edited)
            _select_for(tenant, search, start, end, place)
            if place_threshold(tenant, search, trial.conditions[place]):
                consider(tenant, search, trial)
    if end - start < edited.size:
        copy_term(trial, edited)
        remove(trial, start, end)
        grow(tenant, search, start)


@inner
def _select_for(tenant: Struct, search: Struct, start: int, end: int, place: int) -> None:
    """List the records on which one condition of a clause has the last word."""
    select(tenant, search, search.edited, start)
    if end - start > 1:
        copy_term(search.polished, search.edited)
        remove(search.polished, place, place + 1)
        mark_term(tenant, search, conditions_of(search.polished), -1)
        kept = 0
        for row in range(search.row_count):
            search.rows[kept] = search.rows[row]
            kept += search.holds[search.rows[row]] == 0
        search.row_count = kept


@inner
def _edit_term(tenant: Struct, search: Struct) -> None:
    """Consider restoring, dropping, narrowing and regrowing a term, and editing its clauses."""
    edited, trial = search.edited, search.trial
    if (
        search.original.size
        and tenant.rule.draft_size + search.original.size - edited.size <= tenant.capacity.conditions
    ):
        consider(tenant, search, search.original)
    if edited.size == 0:
        return
    trial.size, trial.name = 0, edited.name
    consider(tenant, search, trial)
    start = 0
    while start < edited.size:
        end = clause_end(conditions_of(edited), start)
        _edit_clause(tenant, search, start, end)
        start = end
    copy_term(trial, edited)
    grow(tenant, search, edited.size)
    if departure(edited, search.original)[0] > 0:
        copy_term(trial, search.original)
        grow(tenant, search, trial.size)


@inner
def _add_term(tenant: Struct, search: Struct) -> None:
    """Consider a new term: from nothing, or from a term of the draft with one clause left out."""
    draft, trial = draft_of(tenant), search.trial
    trial.size, trial.name = 0, search.edited.name
    grow(tenant, search, 0)
    first = 0
    while first < len(draft):
        term = draft[first : term_end(draft, first)]
        start = 0
        while start < len(term) and clause_end(term, 0) < len(term):
            end = clause_end(term, start)
            extract(trial, draft, term[0].term)
            trial.name = search.edited.name
            remove(trial, start, end)
            for place in range(trial.size):
                trial.conditions[place].fresh = True
            grow(tenant, search, start)
            start = end
        first += len(term)


@inner
def _unused_name(tenant: Struct, first: int) -> int:
    draft, name = draft_of(tenant), first
    for place in range(len(draft)):  # terms are in the order of their names
        name += draft[place].term == name
    return name


@inner
def _apply(tenant: Struct, search: Struct, term: Struct) -> None:
    """Put a term into the draft, in place of any of the same name."""
    draft, spare, size = draft_of(tenant), search.spare, 0
    is_new = True
    for place in range(len(draft)):
        spare[place] = draft[place]
        is_new &= draft[place].term != term.name
    tenant.rule.draft_size = tenant.capacity.conditions
    room = draft_of(tenant)
    for place in range(len(draft)):
        size += spare[place].term < term.name
    for place in range(term.size):
        room[size] = term.conditions[place]
        room[size].term, room[size].fresh = term.name, False
        size += 1
    for place in range(len(draft)):
        if spare[place].term > term.name:
            room[size] = spare[place]
            size += 1
    tenant.rule.draft_size = size
    if is_new:
        members.forget_term(tenant, term.name)
        doubted_of(tenant)[term.name] = False


@separate
def best_edit(tenant: Struct, search: Struct, expert: Conditions) -> bool:
    count_cover(tenant, search, draft_of(tenant))
    set_prices(tenant, search)
    search.best_profit = 0
    experts = expert[len(expert) - 1].term + 1 if len(expert) else 0
    last = max(
        experts - 1, draft_of(tenant)[tenant.rule.draft_size - 1].term if tenant.rule.draft_size else -1
    )
    for name in range(last + 1):
        _focus(tenant, search, expert, name)
        _edit_term(tenant, search)
    if _unused_name(tenant, experts) < tenant.capacity.conditions:
        _focus(tenant, search, expert, _unused_name(tenant, experts))
        _add_term(tenant, search)
    return bool(search.best_profit > 0)


@inner
def revise(tenant: Struct, search: Struct, expert: Conditions) -> None:
    """Make the edits that pay."""
    search.effort, edits = 0, 0
    while tenant.search.due and edits < MAX_EDITS and tenant.search.budget >= 0:
        _link(tenant, draft_of(tenant))
        tenant.search.due = best_edit(tenant, search, expert)
        if tenant.search.due:
            _apply(tenant, search, search.best)
            edits += 1
    spend(tenant, search.effort, edits > 0)
    if edits:
        note_edit(tenant)


@inner
def purge(tenant: Struct, search: Struct, expert: Conditions) -> None:
    """Put each term that names a field which it may not back as the expert wrote it, or drop it."""
    name = unnamed_term(tenant, draft_of(tenant))
    while name >= 0:
        extract(search.original, expert, name)
        _apply(tenant, search, search.original)
        note_edit(tenant)
        tenant.search.due, name = True, unnamed_term(tenant, draft_of(tenant))


@inner
def _set_draft(tenant: Struct, rule: Conditions) -> None:
    tenant.rule.draft_size = len(rule)
    for place in range(len(rule)):
        draft_of(tenant)[place] = rule[place]


@inner
def _loss(tenant: Struct, search: Struct) -> tuple[float, int]:
    """What the draft's mistakes on the exemplars cost, and how many conditions are not the expert's."""
    draft, changed = draft_of(tenant), 0
    count_cover(tenant, search, draft)
    set_prices(tenant, search)
    for place in range(len(draft)):
        changed += not draft[place].intact
    return search.mistakes, changed


@inner
def start_over(tenant: Struct, search: Struct, expert: Conditions) -> bool:
    """Search from the expert's rule. Return whether that beat the newest revision, or go back to that.

    Wrong labels may have pushed out the exemplars behind a good rule, so the steady rule is tried too.
    """
    _set_draft(tenant, steady_of(tenant))
    steady_mistakes, steady_changes = _loss(tenant, search)
    _set_draft(tenant, proposed_of(tenant))
    former_mistakes, former_changes = _loss(tenant, search)
    _set_draft(tenant, expert)
    _link(tenant, draft_of(tenant))
    tenant.search.failures, tenant.search.due = 0, True
    for _ in range(MAX_RESTART_EDITS):
        if not best_edit(tenant, search, expert):
            break
        _apply(tenant, search, search.best)
    mistakes, changes = _loss(tenant, search)
    if tenant.drift.steady_for and steady_mistakes <= mistakes:
        _set_draft(tenant, steady_of(tenant))
        mistakes, changes = steady_mistakes, steady_changes
    price = min(search.price[0], search.price[1])
    if former_mistakes - mistakes <= price * (changes - former_changes + RESTART_MARGIN):
        _set_draft(tenant, proposed_of(tenant))
        return False
    return True
