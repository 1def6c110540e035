"""Finding the tenant of a label that carries only an id.

The task that read the label keeps it and asks every task who knows the id. With all answers in, it sends the
label to the one tenant that does, or refuses it if several do. If none does, it asks again at growing
intervals, since the record may come later. Only the labels are stored: after a restart it simply asks again.
"""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from redraftd.engine.engine import Engine
from redraftd.engine.events import Stray, Strays
from redraftd.engine.expiry import Expiry
from redraftd.engine.ids import ids_of
from redraftd.engine.inbox import Answer, Question

IDS_PER_QUESTION = 500  # so that an answer fits one Kafka record
FIRST_RETRY, LAST_RETRY = 2000, 600_000
PATIENCE = 60_000  # for a round's answers


@dataclass
class _Round:
    asked_at: int
    ids: list[str]
    silent: set[int]
    tenants: dict[str, list[str]] = field(default_factory=dict)


class Finder:
    def __init__(self, task: int, tasks: int) -> None:
        self._task, self._tasks = task, tasks
        self.held: dict[str, list[Stray]] = {}  # by id, oldest first
        self.unmatched = 0
        self._rounds: dict[int, _Round] = {}
        self._retries: dict[int, list[str]] = {}  # by when

    def apply(self, event: Strays) -> None:
        for stray in event.added:
            self.held.setdefault(stray.id, []).append(stray)
        for id in event.found:
            del self.held[id]
        self.unmatched += sum(len(self.held.pop(id)) for id in event.unmatched)

    def ask(self, now: int, ids: list[str]) -> Iterator[Question]:
        ids = [id for id in dict.fromkeys(ids) if id in self.held]
        for start in range(0, len(ids), IDS_PER_QUESTION):
            question = Question(self._task, secrets.randbits(63), ids[start : start + IDS_PER_QUESTION])
            self._rounds[question.round] = _Round(now, question.ids, set(range(self._tasks)))
            yield question

    def ask_again(self, now: int) -> Iterator[Question]:
        lost = [number for number, round in self._rounds.items() if now - round.asked_at > PATIENCE]
        ids = [id for number in lost for id in self._rounds.pop(number).ids]
        ids += [id for when in list(self._retries) if when <= now for id in self._retries.pop(when)]
        return self.ask(now, ids)

    def hear(self, answer: Answer, wait: int) -> tuple[dict[str, list[str]], list[str]]:
        """Once a round is complete: the tenants of the ids that were found, and the ids to give up."""
        if not (round := self._rounds.get(answer.round)) or answer.task not in round.silent:
            return {}, []
        round.silent.remove(answer.task)
        for id, tenants in answer.tenants.items():
            round.tenants.setdefault(id, []).extend(tenants)
        if round.silent:
            return {}, []
        del self._rounds[answer.round]
        hopeless = []
        for id in round.ids:
            if id in self.held and id not in round.tenants:
                age = round.asked_at - self.held[id][-1].read_at
                if age >= wait:
                    hopeless.append(id)
                else:
                    pause = min(max(age, FIRST_RETRY), LAST_RETRY, wait - age)
                    self._retries.setdefault((round.asked_at + pause) // 1000 * 1000 + 1000, []).append(id)
        return {id: tenants for id, tenants in round.tenants.items() if id in self.held}, hopeless

    def beyond(self, most: int) -> list[str]:
        """The oldest ids that must go to leave at most so many."""
        return list(islice(self.held, max(len(self.held) - most, 0)))


def answer(
    engine: Engine, expiry: Expiry, task: int, questions: list[Question], now: int
) -> Iterator[Answer]:
    """Answer any number of questions in one pass over the ledger."""
    ids = list({id for question in questions for id in question.ids})
    hashes, ledger = ids_of(ids).hashes, engine.ledger.used
    sieve = np.zeros(2**20, bool)
    sieve[hashes % len(sieve)] = True
    entries = ledger[sieve[ledger["id"] % len(sieve)]]
    entries = entries[np.isin(entries["id"], hashes)]
    expiry.hold(now, entries["tenant"], entries["time"])
    spelt, known = dict(zip(hashes.tolist(), ids, strict=True)), dict[str, list[str]]()
    for hashed, tenant in entries[["id", "tenant"]].tolist():
        known.setdefault(spelt[hashed], []).append(engine.tenants.names[tenant])
    for question in questions:
        yield Answer(task, question.round, {id: known[id][:2] for id in question.ids if id in known})
