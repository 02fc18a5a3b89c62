"""Burn-in, effective sample size and R-hat of weighted chains."""

from .burn_in import remove_burn_in
from .convergence import Convergence, convergence, pressed_edges
from .timeline import Timeline

__all__ = ["Convergence", "Timeline", "convergence", "pressed_edges", "remove_burn_in"]
