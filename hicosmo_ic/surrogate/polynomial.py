"""Regression of a log-density on a polynomial that grows only while held-out rows say it should."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from ..arrays import Array, evenly
from ..errors import UnsupportedError
from .monomials import Monomial, Variables, complete, evaluate, promising_terms
from .sample import held_out

_MAX_EXTRA_TERMS = 320
_MAX_DEGREE = 10
_MAX_ROUNDS = 7
#: Random directions along which the uncertainty of the coefficients is followed.
_PROBES = 7


def rows_needed(dimension: int) -> int:
    """The fewest distinct rows from which a quadratic can be fitted and checked."""
    return int(1.6 * comb(dimension + 2, 2)) + 25


def rows_wanted(dimension: int) -> int:
    """Beyond this many rows a fit gets slower rather than better."""
    return 4000 if dimension < 12 else max(6000, 3 * comb(dimension + 2, 2))


@dataclass(frozen=True)
class Polynomial:
    """y = peak − ln(1 + λP)/λ for a polynomial P. λ = 0 is the plain peak − P.

    With λ > 0 a quadratic P gives Student's t, so heavy tails need no further terms.
    """

    variables: Variables
    monomials: list[Monomial]
    #: The coefficients, then `_PROBES` draws of their error for a residual of one.
    coefficients: Array
    peak: float
    link: float
    #: The root mean square residual on rows that the fit did not see.
    misfit: float

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The value at ``points``, and its uncertainty, which soars where the data end."""
        step = max(1024, 2**19 // len(self.monomials))
        sums = np.empty((len(self.coefficients), len(points)))
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(points), step):
                terms = evaluate(self.monomials, self.variables(points[start : start + step]))
                sums[:, start : start + step] = self.coefficients @ terms
            depth, spread = _depth_and_spread(sums, self.link)
        return self.peak - depth, self.misfit * spread

    def quadratic_form(self) -> tuple[float, Array, Array]:
        """Value, gradient and Hessian of a quadratic P at the whitened origin."""
        size, values = self.variables.dimension, self.coefficients[0]
        upper = np.zeros((size, size))
        upper[np.triu_indices(size)] = values[size + 1 :]
        return float(values[0]), values[1 : size + 1], upper + upper.T


def _depth_and_spread(sums: Array, link: float) -> tuple[Array, Array]:
    spread = np.sqrt(np.mean(sums[1:] ** 2, axis=0))
    if not link:
        return sums[0], spread
    stretch = np.maximum(1 + link * sums[0], 1e-9)
    return np.log(stretch) / link, spread / stretch


class _LeastSquares:
    """Rows, terms and their factorised normal equations, for one value of λ."""

    def __init__(
        self, variables: Array, depth: Array, monomials: list[Monomial], link: float
    ) -> None:
        self.variables, self.depth, self.monomials, self.link = variables, depth, monomials, link
        # With these weights, least squares in P is least squares in y.
        self.row_weights = np.exp(-link * depth)
        self.terms = evaluate(monomials, variables)
        if link:
            self.terms *= self.row_weights
        gram = self.terms @ self.terms.T
        gram[np.diag_indices_from(gram)] *= 1 + 1e-12
        try:
            self.factor = cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise UnsupportedError(
                "the samples take too few distinct values to be fitted"
            ) from None

    def target(self, link: float) -> Array:
        linked = np.expm1(np.minimum(link * self.depth, 200)) / link if link else self.depth
        return linked * self.row_weights

    def solve(self, links: list[float]) -> Array:
        """Coefficients ``(links, terms)``."""
        targets = np.array([self.target(link) for link in links])
        return cho_solve((self.factor, True), self.terms @ targets.T, check_finite=False).T

    def probes(self) -> Array:
        noise = np.random.default_rng(0).standard_normal((len(self.monomials), _PROBES))
        return solve_triangular(self.factor, noise, lower=True, trans="T", check_finite=False).T

    def residuals(self) -> Array:
        return self.target(self.link) - self.solve([self.link])[0] @ self.terms

    def add_best(self, candidates: list[Monomial], room: int, good_enough: float) -> list[Monomial]:
        """Forward selection: take the candidate that explains most, for as long as that is much."""
        terms = evaluate(candidates, self.variables) * self.row_weights
        overlap = solve_triangular(
            self.factor, self.terms @ terms.T, lower=True, check_finite=False
        )
        gram = terms @ terms.T
        floor, gram = 1e-9 * np.diag(gram), gram - overlap.T @ overlap
        residuals = self.residuals()
        left, pull, norms = float(residuals @ residuals), terms @ residuals, np.diag(gram).copy()
        chosen: list[int] = []
        columns = np.zeros((min(room, len(candidates)), len(candidates)))
        while len(chosen) < len(columns) and left > len(residuals) * good_enough**2:
            gains = np.where(norms > floor, pull**2 / np.maximum(norms, floor), 0.0)
            best = int(np.argmax(gains))
            if not gains[best] > 20 * left / len(residuals):
                break
            done = columns[: len(chosen)]
            column = (gram[best] - done[:, best] @ done) / np.sqrt(norms[best])
            pull -= column * pull[best] / np.sqrt(norms[best])
            columns[len(chosen)], left = column, left - gains[best]
            norms -= column**2
            chosen.append(best)
        added = [candidates[i] for i in chosen]
        corner = np.tril(columns[: len(chosen), chosen].T)
        zeros = np.zeros((len(self.factor), len(chosen)))
        self.factor = np.block([[self.factor, zeros], [overlap[:, chosen].T, corner]])
        self.monomials = self.monomials + added
        self.terms = np.concatenate([self.terms, terms[chosen]])
        return added


