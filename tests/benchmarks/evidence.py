"""ln Z and χ²_min from Metropolis chains of 80,000 steps, against harmonic and nautilus."""

import contextlib
import io

import numpy as np

from hicosmo_ic import FunctionLikelihood, information_criteria

from ..posteriors import NAMES, posterior
from .timing import seconds, timed

STEPS, CHAINS, SEED = 80_000, 4, 2027


def harmonic_spline(known, arrays):
    """harmonic's spline flow at its documented settings, trained on half of the chains."""
    import harmonic

    points = np.column_stack([arrays[name] for name in known.names])
    rows = np.repeat(np.arange(len(points)), arrays["weight"].astype(int))
    # It works in single precision, so it is spared our extreme scales.
    scale = points.std(axis=0)
    density = arrays["log_likelihood"] + known.log_prior(points) + np.log(scale).sum()
    standard = (points - points.mean(axis=0)) / scale
    chains = harmonic.Chains(len(scale))
    chains.add_chains_3d(
        standard[rows].reshape(CHAINS, -1, len(scale)), density[rows].reshape(CHAINS, -1)
    )
    train, test = harmonic.utils.split_data(chains, 0.5)
    model = harmonic.model.RQSplineModel(len(scale), standardize=True, temperature=0.8)
    model.fit(train.samples, epochs=10)
    evidence = harmonic.Evidence(test.nchains, model)
    evidence.add_chains(test)
    return -float(evidence.ln_evidence_inv)


def nautilus_calls(known):
    import nautilus

    sampler = nautilus.Sampler(
        lambda unit: known.lower + unit * (known.upper - known.lower),
        known.log_likelihood,
        n_dim=len(known.names),
        vectorized=True,
        seed=SEED,
    )
    sampler.run(verbose=False)
    return sampler.n_like, sampler.log_z - known.log_evidence


def with_likelihood(name):
    known, calls = posterior(name), [0]

    def counted(params):
        calls[0] += len(params[known.names[0]])
        return known.named_log_likelihood(params)

    likelihood = FunctionLikelihood(counted, vectorized=True)
    result = information_criteria(
        known.chains(STEPS, SEED)[0], log_likelihood_fn=likelihood, priors=known.prior_dict
    )
    peer_calls, peer_miss = nautilus_calls(known)
    ours = f"{calls[0]} calls, ln Z off by {result['log_evidence'] - known.log_evidence:+.4f}"
    return (
        f"{name}, with the likelihood",
        ours,
        f"nautilus {peer_calls} calls, {peer_miss:+.4f}",
        f"{peer_calls / calls[0]:.0f}×",
    )


def run(quick):
    rows, table = [], []
    for name in NAMES[:2] if quick else NAMES:
        known = posterior(name)
        (arrays,) = known.chains(STEPS, SEED)
        time, result = timed(lambda: information_criteria(arrays, priors=known.prior_dict), 3)  # noqa: B023
        with contextlib.redirect_stdout(io.StringIO()):
            peer_time, peer = timed(lambda: harmonic_spline(known, arrays))  # noqa: B023
        miss, peer_miss = (
            (result["log_evidence"] or np.nan) - known.log_evidence,
            peer - known.log_evidence,
        )
        ours = f"ln Z {miss:+.4f} ± {result['log_evidence_error'] or np.nan:.4f}"
        ours += f", χ² {result['chi2_min'] - known.chi2_min:+.4f}"
        rows.append(
            (
                name,
                f"{ours}, {seconds(time)}",
                f"harmonic {peer_miss:+.3f}, {seconds(peer_time)}",
                f"{peer_time / time:.0f}×",
            )
        )
        table.append((miss, peer_miss, time, peer_time))
    misses, peer_misses, times, peer_times = np.array(table).T
    rms, peer_rms = (np.sqrt(np.nanmean(values**2)) for values in (misses, peer_misses))
    rows.append(
        ("RMS error in ln Z", f"{rms:.4f}", f"harmonic {peer_rms:.3f}", f"{peer_rms / rms:.0f}×")
    )
    middle, peer_middle = (np.nanmedian(np.abs(values)) for values in (misses, peer_misses))
    rows.append(
        (
            "median error in ln Z",
            f"{middle:.4f}",
            f"harmonic {peer_middle:.3f}",
            f"{peer_middle / middle:.0f}×",
        )
    )
    rows.append(
        (
            "total time",
            seconds(times.sum()),
            f"harmonic {seconds(peer_times.sum())}",
            f"{peer_times.sum() / times.sum():.0f}×",
        )
    )
    return rows + [
        with_likelihood(name)
        for name in ("banana_2", "desi_cpl", "union3_cpl")[: 1 if quick else 3]
    ]
