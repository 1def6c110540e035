"""CPU per record of a backlog, with transactions on: python -m benchmarks.daemon.throughput [SECTION ...]"""

import sys
from dataclasses import replace
from functools import cache, partial

from benchmarks.daemon.rig import PEERS, local_broker, running
from benchmarks.daemon.streams import Stream
from redraft import kinds
from redraftd.broker import Broker

USUAL = Stream()
MAIN = "revwinn", "naive-bayes", "rule"
VARIATIONS = {
    "1 tenant": replace(USUAL, tenants=1),
    "10,000 tenants": replace(USUAL, tenants=10_000),
    "5 features": replace(USUAL, features=5),
    "200 features": replace(USUAL, features=200, records=60_000),
    "Categorical features": replace(USUAL, categorical=True),
    "10% of labels flipped": replace(USUAL, noise=0.1),
    "Late labels": replace(USUAL, labels="late"),
    "No keys": replace(USUAL, keyed=False),
    "Avro": replace(USUAL, avro=True),
}


@cache
def microseconds(
    broker: Broker,
    subject: str,
    stream: Stream,
    workers: int = 1,
    sharing: bool = False,
    own_rules: bool = False,
) -> float:
    """After a first backlog a quarter as long, in which the process starts and most tenants appear."""
    with running(
        broker, subject, stream, workers, sharing=sharing, tenants=stream.own_rules() if own_rules else {}
    ) as rig:
        rig.backlog(replace(stream, records=stream.records // 4).messages(seed=1))
        seconds = rig.backlog(stream.messages())
        assert subject in PEERS or not rig.deployment.records("dead-letters")
        return 1e6 * seconds / stream.records


def peers(broker: Broker) -> None:
    costs = {
        peer: microseconds(broker, peer, USUAL if peer == "bare" else replace(USUAL, records=150_000))
        for peer in PEERS
    }
    rivals = "logistic", "pipeline", "bayes", "logistic-stored", "pipeline-stored"
    print(f"| Program | µs | Times the bare loop | Faster than {' | than '.join(rivals)} |")
    print("|---" * (3 + len(rivals)) + "|")
    for peer, cost in costs.items():
        print(f"| {PEERS[peer]} | {cost:.1f} | {cost / costs['bare']:.1f} |" + " |" * len(rivals))
    for kind in MAIN:
        cost = microseconds(broker, kind, USUAL)
        ratios = " | ".join(f"{costs[peer] / cost:.1f}×" for peer in rivals)
        print(f"| Redraft, `{kind}` | {cost:.1f} | {cost / costs['bare']:.1f} | {ratios} |", flush=True)


def variations(broker: Broker) -> None:
    print(f"| µs a record | {' | '.join(f'`{kind}`' for kind in MAIN)} |\n|---|---|---|---|")
    for title, stream in ({"As above": USUAL} | VARIATIONS).items():
        print(
            f"| {title} | {' | '.join(f'{microseconds(broker, kind, stream):.1f}' for kind in MAIN)} |",
            flush=True,
        )
    print(f"| Four workers | {' | '.join(f'{microseconds(broker, kind, USUAL, 4):.1f}' for kind in MAIN)} |")


def default_kind(broker: Broker) -> None:
    """Each figure beside the one that it should be close to."""
    usual, many = microseconds(broker, "rule", USUAL), replace(USUAL, tenants=2000)
    peer = microseconds(broker, "pipeline", replace(USUAL, records=150_000))
    print("| The default kind | µs | Beside | µs | Ratio |\n|---|---|---|---|---|")

    def row(title: str, cost: float, other: str, its_cost: float) -> None:
        print(f"| {title} | {cost:.1f} | {other} | {its_cost:.1f} | {cost / its_cost:.2f} |", flush=True)

    cost = partial(microseconds, broker, "rule")
    row("Tenants apart", usual, PEERS["pipeline"], peer)
    row("Sharing", cost(USUAL, sharing=True), PEERS["pipeline"], peer)
    row(
        "Sharing and two entities", cost(replace(USUAL, entities=True), sharing=True), PEERS["pipeline"], peer
    )
    row("10,000 tenants", cost(VARIATIONS["10,000 tenants"]), "One tenant", cost(VARIATIONS["1 tenant"]))
    row("Late labels", cost(VARIATIONS["Late labels"]), "Inline labels", usual)
    row("2,000 tenants, each with its own rule", cost(many, own_rules=True), "One rule", cost(many))


def every_kind(broker: Broker) -> None:
    print("| Kind | µs a record |\n|---|---|")
    for name in kinds.names():
        if name not in MAIN and kinds.find(name).pool:
            print(
                f"| `{name}` | {microseconds(broker, name, replace(USUAL, records=100_000)):.1f} |",
                flush=True,
            )


SECTIONS = {section.__name__: section for section in (peers, default_kind, variations, every_kind)}

if __name__ == "__main__":
    with local_broker() as broker:
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name](broker)
            print()
