"""Array types and the few weighted statistics that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def log_sum_exp(values: Array, axis: int | None = None) -> Any:
    """ln Σ exp(values). SciPy's costs a slow import and several times as much per call."""
    peak = np.max(values, axis=axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0.0)
    with np.errstate(divide="ignore"):
        return np.log(np.sum(np.exp(values - peak), axis=axis)) + np.squeeze(peak, axis=axis)


def weighted_moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """Mean ``(d,)`` and covariance ``(d, d)`` of weighted points ``(n, d)``."""
    share = weights / weights.sum()
    mean = share @ points
    scaled = (points - mean) * np.sqrt(share)[:, None]
    return mean, scaled.T @ scaled


def weighted_std(values: Array, weights: Array) -> float:
    """Standard deviation of weighted values ``(n,)``."""
    return float(np.sqrt(weighted_moments(values[:, None], weights)[1][0, 0]))


def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    """The smallest value with at least the share ``level`` of the weight at or below it."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(cumulative[:-1], level * cumulative[-1])]])


def kish_size(weights: Array) -> float:
    """The number of equally weighted, independent rows that ``weights`` are worth."""
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(weights: Array, count: int, offset: float = 0.5) -> Array:
    """``count`` row numbers, in order, drawn systematically in proportion to ``weights``."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + offset) * (cumulative[-1] / count))
