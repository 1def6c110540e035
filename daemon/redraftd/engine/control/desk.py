"""Takes a task's commands in: passes them on, joins their parts, and puts every outcome on record."""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec

from redraft.errors import RedraftError
from redraftd.engine import inbox, outputs, stored
from redraftd.engine.control import checkpoints, commands, spans
from redraftd.engine.control.archive import Archive
from redraftd.engine.control.commands import COMMAND_BYTES, AnyTenantCommand, Part, Replay
from redraftd.engine.control.events import (
    Checkpointed,
    ControlEvent,
    Order,
    Purge,
    Replayed,
    Uploaded,
    UploadsEnded,
)
from redraftd.engine.control.orders import Entry, Orders, outcome
from redraftd.engine.events import Configure
from redraftd.engine.messages import Messages, Source
from redraftd.engine.results import Reject
from redraftd.engine.routing import partition_of

if TYPE_CHECKING:
    from redraftd.engine.task import Task

REMEMBERED = 10_000  # commands whose repeats are known
UPLOAD_PATIENCE = 3_600_000


class Upload(msgspec.Struct, array_like=True):
    heard_at: int
    pieces: list[bytes]


class Memory(msgspec.Struct):
    applied: dict[bytes, None] = {}  # digests, oldest first
    uploads: dict[tuple[str, str], Upload] = {}
    replayed: dict[str, list[spans.Span]] = {}


