"""Effective sample size and split R-hat, and whether they are good enough to go on."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, dot
from ..chain import Chain
from .timeline import Timeline, long_run_variance

#: Beyond either, posterior averages of a chain are withheld.
MAX_R_HAT = 1.15
MIN_ESS = 40

#: Walkers may roam a degeneracy slowly without harm, but not keep apart in position or in ln L.
_MAX_WALKER_R_HAT = 1.6
_MAX_WALKER_LEVEL_R_HAT = 1.2
#: With fewer steps, an R-hat across walkers would be mostly noise.
_MIN_WALKER_STEPS = 30


@dataclass(frozen=True)
class Convergence:
    """The smallest effective sample size and the largest R-hat over a chain's parameters."""

    ess: float
    r_hat: float | None
    #: Why the chain cannot stand for its posterior, or None if it can.
    objection: str | None


def convergence(chain: Chain) -> Convergence:
    """Diagnose ``chain`` in one pass over each column. Weights count as repeats.

    R-hat compares the halves of the chains; an ensemble of walkers is one chain.
    """
    timeline = Timeline.of(chain)
    block_weights = timeline.block_sums(chain.weights)
    sizes, r_hats, walker_r_hats = np.array(
        [_diagnose(column, chain, timeline, block_weights) for column in chain.samples.T]
    ).T
    ess, r_hat = float(sizes.min()), None if chain.nested else float(r_hats.max())
    objection = None
    if r_hat is not None and r_hat > MAX_R_HAT and len(chain) > 2 * MIN_ESS:
        worst = chain.names[np.argmax(r_hats)]
        objection = (
            f"the chain has not converged (R-hat {r_hat:.2f} for {worst}): "
            "its parts disagree, as when it still drifts or chains sit in different modes"
        )
    elif ess < MIN_ESS or len(chain) <= 2 * MIN_ESS:
        objection = f"the chain is too short ({len(chain)} rows, worth {ess:.0f} independent ones)"
    elif chain.walkers > 1 and timeline.step.max() >= _MIN_WALKER_STEPS:
        apart = walker_r_hats.max() > _MAX_WALKER_R_HAT
        if chain.log_likelihood is not None and not apart:
            level = np.where(chain.weights > 0, chain.log_likelihood, 0.0)
            apart = (
                1e6 > _diagnose(level, chain, timeline, block_weights)[2] > _MAX_WALKER_LEVEL_R_HAT
            )
        if apart:
            objection = (
                "the chain has not converged: its walkers have not mixed, as when some are stuck "
                "or sit in different modes"
            )
    return Convergence(ess, r_hat, objection)


def _diagnose(
    column: Array, chain: Chain, timeline: Timeline, block_weights: Array
) -> tuple[float, float, float]:
    """One column's effective size, and its R-hat across chains and across walkers."""
    total = block_weights.sum()
    centred = column - dot(chain.weights, column) / total
    terms = chain.weights * centred
    squares = np.multiply(terms, centred, out=centred)
    if chain.nested:
        noise, r_hats = dot(terms, terms), [1.0, 1.0]
    else:
        tables = block_weights, timeline.block_sums(terms), timeline.block_sums(squares)
        noise, r_hats = (
            long_run_variance(tables[1]),
            [_split_r_hat(*tables, n) for n in (chain.walkers, 1)],
        )
    return float(squares.sum() * total / noise) if noise > 0 else 1.0, r_hats[0], r_hats[1]


def _split_r_hat(weights: Array, sums: Array, squares: Array, pooled: int) -> float:
    groups = np.arange(0, len(weights), pooled)
    weights, sums, squares = (np.add.reduceat(table, groups) for table in (weights, sums, squares))
    early = np.cumsum(weights, axis=1) - weights / 2 < weights.sum(axis=1, keepdims=True) / 2
    weight, first, second = (
        np.concatenate([(table * early).sum(axis=1), (table * ~early).sum(axis=1)])
        for table in (weights, sums, squares)
    )
    used = weight > 0
    between = np.sum(first[used] ** 2 / weight[used])
    within = second.sum() - between
    if within <= 1e-12 * between or used.sum() < 2:
        return 1e6  # nothing moves, and JSON has no infinity
    return float(np.sqrt(1 + between / within * used.sum() / (used.sum() - 1)))


def pressed_edges(values: Array, weights: Array) -> tuple[float | None, float | None]:
    """How wide the outermost 2% of the weight lies at each end, where the samples stop abruptly.

    An end that trails off, as a Gaussian's does, gives None.
    """
    order = np.argsort(values)
    order = order[weights[order] > 1e-6 * weights.max()]
    share = np.cumsum(weights[order]) / weights[order].sum()
    low, low2, low8, high8, high2, high = values[order][
        [0, *np.searchsorted(share, [0.02, 0.08, 0.92, 0.98]), -1]
    ]
    # A flat density gives a ratio of 1/3, and a Gaussian tail above 1.
    return (
        float(low2 - low) if low2 - low < 0.7 * (low8 - low2) else None,
        float(high - high2) if high - high2 < 0.7 * (high2 - high8) else None,
    )
