"""Learning from times, free text and lists. All streams are simulated."""

import random
import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.features.rows import hash_texts
from redraft.pool import Steps
from redraft.revision.default.derived import tenant
from redraft.revision.default.derived.tenant import FORMAT
from redraft.rules import parse
from tests.reviser.streams import Run, flipped, holds, payments
from tests.reviser.test_pool import answers

LATIN, GREEK, HAN = "bdfgklmpstv", "βγδζκλμπτφχ", "".join(map(chr, range(0x4E00, 0x4E60)))
TAGS = ["vpn", "new", "gift", "proxy", "eu", "promo", "tier1", "mobile", "bulk"]


def notes(count, planted, letters=LATIN, gap=" ", seed=0, share=0.06):
    """Made-up words, among which each of the `planted` stands now and then."""
    draw = random.Random(seed)
    words = ["".join(draw.choices(letters, k=draw.randint(3, 7))) for _ in range(400)]
    words[::5] = map(str.upper, words[::5])
    texts = []
    for _ in range(count):
        chosen = draw.choices(words, k=draw.randint(8, 16)) + [
            one for one in planted if draw.random() < share
        ]
        texts.append(gap.join(draw.sample(chosen, len(chosen))))
    return texts


def orders(count, seed=0):
    draw, start = random.Random(seed), datetime(2026, 1, 1, tzinfo=UTC)
    records = []
    for place, note in enumerate(notes(count, ["Refund", "REFUNDED", "thanks"], seed=seed)):
        created = start + timedelta(seconds=1500 * place + draw.randrange(1000))
        odd = draw.choice([None, 12345, 0.5, "", True])
        records.append(
            {
                "amount": draw.randrange(1000),
                "created_at": created,
                "paid_at": int(created.timestamp() + draw.expovariate(1 / 3000)) * 1000,
                "tags": draw.sample(TAGS, draw.randrange(4)) if draw.random() < 0.95 else "no vpn",
                "note": note if draw.random() < 0.9 else odd,
            }
        )
    return from_records(records)


def revised(rule, rows, labels):
    run = Run(rule)
    verdicts = run.play(rows, labels)
    return run.facts()["rule"], verdicts


@pytest.fixture(scope="module")
def rows():
    return orders(3000)


@pytest.mark.parametrize(
    ("truth", "wording"),
    [
        ("hour(created_at) < 4", r"hour\(\w+_at\) < "),
        ("weekday(created_at) > 4", r"weekday\(\w+_at\) > "),
        ("paid_at - created_at < 5m", r"paid_at - created_at < \d+[ms]"),
        ('tags contains "vpn"', 'tags contains "vpn"'),
        ('note ilike "%refund%"', r'lower\(note\) contains "refund"'),
        ("length(note) > 95", r"length\(note\) > "),
    ],
)
def test_a_missing_term_is_found(rows, truth, wording):
    labels = holds(f"amount > 900 or {truth}", rows)
    rule, verdicts = revised("amount > 900", rows, flipped(labels, 0.01))
    assert re.search(wording, rule)
    assert (holds(rule, rows) != labels).mean() < 0.02
    assert (verdicts.prediction != labels)[-1000:].mean() < 0.02


@pytest.fixture(scope="module")
def labels(rows):
    early = holds('note ilike "%refund%" and not tags contains "gift" or paid_at - created_at < 5m', rows)
    later = holds('note is null or tags contains "vpn" and not note contains "thanks"', rows)
    return flipped(np.where(np.arange(rows.size) < 1500, early, later), 0.02)


def test_each_printed_rule_gives_the_verdicts_that_were_published(rows, labels):
    verdicts = Run("amount > 900").play(rows, labels)
    assert len(verdicts.revisions) > 2
    for change in verdicts.revisions:
        own = verdicts.revision == change.revision
        assert (holds(change.rule, rows)[own] == verdicts.revised[own]).all()
        assert str(parse(change.rule)) == change.rule


