"""What ten times the rows, files or chains costs in time and memory."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from hicosmo_ic import MCMC, compare, information_criteria, load_chain
from hicosmo_ic.likelihoods import BAO_likelihood

from ..posteriors import posterior
from .timing import seconds, timed


def cost(function):
    time = timed(function, 3)[0]
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return time, peak / 1e6


def growth(what, sizes, prepare):
    costs = [cost(prepare(size)) for size in sizes]
    return [
        (
            f"{what}: {size:,}",
            f"{seconds(time)}, {memory:.1f} MB",
            "",
            f"{time / before[0]:.1f}× time, {memory / before[1]:.1f}× memory" if before else "",
        )
        for size, (time, memory), before in zip(sizes, costs, [None, *costs], strict=False)
    ]


def rows_in_memory(size):
    known = posterior("bananas_8")
    points = known.draw(np.random.default_rng(0), size)
    arrays = dict(zip(known.names, points.T.copy(), strict=True)) | {
        "log_likelihood": known.log_likelihood(points)
    }
    return lambda: information_criteria(arrays, priors=known.prior_dict)


def run(quick):
    params = {"Omega_m": (0.3, 0.01, 0.99), "hrd": (100, 10, 1000)}
    sampler = MCMC(params, BAO_likelihood("LCDM"), seed=1)
    rows = growth(
        "information_criteria, rows", [10**5, 10**6, 10**7][: 2 if quick else 3], rows_in_memory
    )
    rows += growth(
        "MCMC.run, samples", [20_000, 200_000], lambda size: lambda: sampler.run(size, 4)
    )
    with tempfile.TemporaryDirectory() as folder:
        sampler.run(2000, 4)
        paths = [sampler.save_results(Path(folder, f"chain{n}.h5")) for n in range(200)]
        rows += growth("compare, chains", [20, 200], lambda size: lambda: compare(paths[:size]))

        def files(count):
            root, table = (
                Path(folder, f"many{count}"),
                np.abs(np.random.default_rng(0).normal(size=(2000, 6))),
            )
            Path(f"{root}.paramnames").write_text("a\nb\nc\nd\n")
            for number in range(1, count + 1):
                np.savetxt(f"{root}_{number}.txt", table)
            return lambda: load_chain(root)

        return rows + growth("load_chain, files", [20, 200], files)
