"""The paper's two algorithms, word for word, in exact arithmetic. A point holds 0, 1 or None for missing."""

from fractions import Fraction
from itertools import combinations, product


class Winnow:
    def __init__(self, inputs, start):
        self.weights = {i: Fraction(1) if i in start else Fraction(1, 2 * len(inputs)) for i in inputs}

    def predict(self, on):
        return sum(self.weights[i] for i in on) >= Fraction(1, 2)

    def update(self, on, label):
        for i in on:
            self.weights[i] *= 2 if label else Fraction(1, 2)


class RevWinn:
    def __init__(self, n, start):
        self.winnow = Winnow(range(1, n + 1), start)

    def step(self, x, y):
        on = [i for i, bit in enumerate(x, 1) if bit]
        if (prediction := self.winnow.predict(on)) != y:
            self.winnow.update(on, y)
        return prediction


class RevWinnC:
    def __init__(self, n, start):
        self.winnow = Winnow([sign * i for i in range(1, n + 1) for sign in (1, -1)], start)

    def flags(self, x):
        return [literal for literal in self.winnow.weights if x[abs(literal) - 1] != (literal > 0)]

    def predict(self, x):
        return not self.winnow.predict(self.flags(x))

    def step(self, x, y):
        if (prediction := self.predict(x)) != y:
            self.winnow.update(self.flags(x), not y)
        return prediction


class RevKPDNF:
    def __init__(self, n, k, terms):
        start = {frozenset(term[:k]): term[k:] for term in terms}
        projections = [
            frozenset(rho)
            for variables in combinations(range(1, n + 1), k)
            for rho in product(*((i, -i) for i in variables))
        ]
        self.top = Winnow(projections, start)
        self.low = {rho: RevWinnC(n, start.get(rho, ())) for rho in projections}

    def step(self, x, y):
        true = {i if bit else -i for i, bit in enumerate(x, 1)}
        values = {rho: low.predict(x) for rho, low in self.low.items() if rho <= true}
        on = [rho for rho in values if values[rho]]
        if (prediction := self.top.predict(on)) != y:
            self.top.update(on, y)
            for rho in values:
                if values[rho] != y:
                    self.low[rho].step(x, y)
        return prediction
