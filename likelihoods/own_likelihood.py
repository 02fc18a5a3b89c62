"""A likelihood of your own: a made-up measurement of Omega_m h², added to DESI's BAO."""

import numpy as np

from hicosmo_ic import MCMC, Likelihood, compare
from hicosmo_ic.likelihoods import BAO_likelihood
from hicosmo_ic.models import LCDM, wCDM


class MatterDensity(Likelihood):
    num_data = 1
    vectorized = True
    value, error = 0.143, 0.002

    def chi2(self, Omega_m, H0):
        return ((Omega_m * (H0 / 100) ** 2 - self.value) / self.error) ** 2

    def get_normalization_constant(self):
        return -0.5 * np.log(2 * np.pi * self.error**2)


if __name__ == "__main__":
    shared = {"H0": (68, 50, 90), "Omega_m": (0.3, 0.1, 0.5), "rd": 147.05}
    chains = {}
    for model, own in ((LCDM, {}), (wCDM, {"w": (-1, -2, 0)})):
        likelihood = BAO_likelihood(model, "desi_dr2") + MatterDensity()
        chains[model.__name__] = MCMC(shared | own, likelihood, seed=1).run(5000, 4)
    print(compare(chains))
