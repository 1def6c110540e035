"""A tenant's answers depend on its own labelled steps, and on nothing else."""

from itertools import pairwise

import msgspec
import numpy as np
import pytest

from redraft.compiled.distances import BLOCK
from redraft.revision.default.state.schema import Capacity
from redraft.revision.default.storage.buffer import layout_for
from tests.reviser.streams import Run, flipped, holds, payments

RULE, SIZE = 'amount > 500 and not verified or country in ["BR", "NG"] and attempts > 5', 2600


@pytest.fixture(scope="module")
def stream():
    shops = [f"s{n}" for n in np.random.default_rng(0).zipf(1.2, SIZE)]
    rows = payments(
        SIZE,
        shop=shops,
        till_id=[None] * 40 + [n % 5 for n in range(SIZE - 40)],
        late=[None] * 700 + [n % 9 for n in range(SIZE - 700)],
    )
    early, later = holds("amount > 300 and device != 'new'", rows), holds("age < 30 or shop == 's1'", rows)
    return rows, flipped(np.where(np.arange(SIZE) < 1500, early, later), 0.05)


def answers(verdicts, rows):
    columns = verdicts.prediction, verdicts.probability, verdicts.revised, verdicts.revision
    changes = {change.step: msgspec.structs.replace(change, step=0) for change in verdicts.revisions}
    return [
        (*(column[row] for column in columns), verdicts.terms[row], verdicts.overruled[row], changes.get(row))
        for row in rows
    ]


@pytest.mark.parametrize("approve", ["auto", "manual"])
def test_cuts_restores_and_predictions_in_between_change_nothing(stream, approve):
    rows, labels = stream
    whole, cut = (Run(RULE, explain=True, approve=approve) for _ in range(2))
    expected, found = answers(whole.play(rows, labels), range(SIZE)), []
    cuts = sorted({*range(70), *np.random.default_rng(0).integers(0, SIZE, 60).tolist(), SIZE})
    for start, end in pairwise(cuts):
        part = np.arange(start, end)
        cut.play(payments(5, start, unheard_of=["a"] * 5))
        found += answers(cut.play(rows.take(part), labels[part], seq=part), range(end - start))
        saved = cut.saved()
        cut.pool.drop(cut.slots[0])
        cut.slots[0] = cut.pool.add(saved)
    assert found == expected
    assert (cut.saved(), cut.facts()) == (whole.saved(), whole.facts())


def test_other_tenants_change_nothing(stream):
    rows, labels = stream
    tenants = np.random.default_rng(0).zipf(1.8, SIZE).clip(max=12) - 1
    together = Run(RULE, 12, explain=True)
    verdicts = together.play(rows, labels, tenant=tenants)
    for tenant in range(12):
        own, alone = np.flatnonzero(tenants == tenant), Run(RULE, explain=True)
        assert answers(alone.play(rows.take(own), labels[own], seq=own), range(len(own))) == answers(
            verdicts, own
        )
        assert alone.saved() == together.saved(tenant)


def test_a_dropped_slot_starts_afresh(stream):
    run = Run(RULE)
    fresh = run.saved()
    run.play(*stream)
    run.pool.drop(run.slots[0])
    assert run.pool.add() == run.slots[0]
    assert (run.saved(), run.facts()["rule"]) == (fresh, RULE)
    assert len(fresh) < 8000


@pytest.mark.parametrize("fields", [1, 2, 256])
def test_the_last_block_of_distances_reads_only_the_tenant_s_own_memory(fields):
    layout = layout_for(Capacity(fields, levels=0, exemplars=1, conditions=0, atoms=0))
    assert layout.spans["memory.codes"].stop + BLOCK <= layout.size