class Desk:
    def __init__(self, task: "Task") -> None:
        self._task = task
        self.archive = Archive(task.engine, task.config.checkpoints, task.count)
        self._orders = Orders(task.engine, self.archive)
        self._memory = Memory()

    def receive(self, messages: Messages, now: int) -> None:
        task = self._task
        for place, value in enumerate(messages.values):
            message = None
            try:
                message = commands.read(value)
                if (home := partition_of(message.key.encode(), task.count)) != task.number:
                    task.outbox.send(inbox.Forwarded(messages.take([place])), home)
                elif whole := self._join(message, now) if isinstance(message, Part) else message:
                    self._obey(whole, now)
            except RedraftError as error:
                task.outbox.refuse(messages, [Reject(place, "command", str(error))])
                if isinstance(message, Part) and message.index + 1 >= message.count:  # its sender is waiting
                    said = {"tenant": None, "command": "part", "id": message.id, "time": now}
                    self._say(message, said | {"status": "refused", "reason": str(error)[:2000]})

    def tick(self, now: int, read_to: int) -> None:
        uploads = self._memory.uploads
        if stalled := [key for key, one in uploads.items() if read_to - one.heard_at > UPLOAD_PATIENCE]:
            self._task.apply(UploadsEnded(uploads=stalled))
        if taken := self.archive.take_due(now):
            self._task.journal.append(Checkpointed(now=now, tenants=taken))

    def change(self, event: ControlEvent | Configure) -> list[Entry]:
        """The part of a command that a replay repeats."""
        memory = self._memory
        match event:
            case Configure():
                return self._orders.configure(event)
            case Order(command=command):
                entries = self._orders.apply(event)
                memory.applied[_digest(command)] = None
                if len(memory.applied) > REMEMBERED:
                    del memory.applied[next(iter(memory.applied))]
                if isinstance(command, commands.Delete):
                    memory.uploads = {
                        key: one for key, one in memory.uploads.items() if key[0] != command.key
                    }
                    self._task.wants_snapshot = True
                return entries
            case Checkpointed():
                for tenant in event.tenants:
                    self.archive.take(tenant, event.now)
            case Uploaded(part=part):
                pieces = memory.uploads[part.to, part.id].pieces if part.index else []
                memory.uploads[part.to, part.id] = Upload(event.now, [*pieces, part.data])
            case UploadsEnded():
                for key in event.uploads:
                    del memory.uploads[key]
            case Replayed():
                for span in event.spans:
                    spans.add(memory.replayed.setdefault(event.log, []), *span)
            case Purge():
                self._task.wants_snapshot = True
        return []

    def note(self, entries: list[Entry]) -> None:
        for entry in entries:
            if (tenant := self._task.engine.tenants.numbers.get(entry["tenant"])) is not None:
                self.archive.note(tenant, entry)

    def parts(self) -> Iterator[tuple[str, bytes | None]]:
        yield "desk", stored.dump(self._memory)
        yield from self.archive.parts()

    def load(self, data: bytes) -> None:
        self._memory = stored.load(data, Memory)

    def _join(self, part: Part, now: int) -> AnyTenantCommand | Replay | None:
        """The whole command, if this is its last part."""
        uploads, key = self._memory.uploads, (part.to, part.id)
        if part.index and (key not in uploads or part.index != len(uploads[key].pieces)):
            raise RedraftError(f"Part {part.index} of a command came out of order. Send the command again.")
        held = sum(len(piece) + 256 for upload in uploads.values() for piece in upload.pieces)
        if held + len(part.data) > 2 * COMMAND_BYTES:
            raise RedraftError("Too many long commands are under way. Send this one again later.")
        self._task.apply(Uploaded(now=now, part=part))
        if part.index + 1 < part.count:
            return None
        data = b"".join(uploads[key].pieces)
        self._task.apply(UploadsEnded(uploads=[key]))
        whole = commands.read(data, COMMAND_BYTES)
        if isinstance(whole, Part) or whole.key != part.to:
            raise RedraftError("These parts do not make up a command for the tenant that they name.")
        return whole

    def _obey(self, command: AnyTenantCommand | Replay, now: int) -> None:
        if isinstance(command, Replay):
            self._say(command, self._replay(command, now))
        elif command.id is not None and _digest(command) in self._memory.applied:
            self._say(command, outcome(command, now, "repeated"))
        else:
            try:
                self._order(command, now)
            except RedraftError as error:
                self._task.engine.roster.prune()
                self._say(command, outcome(command, now, "refused", reason=str(error)[:2000]))

    def _order(self, command: AnyTenantCommand, now: int) -> None:
        task, order = self._task, Order(now=now, command=command)
        if isinstance(command, commands.Rollback):
            held = self.archive.checkpoints(self._orders.find(command.tenant))
            order.target = checkpoints.choose(held, command)
        try:
            order = stored.load(stored.dump(order), Order)  # as a replay will see it
        except (OverflowError, RecursionError) as error:
            raise RedraftError(f"The command cannot be stored: {error}.") from None
        if isinstance(command, commands.Delete):
            task.expiry.forget(self._orders.find(command.tenant))
        with task.tally.aside(command.tenant):
            task.apply(order)
        if isinstance(command, commands.Delete):
            task.outbox.publish("mistakes", [command.tenant], [None])
            task.post.broadcast(inbox.Deleted())

    def _replay(self, command: Replay, now: int) -> Entry:
        done, fresh = self._memory.replayed.get(command.log, []), list[spans.Span]()
        letters = []
        for letter in command.letters:
            if not spans.holds(done, letter.span[1] - 1) and not spans.holds(fresh, letter.span[1] - 1):
                letters.append(letter)
                spans.add(fresh, *letter.span)
        if letters:
            self._task.apply(Replayed(log=command.log, spans=fresh))
        for (is_label, topic, partition), run in groupby(
            letters, attrgetter("is_label", "topic", "partition")
        ):
            columns = zip(*((one.offset, one.time, one.key, one.value) for one in run), strict=True)
            source: Source = "labels" if is_label else "instances"
            for block in inbox.forwarded(Messages(source, topic, partition, *map(list, columns))):
                self._task.outbox.send(block, self._task.number)
        counts = {"replayed": len(letters), "repeated": len(command.letters) - len(letters)}
        return outcome(command, now, "applied", log=command.log, spans=fresh, **counts)

    def _say(self, command: commands.Message, entry: Entry) -> None:
        self._task.outbox.publish("rules", [command.key], [outputs.encode(entry)])


def _digest(command: commands.Command) -> bytes:
    return blake2b(msgspec.json.encode(command), digest_size=12).digest()
