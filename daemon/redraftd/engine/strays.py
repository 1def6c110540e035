"""Finding the tenant of a label that carries only an id.

The task that read the label keeps it and asks every task who knows the id. With all answers in, it sends the
label to the one tenant that does, or refuses it if several do. If none does, it asks again at growing
intervals, since the record may come later. Only the labels are stored: after a restart it simply asks again.
"""

import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from redraftd.config.input import Layout
from redraftd.config.labels import milliseconds
from redraftd.engine import inbox, stored
from redraftd.engine.events import Id, Stray, Strays
from redraftd.engine.formats import Decoded
from redraftd.engine.ids import ids_of
from redraftd.engine.inbox import Answer, Question
from redraftd.engine.messages import Messages
from redraftd.engine.results import Reject
from redraftd.engine.routing import partition_of

if TYPE_CHECKING:
    from redraftd.engine.task import Task

IDS_PER_QUESTION = 500  # so that an answer fits one Kafka record
LABELS_PER_ID = 16  # the latest are kept
FIRST_RETRY, LAST_RETRY = 2000, 600_000
PATIENCE = 60_000  # for a round's answers


@dataclass
class _Round:
    asked_at: int
    ids: list[str]
    is_first: bool
    silent: set[int]
    read_to: int  # every task that answered had read its input up to this time
    tenants: dict[str, list[str]] = field(default_factory=dict)


class Finder:
    def __init__(self, task: "Task") -> None:
        self._task = task
        self.held: dict[str, list[Stray]] = {}  # by id, oldest first
        self.unmatched = 0
        self._rounds: dict[int, _Round] = {}
        self._retries: dict[int, list[str]] = {}  # by when
        self._questions: list[Question] = []  # from others

    def dump(self) -> bytes:
        return stored.dump((self.held, self.unmatched))

    def load(self, data: bytes) -> None:
        self.held, self.unmatched = stored.load(data, tuple[dict[str, list[Stray]], int])

    def change(self, event: Strays) -> None:
        for stray in event.added:
            same = self.held.setdefault(stray.id, [])
            same.append(stray)
            if len(same) > LABELS_PER_ID:
                del same[0]
                self.unmatched += 1
        for id in event.found:
            del self.held[id]
        self.unmatched += sum(len(self.held.pop(id)) for id in event.unmatched)

    def start(self, now: int) -> None:
        self._ask(now, list(self.held), is_first=True)

    def name_by_key(self, messages: Messages, labels: Decoded) -> None:
        """In Redraft's own layout, a key that is the name of a tenant here saves asking."""
        task = self._task
        if None not in labels.tenants or task.config.input.late_labels != Layout():
            return
        for row, place in enumerate(labels.places):
            if labels.tenants[row] is None:
                key = (messages.keys[place] or b"").decode(errors="surrogateescape")
                if key in task.engine.tenants.numbers and key != str(labels.ids[row]):
                    labels.tenants[row] = key

    def hold(self, now: int, messages: Messages, ids: list[Id]) -> None:
        added = [Stray(str(id), now, messages.take([place])) for place, id in enumerate(ids)]
        self._task.apply(Strays(added=added))
        self._ask(now, [stray.id for stray in added], is_first=True)

    def receive(self, letter: Question | Answer) -> None:
        if isinstance(letter, Question):
            self._questions.append(letter)
        elif (round := self._rounds.get(letter.round)) and letter.task in round.silent:
            round.silent.remove(letter.task)
            round.read_to = min(round.read_to, letter.read_to)
            for id, tenants in letter.tenants.items():
                round.tenants.setdefault(id, []).extend(tenants)
            if not round.silent:
                self._conclude(self._rounds.pop(letter.round))

    def tick(self, now: int, read_to: int) -> None:
        if self._questions:
            self._answer(now, read_to)
        for number in [number for number, round in self._rounds.items() if now - round.asked_at > PATIENCE]:
            lost = self._rounds.pop(number)
            self._ask(now, lost.ids, lost.is_first)
        self._ask(now, [id for when in list(self._retries) if when <= now for id in self._retries.pop(when)])
        # Most labels leave with their first answer, so until then they may go past this task's share.
        limit = self._task.config.limits.early_labels
        unanswered = sum(len(round.ids) for round in self._rounds.values() if round.is_first)
        if (excess := len(self.held) - min(limit // self._task.count + unanswered, limit)) > 0:
            self._task.apply(Strays(unmatched=list(islice(self.held, excess))))

    def _ask(self, now: int, ids: list[str], is_first: bool = False) -> None:
        task, ids = self._task, [id for id in dict.fromkeys(ids) if id in self.held]
        for start in range(0, len(ids), IDS_PER_QUESTION):
            question = Question(task.number, secrets.randbits(63), ids[start : start + IDS_PER_QUESTION])
            self._rounds[question.round] = _Round(now, question.ids, is_first, set(range(task.count)), now)
            task.outbox.send(question, *range(task.count))

    def _answer(self, now: int, read_to: int) -> None:
        """Answer all the questions in one pass over the ledger."""
        task, questions, self._questions = self._task, self._questions, []
        ids = list({id for question in questions for id in question.ids})
        hashes = ids_of(ids).hashes
        entries = task.engine.ledger.having(hashes)
        task.expiry.hold(now, entries["tenant"], entries["time"])
        spelt, known = dict(zip(hashes.tolist(), ids, strict=True)), defaultdict(list)
        for hashed, tenant in entries[["id", "tenant"]].tolist():
            known[spelt[hashed]].append(task.engine.tenants.names[tenant])
        for question in questions:
            tenants = {id: known[id][:2] for id in question.ids if id in known}
            task.outbox.send(Answer(task.number, question.round, read_to, tenants), question.asker)

    def _conclude(self, round: _Round) -> None:
        wait, found, hopeless = milliseconds(self._task.config.labels.wait), {}, []
        for id in filter(self.held.__contains__, round.ids):
            read_at = self.held[id][-1].read_at
            if id in round.tenants:
                found[id] = round.tenants[id]
            elif round.read_to - read_at >= wait:
                hopeless.append(id)
            else:
                age = round.asked_at - read_at
                pause = max(min(age, LAST_RETRY, abs(wait - age)), FIRST_RETRY)
                self._retries.setdefault((round.asked_at + pause) // 1000 * 1000 + 1000, []).append(id)
        self._deliver(found)
        if found or hopeless:
            self._task.apply(Strays(found=list(found), unmatched=hopeless))

    def _deliver(self, found: dict[str, list[str]]) -> None:
        """Send labels on to their tenants, in as few letters as keep the order of each record's labels."""
        task = self._task
        runs: dict[int, list[tuple[Messages, list[str]]]] = defaultdict(list)  # by home
        for id, (tenant, *others) in found.items():
            for label in (stray.message for stray in self.held[id]):
                if others:
                    reason = "several tenants have a record with this id, so the label must name its tenant"
                    task.outbox.refuse(label, [Reject(0, "tenant", reason)])
                    continue
                own = runs[partition_of(tenant.encode(), task.count)]
                if not own or (own[-1][0].topic, own[-1][0].partition) != (label.topic, label.partition):
                    own.append((label.take([]), []))
                own[-1][0].extend(label)
                own[-1][1].append(tenant)
        for home, own in runs.items():
            for letter in (letter for run in own for letter in inbox.forwarded(*run)):
                task.outbox.send(letter, home)
