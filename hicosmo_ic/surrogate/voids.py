"""Edges of any shape that involve few parameters, as unions of balls that hold no sample."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Array, Whitening
from .edges import VISITS, Visits

#: Up to this many parameters, balls are placed in all of them at once, and not only in pairs.
_WHOLE_UP_TO = 4
_BINS = 28
_MAX_BALLS = 250


@dataclass(frozen=True)
class Void:
    """The posterior lies outside these balls in the whitened parameters ``axes``."""

    axes: list[int]
    whitening: Whitening
    centres: Array
    radii: Array
    doubt: float

    def margin(self, points: Array) -> Array:
        white, nearest = self.whitening(points[:, self.axes]).T.copy(), np.inf
        for centre, radius in zip(self.centres, self.radii, strict=True):
            offsets = white - centre[:, None]
            nearest = np.minimum(nearest, np.sqrt(np.einsum("ij,ij->j", offsets, offsets)) - radius)
        return np.asarray(nearest)


class VoidFinder:
    """Looks for the projection in which most draws fall where no sample does."""

    def __init__(self, visits: Visits) -> None:
        self._visits, points = visits, visits.points
        self._mean, self._scale = (
            points.mean(axis=1, keepdims=True),
            points.std(axis=1, keepdims=True),
        )
        self._pairs = list(zip(*np.triu_indices(len(points), 1), strict=True))
        bins = self._bins(points)
        self._empty = [
            np.bincount(bins[i] * _BINS + bins[j], minlength=_BINS**2) == 0 for i, j in self._pairs
        ]

    def find(self, draws: Array) -> tuple[Void | None, float]:
        """The largest void that the chain's visits confirm, and the share of ``draws`` in it."""
        dimension, bins = draws.shape[1], self._bins(draws[:3000].T)
        leaks = np.array(
            [
                empty[bins[i] * _BINS + bins[j]].mean()
                for empty, (i, j) in zip(self._empty, self._pairs, strict=True)
            ]
        )
        suspects = [
            [int(axis) for axis in self._pairs[n]]
            for n in np.argsort(-leaks)[:2]
            if leaks[n] > 2 / self._visits.ess
        ]
        if dimension <= _WHOLE_UP_TO and list(range(dimension)) not in suspects:
            suspects.append(list(range(dimension)))
        found = [self._in_projection(axes, draws) for axes in suspects]
        return max(found, key=lambda entry: entry[1], default=(None, 0.0))

    def _bins(self, columns: Array) -> Array:
        scaled = (columns - self._mean) * (_BINS / 7 / self._scale) + _BINS / 2
        return scaled.clip(0, _BINS - 1, out=scaled).astype(np.int16)

    def _in_projection(self, axes: list[int], draws: Array) -> tuple[Void | None, float]:
        columns, ess = self._visits.points[axes].T, self._visits.ess
        whitening = Whitening(columns, np.ones(len(columns)))
        samples, (scouts, judges) = (
            whitening(columns),
            np.split(whitening(draws[:, axes]), [len(draws) // 3]),
        )
        radii = KDTree(samples, balanced_tree=False).query(scouts)[0] * (1 - 1e-9)
        held = KDTree(scouts, balanced_tree=False).query_ball_point(
            scouts, radii, return_length=True
        )
        # The ball is picked on some draws and judged on others, or noise would pass for a void.
        top = scouts[np.argmax(held)]
        heights = (-np.sum((points - top) ** 2, axis=1) for points in (samples, judges))
        visits, share = self._visits.beside(*heights)
        if visits < VISITS or share * ess < 2 * VISITS:
            return None, 0.0
        # One ball proves that there is a void. Smaller ones then trace its outline.
        least = max(4, 10 * len(scouts) / np.sqrt(ess * len(samples)))
        covered = np.zeros(len(draws), bool)
        chosen: list[int] = []
        everything = np.concatenate([scouts, judges])
        for ball in np.argsort(-held)[: np.count_nonzero(held >= least)]:
            inside = np.sum((everything - scouts[ball]) ** 2, axis=1) < radii[ball] ** 2
            # A small ball that touches no other is empty by chance.
            belongs = (inside & covered).any() or held[ball] / len(scouts) * ess > 2 * VISITS
            if belongs and (inside & ~covered).any() and len(chosen) < _MAX_BALLS:
                covered |= inside
                chosen.append(ball)
        share = float(covered.mean())
        # Between the balls lie scallops that they miss, and posterior that they wrongly cover.
        doubt = min(share, 0.002 + 3 / ess + 0.012 * share * len(axes))
        return (
            (Void(axes, whitening, scouts[chosen], radii[chosen], doubt), share)
            if chosen
            else (None, 0.0)
        )
