"""One share of the tenants: messages in, and commits out. The host does the I/O."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from redraft.errors import RedraftError
from redraftd.config import Config
from redraftd.config.labels import milliseconds
from redraftd.engine import inbox, snapshot, stored
from redraftd.engine.columns import pick, take
from redraftd.engine.control.desk import Desk
from redraftd.engine.control.events import ControlEvent, Purge
from redraftd.engine.counts import counts
from redraftd.engine.crowding import Allowance
from redraftd.engine.engine import Engine, settings_of
from redraftd.engine.events import Configure, Event, Instances, Labels, Strays, Tick
from redraftd.engine.expiry import Expiry
from redraftd.engine.formats import Decoded, Decoder
from redraftd.engine.messages import Commit, Messages
from redraftd.engine.outbox import Outbox
from redraftd.engine.results import Reject, Results
from redraftd.engine.routing import Homes
from redraftd.engine.strays import Finder
from redraftd.engine.tally import Key, Tally

Journal = list[Instances | Labels | Tick | Configure | Strays | ControlEvent]
HEARTBEAT = 60_000


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class Task:
    def __init__(
        self, config: Config, number: int, count: int, clock: Callable[[], int] = wall_clock
    ) -> None:
        self.config, self.number, self.count, self._clock = config, number, count, clock
        self.engine = Engine(config)
        self.expiry = Expiry(self.engine)
        self.finder = Finder(self)
        self.outbox = Outbox()
        self.desk = Desk(self)
        self.tally = Tally(self.engine.tenants)
        self.journal: list[Event] = []  # since the last commit
        self.wants_snapshot = False
        self._homes = homes = Homes(count)
        self._decoder = Decoder(config, (lambda tenants: homes.of(tenants) == number) if count > 1 else None)
        self._loader: snapshot.Loader | None = snapshot.Loader(self.engine)
        self._announced_at = self._unmatched_before = 0

    # Restoring: `load` each part of the snapshot, `replay` each block after it, and `start`.

    def load(self, name: str, data: bytes) -> None:
        if name == "strays":
            self.finder.load(data)
        elif name == "desk":
            self.desk.load(data)
        elif name.startswith("archive/"):
            self.desk.archive.load(name, data)
        elif self._loader:
            self._loader.add(name, data)

    def replay(self, block: bytes) -> None:
        self._finish_loading()
        events: Journal = stored.load(block, Journal)
        for event in events:
            self._change(event)

    def start(self) -> None:
        self._finish_loading()
        self.engine.tenants.table["unpublished"] = False
        self.apply(replace(settings_of(self.config), now=self._clock()))
        self.desk.archive.start(self._clock())
        self.finder.start(self._clock())
        self.tally.start()
        self._unmatched_before = self.finder.unmatched

    def counted(self) -> Counter[Key]:
        """What has happened since `start`."""
        counted = self.tally.gains()
        counted["unmatched", ""] += self.finder.unmatched - self._unmatched_before
        counted.update({("dead_letters", cause): n for cause, n in self.outbox.dead_letters.items()})
        return counted

    def outdated(self) -> list[str]:
        return self.engine.roster.outdated()

    def _finish_loading(self) -> None:
        if self._loader:
            self._loader.finish()
            self.desk.archive.reopen()
            self._loader = None

    # Running.

    def receive(self, messages: Messages) -> None:
        if messages.source == "inbox":
            self._read_inbox(messages)
        elif messages.source == "control":
            self.desk.receive(messages, self._clock())
        else:
            self._take(messages, self._decoder.decode(messages))

    def tick(self, now: int, read_to: int, allowance: Allowance = Allowance()) -> None:  # noqa: B008
        self.finder.tick(now, read_to)
        if due := self.expiry.due(now, read_to, allowance):
            self.apply(due)
        self.desk.tick(now, read_to)

    def apply(self, event: Event) -> Results:
        results = self._change(event)  # a command may be refused here
        self.journal.append(event)
        self.outbox.publish_results(results)
        return results

    def broadcast(self, letter: inbox.Letter) -> None:
        self.outbox.send(letter, *(other for other in range(self.count) if other != self.number))

    def drain(self) -> Commit:
        if not self.journal:
            return Commit(*self.outbox.empty(), b"")
        unpublished = self.engine.tenants.used["unpublished"]
        for columns in counts(self.engine, np.flatnonzero(unpublished)):
            self.outbox.publish_columns("mistakes", columns)
        unpublished[:] = False
        journal, self.journal = self.journal, []
        return Commit(*self.outbox.empty(), stored.dump(journal))

    def snapshot(self) -> Iterator[tuple[str, bytes | None]]:
        self.wants_snapshot = False
        yield from snapshot.parts(self.engine)
        yield from self.desk.parts()
        yield "strays", self.finder.dump()

    def changed_bytes(self) -> int:
        return (
            snapshot.changed_bytes(self.engine)
            + self.desk.archive.changed_bytes()
            + 200 * len(self.finder.held)
        )

    def _change(self, event: Event) -> Results:
        if isinstance(event, Strays):
            self.finder.change(event)
            return Results()
        if isinstance(event, ControlEvent | Configure):
            results = Results(revisions=self.desk.change(event))
        else:
            results = self.engine.apply(event)
        self.desk.note(results.revisions)
        return results

    def _read_inbox(self, messages: Messages) -> None:
        """Decoding may raise SchemasNeeded, so all of it comes before any change."""
        letters, rejects = [], []
        for place, value in enumerate(messages.values):
            try:
                letters.append(inbox.read(value or b""))
            except RedraftError:
                rejects.append(Reject(place, "format", "only Redraft may write to its inbox"))
        contents = {
            place: self._decoder.decode(letter.messages)
            for place, letter in enumerate(letters)
            if isinstance(letter, inbox.Forwarded) and letter.messages.source != "control"
        }
        self.outbox.refuse(messages, rejects)
        for place, letter in enumerate(letters):
            self._open(letter, contents.get(place))

    def _open(self, letter: inbox.Letter, decoded: Decoded | None) -> None:
        match letter:
            case inbox.Forwarded(messages, tenants) if decoded:
                if tenants:
                    decoded.tenants = [tenants[place] for place in decoded.places]
                self._take(messages, decoded)
            case inbox.Forwarded(messages):
                self.receive(messages)
            case inbox.Deleted():
                self.apply(Purge())
            case inbox.Heard():
                self._hear()
            case inbox.Question() | inbox.Answer():
                self.finder.receive(letter)

    def _take(self, messages: Messages, decoded: Decoded) -> None:
        """Apply the messages whose tenants live here, and pass the others on."""
        self.outbox.refuse(messages, decoded.rejects)
        if decoded.rows is None:
            self.finder.name_by_key(messages, decoded)
        homes, now = self._homes.of(decoded.tenants), self._clock()
        for home in np.unique(homes).tolist():
            which = np.flatnonzero(homes == home)
            places = pick(decoded.places, which)
            if home == self.number:
                results = self.apply(_event(decoded, which, now))
                self.outbox.refuse(messages, [one._replace(row=places[one.row]) for one in results.rejects])
                if results.heard:
                    self._announce(now)
            elif home == Homes.NOWHERE:
                self.finder.hold(now, messages.take(places), pick(decoded.ids, which))
            else:
                for letter in inbox.forwarded(messages.take(places)):
                    self.outbox.send(letter, home)

    def _announce(self, now: int) -> None:
        """Tell the other tasks, now and then, that labels are coming in."""
        labels = self.config.labels
        pause = min(HEARTBEAT, milliseconds(labels.silence) // 4)
        if labels.assume is not None and now - self._announced_at > pause:
            self._announced_at = now
            self.broadcast(inbox.Heard())

    def _hear(self) -> None:
        nothing = np.zeros(0, np.int64)
        self.apply(Labels(now=self._clock(), tenants=[], ids=[], times=nothing, labels=[], acted=nothing > 0))


def _event(decoded: Decoded, which: np.ndarray, now: int) -> Instances | Labels:
    tenants, ids, labels = (pick(column, which) for column in (decoded.tenants, decoded.ids, decoded.labels))
    times, acted = decoded.times[which], decoded.acted[which]
    if decoded.rows is None:
        return Labels(now=now, tenants=tenants, ids=ids, times=times, labels=labels, acted=acted)
    rows = take(decoded.rows, which)
    return Instances(
        now=now,
        tenants=tenants,
        ids=ids,
        times=times,
        labels=labels,
        acted=acted,
        rows=rows,
        unique_ids=decoded.unique_ids,
    )
