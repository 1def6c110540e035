"""Sorts what a task reads: it is decoded, and then applied here, passed on to its home, or refused."""

from typing import TYPE_CHECKING

import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraftd.config.labels import milliseconds
from redraftd.engine import inbox
from redraftd.engine.columns import pick, take
from redraftd.engine.control.events import Purge
from redraftd.engine.events import Instances, Labels
from redraftd.engine.formats import Decoded, Decoder
from redraftd.engine.messages import Messages
from redraftd.engine.results import Reject
from redraftd.engine.routing import Homes

if TYPE_CHECKING:
    from redraftd.engine.task import Task

HEARTBEAT = 60_000


class Post:
    def __init__(self, task: "Task") -> None:
        self._task, self._homes = task, Homes(task.count)
        self._decoder = Decoder(task.config, self._are_here if task.count > 1 else None)
        self._announced_at = 0

    def receive(self, messages: Messages, now: int) -> None:
        if messages.source == "inbox":
            self._read_inbox(messages, now)
        elif messages.source == "control":
            self._task.desk.receive(messages, now)
        else:
            self._sort(messages, self._decoder.decode(messages), now)

    def broadcast(self, letter: inbox.Letter) -> None:
        task = self._task
        task.outbox.send(letter, *(other for other in range(task.count) if other != task.number))

    def _are_here(self, tenants: list[str | None]) -> Array:
        here: Array = self._homes.of(tenants) == self._task.number
        return here

    def _read_inbox(self, messages: Messages, now: int) -> None:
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
        self._task.outbox.refuse(messages, rejects)
        for place, letter in enumerate(letters):
            self._open(letter, contents.get(place), now)

    def _open(self, letter: inbox.Letter, decoded: Decoded | None, now: int) -> None:
        task = self._task
        match letter:
            case inbox.Forwarded(messages, tenants) if decoded:
                if tenants:
                    decoded.tenants = [tenants[place] for place in decoded.places]
                self._sort(messages, decoded, now)
            case inbox.Forwarded(messages):
                task.desk.receive(messages, now)
            case inbox.Deleted():
                task.apply(Purge())
            case inbox.Heard():
                nothing = np.zeros(0, np.int64)
                task.apply(Labels(now=now, tenants=[], ids=[], times=nothing, labels=[], acted=nothing > 0))
            case inbox.Question() | inbox.Answer():
                task.finder.receive(letter)

    def _sort(self, messages: Messages, decoded: Decoded, now: int) -> None:
        task = self._task
        task.outbox.refuse(messages, decoded.rejects)
        if decoded.rows is None:
            task.finder.name_by_key(messages, decoded)
        homes = self._homes.of(decoded.tenants)
        for home in np.unique(homes).tolist():
            which = np.flatnonzero(homes == home)
            places = pick(decoded.places, which)
            if home == task.number:
                results = task.apply(_event(decoded, which, now))
                task.outbox.refuse(messages, [one._replace(row=places[one.row]) for one in results.rejects])
                if results.heard:
                    self._announce(now)
            elif home == Homes.NOWHERE:
                task.finder.hold(now, messages.take(places), pick(decoded.ids, which))
            else:
                for letter in inbox.forwarded(messages.take(places)):
                    task.outbox.send(letter, home)

    def _announce(self, now: int) -> None:
        """Tell the other tasks, now and then, that labels are coming in."""
        labels = self._task.config.labels
        pause = min(HEARTBEAT, milliseconds(labels.silence) // 4)
        if labels.assume is not None and now - self._announced_at > pause:
            self._announced_at = now
            self.broadcast(inbox.Heard())


def _event(decoded: Decoded, which: Array, now: int) -> Instances | Labels:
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
