"""How often the truth lies within the stated errors, on long and short chains."""

import numpy as np

from hicosmo_ic import information_criteria

from ..posteriors import NAMES, posterior

#: Steps in all, and the chains that share them.
LENGTHS = ((80_000, 4), (16_000, 4), (5_000, 1))
SEED = 404


def pulls(names, runs):
    """For each run, the miss in ln Z and in χ²_min in stated errors; NaN where there is none."""
    found = []
    for name in names:
        known = posterior(name)
        for steps, chains in LENGTHS:
            for arrays in known.chains(steps, SEED, runs, chains):
                result = information_criteria(arrays, priors=known.prior_dict)
                keys = ("log_evidence", "chi2_min")
                values, errors = (
                    np.array([result[key + end] for key in keys], float) for end in ("", "_error")
                )
                found.append(np.abs(values - [known.log_evidence, known.chi2_min]) / errors)
    return np.array(found)


def run(quick):
    rows, found = [], pulls(NAMES, 1 if quick else 6)
    for what, column in zip(("ln Z", "χ²_min"), found.T, strict=True):
        given = column[~np.isnan(column)]
        summary = f"{np.mean(given <= 2):.1%} within 2 errors, "
        summary += f"{np.sum(given > 5)} beyond 5, worst {given.max():.1f}"
        rows.append((f"{what}: {len(given)} of {len(column)} runs give a number", summary, "", ""))
    return rows
