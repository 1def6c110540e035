"""Finding the tenant of a label that carries only an id.

The task that read the label keeps it and asks every task who knows the id. With all answers in, it sends the
label to the one tenant that does, or refuses it if several do. If none does, it asks again at growing
intervals, since the record may come later. Only the labels are stored: after a restart it simply asks again.
"""

import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import msgspec

from redraftd.config import Config
from redraftd.config.input import Layout
from redraftd.config.labels import milliseconds
from redraftd.engine.engine import Engine
from redraftd.engine.events import HeldLabel, Id, TenantlessLabels
from redraftd.engine.formats import Decoded
from redraftd.engine.join.expiry import Expiry
from redraftd.engine.join.ids import ids_of
from redraftd.engine.memory import Share
from redraftd.engine.messages import Messages, Reject
from redraftd.engine.move import Move
from redraftd.engine.output.outbox import Outbox
from redraftd.engine.routing.inbox import Answer, Question
from redraftd.engine.routing.partitioner import Partitioner

IDS_PER_QUESTION = 500  # so that an answer fits one Kafka record
LABELS_PER_ID = 16  # the latest are kept
FIRST_RETRY, LAST_RETRY = 2000, 600_000  # from two ticks to a delay that no label feed would notice
LABEL_BYTES = 1024  # of the objects around a label's key and value
PATIENCE = 60_000  # for a round's answers, which a rebalance can lose


@dataclass
class _Round:
    asked_at: int
    ids: list[str]
    is_first: bool
    silent: set[int]
    read_to: int  # every task that answered had read its input up to this time
    tenants: dict[str, list[str]] = field(default_factory=dict)


class LookupState(msgspec.Struct, tag="lookup"):
    held: dict[str, list[HeldLabel]] = {}  # by id, oldest first
    unmatched: int = 0


