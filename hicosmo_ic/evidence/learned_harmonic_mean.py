"""ln Z from the chain alone: 1/Z is the posterior mean of φ/(Lπ) for a normalised φ inside it."""

import numpy as np

from ..arrays import Array, weighted_quantile
from ..chain import Evidence
from ..diagnostics import Timeline
from ..errors import UnsupportedError
from ..surrogate.learned import LearnedPosterior

#: Above this index of a Pareto tail, the mean of the ratios has no error worth stating.
_MAX_TAIL_INDEX = 0.55
_MAX_ERROR = 0.25


def learned_harmonic_mean(learned: LearnedPosterior) -> Evidence:
    """Average φ/(Lπ) over each half of the chain, with φ learned from the other half."""
    folds = learned.first, learned.second
    reference = folds[0][0].log_norm
    ratios, core_ratios = [], []
    for density, test in folds:
        log_density = density.log_density(test.points)
        log_ratio = log_density - test.log_posterior + reference - density.log_norm
        ratios.append(np.exp(np.minimum(log_ratio, 100)))
        level = weighted_quantile(log_density, test.weights, 0.5)
        core_ratios.append(ratios[-1] * (log_density > level) / max(density.share_above(level), 1e-9))
    ratio, weights = np.concatenate(ratios), np.concatenate([test.weights for _, test in folds])
    timeline = Timeline.joined([test.timeline for _, test in folds])
    mean, noise = timeline.mean_and_error(ratio, weights)
    if mean <= 0:
        raise UnsupportedError("the two halves of the chain do not overlap")

    if (index := _tail_index(ratio, weights)) > _MAX_TAIL_INDEX:
        raise UnsupportedError(
            f"a few samples dominate the estimate (tail index {index:.2f}): the stored likelihood "
            "is not a function of these columns alone, as when a sampled column is missing, or the "
            "posterior is too complex for a chain of this length"
        )
    _check_against_core(np.concatenate(core_ratios) / mean - ratio / mean, weights, timeline)

    norm_error = float(np.hypot(*(density.log_norm_error for density, _ in folds))) / 2
    unseen = float(np.mean([density.unseen_error(learned.sample.ess) for density, _ in folds]))
    error = float(np.linalg.norm([noise / mean, norm_error, unseen, 1e-5]))
    if error > _MAX_ERROR:
        raise UnsupportedError(f"the chain is too short for this posterior (error {error:.2f})")
    return Evidence(reference - float(np.log(mean)), error, "learned_harmonic_mean")


def _tail_index(ratio: Array, weights: Array) -> float:
    """Hill's estimate from the largest 2% of the ratios."""
    threshold = weighted_quantile(ratio, weights, 0.98)
    if threshold <= 0:
        return np.inf
    top = ratio >= threshold
    return float(np.average(np.log(ratio[top] / threshold), weights=weights[top]))


def _check_against_core(difference: Array, weights: Array, timeline: Timeline) -> None:
    """A second estimate, from the denser half of φ alone, must agree with the first."""
    gap, noise = timeline.mean_and_error(difference, weights)
    # The weights of a nested sampler share errors in the volumes, which no row reveals.
    if abs(gap) > 4.5 * noise + (0.15 if timeline.independent else 0.03):
        raise UnsupportedError(
            f"estimates from the core and from the whole of the posterior disagree by {abs(gap):.0%}: "
            "the samples do not follow the stored ln L and prior (a temperature, a factor of two, "
            "a prior that was left out, or burn-in)"
        )
