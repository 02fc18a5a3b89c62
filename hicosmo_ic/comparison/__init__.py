"""Comparing models: the table, its dependence on priors, and the tension between data sets."""

from .models import compare
from .least_squares import LeastSquaresFit
from .density_ratio import savage_dickey
from .sensitivity import PriorSensitivity, prior_sensitivity
from .table import Comparison
from .data_sets import tension

__all__ = [
    "Comparison",
    "LeastSquaresFit",
    "PriorSensitivity",
    "compare",
    "prior_sensitivity",
    "savage_dickey",
    "tension",
]
