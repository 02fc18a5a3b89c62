"""Finding edges of the posterior that no metadata declares, such as w0 + wa < 0.

A regressed density carries on past such an edge. It shows as a region where the regression has
mass and the chain has no samples, although the chain came up to its border many times.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..arrays import Array, Whitening
from .monomials import complete, evaluate
from .sample import PosteriorSample

#: Up to this many parameters, curved edges and holes are looked for too.
_CURVED_UP_TO = 6
#: An empty region is a cut if the chain paid this many separate visits to as much mass beside it.
_VISITS = 12


@dataclass(frozen=True)
class Cut:
    """The posterior lies where ``normal`` · features ≤ ``limit``."""

    whitening: Whitening
    normal: Array
    limit: float

    def margin(self, points: Array) -> Array:
        """Positive inside, negative outside."""
        return self.limit - self.normal @ _features(self.whitening(points), len(self.normal))


def _features(white: Array, count: int) -> Array:
    """The whitened coordinates ``(count, n)``, followed by their products if ``count`` has room."""
    dimension = white.shape[1]
    return white.T if count == dimension else evaluate(complete(range(dimension), (1, 2)), white.T)


class CutFinder:
    """Compares draws of a regressed density with the chain."""

    def __init__(self, sample: PosteriorSample) -> None:
        rows = sample.typical_rows(30_000)
        self._whitening = Whitening(sample.points, sample.weights)
        self._white = self._whitening(sample.points[rows])
        dimension = self._white.shape[1]
        self._count = dimension * (dimension + 3) // 2 if dimension <= _CURVED_UP_TO else dimension
        self._samples = _features(self._white, self._count)
        # Rows within an autocorrelation time of each other belong to one visit.
        self._period = (np.cumsum(sample.weights)[rows] / sample.weights.sum() * sample.ess).astype(int)
        self._normals = self._candidates()
        self._limits = np.concatenate(
            [
                (part @ self._samples.astype(np.float32)).max(axis=1)
                for part in np.array_split(self._normals, 1 + len(self._normals) // 64)
            ]
        )

    def find(self, draws: Array) -> tuple[Cut | None, float]:
        """The clearest cut; or None, and the largest share of ``draws`` that lies beyond all samples."""
        features = _features(self._whitening(draws), self._count)
        # Directions are picked on some draws and judged on others, or noise would pass for a cut.
        scouts, features = np.split(features, [len(draws) // 3], axis=1)
        beyond = np.count_nonzero(self._normals @ scouts.astype(np.float32) > self._limits[:, None], axis=1)
        starts = [self._normals[i].astype(float) for i in np.argsort(-beyond)[:2]]
        # A large cut in any direction shifts the mean.
        shift = scouts.mean(axis=1) - self._samples.mean(axis=1)
        shift[self._white.shape[1] :] = 0
        scored = [(*self._score(normal, features), normal) for normal in [*starts, shift]]
        visits, share, normal = max(scored, key=lambda entry: entry[:2])
        if visits < _VISITS:
            return None, max(entry[1] for entry in scored)
        options = [normal, self._sharpen(normal, features, self._white.shape[1])]
        if self._count > self._white.shape[1]:
            options.append(self._sharpen(normal, features, self._count))
        # The curved edge is taken only if it removes clearly more than the flat one.
        shares = np.array([self._score(option, features)[1] for option in options])
        normal = options[int(np.argmax(shares - np.array([0, 0, 0.003])[: len(shares)]))]
        if not normal[self._white.shape[1] :].any():
            normal = normal[: self._white.shape[1]]
        normal = normal / np.linalg.norm(normal)
        return Cut(self._whitening, normal, float((normal @ self._samples[: len(normal)]).max())), 0.0

    def _candidates(self) -> Array:
        """Parameters, their sums and differences and, in few dimensions, any direction and balls."""
        dimension, rng = self._white.shape[1], np.random.default_rng(0)
        axes = self._whitening.factor
        first, second = np.triu_indices(dimension, 1)
        # Only parameters of like size are added or subtracted in a cut.
        alike = np.abs(np.log(self._whitening.scale[first] / self._whitening.scale[second]))
        first, second = first[np.argsort(alike)[:150]], second[np.argsort(alike)[:150]]
        flat = np.concatenate([axes, axes[first] + axes[second], axes[first] - axes[second]])
        flat = np.concatenate([flat, rng.standard_normal((64, dimension))])
        flat /= np.linalg.norm(flat, axis=1)[:, None]
        normals = np.zeros((2 * len(flat), self._count))
        normals[:, :dimension] = np.concatenate([flat, -flat])
        if self._count > dimension:
            squares = [-float(i == j) for i, j in complete(range(dimension), [2])]
            centres = rng.standard_normal((96, dimension)) * rng.uniform(0, 1.5, (96, 1))
            balls = np.column_stack([2 * centres, np.tile(squares, (96, 1))])
            normals = np.concatenate([normals, balls])
        return normals.astype(np.float32)

    def _score(self, normal: Array, draws: Array) -> tuple[float, float]:
        """Visits to a slab inside the last sample as heavy as what lies beyond it, and that share."""
        heights, draw_heights = normal @ self._samples, np.sort(normal @ draws)
        beyond = len(draw_heights) - int(np.searchsorted(draw_heights, heights.max(), "right"))
        if beyond < 12:
            return 0.0, beyond / len(draw_heights)
        periods = np.unique(self._period[heights >= draw_heights[max(len(draw_heights) - 2 * beyond, 0)]])
        # A run of periods may be one long excursion.
        separate = 1 + np.count_nonzero(np.diff(periods) > 1)
        return max(separate, len(periods) / 3), beyond / len(draw_heights)

    def _sharpen(self, normal: Array, draws: Array, count: int) -> Array:
        """Turn ``normal`` to the edge of highest likelihood, as a logistic step that steepens."""
        from scipy.optimize import minimize

        heights = normal @ self._samples
        near = np.argsort(-heights)[: max(2000, len(heights) // 3)]
        samples, draws = (
            np.vstack([table[:count], np.ones(table.shape[1])]) for table in (self._samples[:, near], draws)
        )

        def cost(step: Array) -> tuple[float, Array]:
            lost, kept = step @ samples, expit(-(step @ draws))
            total = kept.sum() + 1e-300
            value = np.logaddexp(0, lost).sum() / len(heights) + np.log(total)
            return value, samples @ expit(lost) / len(heights) - draws @ (kept * (1 - kept)) / total

        start = np.append(normal[:count], -heights.max()) * 4 / heights.std()
        step = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 80, "ftol": 1e-12, "gtol": 1e-8}).x
        return np.pad(step[:-1], (0, self._count - count))
