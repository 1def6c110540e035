from itertools import pairwise

import msgspec
import numpy as np
import pytest

from redraft.algebra import registry
from redraft.algebra.pool import MonoidPool
from redraft.features.records import from_records
from redraft.pool import Steps
from tests.algebra.streams import mixed

SIZE = 120
RECORDS = mixed(SIZE)[0].assign(n=np.arange(SIZE) % 3, x=np.arange(SIZE) % 2).to_dict("records")
TENANT, LABEL = np.random.default_rng(0).integers([[3], [4]], size=(2, SIZE)) - [[0], [1]]


def run(kind, pool, slots, at):
    learn = (LABEL[at] >= 0) | bool(kind.answer)
    steps = Steps(slots[TENANT[at]], LABEL[at], learn, at, at % 2 == 0, np.full((len(at), 2), np.nan))
    verdicts = pool.run(from_records([RECORDS[i] for i in at]), steps)
    answers = verdicts.answers or zip(
        verdicts.prediction.tolist(), verdicts.probability.tolist(), strict=True
    )
    return [msgspec.json.encode(answer) for answer in answers]


@pytest.mark.parametrize("window", [None, 14])
@pytest.mark.parametrize("name", registry.names())
def test_batches_restarts_and_other_tenants_change_nothing(name, window):
    kind = registry.kind(name)
    if kind.pool is None:
        assert name in ("bin-packing", "scheduling")
        return
    options, everything = kind.options(window=window, panes=3), np.arange(SIZE)
    pool = kind.pool(None, options)
    whole = run(kind, pool, np.array([pool.add() for _ in range(3)]), everything)
    assert len(set(whole)) > 1

    saved, pieces = [None] * 3, []
    for first, end in pairwise([0, 1, 2, 30, 31, 77, SIZE]):
        pool = kind.pool(None, options)
        slots = np.array([pool.add(model) for model in saved])
        pieces += run(kind, pool, slots, everything[first:end])
        saved = [pool.save(slot) for slot in slots]
    assert pieces == whole
    assert msgspec.json.decode(msgspec.json.encode(pool.describe(0)))["bytes"] > 0

    pool.drop(0)
    own = everything[TENANT == 1]
    assert run(kind, pool, np.full(3, pool.add()), own) == [whole[i] for i in own]


def test_the_rule_answers_until_a_label_is_learned():
    kind = registry.kind("naive-bayes")
    pool = kind.pool("a rule", kind.options())
    learn = np.array([False, True, False])
    steps = Steps(np.full(3, pool.add()), np.where(learn, 0, -1), learn, np.arange(3), np.ones(3, bool), None)
    assert pool.run(from_records(RECORDS[:3]), steps).prediction.tolist() == [1, 1, 0]


@pytest.mark.parametrize("name", [name for name in registry.names() if registry.kind(name).pool])
def test_running_many_models_at_once_equals_running_each(name):
    """The tenants have different numbers of classes, and fields come and go."""
    kind, everything = registry.kind(name), np.arange(SIZE)
    label = np.minimum(LABEL, TENANT)
    rows = from_records([{k: v for k, v in x.items() if (n + len(k)) % 7} for n, x in enumerate(RECORDS)])
    for options in registry.model(name).examples:
        empty = registry.model(name)(**options)
        results = []
        for pool in kind.pool(None, msgspec.convert(options, kind.options)), MonoidPool(empty, False):
            slots = np.array([pool.add() for _ in range(3)])
            steps = Steps(slots[TENANT], label, label >= 0, everything, everything < 0, None)
            verdicts = pool.run(rows, steps)
            answers = verdicts.answers or [verdicts.prediction.tolist(), verdicts.probability.tolist()]
            results.append((msgspec.json.encode(answers), verdicts.failures, list(map(pool.save, slots))))
        assert results[0] == results[1]


@pytest.mark.parametrize("name", [name for name in registry.names() if registry.kind(name).pool])
def test_a_models_memory_is_counted_as_it_grows(name):
    """Its saved state is a floor, but for the names and options that go with each part."""
    kind = registry.kind(name)
    pool = kind.pool(None, kind.options())
    slots = np.full(3, slot := pool.add())
    empty = pool.bytes_of(slot)
    run(kind, pool, slots, np.arange(SIZE))
    assert pool.bytes_of(slot) > max(empty, len(pool.save(slot)) // 4)
