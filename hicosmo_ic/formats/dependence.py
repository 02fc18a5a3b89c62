"""Finding derived columns that nothing marks: those that the others fix, to the last digit."""

from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np

from ..arrays import Array
from ..chain import Chain
from .cleaning import listed, only_sampling, spread, without_constants
from .options import Options

_MOST_COLUMNS = 200
_MOST_COLUMNS_FOR_PRODUCTS = 20
#: Residuals, as shares of a column's scatter: the most that rounding can excuse, and what is
#: small enough to mention although it is more than rounding.
_LARGEST_EXACT, _SUSPICIOUS = 0.03, 3e-3

Transform = Callable[[Array], Array]


def with_sampled_inferred(chain: Chain, options: Options) -> Chain:
    """The chain sampling ``params``, or else every column that is neither fixed nor dependent."""
    if options.params:
        return only_sampling(chain, options.params)
    chain = without_constants(chain)
    exact, close = _dependent_columns(chain)
    advice = "name the sampled parameters with params= (--params)"
    if exact:
        chain = only_sampling(chain, [name for name in chain.names if name not in exact]).noting(
            f"Exact functions of other columns, so derived and not counted in k: {listed(exact)}. "
            f"If the others are the derived ones, {advice}."
        )
    if close:
        chain = chain.noting(
            f"Nearly functions of other columns, yet counted in k: {listed(close)}. If any is "
            f"derived, {advice}."
        )
    return chain


def _dependent_columns(chain: Chain) -> tuple[list[str], list[str]]:
    """Names of the exactly and the nearly dependent columns. Later ones are suspected first."""
    count = len(chain.names)
    if not 2 <= count <= _MOST_COLUMNS:
        return [], []
    terms = count * (count + 3) // 2 if count <= _MOST_COLUMNS_FOR_PRODUCTS else 2 * count
    rows = spread(len(chain), 200 + 3 * terms)
    points, first = np.unique(chain.samples[rows], axis=0, return_index=True)
    objective = chain.log_prob if chain.log_likelihood is None else chain.log_likelihood
    objective = None if objective is None else objective[rows][first]
    # What rounding does to a fit is measured by moving every value as much again.
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, points.shape)
    moved = points + noise * np.column_stack([_last_digit(values) for values in points.T])

    free, exact, close = list(range(count)), [], []
    for column in reversed(_suspects(points)):
        others = [other for other in free if other != column]
        for residual, rounding in _fits(points, moved, column, others):
            size = residual.std()
            if size < min(3 * rounding + 1e-12, _LARGEST_EXACT) and not _matters(
                residual, objective
            ):
                free.remove(column)
                exact.append(chain.names[column])
                break
            if size < _SUSPICIOUS:
                close.append(chain.names[column])
    # A column may only have looked dependent on account of one that has since been removed.
    return exact[::-1], [] if exact else list(dict.fromkeys(close))[::-1]


def _log(values: Array) -> Array:
    return np.log(np.maximum(abs(values), 1e-300))


def _suspects(points: Array) -> list[int]:
    """Columns worth a fit: all of a few, or of many those that the rest nearly predict."""
    count = points.shape[1]
    if count <= _MOST_COLUMNS_FOR_PRODUCTS:
        return list(range(count))
    suspect = np.zeros(count, bool)
    for values in (points, _log(points)):
        correlation = np.nan_to_num(np.corrcoef(values.T)) + 1e-9 * np.eye(count)
        suspect |= np.linalg.inv(correlation).diagonal() > 100
    return np.flatnonzero(suspect).tolist()


def _fits(
    points: Array, moved: Array, column: int, others: list[int]
) -> Iterator[tuple[Array, float]]:
    """For each family of functions, the residuals and their size if rounding were the cause."""
    both = np.stack([points, moved])
    inputs, output = both[:, :, others], both[:, :, column : column + 1]
    targets = _standardised(np.concatenate([output, _log(output), output**2], axis=2))
    linear, logarithmic = _standardised(inputs), _standardised(_log(inputs))
    designs = [linear, logarithmic]
    if len(others) < _MOST_COLUMNS_FOR_PRODUCTS:
        left, right = np.triu_indices(len(others))
        products = _standardised(linear[:, :, left] * linear[:, :, right])
        designs.append(np.concatenate([linear, logarithmic, products], axis=2))
    distinct = len(np.unique(output[0]))
    for design in designs:
        if design.size and distinct > 2 * design.shape[2] + 10:
            residuals = targets - design @ np.linalg.lstsq(design[0], targets[0], rcond=None)[0]
            for residual, disturbed in zip(residuals[0].T, residuals[1].T, strict=True):
                if residual.any() or disturbed.any():
                    yield residual, float((disturbed - residual).std())


def _standardised(values: Array) -> Array:
    """Both copies of (copy, row, column), in the units of the first; zero where that fails."""
    scaled = (values - values[0].mean(axis=0)) / values[0].std(axis=0)
    varies = np.ptp(values[0], axis=0) > 0
    return np.where(varies & np.isfinite(scaled).all(axis=(0, 1)), scaled, 0.0)


def _last_digit(values: Array) -> Array:
    """The spacing of the numbers that ``values`` could have been stored as."""
    spacing = 8 * np.spacing(abs(values))
    if (values == values.round()).all():
        return spacing
    if (values == values.astype(np.float32)).all():
        spacing = 4 * np.spacing(abs(values).astype(np.float32))
    shown = [Decimal(repr(value)).as_tuple() for value in values[spread(len(values), 24)].tolist()]
    digits = max(len(number.digits) for number in shown)
    fixed_point = 10.0 ** min(int(number.exponent) for number in shown)
    floating_point = 10.0 ** (np.floor(_log(values) / np.log(10)) + 1 - digits)
    return np.maximum(spacing, np.maximum(fixed_point, floating_point))


def _matters(residual: Array, objective: Array | None) -> bool:
    """Whether the likelihood falls as the residual grows, as it does across a thin degeneracy.

    Rounding does that too, weakly, since it is larger for outlying values; a real direction
    costs half a unit of ln L per squared standard deviation.
    """
    if objective is None or residual.std() < 1e-9:
        return False
    usual = objective >= np.quantile(objective[np.isfinite(objective)], 0.05)
    pulls, objective = (residual[usual] / residual.std()) ** 2, objective[usual]
    correlation = np.corrcoef(pulls, objective)[0, 1]
    slope = correlation * objective.std() / pulls.std()
    return bool(correlation < -5 / np.sqrt(len(pulls)) and -0.8 < slope < -0.2)
