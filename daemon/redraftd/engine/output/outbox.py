"""What a task has yet to write, gathered until the next commit."""

from collections import Counter, defaultdict
from itertools import repeat
from typing import Any

from redraftd.engine.headers import Headers, unpack
from redraftd.engine.messages import Messages, Outgoing, Reject, Sink
from redraftd.engine.output import predictions
from redraftd.engine.output.results import Results
from redraftd.engine.routing import inbox

OWN_HEADER = "header."  # in a dead letter, before the name of each header that the message itself had


class Outbox:
    def __init__(self) -> None:
        self.outputs: dict[Sink, Outgoing] = defaultdict(Outgoing)
        self.forwards: dict[int, list[bytes]] = defaultdict(list)
        self.dead_letters: Counter[str] = Counter()  # by cause, for as long as the task has run here

    def publish(self, sink: Sink, tenants: list[str], values: list[bytes] | list[None]) -> None:
        if values:
            self.outputs[sink].keys += map(str.encode, tenants)
            self.outputs[sink].values += values

    def publish_columns(self, sink: Sink, columns: predictions.Columns) -> None:
        self.publish(sink, columns["tenant"], predictions.messages(columns))

    def publish_results(self, results: Results) -> None:
        for scored in results.scored:
            self.publish_columns("predictions", predictions.predictions(scored))
            self.publish_columns("outcomes", predictions.outcomes(scored))
        for revision in results.revisions:
            self.publish_rule(revision["tenant"], revision)

    def publish_rule(self, key: str, entry: dict[str, Any]) -> None:
        self.publish("rules", [key], [predictions.encode(entry)])

    def refuse(self, messages: Messages, rejects: list[Reject], **more_headers: int) -> None:
        for reject in sorted(rejects):
            letters = self.outputs["dead-letters"]
            letters.keys.append(messages.keys[reject.row])
            letters.values.append(messages.values[reject.row])
            letters.headers.append(dead_letter_headers(messages, reject, **more_headers))
            self.dead_letters[reject.cause] += 1

    def send(self, message: inbox.AnyMessage, *tasks: int) -> None:
        for task, value in zip(tasks, repeat(inbox.FORMAT.dump(message))):
            self.forwards[task].append(value)

    def forward(self, messages: Messages, home: int, tenants: list[str] | None = None) -> None:
        for block in inbox.forwarded(messages, tenants):
            self.send(block, home)

    def empty(self) -> tuple[dict[Sink, Outgoing], dict[int, list[bytes]]]:
        held = dict(self.outputs), dict(self.forwards)
        self.outputs.clear()
        self.forwards.clear()
        return held


def dead_letter_headers(messages: Messages, reject: Reject, **more: int) -> Headers:
    headers = {
        "reason": reject.reason[:1000],
        "cause": reject.cause,
        "topic": messages.topic,
        "partition": messages.partition,
        "offset": messages.offsets[reject.row],
        "time": messages.times[reject.row],
    }
    added = [(name, str(value).encode(errors="replace")) for name, value in (headers | more).items()]
    own = unpack(messages.headers[reject.row]) if messages.headers else []
    return added + [(OWN_HEADER + name, value) for name, value in own]
