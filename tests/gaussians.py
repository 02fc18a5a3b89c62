"""Draws from Gaussian posteriors."""

import numpy as np
from scipy.signal import lfilter


def draws(size=4000, seed=0, chi2_min=0.0, **moments):
    """Each keyword is a parameter's (mean, sigma)."""
    pulls = np.random.default_rng(seed).standard_normal((len(moments), size))
    columns = {
        n: mean + sigma * z for (n, (mean, sigma)), z in zip(moments.items(), pulls, strict=True)
    }
    return columns | {"log_likelihood": -0.5 * (chi2_min + (pulls**2).sum(axis=0))}


def log_evidence(sigmas, widths, chi2_min=0.0):
    return float(np.sum(np.log(np.sqrt(2 * np.pi) * np.divide(sigmas, widths))) - chi2_min / 2)


def autoregressive(rho, shape, seed=0):
    noise = np.random.default_rng(seed).standard_normal((shape[0], shape[1] + 500))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[:, 500:]
