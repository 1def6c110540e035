"""Terms, DNF and projective DNF over the variables 1 to n (Section 2 and Definition 2).

A literal is `i` or `-i`, a term is a set of literals, and a point is a tuple of n zeros and ones.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from math import comb

from redraft.errors import RedraftError

Term = frozenset[int]
Point = tuple[int, ...]


def literals(point: Point) -> Term:
    """The term that holds at this point alone."""
    return frozenset(i if bit else -i for i, bit in enumerate(point, 1))


def ordered(term: Iterable[int]) -> list[int]:
    return sorted(term, key=lambda literal: (abs(literal), literal < 0))


def consistent(term: Term) -> bool:
    return not any(-literal in term for literal in term)


def signings(variables: Iterable[int]) -> Iterator[Term]:
    """Every term over exactly these variables."""
    return map(frozenset, product(*((i, -i) for i in variables)))


def projections(n: int, k: int) -> Iterator[Term]:
    """Every conjunction of exactly k literals."""
    for variables in combinations(range(1, n + 1), k):
        yield from signings(variables)


def projection_count(n: int, k: int) -> int:
    return comb(n, k) << k


def check_k(n: int, k: int, least: int = 0) -> None:
    if not least <= k <= n:
        raise RedraftError(f"k is {k}, but must be between {least} and the number of variables, {n}.")


def _check_literals(n: int, terms: Iterable[Term]) -> None:
    for term in terms:
        for literal in term:
            if not 0 < abs(literal) <= n:
                raise RedraftError(f"{literal} is not a literal: use i or -i, with i from 1 to {n}.")


@dataclass(frozen=True, init=False)
class DNF:
    """A disjunction of terms.

    >>> DNF(3, [{1, -2}, {3}])((1, 0, 0))
    True
    """

    n: int
    terms: tuple[Term, ...]

    def __init__(self, n: int, terms: Iterable[Iterable[int]]) -> None:
        vars(self).update(n=n, terms=tuple(map(frozenset, terms)))
        _check_literals(n, self.terms)

    def __call__(self, point: Point) -> bool:
        return any(map(literals(point).issuperset, self.terms))


@dataclass(frozen=True)
class PDNF:
    """Terms that are each split into a projection of k literals and a conjunction.

    It is a k-PDNF if `conflict` finds nothing. A reviser may start from one that is not.
    """

    n: int
    k: int
    terms: Mapping[Term, Term]

    def __post_init__(self) -> None:
        check_k(self.n, self.k)
        _check_literals(self.n, [*self.terms, *self.terms.values()])
        for projection in self.terms:
            if len(projection) != self.k or not consistent(projection):
                raise RedraftError(f"The projection {ordered(projection)} must fix {self.k} variables.")

    @classmethod
    def of(cls, n: int, k: int, terms: Iterable[tuple[Iterable[int], Iterable[int]]]) -> "PDNF":
        """From pairs of a projection and a conjunction."""
        parts: dict[Term, Term] = {}
        for projection, conjunction in ((frozenset(a), frozenset(b)) for a, b in terms):
            if parts.setdefault(projection, conjunction) != conjunction:
                raise RedraftError(f"Two terms have the projection {ordered(projection)}.")
        return cls(n, k, parts)

    def __call__(self, point: Point) -> bool:
        true = literals(point)
        return any(rho <= true and conjunction <= true for rho, conjunction in self.terms.items())

    def dnf(self) -> DNF:
        return DNF(self.n, (rho | conjunction for rho, conjunction in self.terms.items()))

    def conflict(self) -> tuple[Term, Term] | None:
        """Two projections whose terms disagree somewhere in their overlap, if there are any.

        >>> PDNF.of(3, 1, [({1}, {2}), ({3}, {2})]).conflict() is None
        True
        >>> PDNF.of(4, 1, [({1}, {2}), ({3}, {4})]).conflict()
        (frozenset({1}), frozenset({3}))
        """
        for (rho, c), (sigma, d) in combinations(self.terms.items(), 2):
            ours, theirs = rho | sigma | c, rho | sigma | d
            if ours != theirs and (consistent(ours) or consistent(theirs)):
                return rho, sigma
        return None

    def check(self) -> None:
        """Raise unless this is a k-PDNF."""
        if conflict := self.conflict():
            first, second = map(ordered, conflict)
            raise RedraftError(
                f"This is not a {self.k}-PDNF: the terms with the projections {first} and {second} disagree "
                "where both projections hold. `smallest_k` finds a projective form."
            )
