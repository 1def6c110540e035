"""One share of the tenants: messages in, and commits out. The host does the I/O."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from redraftd.config import Config
from redraftd.engine import snapshot, stored
from redraftd.engine.control.desk import Desk
from redraftd.engine.control.events import ControlEvent
from redraftd.engine.counts import counts
from redraftd.engine.crowding import Allowance
from redraftd.engine.engine import Engine, settings_of
from redraftd.engine.events import Configure, Event, Instances, Labels, Strays, Tick
from redraftd.engine.expiry import Expiry
from redraftd.engine.messages import Commit, Messages
from redraftd.engine.outbox import Outbox
from redraftd.engine.post import Post
from redraftd.engine.results import Results
from redraftd.engine.strays import Finder
from redraftd.engine.tally import Key, Tally

Journal = list[Instances | Labels | Tick | Configure | Strays | ControlEvent]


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
        self.post = Post(self)
        self.desk = Desk(self)
        self.tally = Tally(self.engine.tenants)
        self.journal: list[Event] = []  # since the last commit
        self.wants_snapshot = False
        self._loader: snapshot.Loader | None = snapshot.Loader(self.engine)
        self._unmatched_before = 0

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
        self.post.receive(messages, self._clock())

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
