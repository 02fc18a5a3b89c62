"""Whether two results come from the same data."""

from collections.abc import Mapping
from typing import Any

Row = Mapping[str, Any]


def data_mismatch(first: Row, second: Row) -> tuple[str | None, bool]:
    """How the data differ, if they do; and whether the measurements themselves were compared."""
    rows = first, second
    sizes = [row["num_data"] for row in rows]
    if None not in sizes and sizes[0] != sizes[1]:
        return f"{sizes[0]} data points against {sizes[1]}", True
    names = [" + ".join(sorted(data["name"] for data in row["datasets"])) for row in rows]
    described = (
        f"{names[0]} against {names[1]}"
        if names[0] != names[1]
        else f"other measurements or cuts in {names[0]}"
    )
    prints = [fingerprints(row) for row in rows]
    if all(prints):
        return None if prints[0] == prints[1] else described, True
    known = [sorted(filter(None, (d["fingerprint"] for d in row["datasets"]))) for row in rows]
    if all(map(is_ours, rows)) and all(known) and known[0] != known[1]:
        return described, True
    if not all(names):
        return None, False
    if all(is_ours(row) for row in rows):
        # A class name says little, but the constant follows the covariance.
        constants = [row["normalization_constant"] for row in rows]
        comparable = None not in constants and not any(row["marginalized"] for row in rows)
        differ = comparable and abs(constants[0] - constants[1]) > 1e-6
        return "their normalisation constants differ" if differ else None, False
    # Names, and the file names that some samplers record, compare only within one producer.
    labels = [
        sorted((data["name"], data["fingerprint"] or "") for data in row["datasets"])
        for row in rows
    ]
    differ = first["format"] == second["format"] and labels[0] != labels[1]
    return described if differ else None, False


def fingerprints(row: Row) -> list[str] | None:
    """Digests of the measurements, if every likelihood of the fit gave one."""
    prints = [data["fingerprint"] for data in row["datasets"]]
    return sorted(prints) if is_ours(row) and all(prints) else None


def is_ours(row: Row) -> bool:
    """Whether our likelihoods described the data: other samplers never record each one's size."""
    return bool(row["datasets"]) and all(data["num_data"] is not None for data in row["datasets"])
