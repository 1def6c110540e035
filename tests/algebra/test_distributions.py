import numpy as np
import pytest
from scipy import stats

from redraft import distributions as d
from redraft.algebra import Window
from redraft.errors import RedraftError
from tests.algebra.streams import mixed, numbers

FITS = {
    "normal": (d.Normal(), stats.norm(3, 2), lambda x: stats.norm(*stats.norm.fit(x)).logpdf),
    "log": (d.LogNormal(), stats.lognorm(1), lambda x: stats.lognorm(*stats.lognorm.fit(x, floc=0)).logpdf),
    "exponential": (d.Exponential(), stats.expon(0, 3), lambda x: stats.expon(0, x.mean()).logpdf),
    "poisson": (d.Poisson(), stats.poisson(4), lambda x: stats.poisson(x.mean()).logpmf),
    "geometric": (d.Geometric(), stats.geom(0.3), lambda x: stats.geom(1 / x.mean()).logpmf),
    "binomial": (d.Binomial(trials=9), stats.binom(9, 0.3), lambda x: stats.binom(9, x.mean() / 9).logpmf),
    "kernel": (d.KernelDensity(max_values=500), stats.t(4), lambda x: stats.gaussian_kde(x).logpdf),
}


@pytest.mark.parametrize("name", FITS)
def test_agrees_with_scipy(name):
    empty, source, fit = FITS[name]
    x, queries = np.split(source.rvs(420, random_state=0), [400])
    model = empty.empty().learn_many(x[:150])
    for value in x[150:]:
        model.learn_one(value)
    assert -model.surprise_many(queries) == pytest.approx(fit(x)(queries), rel=1e-9)
    assert model.logpdf(queries[0]) == pytest.approx(np.ravel(fit(x)(queries))[0])


def test_kernel_density_stays_small_and_close():
    x = stats.t(4).rvs(20_000, random_state=0) * 1e4 + 1e9
    model, queries = d.KernelDensity().learn_many(x), np.quantile(x, [0.01, 0.2, 0.5, 0.9])
    assert -model.surprise_many(queries) == pytest.approx(stats.gaussian_kde(x).logpdf(queries), abs=0.02)
    assert len(model.to_bytes()) < 8000


def test_variance_near_a_billion():
    x = 1e9 + np.random.default_rng(0).normal(size=1000)
    merged = sum(d.Normal().learn_many(part) for part in np.split(x, 10))
    assert merged.variance == pytest.approx(x.var(), rel=1e-6)


def test_a_window_leaves_no_rounding_behind():
    window = Window(d.Normal(), 3)
    for x in 1e9, 0.1, 0.1, 0.1:
        window.learn_one(x)
    assert (window.model.count, window.model.mean, window.model.variance) == (3, 0.1, 0)


@pytest.mark.parametrize(("size", "panes"), [(1, None), (7, None), (10, 4), (12, 3)])
def test_a_window_covers_the_latest_records(size, panes):
    window, x = Window(d.Normal(), size, panes), np.random.default_rng(0).normal(size=50)
    for seen in range(1, 51):
        window.learn_one(x[seen - 1])
        count = window.model.count
        assert min(seen, size + 1 - np.ceil(size / (panes or size))) <= count <= size
        assert window.model.variance == pytest.approx(x[seen - count : seen].var())


@pytest.mark.parametrize(
    ("model", "value"),
    [
        (d.Exponential, -1),
        (d.LogNormal, 0),
        (d.Poisson, 1.5),
        (d.Geometric, 0),
        (d.Binomial, 2),
        (d.Normal, "a"),
    ],
)
def test_a_value_outside_the_support_is_refused(model, value):
    model = model().learn_many([1, 1])
    before = model.to_bytes()
    with pytest.raises(RedraftError, match="takes"):
        model.learn_one(value)
    with pytest.raises(RedraftError, match="takes"):
        model.learn_many([1, value])
    assert model.to_bytes() == before
    assert model.pdf(value) == 0
    assert np.isfinite(model.logpdf(1))


def test_fields_are_fitted_apart():
    table, _ = mixed(200)
    assert d.Normal().learn_many(table).field("b").mean == pytest.approx(table["b"].mean())
    colours = d.Categorical(fields=["colour", "flag"]).learn_many(table).field("colour")
    colours.learn_one("teal")
    assert colours.counts == table["colour"].value_counts().to_dict() | {"teal": 1}
    assert 0 < colours.pdf("new") < colours.pdf("teal") == pytest.approx(1 / 201)


def test_multivariate_normal_agrees_with_scipy_and_marginalises():
    X, _ = numbers(300, 12)
    model = d.MultivariateNormal().learn_many(X[:100]) + d.MultivariateNormal().learn_many(X[100:])
    mean, covariance = X.mean(axis=0), np.cov(X.T, bias=True)
    assert model.covariance == pytest.approx(covariance)
    assert -model.surprise_many(X) == pytest.approx(stats.multivariate_normal(mean, covariance).logpdf(X))
    expected = stats.multivariate_normal(mean[:2], covariance[:2, :2]).logpdf([1, 2])
    assert model.logpdf({"1": 2, "0": 1}) == pytest.approx(expected)


def test_a_singular_covariance_is_usable():
    model = d.MultivariateNormal().learn_many([[x, 2 * x, 5] for x in range(9)])
    assert model.surprise_one([3, 6, 5]) < model.surprise_one([3, 7, 5]) < np.inf


def test_joint_counts_marginals_and_conditionals():
    table, _ = mixed(300)
    model = d.MultivariateCategorical(fields=["colour", "flag"]).learn_many(table)
    red = table["colour"] == "red"
    assert model.pdf({"flag": True, "colour": "red"}) == pytest.approx((red & table["flag"]).mean())
    assert model.marginal("colour").pdf({"colour": "red"}) == pytest.approx(red.mean())
    assert model.conditional({"colour": "red"}).pdf({"flag": True}) == pytest.approx(
        table["flag"][red].mean()
    )


def test_a_markov_network_is_the_product_of_its_factors():
    table, _ = mixed(300, missing=0)
    groups = [{"kind": "normal", "fields": ["a"]}, {"kind": "categorical"}]
    model, flagged = d.MarkovNetwork(given=["flag"], groups=groups).learn_many(table), table[table["flag"]]
    a = stats.norm(*stats.norm.fit(flagged["a"]))
    expected = table["flag"].mean() * a.pdf(0.5) * (flagged["colour"] == "blue").mean()
    assert model.pdf({"flag": True, "a": 0.5, "colour": "blue"}) == pytest.approx(expected)
    assert model.marginal(0, {"flag": True}).mean == pytest.approx(a.mean())
    assert model.marginal(0).mean == pytest.approx(table["a"].mean())


def test_a_multivariate_normal_passes_over_a_field_that_it_has_not_seen():
    X, _ = numbers(50, 2)
    model = d.MultivariateNormal().learn_many([{"a": a, "b": b} for a, b in X])
    expected = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T, bias=True)).logpdf([1, 2])
    assert model.logpdf({"a": 1, "b": 2, "new": 7}) == pytest.approx(expected)
    assert np.isnan(model.logpdf({"new": 7}))
