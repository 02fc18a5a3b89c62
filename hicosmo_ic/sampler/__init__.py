"""Our sampler: emcee ensembles with a learned proposal, checkpoints, a best fit and ln Z."""

from .mcmc import MCMC

__all__ = ["MCMC"]
