"""Takes a task's commands in: passes them on, joins their parts, and puts every outcome on record."""

from hashlib import blake2b
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from redraft import storage
from redraft.errors import RedraftError
from redraftd.engine.control import checkpoints, commands, spans
from redraftd.engine.control.checkpoint_store import CheckpointStore
from redraftd.engine.control.commands import COMMAND_BYTES, PART_BYTES, AnyTenantCommand, Part, Replay
from redraftd.engine.control.events import (
    Checkpointed,
    CommandApplied,
    ControlEvent,
    Purge,
    Replayed,
    Uploaded,
    UploadsEnded,
)
from redraftd.engine.control.export import check_counts
from redraftd.engine.control.handlers import Entry, Handlers, outcome
from redraftd.engine.engine import Engine
from redraftd.engine.events import Configure
from redraftd.engine.join.expiry import Expiry
from redraftd.engine.memory import WorkerMemory
from redraftd.engine.messages import Messages, Reject, Source
from redraftd.engine.metrics.deltas import Deltas
from redraftd.engine.move import Move
from redraftd.engine.output.outbox import Outbox
from redraftd.engine.routing import inbox
from redraftd.engine.routing.partitioner import Partitioner
from redraftd.engine.tenants.model_memory import PAUSE

REMEMBERED = 10_000  # commands whose repeats are known
PURGE_TICKS = 300  # the longest that a snapshot waits for a run of deletions to end
LARGEST_IMPORT = 0.25  # of the models' share, unpacked: opening it takes a few copies
UPLOAD_PATIENCE = 3_600_000  # after an hour with no part, its sender has given up


class Upload(msgspec.Struct):
    heard_at: int
    pieces: list[bytes]


class CommandState(msgspec.Struct, tag="commands"):
    applied: dict[bytes, None] = {}  # digests, oldest first
    uploads: dict[tuple[str, str], Upload] = {}
    replayed: dict[str, list[spans.Span]] = {}


