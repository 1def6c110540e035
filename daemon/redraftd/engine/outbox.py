"""What a task has yet to write, gathered until the next commit."""

from collections import Counter, defaultdict
from itertools import repeat

from redraftd.engine import outputs, stored
from redraftd.engine.inbox import Letter
from redraftd.engine.messages import Messages, Outgoing, Sink
from redraftd.engine.results import Reject, Results


class Outbox:
    def __init__(self) -> None:
        self.outputs: dict[Sink, Outgoing] = defaultdict(Outgoing)
        self.forwards: dict[int, list[bytes]] = defaultdict(list)
        self.dead_letters: Counter[str] = Counter()  # by cause, for as long as the task has run here

    def publish(self, sink: Sink, tenants: list[str], values: list[bytes] | list[None]) -> None:
        if values:
            self.outputs[sink].keys += map(str.encode, tenants)
            self.outputs[sink].values += values

    def publish_columns(self, sink: Sink, columns: outputs.Columns) -> None:
        self.publish(sink, columns["tenant"], outputs.messages(columns))

    def publish_results(self, results: Results) -> None:
        for scored in results.scored:
            self.publish_columns("predictions", outputs.predictions(scored))
            self.publish_columns("outcomes", outputs.outcomes(scored))
        for revision in results.revisions:
            self.publish("rules", [revision["tenant"]], [outputs.encode(revision)])

    def refuse(self, messages: Messages, rejects: list[Reject]) -> None:
        for place, cause, reason in sorted(rejects):
            origin = {
                "topic": messages.topic,
                "partition": messages.partition,
                "offset": messages.offsets[place],
                "time": messages.times[place],
            }
            headers = {"reason": reason[:1000], "cause": cause, **origin}
            letters = self.outputs["dead-letters"]
            letters.keys.append(messages.keys[place])
            letters.values.append(messages.values[place])
            letters.headers.append(
                [(name, str(value).encode(errors="replace")) for name, value in headers.items()]
            )
            self.dead_letters[cause] += 1

    def send(self, letter: Letter, *tasks: int) -> None:
        for task, value in zip(tasks, repeat(stored.dump(letter))):
            self.forwards[task].append(value)

    def empty(self) -> tuple[dict[Sink, Outgoing], dict[int, list[bytes]]]:
        held = dict(self.outputs), dict(self.forwards)
        self.outputs.clear()
        self.forwards.clear()
        return held
