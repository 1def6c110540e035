"""Carries samples to the owner and versions to every task, through the inbox and so exactly once."""

from typing import Any

from msgspec.structs import asdict, replace

from redraft.sharing.sample import LONGEST
from redraftd.engine.memory import Share
from redraftd.engine.output.outbox import Outbox
from redraftd.engine.routing import inbox
from redraftd.engine.routing.partitioner import Partitioner
from redraftd.engine.sharing.events import (
    SHARED,
    Fitted,
    SampleReceived,
    SampleSent,
    Settings,
    SharingConfigured,
    SharingEvent,
    VersionTaken,
)
from redraftd.engine.sharing.member import Member
from redraftd.engine.sharing.owner import Entry, Owner

# What all tasks together send the owner at a tick. It replaces the owner's sample in some twenty seconds,
# and fits one Kafka record.
SENT_BYTES = 384 << 10


class Exchange:
    def __init__(
        self,
        member: Member,
        owner: Owner,
        partitioner: Partitioner,
        outbox: Outbox,
        journal: list[Any],
        memory: Share,
    ) -> None:
        self._member, self._owner, self._memory = member, owner, memory
        self._partitioner, self._outbox, self._journal = partitioner, outbox, journal
        self._announced = 0  # so a restart sends the version again, for a task that has only now turned it on

    def start(self, settings: Settings | None) -> None:
        if settings != self._member.state.settings:
            self._record(SharingConfigured(settings=settings))

    def apply(self, event: SharingEvent) -> list[Entry]:
        """The part that a replay repeats."""
        match event:
            case SharingConfigured():
                self._member.configure(event.settings)
                self._owner.configure(event.settings)
            case SampleSent():
                self._member.send(event.room)
            case SampleReceived():
                self._owner.receive(event)
            case Fitted():
                return self._owner.finish(event, event.now)
            case VersionTaken():
                self._member.take_up(event.version)
        return []

    def receive(self, message: inbox.Contribution | inbox.Shared) -> None:
        state = self._member.state
        if state.settings is None:
            return
        if isinstance(message, inbox.Contribution):
            self._record(SampleReceived(**asdict(message)))
        elif message.version.number != state.version.number:
            self._record(VersionTaken(version=message.version))

    def finish(self, event: Fitted, now: int) -> None:
        """Take the result of the owner's `job`."""
        if event.epoch == self._owner.state.epoch:
            self._record(replace(event, now=now))

    def tick(self) -> None:
        if self._member.state.unsent:
            self._send(max(SENT_BYTES // self._partitioner.count, LONGEST))

    def flush(self) -> None:
        """Send what must not wait for a tick, and count what is held against the models' memory."""
        while self._member.state.withdrawn or self._member.state.corrections:
            self._send(0)
        self._memory.note(self, self._member.bytes + self._owner.bytes)
        version = self._owner.state.version
        if self._owner.state.settings and version.number != self._announced:
            self._announced = version.number
            self._outbox.send(inbox.Shared(version), *range(self._partitioner.count))

    def _send(self, room: int) -> None:
        sent = self._member.send(room)
        self._journal.append(SampleSent(room=room))
        message = inbox.Contribution(sent.withdrawn, sent.sample, sent.corrections)
        self._outbox.send(message, self._partitioner[SHARED])

    def _record(self, event: SharingEvent) -> None:
        self._journal.append(event)
        for entry in self.apply(event):
            self._outbox.publish_rule(SHARED, entry)