def test_cuts_restores_predictions_and_other_tenants_change_nothing(rows, labels):
    whole, cut = Run("amount > 900", explain=True), Run("amount > 900", 2, explain=True)
    expected, found = answers(whole.play(rows, labels), range(rows.size)), []
    cuts = sorted({*range(30), *np.random.default_rng(0).integers(0, rows.size, 40).tolist(), rows.size})
    for start, end in pairwise(cuts):
        part = np.arange(start, end).repeat(2)
        cut.play(orders(3, start))
        other = np.arange(len(part)) % 2
        both = cut.play(rows.take(part), labels[part] ^ (other == 1), seq=part, tenant=other)
        found += answers(both, range(0, len(part), 2))
        saved = cut.saved()
        cut.pool.drop(cut.slots[0])
        cut.slots[0] = cut.pool.add(saved)
    assert found == expected
    assert (cut.saved(), cut.facts()) == (whole.saved(), whole.facts())


@pytest.mark.parametrize(
    ("word", "letters", "gap"), [("ΔΏΡΟ", GREEK, " "), ("免费", HAN, ""), ("🎁", LATIN, " ")]
)
def test_a_word_of_any_script_is_found(word, letters, gap):
    texts = notes(1200, [word], letters, gap)
    rule, _ = revised(
        None, from_records([{"s": text} for text in texts]), np.array([word in s for s in texts])
    )
    assert rule == f'lower(s) contains "{word.lower()}"'


def test_an_experts_word_that_means_nothing_is_dropped():
    rows = from_records([{"s": text} for text in notes(1500, ["free", "prize", "claim"])])
    labels = holds('s contains "prize" or s contains "claim"', rows)
    rule, _ = revised('s ilike "%free%" or s ilike "%prize%"', rows, labels)
    assert rule == 's ilike "%prize%" or lower(s) contains "claim"'


def test_nobodys_number_or_address_is_named():
    private = [
        "07700900123",
        "maria.keller@example.com",
        "keller.example.com/maria",
        "@mariakeller",
        "DE89ab",
    ]
    texts = notes(2500, private)
    labels = np.array([any(one in text for one in private) for text in texts])
    records = [{"s": text, "to": [one for one in private[:2] if one in text]} for text in texts]
    run = Run(None, explain=True)
    verdicts = run.play(from_records(records), labels)
    said = " ".join([*(one.rule for one in verdicts.revisions), *map(" ".join, verdicts.overruled)])
    assert not re.search(r'contains "[^"]*(maria|keller|example|\d)', said)
    assert (verdicts.prediction != labels)[-500:].mean() < 0.02


def test_what_is_derived_from_an_unnamed_field_is_learned_from_but_leaves_the_rule(rows):
    labels = holds('note ilike "%refund%" or hour(created_at) < 4 or tags contains "vpn"', rows)
    run, size = Run(None), rows.size
    run.play(rows, labels)
    assert all(name in run.facts()["rule"] for name in ("note", "hour(", "tags"))
    unnamed = hash_texts([name for name in rows.symbols() if re.match("note$|tags|.*_at$", name)])
    steps = Steps(
        np.zeros(size, np.int64),
        labels.astype(np.int64),
        np.ones(size, bool),
        size + np.arange(size),
        np.zeros(size, bool),
        np.full((size, 2), np.nan),
        unnamed=unnamed,
    )
    verdicts = run.pool.run(rows, steps)
    assert not re.search("note|tags|_at", run.facts()["rule"])
    assert (verdicts.prediction != labels)[-1000:].mean() < 0.05


def test_new_words_are_found_as_old_ones_go_out_of_use():
    run, draw = Run(None), random.Random(0)
    for era in range(4):
        planted = ["".join(draw.choices("aeiouy", k=8)) for _ in range(10)]
        texts = notes(2500, planted, seed=era, share=0.03)
        run.play(
            from_records([{"s": s} for s in texts]), np.array([any(w in s for w in planted) for s in texts])
        )
    assert sum(word in run.facts()["rule"] for word in planted) >= 8
    assert run.facts()["bytes"] < 1 << 20


