"""Effective sample size and split R-hat, and whether they are good enough to go on."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..chain import Chain
from .timeline import Timeline, long_run_variance

#: Beyond either, posterior averages of a chain are withheld.
MAX_R_HAT = 1.15
MIN_ESS = 40

#: Walkers with fewer steps are pooled by ensemble, since their own R-hat would be mostly noise.
_MIN_WALKER_STEPS = 200


@dataclass(frozen=True)
class Convergence:
    """The smallest effective sample size and the largest R-hat over a chain's parameters."""

    ess: float
    r_hat: float | None
    worst: str

    @property
    def objection(self) -> str | None:
        """Why the chain cannot stand for its posterior, or None if it can."""
        if self.r_hat is not None and self.r_hat > MAX_R_HAT:
            return (
                f"the chain has not converged (R-hat {self.r_hat:.2f} for {self.worst}): its parts "
                "disagree, as when it still drifts or chains sit in different modes"
            )
        if self.ess < MIN_ESS:
            return f"the chain is too short ({self.ess:.0f} effective samples; {MIN_ESS} are needed)"
        return None


def convergence(chain: Chain) -> Convergence:
    """Diagnose ``chain`` in one pass over each column. Weights count as repeats."""
    timeline, weights = Timeline.of(chain), chain.weights
    total = weights.sum()
    block_weights = timeline.block_sums(weights)
    pooled = chain.walkers if timeline.step.max() < _MIN_WALKER_STEPS else 1
    sizes, r_hats = [], []
    for column in chain.samples.T:
        centred = column - weights @ column / total
        terms = weights * centred
        squares = np.multiply(terms, centred, out=centred)
        if chain.nested:
            noise = float(terms @ terms)
        else:
            sums = timeline.block_sums(terms)
            noise = long_run_variance(sums)
            r_hats.append(_split_r_hat(block_weights, sums, timeline.block_sums(squares), pooled))
        sizes.append(float(squares.sum() * total / noise) if noise > 0 else 1.0)
    worst = int(np.argmax(r_hats)) if r_hats else int(np.argmin(sizes))
    return Convergence(min(sizes), max(r_hats, default=None), chain.names[worst])


def _split_r_hat(weights: Array, sums: Array, squares: Array, pooled: int) -> float:
    weights, sums, squares = (
        table.reshape(-1, pooled, table.shape[1]).sum(axis=1) for table in (weights, sums, squares)
    )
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