class Dispatcher:
    def __init__(
        self,
        engine: Engine,
        checkpoint_store: CheckpointStore,
        expiry: Expiry,
        deltas: Deltas,
        partitioner: Partitioner,
        outbox: Outbox,
        journal: list[Any],
        memory: WorkerMemory,
    ) -> None:
        self._handlers, self._models = Handlers(engine, checkpoint_store), engine.models
        self._checkpoints, self._expiry, self._deltas = checkpoint_store, expiry, deltas
        self._partitioner, self._outbox, self._journal = partitioner, outbox, journal
        self._uploads, self._model_memory = memory.uploads, memory.models
        self.state = CommandState()
        self.note_snapshot()

    def inherit(self, old: "Dispatcher", move: Move) -> None:
        self.state.applied |= old.state.applied  # a digest does not tell whose command it was
        self.state.uploads |= {key: one for key, one in old.state.uploads.items() if move.takes_key(key[0])}
        self.state.replayed |= {log: one for log, one in old.state.replayed.items() if move.takes_key(log)}

    def note_snapshot(self) -> None:
        self.wants_snapshot = False  # so that nothing of a deleted tenant stays in the journal
        self._deletions, self._deletions_at_ticks = 0, list[int]()

    def receive(self, messages: Messages, now: int) -> None:
        deletions = self._deletions
        for place, value in enumerate(messages.values):
            message = None
            try:
                message = commands.read(value)
                if (home := self._partitioner[message.key]) != self._partitioner.number:
                    self._outbox.forward(messages.take([place]), home)
                elif whole := self._join(message, now) if isinstance(message, Part) else message:
                    self._dispatch(whole, now)
            except RedraftError as error:
                self._outbox.refuse(messages, [Reject(place, "command", str(error))])
                if isinstance(message, Part) and message.index + 1 >= message.count:  # its sender is waiting
                    facts = {"tenant": None, "command": "part", "id": message.id, "time": now}
                    self._outbox.publish_rule(
                        message.key, facts | {"status": "refused", "reason": str(error)[:2000]}
                    )
        self._models.groups.prune()
        if self._deletions > deletions:
            self._outbox.send(inbox.Deleted(), *self._partitioner.others)

    def tick(self, now: int, read_to: int) -> None:
        if self._deletions:  # one snapshot serves a whole run of them
            seen = self._deletions_at_ticks
            self.wants_snapshot = self._deletions in seen or len(seen) >= PURGE_TICKS
            seen.append(self._deletions)
        uploads = self.state.uploads
        if stalled := [key for key, one in uploads.items() if read_to - one.heard_at > UPLOAD_PATIENCE]:
            self.record(UploadsEnded(uploads=stalled))
        if taken := self._checkpoints.take_due(now):
            self._journal.append(Checkpointed(now=now, tenants=taken))

    def record(self, event: ControlEvent | Configure) -> None:
        entries = self.apply(event)  # a command may be refused here
        self._journal.append(event)
        for entry in entries:
            self._outbox.publish_rule(entry["tenant"], entry)

    def replay(self, event: ControlEvent | Configure) -> None:
        try:
            self.apply(event)
        except RedraftError as error:
            if not isinstance(event, CommandApplied):
                raise
            self._handlers.set_aside(event.command, error, event.now)

    def apply(self, event: ControlEvent | Configure) -> list[Entry]:
        """The part of a command that a replay repeats."""
        state = self.state
        entries: list[Entry] = []
        match event:
            case Configure():
                entries = self._handlers.configure(event)
            case CommandApplied(command=command):
                entries = self._handlers.apply(event)
                state.applied[_digest(command)] = None
                if len(state.applied) > REMEMBERED:
                    del state.applied[next(iter(state.applied))]
                if isinstance(command, commands.Delete):
                    state.uploads = {key: one for key, one in state.uploads.items() if key[0] != command.key}
                    self._deletions += 1
            case Checkpointed():
                for tenant in event.tenants:
                    self._checkpoints.take(tenant, event.now)
            case Uploaded(part=part):
                pieces = state.uploads[part.to, part.id].pieces if part.index else []
                state.uploads[part.to, part.id] = Upload(event.now, [*pieces, part.data])
            case UploadsEnded():
                for key in event.uploads:
                    del state.uploads[key]
            case Replayed():
                for span in event.spans:
                    spans.add(state.replayed.setdefault(event.log, []), *span)
            case Purge():
                self._deletions += 1
        self._checkpoints.note(entries)
        self._uploads.note(self, sum(len(one) + 256 for up in state.uploads.values() for one in up.pieces))
        return entries

    def _join(self, part: Part, now: int) -> AnyTenantCommand | Replay | None:
        """The whole command, if this is its last part."""
        uploads, key = self.state.uploads, (part.to, part.id)
        if (part.count - 1) * PART_BYTES > self._uploads.limit:
            most = self._uploads.limit >> 20
            raise RedraftError(f"At this limits.memory a command may have {most:,} MiB. Raise that setting.")
        if part.index and (key not in uploads or part.index != len(uploads[key].pieces)):
            raise RedraftError(f"Part {part.index} of a command came out of order. Send the command again.")
        if self._uploads.held + len(part.data) > self._uploads.limit:
            raise RedraftError("Too many long commands are under way. Send this one again later.")
        self.record(Uploaded(now=now, part=part))
        if part.index + 1 < part.count:
            return None
        data = b"".join(uploads[key].pieces)
        self.record(UploadsEnded(uploads=[key]))
        whole = commands.read(data, COMMAND_BYTES)
        if isinstance(whole, Part) or whole.key != part.to:
            raise RedraftError("These parts do not make up a command for the tenant that they name.")
        return whole

    def _dispatch(self, command: AnyTenantCommand | Replay, now: int) -> None:
        if isinstance(command, Replay):
            self._outbox.publish_rule(command.key, self._replay(command, now))
        elif command.id is not None and _digest(command) in self.state.applied:
            self._outbox.publish_rule(command.key, outcome(command, now, "repeated"))
        else:
            try:
                self._execute(command, now)
            except RedraftError as error:
                self._outbox.publish_rule(
                    command.key, outcome(command, now, "refused", reason=str(error)[:2000])
                )

    def _execute(self, command: AnyTenantCommand, now: int) -> None:
        event = CommandApplied(now=now, command=command, keeps_numbering=True)
        if isinstance(command, commands.Import):
            check_counts(content := command.file.content)
            size = sum(map(storage.unpacked_bytes, [*content.models.values(), content.history or b""]))
            if size > self._model_memory.limit * LARGEST_IMPORT:
                raise RedraftError(f"The file unpacks to {size >> 20:,} MiB, too much for limits.memory.")
        is_full = self._model_memory.held >= PAUSE * self._model_memory.limit
        is_new = command.tenant not in self._models.tenants.numbers
        if is_full and is_new and isinstance(command, commands.Import | commands.SetRule):
            raise RedraftError("The models fill their share of limits.memory. Raise it, or delete tenants.")
        if isinstance(command, commands.Rollback) and not self._handlers.is_shared(command):
            held = self._checkpoints.checkpoints(self._handlers.find(command.tenant))
            event.target = checkpoints.choose(held, command)
        try:
            event = storage.unpack(storage.pack(1, event), CommandApplied)  # as a replay will see it
        except (OverflowError, RecursionError) as error:
            raise RedraftError(f"The command cannot be stored: {error}.") from None
        if isinstance(command, commands.Delete):
            self._expiry.forget(self._handlers.find(command.tenant))
        with self._deltas.aside(command.tenant):
            self.record(event)
        self._model_memory.note(self._models, self._models.sizes.total)
        if isinstance(command, commands.Delete):
            self._outbox.publish("mistakes", [command.tenant], [None])

    def _replay(self, command: Replay, now: int) -> Entry:
        done, fresh = self.state.replayed.get(command.log, []), list[spans.Span]()
        letters = []
        for letter in command.letters:
            if not spans.holds(done, letter.span[1] - 1) and not spans.holds(fresh, letter.span[1] - 1):
                letters.append(letter)
                spans.add(fresh, *letter.span)
        if letters:
            self.record(Replayed(log=command.log, spans=fresh))
        for (is_label, topic, partition), run in groupby(
            letters, attrgetter("is_label", "topic", "partition")
        ):
            columns = zip(
                *((one.offset, one.time, one.key, one.value, one.headers) for one in run), strict=True
            )
            source: Source = "labels" if is_label else "instances"
            self._outbox.forward(
                Messages(source, topic, partition, *map(list, columns)), self._partitioner.number
            )
        counts = {"replayed": len(letters), "repeated": len(command.letters) - len(letters)}
        return outcome(command, now, "applied", log=command.log, spans=fresh, **counts)


def _digest(command: commands.Command) -> bytes:
    return blake2b(msgspec.json.encode(command), digest_size=12).digest()
