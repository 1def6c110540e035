import random

import pytest

from redraftd.kafka.assignor import ROUNDS, Claim, share_out


def settle(held, count, code):
    """Rebalance until every task is in service and stays where it is, as workers do."""
    standbys = {member: {} for member in held}
    owned = {task for tasks in held.values() for task in tasks}
    for generation in range(2 * ROUNDS + 3):
        claims = {
            member: Claim(member, tuple(tasks), generation, code=code, standbys=standbys[member])
            for member, tasks in held.items()
        }
        shares = share_out(claims, count)
        for member, share in shares.items():
            if code:
                assert (set(share.tasks) - set(held[member])) & owned <= standbys[member].keys()
            standbys[member] = dict.fromkeys(share.standbys, "ready")
            assert all(set(share.tasks).isdisjoint(held[other]) for other in held if other != member)
        held = {member: share.tasks for member, share in shares.items()}
        if all(share.settled for share in shares.values()):
            assert all(
                share.owners[task] == member for member, share in shares.items() for task in share.tasks
            )
            return held
    raise AssertionError("The tasks did not settle")


@pytest.mark.parametrize("code", ["", "the same"])
def test_tasks_stay_balanced_and_move_only_as_far_as_they_must(code):
    rng = random.Random(1)
    for count in (1, 3, 4, 7, 32):
        held = settle({"first": []}, count, code)
        for step in range(60):
            before, joined = dict(held), len(held) == 1 or rng.random() < 0.5
            if joined:
                before[f"{rng.random()}-{step}"] = []
            else:
                del before[rng.choice(sorted(before))]
            held = settle(before, count, code)
            sizes = sorted(map(len, held.values()))
            assert sorted(task for tasks in held.values() for task in tasks) == list(range(count))
            assert sizes[-1] - sizes[0] <= 1
            taken = sum(len(set(before[member]) - set(held[member])) for member in held)
            assert taken == (count // len(held) if joined else 0)


def test_a_worker_that_missed_a_rebalance_loses_its_claim():
    shares = share_out({"zombie": Claim("z", (0, 1), 3), "owner": Claim("o", (0, 1), 4)}, 2)
    assert (shares["zombie"].tasks, shares["owner"].tasks, shares["owner"].releasing) == ([], [0], True)


def test_no_task_in_service_moves_while_another_is_out_of_service():
    claims = {"a": Claim("a", (0, 1, 2), 1), "b": Claim("b", (3,), 1, idle=(3,)), "new": Claim("new")}
    shares = share_out(claims, 4)
    assert [(share.tasks, share.settled) for share in shares.values()] == [
        ([0, 1, 2], False),
        ([3], False),
        ([], False),
    ]
    shares = share_out(claims | {"b": Claim("b", (3,), 1)}, 4)
    assert (shares["a"].tasks, shares["a"].releasing, shares["new"].settled) == ([0, 1], True, False)


def test_a_worker_that_is_leaving_gives_up_one_task_at_a_time():
    claims = {"old": Claim("o", (0, 1), 1, leaving=True), "new": Claim("n", (2, 3), 1)}
    shares = share_out(claims, 4)
    assert (shares["old"].tasks, shares["old"].relieved, shares["new"].tasks) == ([0], True, [2, 3])
    for peer in Claim("n", (2, 3), 1, leaving=True), Claim("n", (2, 3), 1, version=0):  # neither can take any
        assert not share_out(claims | {"new": peer}, 4)["old"].relieved


@pytest.mark.parametrize(
    ("code", "standbys", "kept", "followed"),
    [
        ("old", {}, [0, 1], [1]),
        ("old", {1: "restoring"}, [0, 1], [1]),
        ("old", {1: "ready"}, [0], [1]),
        ("old", {0: "ready"}, [1], [0]),
        ("old", {1: "failed"}, [0], []),
        ("new", {}, [0], []),
    ],
)
def test_a_task_waits_for_its_standby_or_else_is_snapshotted(code, standbys, kept, followed):
    shares = share_out(
        {"a": Claim("a", (0, 1), 1, code="old"), "b": Claim("b", code=code, standbys=standbys)}, 2
    )
    assert (shares["a"].tasks, shares["a"].followed, shares["a"].settled) == (kept, followed, False)
    assert shares["b"].tasks == []


def test_a_worker_that_is_leaving_stands_by_for_nothing():
    claims = {"a": Claim("a", (0, 1), 1, leaving=True, code="c"), "b": Claim("b", leaving=True, code="c")}
    assert not any(share.standbys or share.followed for share in share_out(claims, 2).values())


def test_an_older_worker_never_gains_a_task():
    rng = random.Random(2)
    for _ in range(500):
        count, versions = rng.randint(1, 12), [2, *rng.choices([1, 2], k=rng.randint(1, 4))]
        holders = rng.choices(range(-1, len(versions)), k=count)
        claims = {
            str(n): Claim("", tuple(task for task in range(count) if holders[task] == n), 1, version=version)
            for n, version in enumerate(versions)
        }
        shares = share_out(claims, count)
        assert all(
            set(shares[n].tasks) <= set(claim.held) for n, claim in claims.items() if claim.version == 1
        )
        given = {task for share in shares.values() for task in share.tasks}
        assert given >= {task for task in range(count) if holders[task] < 0}
