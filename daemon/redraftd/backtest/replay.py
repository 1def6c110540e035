"""Feeding a file to the engine, as the daemon would have met it."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import numpy as np

from redraft.compiled import Array
from redraft.cores import all_cores
from redraft.errors import RedraftError
from redraft.pool import NO_CLASS, Revision
from redraftd.backtest import remarks, scores
from redraftd.backtest.checks import check_fit, check_types
from redraftd.backtest.curves import Curves
from redraftd.backtest.entities import Entities
from redraftd.backtest.ignored import Ignored
from redraftd.backtest.late import LateLabels, Stops, Timing
from redraftd.backtest.leaks import Leaks
from redraftd.backtest.probabilities import Probabilities
from redraftd.backtest.summary import Rejection, Summary
from redraftd.config import Config
from redraftd.engine.columns import pick, take
from redraftd.engine.engine import Engine
from redraftd.engine.events import Instances, Labels, Tick
from redraftd.engine.join.expiry import MOST, Expiry
from redraftd.engine.join.label_feed import assumes, feeds_of
from redraftd.engine.join.quotas import quota
from redraftd.engine.metrics import confusion, scorecards
from redraftd.engine.output import predictions as outputs
from redraftd.engine.output.results import Results, Scored
from redraftd.engine.sharing.events import Settings
from redraftd.engine.steps import new_steps
from redraftd.engine.tenants.table import BASELINE, WAITING, Counts
from redraftd.files.records import RecordReader, Records

REASONS = 10  # told apart; the rest are counted together
EDITS = 30  # the latest revisions kept for each tenant


class Replay:
    """`exclude` holds the fields that the command line named. `predictions` gets that topic's messages."""

    def __init__(
        self,
        config: Config,
        reader: RecordReader,
        timing: Timing | None = None,
        exclude: tuple[str, ...] = (),
        predictions: BinaryIO | None = None,
        curves: bool = False,
    ) -> None:
        labels = timing.settings if timing else msgspec.structs.replace(config.labels, assume=None)
        self.config, self.reader, self.exclude = config, reader, exclude
        self.engine = Engine(
            msgspec.structs.replace(config, labels=labels), publishes=predictions is not None
        )
        self.engine.models.groups.follow(config.setup(), reader.unread_times)
        self.expiry = Expiry(self.engine.join, self.engine.models)
        self.late = LateLabels(timing) if timing else None
        self._stops = Stops()
        for part in self.engine.member, self.engine.owner:
            part.configure(Settings.of(config))
        self.predictions = predictions
        self.curves = Curves() if curves else None
        self.probabilities = Probabilities(self.engine.join.index) if curves else None
        self.leaks, self.entities, self.ignored = Leaks(), Entities(), Ignored()
        self.rejections: dict[str, Rejection] = {}
        self.edits: dict[str, deque[Revision]] = defaultdict(partial(deque, maxlen=EDITS))
        self.rows = self._revised_held_back = 0
        self._checked: set[int] = set()

    def run(self, advance: Callable[[float, int], None] = lambda done, rows: None) -> Summary:
        skipped: list[tuple[str, str]] = []
        batches = self.reader.read(lambda place, problem: skipped.append((place, problem)))
        # Arrow and the kernels both release the GIL, so the next batch is read while this one is learned.
        with ThreadPoolExecutor(1) as thread, all_cores():
            coming = thread.submit(next, batches, None)
            while True:
                records = coming.result()
                for place, problem in skipped:
                    self._reject(problem, partial(str, place))
                skipped.clear()
                if records is None:
                    break
                coming = thread.submit(next, batches, None)
                self._take(records)
                self.rows += records.batch.size
                advance(records.batch.done, self.rows)
        if self.late:
            self._stop(self.late, self.late.end)
            self._withdraw_immature()
        else:
            self._end_waits()
        if not self.engine.tenants.used["records"].any():
            why = (f" Every row was rejected; {one.first}: {one.reason}." for one in self.rejections.values())
            raise RedraftError(f"{self.reader.source.path} has no records to replay.{next(why, '')}")
        for number in sorted(self._checked):
            check_types(self.engine.models.groups[number].fit)
        if self.reader.label:
            self.reader.label.check_positive()
        return self._summary()

    def _take(self, records: Records) -> None:
        for row, problem in records.faults.items():
            self._reject(problem, partial(records.batch.place, row))
        names = records.tenants.dictionary.to_pylist()
        self._check(names)
        size, late = records.batch.size, self.late
        times = np.zeros(size, np.int64) if records.times is None else records.times.clip(0)
        # A late label needs an id to find its record by.
        numbers = list(range(self.rows + 1, self.rows + size + 1)) if late else [None] * size
        ids: list[Any] = numbers if records.ids is None else records.ids.to_pylist()
        if late and records.ids is not None and records.ids.null_count:
            ids = [f"row-{number}" if id is None else id for id, number in zip(ids, numbers, strict=True)]
        whole = Instances(
            now=1,
            tenants=np.array([*names, ""], object)[records.tenants.indices.fill_null(-1).to_numpy()].tolist(),
            ids=ids,
            times=late.times(records) if late else times,
            labels=records.labels,
            acted=records.acted,
            rows=records.rows,
        )
        self.leaks.watch(records.rows, records.labels)
        self.entities.watch(records.rows)
        self.ignored.watch(records.rows)
        usable = np.ones(size, bool)
        usable[list(records.faults)] = False
        if late is None:
            self._send_at_once(whole, usable, records)
            return
        unlabelled = msgspec.structs.replace(whole, labels=[None] * size)
        for stops, run in self._stops.runs(size):
            if stops:
                self._stop(late, int(whole.times[run.start]))
            which = run.start + np.flatnonzero(usable[run])
            usable[self._send(unlabelled, which, records)] = False
            stated = None if records.label_times is None else records.label_times[which]
            late.hold(_some(whole, which), stated, usable[which])

    def _send_at_once(self, whole: Instances, usable: Array, records: Records) -> None:
        """With no clock, a label comes with its record, with a later row of the same id, or never."""
        runs = list(self._stops.runs(len(usable)))
        ends_waits = records.ids is None and (None in whole.labels or self._waiting().any())
        if not (ends_waits or self.config.sharing):
            runs = [(False, slice(0, len(usable)))]
        for stops, run in runs:
            if stops and ends_waits:
                self._end_waits()
            self._send(whole, run.start + np.flatnonzero(usable[run]), records)
        if tick := self.expiry.due(1, 1, quota([self.engine.join], self.config.limits)):
            self._apply(tick)

    def _send(self, whole: Instances, which: Array, records: Records) -> list[int]:
        """Apply these rows, and return those that were rejected."""
        if not len(which):
            return []
        rejects = sorted(self._apply(_some(whole, which)).rejects)
        for row, _, reason in rejects:
            self._reject(reason, partial(records.batch.place, int(which[row])))
        return [which[reject.row] for reject in rejects]

    def _stop(self, late: LateLabels, now: int) -> None:
        """Deliver the labels that are due, and let records mature."""
        if labels := late.deliver(now):
            for reject in self._apply(labels).rejects:
                self._reject(reject.reason, partial("id {}".format, labels.ids[reject.row]))
        table = self.engine.tenants.used
        table["seen_at"] = table["latest"]  # in a replay no tenant lags behind the clock
        while tick := self.expiry.due(now, now, quota([self.engine.join], self.config.limits)):
            self._apply(tick)

    def _waiting(self) -> Counts:
        return self.engine.tenants.used["queued"][:, WAITING].astype(np.int64)

    def _end_waits(self) -> None:
        while len(tenants := np.flatnonzero(waiting := self._waiting())):
            none, mature = np.zeros(len(tenants), np.int64), waiting[tenants].clip(max=MOST)
            self._apply(
                Tick(now=1, tenants=tenants, mature=mature, overflowing=none, forgotten=none, unmatched=none)
            )

    def _withdraw_immature(self) -> None:
        """Where the other class is assumed, the records that are scored early are all of one class."""
        engine, index = self.engine, self.engine.join.index
        entries, table = index.used, engine.tenants.used
        owners = assumes(feeds_of(table), engine.models.settings.labels)[entries["tenant"]]
        reported = np.flatnonzero(owners & (entries["address"] > 0) & (entries["label"] != NO_CLASS))
        groups, withdrawn = table["group"][entries["tenant"][reported]], []
        for number in np.unique(groups):
            own = reported[groups == number]
            # As for an assumed label, each takes with it the others that it stands for in a sample.
            steps = new_steps(tenant=entries["tenant"][own], entry=own, before=entries["label"][own])
            steps["label"], steps["counts"], steps["was_assumed"] = NO_CLASS, True, True
            verdicts, costs = entries["verdicts"][own], entries["costs"][own]
            steps["record"] = entries["seq"][own]
            confusion.count(arrays := index.arrays(), steps, verdicts, costs, BASELINE)
            scorecards.count(engine.models.scorecards, index, arrays, steps, None)
            withdrawn.append(
                Scored(engine.tenants, engine.models.groups[number], steps, [], verdicts, costs, None)
            )
        table["scores"] = table["scores"].clip(0)
        self._plot(withdrawn)

    def _plot(self, scored: list[Scored]) -> None:
        if self.curves and self.probabilities:
            self.curves.add(scored)
            self.probabilities.add(scored)

    def _apply(self, event: Instances | Labels | Tick) -> Results:
        results = self.engine.apply(event)
        self._plot(results.scored)
        budgeted = (one.held_back for one in results.scored if one.held_back is not None)
        self._revised_held_back += sum(int(held_back[:, 1].sum()) for held_back in budgeted)
        for message in results.revisions + self._share():
            if message.get("model") == "model" and not message["pending"]:
                self.edits[message["tenant"]].append(msgspec.convert(message | {"step": 0}, Revision))
        if self.predictions and isinstance(event, Instances):
            lines = list(chain(*(outputs.messages(outputs.predictions(one)) for one in results.scored)))
            if len(results.scored) > 1:
                rows = np.concatenate([one.steps["row"][one.published()] for one in results.scored])
                lines = [lines[place] for place in np.argsort(rows).tolist()]
            self.predictions.write(b"\n".join([*lines, b""]))
        return results

    def _share(self) -> list[dict[str, Any]]:
        """Do at once what a deployment does within seconds. Returns the entries of the shared rule."""
        member, owner = self.engine.member, self.engine.owner
        while member.state.unsent or member.state.corrections:
            owner.receive(member.send())
        if not (job := owner.job()):
            return []
        entries = owner.finish(job(), 0)
        member.take_up(owner.state.version)
        return entries

    def _check(self, tenants: list[str]) -> None:
        models, overrides = self.engine.models, self.config.tenants
        for name in {name if name in overrides else "" for name in tenants}:
            if (number := models.number_of(models.wanted(name))) not in self._checked:
                self._checked.add(number)
                check_fit(models.groups[number], self.reader, self.exclude)

    def _reject(self, reason: str, place: Callable[[], str]) -> None:
        # Reasons that differ only in the value at fault are one kind.
        kind = re.sub(r", not .*|label .*| \(.*|\d+", "", reason)
        if kind not in self.rejections and len(self.rejections) >= REASONS:
            kind = reason = "other reasons"
        if kind not in self.rejections:
            self.rejections[kind] = Rejection(reason, 0, place())
        self.rejections[kind].count += 1

    def _summary(self) -> Summary:
        total, tenants = scores.results(self.engine)
        groups = self.engine.models.groups
        summary = Summary(
            file=self.reader.source.path.name,
            total=total,
            tenants=tenants,
            curves={name: self.curves.curve(name) for name in total.scores} if self.curves else {},
            marks=self.curves.marks() if self.curves else [],
            histogram=self.probabilities.histogram() if self.probabilities else None,
            edits=self.edits,
            classifies=any(
                not group.main.kind.answer or group.setup.policy.decide != "model" for group in groups
            ),
            binary=not self.engine.tenants.classes,
            rejections=list(self.rejections.values()),
            ignored=self.ignored.reasons(self.engine, self.reader),
            suspects=self.leaks.suspects(
                [name for g in groups for name in (*g.fields, *g.setup.policy.exclude)]
            ),
        )
        keyed = [name for g in groups for name in (*g.setup.policy.entities, *g.setup.policy.exclude)]
        keyed += self.reader.unread_times
        remarks.suggest_entities(summary, self.entities.likely(keyed), self.reader)
        remarks.note_held_back(summary, self._revised_held_back)
        remarks.add(summary, self.engine, self.reader, self.late, self.config)
        return summary


def _some(whole: Instances, which: Array) -> Instances:
    times = whole.times[which]
    return Instances(
        now=max(1, int(times.max(initial=1))),
        tenants=pick(whole.tenants, which),
        ids=pick(whole.ids, which),
        times=times,
        labels=pick(whole.labels, which),
        acted=whole.acted[which],
        rows=take(whole.rows, which),
    )
