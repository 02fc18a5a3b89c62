"""Reading Planck-like text, against GetDist without its cache and anesthetic."""

import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SAMPLED, DERIVED, FILES = 27, 68, 4

#: For each contender, what it imports and what is measured.
CALLS = {
    "load_chain": ("from hicosmo_ic import load_chain", "load_chain(root)"),
    "criteria": ("from hicosmo_ic import information_criteria", "information_criteria(root)"),
    "GetDist": ("from getdist import loadMCSamples", "loadMCSamples(root, no_cache=True)"),
    "anesthetic": ("from anesthetic import read_chains", "read_chains(root)"),
}
PROGRAM = """
import json, sys, time
{0}
root, times = sys.argv[1], []
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    {1}
    times.append(time.perf_counter() - start)
# Unlike ru_maxrss, this does not start from the parent process's peak.
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([min(times), int(peak.split()[1]) / 1024]))
"""


def measure(who: str, root: Path, repeats: int) -> tuple[float, float]:
    """The best time in seconds, imports apart, and the peak memory in MB, in a new process."""
    command = [sys.executable, "-c", PROGRAM.format(*CALLS[who]), str(root), str(repeats)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, megabytes = json.loads(output.splitlines()[-1])
    return seconds, megabytes


def write_chain(root: Path, layout: str, megabytes: float) -> None:
    """Four files that sample a Gaussian, in the layout of CosmoMC, GetDist or Cobaya."""
    rng = np.random.default_rng(0)
    rows = int(megabytes * 1e6 / FILES / (16 * (SAMPLED + DERIVED + 4)))
    # Formatting is slow, so a large file repeats one long stretch.
    distinct = min(rows, 32_000)
    scales = 10.0 ** rng.integers(-2, 3, SAMPLED + DERIVED) * rng.uniform(1, 9, SAMPLED + DERIVED)
    scales[SAMPLED], scales[SAMPLED + 1] = 2.1e-9, -1
    names = [f"p{n}" for n in range(SAMPLED)]
    derived = [f"d{n}" for n in range(DERIVED)]
    log_volume = np.log(2 * scales[:SAMPLED]).sum()
    for number in range(1, FILES + 1):
        pulls = rng.normal(size=(distinct, SAMPLED + DERIVED))
        chi2, zero = 2770 + (pulls[:, :SAMPLED] ** 2).sum(axis=1), np.zeros(distinct)
        weights, values = rng.geometric(0.4, distinct), scales * (1 + 0.02 * pulls)
        content, header = io.BytesIO(), b""
        if layout == "Cobaya":
            prior = zero + log_volume
            table = [weights, prior + chi2 / 2, values, prior, prior, chi2, chi2]
            np.savetxt(content, np.column_stack(table), "%15.8g")
            last = "minuslogprior minuslogprior__0 chi2 chi2__plik"
            header = " ".join(["# weight minuslogpost", *names, *derived, last]).encode() + b"\n"
        else:
            style = ("%16.6E", "") if layout == "CosmoMC" else ("%.8e", " ")
            np.savetxt(content, np.column_stack([weights, chi2 / 2, values, chi2, zero]), *style)
        with open(f"{root}{'.' if layout == 'Cobaya' else '_'}{number}.txt", "wb") as file:
            file.writelines([header, *[content.getvalue()] * round(rows / distinct)])
    bounds = dict(zip(names, (2 * scales).tolist(), strict=False))
    if layout == "Cobaya":
        params = {name: {"prior": {"min": 0, "max": upper}} for name, upper in bounds.items()}
        params |= {name: {"derived": True} for name in derived}
        info = {"likelihood": {"plik": {}}, "params": params, "sampler": {"mcmc": {}}}
        Path(f"{root}.updated.yaml").write_text(json.dumps(info))
    else:
        starred = [f"{name}*" for name in (*derived, "chi2_plik", "chi2_prior")]
        Path(f"{root}.paramnames").write_text("".join(f"{n}\tx\n" for n in names + starred))
        Path(f"{root}.ranges").write_text("".join(f"{n} 0 {high}\n" for n, high in bounds.items()))


def run(quick: bool) -> list[tuple[str, str, str, str]]:
    """Rows of (what, ours, peer, ratio). Every ratio is the peer's figure over ours."""
    cases = [("CosmoMC", 1), ("Cobaya", 1), ("CosmoMC", 200), ("GetDist", 200), ("Cobaya", 200)]
    results = []
    for layout, megabytes in cases if quick else [*cases, ("CosmoMC", 2000)]:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder, "planck")
            write_chain(root, layout, megabytes)
            what = f"{megabytes} MB of {layout} text"
            ours = measure("load_chain", root, 3)[0]
            for peer in ("GetDist", "anesthetic"):
                theirs = measure(peer, root, 3)[0]
                times = f"{ours:.3g} s", f"{peer} {theirs:.3g} s", f"{theirs / ours:.1f}×"
                results.append((f"load_chain, {what}", *times))
            if megabytes > 1:
                ours, theirs = (measure(who, root, 1)[1] for who in ("criteria", "GetDist"))
                peaks = f"{ours:.0f} MB", f"GetDist {theirs:.0f} MB", f"{theirs / ours:.1f}×"
                results.append((f"peak memory of information_criteria, {what}", *peaks))
    return results