class PolynomialFit:
    """A fit in progress: a quadratic at first, which can `grow` until it meets ``tolerance``."""

    def __init__(
        self, points: Array, values: Array, tolerance: float, heavy_tails: bool = True
    ) -> None:
        size, dimension = points.shape
        if size < rows_needed(dimension):
            raise UnsupportedError(
                f"the chain is too short: {size} distinct samples are left to fit {dimension} "
                f"parameters, and {rows_needed(dimension)} are needed"
            )
        self._variables, self._tolerance, self._peak = (
            Variables(points),
            tolerance,
            float(values.max()),
        )
        self._table, self._depth, self._check = (
            self._variables(points),
            self._peak - values,
            held_out(size),
        )
        monomials = complete(range(dimension), range(3))
        self._check_terms = evaluate(monomials, self._table.compress(self._check, axis=1))
        self._system = self._training(monomials, 0.0)
        #: The quadratic with λ = 0, and the one with the best λ.
        self.gaussian = self.quadratic = self._polynomial()
        if heavy_tails and self.gaussian.misfit > tolerance:
            self._choose_link()

    def grow(self) -> Polynomial:
        """The best polynomial found by adding terms in rounds, refitted to all the rows."""
        system, best, degree, failures = self._system, self.quadratic, 2, 0
        dimension, start = self._variables.dimension, len(system.monomials)
        limit = start + min(_MAX_EXTRA_TERMS, (len(system.depth) - start) // 6)
        rows = evenly(len(system.depth), 3000)
        for _ in range(_MAX_ROUNDS):
            if best.misfit <= self._tolerance or failures == 2 or len(system.monomials) >= limit:
                break
            candidates = promising_terms(
                system.variables[:, rows],
                dimension,
                system.monomials[start:],
                system.residuals()[rows],
                system.row_weights[rows],
            )
            if comb(dimension + degree + 2, dimension) <= 330:
                candidates += complete(range(dimension), (degree + 1, degree + 2))
                degree += 2
            present = set(system.monomials)
            fresh = [
                t for t in dict.fromkeys(candidates) if t not in present and len(t) <= _MAX_DEGREE
            ]
            added = fresh and system.add_best(fresh, limit - len(present), 0.3 * self._tolerance)
            if not added:
                break
            more = evaluate(added, self._table.compress(self._check, axis=1))
            self._check_terms = np.concatenate([self._check_terms, more])
            trial = self._polynomial()
            failures = 0 if trial.misfit < 0.85 * best.misfit else failures + 1
            best = trial if trial.misfit < 0.97 * best.misfit else best
        if best.misfit < 0.01 * self._tolerance:
            return best
        whole = _LeastSquares(self._table, self._depth, best.monomials, best.link)
        return replace(
            best, coefficients=np.concatenate([whole.solve([best.link]), whole.probes()])
        )

    def _training(self, monomials: list[Monomial], link: float) -> _LeastSquares:
        train = ~self._check
        return _LeastSquares(
            self._table.compress(train, axis=1), self._depth[train], monomials, link
        )

    def _misfit(self, sums: Array, link: float) -> float:
        depth, spread = _depth_and_spread(sums, link)
        # An extrapolation is excused as far as the fit knows it to be one.
        errors = (depth - self._depth[self._check]) / np.sqrt(
            1 + spread**2 / (1 + np.median(spread) ** 2)
        )
        return float(np.sqrt(np.mean(np.arcsinh(errors) ** 2)))

    def _polynomial(self) -> Polynomial:
        system = self._system
        coefficients = np.concatenate([system.solve([system.link]), system.probes()])
        misfit = self._misfit(coefficients @ self._check_terms, system.link)
        return Polynomial(
            self._variables, system.monomials, coefficients, self._peak, system.link, misfit
        )

    def _best_link(
        self, system: _LeastSquares, centre: float, reach: float, rounds: int
    ) -> tuple[float, float]:
        spreads = np.zeros((1, self._check_terms.shape[1]))
        for _ in range(rounds):
            links = (centre * reach ** np.linspace(-1, 1, 9)).tolist()
            values = system.solve(links) @ self._check_terms
            misfits = [
                self._misfit(np.vstack([v, spreads]), link)
                for v, link in zip(values, links, strict=True)
            ]
            centre, reach = links[int(np.argmin(misfits))], reach**0.25
        return centre, min(misfits)

    def _choose_link(self) -> None:
        monomials = self._system.monomials
        link, misfit = self._best_link(self._system, 0.07, 14.0, 1)
        if misfit > 0.9 * self.gaussian.misfit and link < 0.02:
            return
        link, misfit = self._best_link(self._training(monomials, link), link, 5.0, 4)
        if misfit < 0.5 * self.gaussian.misfit:
            self._system = self._training(monomials, link)
            self.quadratic = self._polynomial()
