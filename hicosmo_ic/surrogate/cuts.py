"""Finding edges of the posterior that no metadata declares, such as w0 + wa < 0.

A regressed density carries on past such an edge. It shows as a region where the regression has
mass and the chain has no samples, although the chain came up to its border many times.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..arrays import Array, Whitening, evenly
from .monomials import complete, evaluate
from .sample import PosteriorSample

#: Up to this many parameters, curved edges and holes are looked for too.
_CURVED_UP_TO = 6
#: An empty region is a cut if the chain paid this many separate visits to as much mass beside it.
_VISITS = 12
#: The effective size below which a chain is too short for that test.
_SHORT = 100


@dataclass(frozen=True)
class Cut:
    """The posterior lies where ``normal`` · features ≤ ``limit``."""

    whitening: Whitening
    normal: Array
    limit: float
    #: The share of the posterior that may lie beyond it, since it was fitted to the last samples.
    doubt: float

    def margin(self, points: Array) -> Array:
        """Positive inside, negative outside."""
        return self.limit - self.normal @ _features(self.whitening(points), len(self.normal))


def _features(white: Array, count: int) -> Array:
    """The whitened coordinates ``(count, n)``, followed by their products if ``count`` has room."""
    dimension = white.shape[1]
    return white.T if count == dimension else evaluate(complete(range(dimension), (1, 2)), white.T)


class CutFinder:
    """Compares draws of a regressed density with the chain, for cuts of ``least_share`` or more."""

    def __init__(self, sample: PosteriorSample, least_share: float) -> None:
        self.least_share, self._ess = least_share, sample.ess
        rows = sample.typical_rows(20_000)
        self._whitening = Whitening(sample.points, sample.weights)
        self._dimension = dimension = sample.points.shape[1]
        self._count = dimension * (dimension + 3) // 2 if dimension <= _CURVED_UP_TO else dimension
        self._samples = _features(self._whitening(sample.points[rows]), self._count).astype(
            np.float32
        )
        # Rows within an autocorrelation time of each other belong to one visit.
        self._period = (np.cumsum(sample.weights)[rows] / sample.weights.sum() * sample.ess).astype(
            int
        )
        self._planes = self._likely_planes()
        self._plane_limits = self._limits(self._planes)

    def find(self, draws: Array) -> tuple[Cut | None, float]:
        """The clearest cut, if any, and the largest share of ``draws`` beyond all samples."""
        features = _features(self._whitening(draws), self._count).astype(np.float32)
        # Directions are picked on some draws and judged on others, or noise would pass for a cut.
        scouts, judges = np.split(features, [len(draws) // 3], axis=1)
        candidates = [_emptiest(self._planes, self._plane_limits, scouts)]
        if self._count > self._dimension:
            balls = self._balls(scouts[: self._dimension, :96])
            candidates.append(_emptiest(balls, self._limits(balls), scouts))
        # A cut in any other direction shifts the mean. Half of the visits fit it; the rest vote.
        shift = scouts.mean(axis=1) - self._samples.mean(axis=1)
        shift[self._dimension :] = 0
        seen = self._period // 4 % 2 == 0
        fitted = _sharpen(shift, self._samples[:, seen], scouts, self._dimension, rounds=1)
        scored = [(*self._score(normal, judges), normal) for normal in candidates]
        scored.append((*self._score(fitted, judges, ~seen), fitted))
        visits, share, normal = max(scored, key=lambda entry: entry[:2])
        unvisited = max(entry[1] for entry in scored)
        if visits >= _VISITS and share >= self.least_share:
            return self._fit_cut(normal, features), unvisited
        if self._ess < _SHORT:
            # So few visits cannot vote, and then even a large cut is not ruled out.
            boldest = _sharpen(fitted, self._samples, scouts, self._dimension, rounds=2)
            unvisited = max(unvisited, self._score(boldest, judges)[1])
        return None, unvisited

    def _fit_cut(self, normal: Array, draws: Array) -> Cut:
        counts = dict.fromkeys((self._dimension, self._count))
        options = [*(_sharpen(normal, self._samples, draws, count) for count in counts), normal]
        shares = np.array([self._score(option, draws)[1] for option in options])
        curved = np.array([option[self._dimension :].any() for option in options])
        # A curved edge is taken only if it removes clearly more than a flat one.
        choice = int(np.argmax(shares - 0.003 * curved))
        normal = options[choice][: self._count if curved[choice] else self._dimension].astype(float)
        normal /= np.linalg.norm(normal)
        limit = float((normal @ self._samples[: len(normal)]).max()) + 1e-6
        return Cut(
            self._whitening, normal, limit, min(shares[choice], 0.3 * len(normal) / self._ess)
        )

    def _likely_planes(self) -> Array:
        """Parameters, their sums and differences, and some random directions, each both ways."""
        axes, log_scale = self._whitening.factor, np.log(self._whitening.scale)
        first, second = np.triu_indices(self._dimension, 1)
        # Only parameters of like size are added or subtracted in a cut.
        alike = np.argsort(np.abs(log_scale[first] - log_scale[second]))[:150]
        left, right = axes[first[alike]], axes[second[alike]]
        random = np.random.default_rng(0).standard_normal((48, self._dimension))
        normals = np.concatenate([axes, left + right, left - right, random])
        normals /= np.linalg.norm(normals, axis=1)[:, None]
        return np.pad(
            np.concatenate([normals, -normals]), [(0, 0), (0, self._count - self._dimension)]
        ).astype(np.float32)

    def _balls(self, centres: Array) -> Array:
        """−|x − centre|², up to a constant, as normals."""
        squares = [-float(i == j) for i, j in complete(range(self._dimension), [2])]
        return np.column_stack([2 * centres.T, np.tile(squares, (centres.shape[1], 1))]).astype(
            np.float32
        )

    def _limits(self, normals: Array) -> Array:
        parts = np.array_split(normals, 1 + len(normals) // 32)
        return np.concatenate([(part @ self._samples).max(axis=1) for part in parts])

    def _score(
        self, normal: Array, draws: Array, voters: Array | bool = True
    ) -> tuple[float, float]:
        """Visits to a slab inside the last sample as heavy as all beyond it, and that share."""
        heights, draw_heights = normal @ self._samples, np.sort(normal @ draws)
        beyond = len(draw_heights) - int(np.searchsorted(draw_heights, heights.max(), "right"))
        if beyond < 12:
            return 0.0, beyond / len(draw_heights)
        slab = heights >= draw_heights[max(len(draw_heights) - 2 * beyond, 0)]
        periods = np.unique(self._period[slab & voters])
        # A run of periods may be one long excursion.
        separate = 1.0 + int(np.count_nonzero(np.diff(periods) > 1))
        return max(separate, len(periods) / 3) * (1 if voters is True else 1.3), beyond / len(
            draw_heights
        )


def _emptiest(normals: Array, limits: Array, draws: Array) -> Array:
    """The normal along which most ``draws`` lie beyond the last sample."""
    return normals[np.argmax(np.count_nonzero(normals @ draws > limits[:, None], axis=1))]


def _sharpen(normal: Array, samples: Array, draws: Array, count: int, rounds: int = 3) -> Array:
    """Turn ``normal`` to the likeliest edge in the first ``count`` features, as a logistic step."""
    samples, draws = (
        np.vstack([table[:count], np.ones(table.shape[1])]) for table in (samples, draws)
    )

    def cost(step: Array, rows: Array, weights: Array) -> tuple[float, Array]:
        lost, kept = step @ rows, expit(-(step @ draws))
        total = kept.sum() + 1e-300
        value = np.logaddexp(0, lost) @ weights + np.log(total)
        return value, rows @ (weights * expit(lost)) - draws @ (kept * (1 - kept)) / total

    heights = normal[:count] @ samples[:-1]
    step = np.append(normal[:count], -np.quantile(heights, 0.98)) * 3 / (heights.std() + 1e-30)
    for _ in range(rounds):
        # Samples near the edge count one by one, and a few stand for the rest.
        near, far = np.split(np.argsort(-(step @ samples)), [min(1000, samples.shape[1] // 2)])
        few = far[evenly(len(far), 1000)]
        weights = np.repeat([1.0, len(far) / len(few)], [len(near), len(few)]) / samples.shape[1]
        arguments = samples[:, np.concatenate([near, few])], weights
        options = {"maxiter": 40, "ftol": 1e-10, "gtol": 1e-7}
        step = minimize(cost, step, arguments, jac=True, method="L-BFGS-B", options=options).x
    return np.pad(step[:-1], (0, len(normal) - count)).astype(np.float32)