def test_a_word_that_no_rule_took_up_gives_way(monkeypatch):
    """Each of many words only doubles a small chance, until one word decides."""
    monkeypatch.setattr(tenant, "IDLE_WORDS", 4)
    run, draw = Run(None), random.Random(0)
    weak = ["".join(draw.choices("aeiouy", k=8)) for _ in range(40)]
    texts = notes(3000, weak, share=0.02)
    labels = [draw.random() < (0.35 if any(word in s for word in weak) else 0) for s in texts]
    run.play(from_records([{"s": s} for s in texts]), np.array(labels))
    before = set(FORMAT.load(run.pool._deriver.save(0)).words)
    texts = notes(2500, ["winner"])
    run.play(from_records([{"s": s} for s in texts]), np.array(["winner" in s for s in texts]))
    assert len(before) == 4
    assert before - set(FORMAT.load(run.pool._deriver.save(0)).words)
    assert 'contains "winner"' in run.facts()["rule"]


def test_categories_with_spaces_and_large_amounts_are_neither_text_nor_times():
    draw, run = np.random.default_rng(0), Run("amount > 500")
    cities = [f"New Town {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    rows = payments(2000, city=draw.choice(cities, 2000), size=draw.uniform(0, 3e9, 2000))
    run.play(rows, holds("amount > 400", rows))
    assert not FORMAT.load(run.pool._deriver.save(0)).features


def test_damaged_weights_are_refused(rows, labels):
    run = Run(None)
    run.play(rows.take(np.arange(50)), labels[:50])
    state = FORMAT.load(run.pool._deriver.save(0))
    state.weights = state.weights[:-1]
    with pytest.raises(RedraftError, match="damaged"):
        run.pool.add(run.pool._store.copy(run.pool._models[0].buffer, FORMAT.dump(state)).dump())


def test_a_learned_is_null_is_not_kept_for_a_field_that_is_sometimes_a_list():
    draw = random.Random(0)
    values = [draw.choice([None, 1.5, 7, *[[3, 4], {"code": 1}] * (row > 300)]) for row in range(1200)]
    rows = from_records([{"amount": draw.randrange(1000), "x": value} for value in values])
    labels = holds("amount > 900", rows) | [not isinstance(value, int | float) for value in values]
    verdicts = Run("amount > 900").play(rows, labels)
    assert "x is null" in verdicts.revisions[0].rule
    for change in verdicts.revisions:
        own = (verdicts.revision == change.revision) & (np.arange(rows.size) > 310)
        assert (holds(change.rule, rows)[own] == verdicts.revised[own]).all()


@pytest.mark.parametrize(
    ("value", "rule", "is_named"),
    [
        ("ann@example.com", "amount > 900", False),
        ("+1 202 555 0143", "amount > 900", False),
        ("Call 555-0143 now", "amount > 900", False),
        ("plan 2026", "amount > 900", True),
        ("ann@example.com", 'amount > 900 or sender in ["shop", "bob@example.com"]', True),
    ],
)
def test_somebodys_number_or_address_is_learned_from_but_named_only_in_the_experts_list(
    value, rule, is_named
):
    draw = random.Random(0)
    senders = [value, "shop", "bank", "school", "club", "gym", "work", "home"]
    records = [{"amount": draw.randrange(1000), "sender": draw.choice(senders)} for _ in range(1000)]
    rows, run = from_records(records), Run(rule, explain=True)
    labels = holds(f'{rule} or sender == "{value}"', rows)
    verdicts = run.play(rows, labels)
    assert (value in str((verdicts.revisions, verdicts.terms, verdicts.overruled))) == is_named
    assert (verdicts.prediction != labels)[-500:].mean() < 0.02
