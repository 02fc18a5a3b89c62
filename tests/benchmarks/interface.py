"""Every public function and command on a small and a large input, beside a peer if there is one."""

import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from astropy.cosmology import Flatw0waCDM

import hicosmo_ic as h
from hicosmo_ic import plots
from hicosmo_ic.likelihoods import BAO_likelihood, Measurement, SN_likelihood
from hicosmo_ic.models import CPL

from .timing import COMMAND, against, timed, timed_process

POINT = {"Omega_m": 0.31, "w0": -0.9, "wa": -0.2}
BASE = {"Omega_m": (0.3, 0.01, 0.99), "hrd": (100, 10, 1000)}


def row(what, ours, peer_name=None, peer=None):
    return against(what, timed(ours, 3)[0], peer_name, peer and timed(peer, 3)[0])


def formulas(size):
    values = np.linspace(0.1, 0.9, size)
    calls = {
        "aic": (-values, 3),
        "bic": (-values, 3, 100),
        "log_likelihood_from_rss": (values, 100),
        "aic_from_rss": (values, 100, 3),
        "bic_from_rss": (values, 100, 3),
        "break_even_rss_ratio": (values * 100,),
        "occam_bound": (values, 100, 10),
        "pac_bayes_bound": (values, 100, 2.0),
    }
    return [
        row(f"{name}, {size:,} values", lambda n=name, a=a: getattr(h, n)(*a))
        for name, a in calls.items()
    ]


def likelihoods(size):
    import cosmofit

    z, peer_model = np.linspace(0.01, 2.3, size), Flatw0waCDM(70, 0.31, w0=-0.9, wa=-0.2)
    batch = {name: value + np.linspace(0, 0.01, size) for name, value in POINT.items()}
    supernovae, bao, prior = SN_likelihood(CPL), BAO_likelihood(CPL), Measurement("w0", -1, 0.1)
    line = h.GaussianLikelihood(
        np.ones(50), lambda w0, wa: w0 + wa * np.arange(50), errors=1, vectorized=True
    )
    points = np.column_stack(list(batch.values()))
    with contextlib.redirect_stdout(io.StringIO()):
        peer = cosmofit.Fitter(cosmofit.CPL, ["pantheon"], list(POINT), POINT | {"H0": 70})
    return [
        row(
            f"luminosity_distance, {size:,} redshifts",
            lambda: CPL(70, **POINT).luminosity_distance(z),
            "astropy",
            lambda: peer_model.luminosity_distance(z),
        ),
        row(
            f"Pantheon+ ln L, {size:,} points",
            lambda: supernovae.log_likelihood(batch),
            "CosmoFit",
            lambda: [peer.logpost(p) for p in points],
        ),
        row(f"DESI ln L, {size:,} points", lambda: bao.log_likelihood(batch, hrd=100)),
        row(
            f"GaussianLikelihood + Measurement, {size:,} points",
            lambda: (line + prior).log_likelihood(batch),
        ),
    ]


def chains(folder, size):
    from getdist import loadMCSamples

    def fit(name, params, likelihood):
        sampler = h.MCMC(params, likelihood, name, seed=1, output_dir=folder)
        return sampler, sampler.run(size, 4, overwrite=True).source

    def plot(function, *arguments):
        return lambda: function(*arguments, path=folder / "figure.pdf")

    sampler, base = fit("base", BASE, BAO_likelihood("LCDM"))
    wide = fit("wide", BASE | {"w": (-1, -3, 1)}, BAO_likelihood("wCDM"))[1]
    alone = fit("alone", {"Omega_m": BASE["Omega_m"]}, SN_likelihood("LCDM"))[1]
    joint = fit("joint", BASE, BAO_likelihood("LCDM") + SN_likelihood("LCDM"))[1]
    table, chain, text = h.compare([base, wide]), h.load_chain(wide), folder / "text"
    sensitivity = h.prior_sensitivity(wide, base, "w")
    timed_process(COMMAND, "convert", wide, text, "--overwrite")
    with contextlib.redirect_stdout(io.StringIO()):
        rows = [
            row(
                "load_chain, ours against the same as text",
                lambda: h.load_chain(wide),
                "GetDist",
                lambda: loadMCSamples(str(text), no_cache=True),
            )
        ]
    calls = {
        "MCMC.run": lambda: sampler.run(size, 4, overwrite=True),
        "MCMC.save_results": lambda: h.MCMC.save_results(sampler, "copy", overwrite=True),
        "information_criteria, saved results": lambda: h.information_criteria(wide),
        "information_criteria, from the samples": lambda: h.information_criteria(
            chain.replace(best_fit=None, evidence=None)
        ),
        "Chain.to_getdist": chain.to_getdist,
        "compare, as LaTeX": lambda: h.compare([base, wide]).to_latex(),
        "prior_sensitivity": lambda: h.prior_sensitivity(wide, base, "w"),
        "savage_dickey": lambda: h.savage_dickey(wide, {"w": -1}),
        "tension": lambda: h.tension(joint, base, alone),
        "plot_differences": plot(plots.plot_differences, table),
        "plot_posteriors": plot(plots.plot_posteriors, [base, wide]),
        "plot_prior_sensitivity": plot(plots.plot_prior_sensitivity, sensitivity),
        "plot_penalties": plot(plots.plot_penalties),
    }
    rows += [row(what, call) for what, call in calls.items()]
    getdist = timed_process(sys.executable, "-c", "import getdist", repeats=9)[0]
    rows.append(
        against(
            "hicosmo-ic report",
            timed_process(COMMAND, "report", wide, repeats=9)[0],
            "import getdist",
            getdist,
        )
    )
    for words in (
        ["compare", base, wide],
        ["tension", joint, base, alone],
        ["convert", wide, text, "--overwrite"],
        ["fit", "--data", "desi_dr2", "--num-samples", size],
    ):
        rows.append(
            against(f"hicosmo-ic {words[0]}", timed_process(COMMAND, *words, folder=folder)[0])
        )
    return [(f"{what}, {size:,} samples", *rest) for what, *rest in rows]


def run(quick):
    rows = [*formulas(1), *formulas(10**6), *likelihoods(1), *likelihoods(2000)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in (5000,) if quick else (5000, 200_000):
            rows += chains(folder, size)
        rows.append(
            against("hicosmo-ic reproduce", timed_process(COMMAND, "reproduce", folder=folder)[0])
        )
        for number in range(200):
            (folder / "tree" / str(number)).mkdir(parents=True)
            shutil.copy(folder / "chains" / "desi_dr2_cpl.h5", folder / "tree" / str(number))
        rows.append(
            against(
                "hicosmo-ic report, 200 chains",
                timed_process(COMMAND, "report", folder / "tree")[0],
            )
        )
    return rows
