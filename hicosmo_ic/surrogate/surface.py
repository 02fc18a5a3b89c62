"""A regressed log-density: one polynomial, or one for each region where one is not enough."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, evenly, log_sum_exp
from ..errors import UnsupportedError
from .mixture import Mixture, fit_mixture
from .polynomial import Polynomial, PolynomialFit, rows_needed, rows_wanted


@dataclass(frozen=True)
class Surface:
    """Polynomials, each of which answers where its component of ``regions`` is the highest."""

    polynomials: list[Polynomial]
    regions: Mixture | None
    misfit: float

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The value at ``points`` and its uncertainty."""
        if self.regions is None:
            return self.polynomials[0](points)
        region = np.argmax(self.regions.log_components(points), axis=0)
        value, uncertainty = np.empty((2, len(points)))
        for number, polynomial in enumerate(self.polynomials):
            rows = np.flatnonzero(region == number)
            value[rows], uncertainty[rows] = polynomial(points[rows])
        return value, uncertainty


def fit_surface(fit: PolynomialFit, points: Array, values: Array, tolerance: float) -> Surface:
    """Grow ``fit``, and divide ``points`` into regions if the misfit stays above ``tolerance``."""
    whole = fit.grow()
    best = Surface([whole], None, whole.misfit)
    dimension = points.shape[1]
    for count in (2, 5):
        if best.misfit < 3 * tolerance or len(points) < 2 * count * rows_needed(dimension):
            break
        regions = fit_mixture(points[evenly(len(points), 2000)], count, 8.0)
        parts = regions.log_components(points)
        polynomials = []
        # Regions overlap in training, so that none has to extrapolate to its own border.
        for members in parts - log_sum_exp(parts, axis=0) > np.log(0.03):
            rows = np.flatnonzero(members)
            rows = rows[evenly(len(rows), rows_wanted(dimension) // 2)]
            try:
                polynomials.append(PolynomialFit(points[rows], values[rows], tolerance).grow())
            except UnsupportedError:
                polynomials.append(whole)
        misfit = float(np.sqrt(regions.shares @ [p.misfit**2 for p in polynomials]))
        if misfit < 0.7 * best.misfit:
            best = Surface(polynomials, regions, misfit)
    return best
