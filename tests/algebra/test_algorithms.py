from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold

from redraft.algebra import Free, cross_validate, leave_one_out, registry, train
from redraft.algebra.batch import as_dictionaries, as_rows
from redraft.algebra.laws import assert_same
from redraft.algebra.validation import complements
from redraft.classifiers import FullBayes, NaiveBayes
from redraft.distributions import Normal
from redraft.errors import RedraftError
from redraft.structures import Scheduling
from tests.algebra.streams import mixed, numbers


@contextmanager
def dask():
    from distributed import Client

    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client.get_executor()


@pytest.mark.parametrize(
    "executor", [lambda: ThreadPoolExecutor(2), lambda: ProcessPoolExecutor(1, get_context("spawn")), dask]
)
def test_parallel_training_gives_the_same_model(executor):
    table, y = mixed(500)
    records, expected = table.to_dict("records"), NaiveBayes().learn_many(table, y)
    with executor() as workers:
        assert_same(train(NaiveBayes(), records, y.tolist(), executor=workers, chunks=7), expected)


@pytest.mark.parametrize("folds", [2, 7, 90])
@pytest.mark.parametrize("model", [NaiveBayes(), NaiveBayes(max_values=3), FullBayes()], ids=repr)
def test_cross_validation_equals_retraining(model, folds):
    table, y = mixed(90)
    table.loc[5, "colour"], table["constant"], y = "unique", 1e9, y.astype(object)
    y[[3, 40]], y[88] = None, "late"
    expected = []
    for rest, fold in KFold(folds).split(table):
        expected += (
            model.empty().learn_many(table.iloc[rest], y[rest]).predict_many(table.iloc[fold]).tolist()
        )
    result = cross_validate(model, table, y, folds=folds)
    assert result.answers.tolist() == expected
    assert (result.records, result.mistakes) == (88, (y != expected).sum() - 2)


def test_each_complement_has_all_the_other_folds_in_order():
    sizes = list(range(300))
    for left_out, rest in enumerate(complements([Scheduling().learn_many([size]) for size in sizes])):
        assert [job.size for job in sorted(rest.items())] == sizes[:left_out] + sizes[left_out + 1 :]
    assert left_out == 299


def test_shuffled_answers_keep_the_order_of_the_records():
    X, y = numbers(60)
    shuffled = cross_validate(NaiveBayes(), X, y, folds=60, seed=1)
    assert shuffled.answers.tolist() == leave_one_out(NaiveBayes(), X.tolist(), y).answers.tolist()


def test_a_distribution_is_validated_by_surprise():
    x = [1.0, 2.0, 4.0, 9.0]
    expected = [Normal().learn_many(x[:i] + x[i + 1 :]).surprise_one(x[i]) for i in range(4)]
    assert leave_one_out(Normal(), x).answers == pytest.approx(expected)
    with pytest.raises(RedraftError, match="5 folds of 4"):
        cross_validate(Normal(), x, folds=5)


def test_the_free_model_averages_its_chunks():
    X, y = numbers(300)
    model = train(Free(LogisticRegression()), X, y, chunks=2)
    halves = [LogisticRegression().fit(X[at], y[at]).predict_proba(X) for at in (slice(150), slice(150, 300))]
    assert model.predict_proba_many(X) == pytest.approx(np.mean(halves, axis=0))
    assert cross_validate(model, X, y, folds=3).mistakes < 150
    line = cross_validate(Free(LinearRegression()), X, X @ [1, 2, 3, 4], folds=3)
    assert line.answers == pytest.approx(X @ [1, 2, 3, 4])
    with pytest.raises(RedraftError, match="pickle"):
        model.save("model")


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "kind",
    ["naive-bayes", "full-bayes", "normal", "log-normal", "poisson", "multivariate-normal", "markov-network"],
)
def test_a_table_of_numbers_gives_what_its_records_give(kind, gaps):
    X, y = numbers(2500 if kind == "multivariate-normal" else 300)
    X = np.c_[np.ceil(5 * abs(X)), np.full(len(X), 7)]
    X[::40, 1] = np.nan if gaps else 1
    y = [None, *y[1:].tolist()]
    by_column, by_record = (registry.model(kind)().learn_many(data, y) for data in (X, X.tolist()))
    assert_same(by_column, by_record)
    assert by_column.records == by_record.records
    assert by_column.answer_many(X) == pytest.approx(by_column.answer_many(X.tolist()))


def test_dictionaries_made_in_bulk_equal_those_made_singly():
    rows = as_rows([{"a": 1.5, "b": "x", "c": True}, {}, {"c": False, "a": "b", "d": {"e": 0}}])
    assert repr(as_dictionaries(rows)) == repr([rows.record(row) for row in range(3)])
    assert as_dictionaries(as_rows([{}])) == [{}]