class TenantLookup:
    def __init__(
        self,
        config: Config,
        engine: Engine,
        expiry: Expiry,
        partitioner: Partitioner,
        outbox: Outbox,
        journal: list[Any],
        memory: Share,
    ) -> None:
        self._config, self._tenants, self._index, self._expiry = (
            config,
            engine.tenants,
            engine.join.index,
            expiry,
        )
        self._partitioner, self._outbox, self._journal = partitioner, outbox, journal
        self.state = LookupState()
        self.bytes, self._memory = 0, memory
        self._rounds: dict[int, _Round] = {}
        self._retries: dict[int, list[str]] = {}  # by when
        self._questions: list[Question] = []  # from others

    def load(self, state: LookupState) -> None:
        self.state, self.bytes = state, sum(map(_size, state.held.values()))

    def inherit(self, old: "TenantLookup", move: Move) -> None:
        """A label goes to the task that reads its partition, where a correction of it would arrive."""
        state = self.state
        for label in chain.from_iterable(old.state.held.values()):
            if move.takes_partition(label.message.partition):
                state.held.setdefault(label.id, []).append(label)
        state.held = dict(sorted(state.held.items(), key=lambda item: item[1][0].read_at))
        state.unmatched += old.state.unmatched * move.takes_rest
        self.load(state)

    def apply(self, event: TenantlessLabels) -> None:
        held = self.state.held
        for label in event.added:
            same = held.setdefault(label.id, [])
            same.append(label)
            if len(same) > LABELS_PER_ID:
                self.bytes -= _size([same.pop(0)])
                self.state.unmatched += 1
        self.state.unmatched += sum(len(held[id]) for id in event.unmatched)
        self.bytes += _size(event.added) - sum(_size(held.pop(id)) for id in (*event.found, *event.unmatched))
        self._memory.note(self, self.bytes)

    def start(self, now: int) -> None:
        self._memory.note(self, self.bytes)
        self._ask(now, list(self.state.held), is_first=True)

    def name_by_key(self, messages: Messages, labels: Decoded) -> None:
        """In Redraft's own layout, a key that is the name of a tenant here saves asking."""
        if None not in labels.tenants or self._config.input.late_labels != Layout():
            return
        for row, place in enumerate(labels.places):
            if labels.tenants[row] is None:
                key = (messages.keys[place] or b"").decode(errors="surrogateescape")
                if key in self._tenants.numbers and key != str(labels.ids[row]):
                    labels.tenants[row] = key

    def hold(self, now: int, messages: Messages, ids: list[Id]) -> None:
        added = [HeldLabel(str(id), now, messages.take([place])) for place, id in enumerate(ids)]
        self._record(TenantlessLabels(added=added))
        self._ask(now, [label.id for label in added], is_first=True)
        self._make_room()

    def receive(self, message: Question | Answer) -> None:
        if isinstance(message, Question):
            self._questions.append(message)
        elif (round := self._rounds.get(message.round)) and message.task in round.silent:
            round.silent.remove(message.task)
            round.read_to = min(round.read_to, message.read_to)
            for id, tenants in message.tenants.items():
                round.tenants.setdefault(id, []).extend(tenants)
            if not round.silent:
                self._conclude(self._rounds.pop(message.round))

    def tick(self, now: int, read_to: int) -> None:
        if self._questions:
            self._answer(now, read_to)
        for number in [number for number, round in self._rounds.items() if now - round.asked_at > PATIENCE]:
            lost = self._rounds.pop(number)
            self._ask(now, lost.ids, lost.is_first)
        self._ask(now, [id for when in list(self._retries) if when <= now for id in self._retries.pop(when)])
        self._make_room()
        if limit := self._config.limits.early_labels:
            # Most labels leave with their first answer, so until then they may go past this task's share.
            unanswered = sum(len(round.ids) for round in self._rounds.values() if round.is_first)
            if (
                excess := len(self.state.held) - min(limit // self._partitioner.count + unanswered, limit)
            ) > 0:
                self._record(TenantlessLabels(unmatched=list(islice(self.state.held, excess))))

    def _make_room(self) -> None:
        """While the worker holds too many, a task with more than an equal share gives up its oldest."""
        memory, oldest = self._memory, []
        excess = min(memory.held - memory.limit, self.bytes - memory.limit // self._partitioner.count)
        for id, labels in self.state.held.items():
            if excess <= 0:
                break
            oldest.append(id)
            excess -= _size(labels)
        if oldest:
            self._record(TenantlessLabels(unmatched=oldest))

    def _record(self, event: TenantlessLabels) -> None:
        self.apply(event)
        self._journal.append(event)

    def _ask(self, now: int, ids: list[str], is_first: bool = False) -> None:
        ids = [id for id in dict.fromkeys(ids) if id in self.state.held]
        for start in range(0, len(ids), IDS_PER_QUESTION):
            question = Question(
                self._partitioner.number, secrets.randbits(63), ids[start : start + IDS_PER_QUESTION]
            )
            tasks = range(self._partitioner.count)
            self._rounds[question.round] = _Round(now, question.ids, is_first, set(tasks), now)
            self._outbox.send(question, *tasks)

    def _answer(self, now: int, read_to: int) -> None:
        """Answer all the questions in one pass over the record index."""
        questions, self._questions = self._questions, []
        ids = list({id for question in questions for id in question.ids})
        hashes = ids_of(ids).hashes
        entries = self._index.having(hashes)
        self._expiry.hold(now, entries["tenant"], entries["time"])
        spelt, known = dict(zip(hashes.tolist(), ids, strict=True)), defaultdict(list)
        for hashed, tenant in entries[["id", "tenant"]].tolist():
            known[spelt[hashed]].append(self._tenants.names[tenant])
        for question in questions:
            tenants = {id: known[id][:2] for id in question.ids if id in known}
            self._outbox.send(
                Answer(self._partitioner.number, question.round, read_to, tenants), question.asker
            )

    def _conclude(self, round: _Round) -> None:
        wait, found, hopeless = milliseconds(self._config.labels.wait), {}, []
        for id in filter(self.state.held.__contains__, round.ids):
            read_at = self.state.held[id][-1].read_at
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
            self._record(TenantlessLabels(found=list(found), unmatched=hopeless))

    def _deliver(self, found: dict[str, list[str]]) -> None:
        """Send labels on to their tenants, in as few messages as keep the order of each record's labels."""
        runs: dict[int, list[tuple[Messages, list[str]]]] = defaultdict(list)  # by home
        for id, (tenant, *others) in found.items():
            for label in (held.message for held in self.state.held[id]):
                if others:
                    reason = "several tenants have a record with this id, so the label must name its tenant"
                    self._outbox.refuse(label, [Reject(0, "tenant", reason)])
                    continue
                own = runs[self._partitioner[tenant]]
                if not own or (own[-1][0].topic, own[-1][0].partition) != (label.topic, label.partition):
                    own.append((label.take([]), []))
                own[-1][0].extend(label)
                own[-1][1].append(tenant)
        for home, own in runs.items():
            for labels, tenants in own:
                self._outbox.forward(labels, home, tenants)


def _size(labels: list[HeldLabel]) -> int:
    texts = (text for label in labels for text in (label.id, *label.message.keys, *label.message.values))
    return LABEL_BYTES * len(labels) + sum(map(len, filter(None, texts)))
