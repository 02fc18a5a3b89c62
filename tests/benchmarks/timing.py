"""Clocks for the benchmarks."""

import subprocess
import sys
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("hicosmo-ic"))


def timed(function, repeats=1):
    """The median time of `function` in seconds, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2], result


def timed_process(*words, folder=None, repeats=1):
    """The same for a whole process, with its output."""
    options = {"cwd": folder, "capture_output": True, "text": True, "check": True}
    return timed(lambda: subprocess.run([*map(str, words)], **options).stdout, repeats)


def seconds(value):
    return f"{value:.3g} s" if value >= 0.1 else f"{value * 1e3:.3g} ms"


def against(what, ours, peer_name=None, peer=None):
    """A row for two times. The ratio is the peer's over ours."""
    if peer is None:
        return what, seconds(ours), "", ""
    return what, seconds(ours), f"{peer_name} {seconds(peer)}", f"{peer / ours:.1f}×"
