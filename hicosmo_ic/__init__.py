"""Model selection from cosmological chains: χ²_min, AIC, BIC and the Bayesian evidence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

# Modules load on first use, so that a command pays only for what it needs.
_HOMES = {
    "chain": ["Chain"],
    "comparison": [
        "Comparison",
        "LeastSquaresFit",
        "compare",
        "prior_sensitivity",
        "savage_dickey",
        "tension",
    ],
    "constraints": ["LinearCut"],
    "criteria": ["Result", "information_criteria"],
    "errors": ["HicosmoError", "HicosmoWarning"],
    "formulas": [
        *("aic", "aic_from_rss", "bic", "bic_from_rss", "break_even_rss_ratio"),
        *("log_likelihood_from_rss", "occam_bound", "pac_bayes_bound"),
    ],
    "likelihoods": ["FunctionLikelihood", "GaussianLikelihood", "Likelihood"],
    "loading": ["load_chain"],
    "sampler": ["MCMC"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)

if TYPE_CHECKING:
    from .chain import Chain as Chain
    from .comparison import Comparison as Comparison
    from .comparison import LeastSquaresFit as LeastSquaresFit
    from .comparison import compare as compare
    from .comparison import prior_sensitivity as prior_sensitivity
    from .comparison import savage_dickey as savage_dickey
    from .comparison import tension as tension
    from .constraints import LinearCut as LinearCut
    from .criteria import Result as Result
    from .criteria import information_criteria as information_criteria
    from .errors import HicosmoError as HicosmoError
    from .errors import HicosmoWarning as HicosmoWarning
    from .formulas import aic as aic
    from .formulas import aic_from_rss as aic_from_rss
    from .formulas import bic as bic
    from .formulas import bic_from_rss as bic_from_rss
    from .formulas import break_even_rss_ratio as break_even_rss_ratio
    from .formulas import log_likelihood_from_rss as log_likelihood_from_rss
    from .formulas import occam_bound as occam_bound
    from .formulas import pac_bayes_bound as pac_bayes_bound
    from .likelihoods import FunctionLikelihood as FunctionLikelihood
    from .likelihoods import GaussianLikelihood as GaussianLikelihood
    from .likelihoods import Likelihood as Likelihood
    from .loading import load_chain as load_chain
    from .sampler import MCMC as MCMC
else:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        if name in ("likelihoods", "models", "plots"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
