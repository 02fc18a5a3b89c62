"""Putting two results on one footing: their constants, and a supernova offset."""

import math
import re
from dataclasses import dataclass

from .same_data import Row, is_ours

#: What other samplers call the supernova offset.
_OFFSET = re.compile(r"(.*--)?(m|m_?b|mabs|m_abs|delta_mu)", re.IGNORECASE)


@dataclass(frozen=True)
class Footing:
    """What to add to a difference, model minus reference, so that it compares like with like."""

    #: Parameters that the model marginalises and the reference samples, less the reverse.
    hidden: int
    #: For ln Z, or None if it cannot be known.
    log_evidence: float | None
    #: For the posterior mean of ln L.
    log_likelihood: float


def footing(model: Row, reference: Row, notes: list[str]) -> Footing:
    pair = model, reference
    constants = [row["normalization_constant"] or 0.0 for row in pair]
    to_plain_chi2 = constants[1] - constants[0]
    if is_ours(model) == is_ours(reference):
        hidden = model["num_marginalized"] - reference["num_marginalized"]
        marginalized = sorted({*model["marginalized"], *reference["marginalized"]})
        # Sampling a Gaussian parameter, rather than projecting it out, lowers ⟨ln L⟩ by a half.
        level = to_plain_chi2 - hidden / 2 if marginalized else 0.0
        return Footing(hidden, sum(_same_range(*pair, name, notes) for name in marginalized), level)

    # Another sampler does not record what it marginalised, but its columns show what it sampled.
    sampled = [any(map(_OFFSET.fullmatch, row["parameters"])) for row in pair]
    has_offset = any(row["marginalized"] for row in pair) or any(
        own and is_ours(row) for own, row in zip(sampled, pair, strict=True)
    )
    hidden = sampled[1] - sampled[0] if has_offset else 0
    if hidden:
        notes.append(
            f"ln B of {model['name']} is withheld: only one of it and {reference['name']} samples "
            "the supernova offset, and the other sampler's convention for that is not recorded."
        )
    return Footing(hidden, None if hidden else to_plain_chi2, to_plain_chi2)


def _same_range(model: Row, reference: Row, name: str, notes: list[str]) -> float:
    """The range assumed in marginalising is arbitrary, so both are given the same one."""
    widths = [row["prior_widths"].get(name) for row in (model, reference)]
    if None not in widths:
        return math.log(widths[0] / widths[1])
    notes.append(f"ln B of {model['name']} includes the effect of different priors on {name}.")
    return 0.0
