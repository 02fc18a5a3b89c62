"""Fortran's aligned ``1.234567E+01`` columns, converted by array arithmetic on their bytes.

CosmoMC's chains run to gigabytes in this layout. The result is that of ``float``, bit for bit:
a whole number divided by a power of ten, both exact, is correctly rounded.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Array

_SECOND_FIELD = re.compile(rb" *-?\d\.\d+[Ee][-+]\d\d( +[ -]\d\.(\d{4,8})[Ee][-+]\d\d)")
_LARGEST_EXACT_POWER = 22
_MINUS = ord("-") - ord(" ")


@dataclass(frozen=True)
class _Template:
    """For each byte of a run of lines, the lowest code allowed and how far above it may lie."""

    lowest: Array
    span: Array
    #: Indexed by the packed sign, exponent sign and exponent; NaN where no exact divisor exists.
    divisors: Array


def parse_fixed_width(text: bytearray, width: int) -> Array | None:
    """The numbers as (column, row), or None unless every line has the same aligned layout."""
    length = text.find(b"\n") + 1
    match = _SECOND_FIELD.match(text)
    if not match or not length or len(text) % length:
        return None
    first_end, step, decimals = match.start(1), len(match[1]), len(match[2])
    tail = bytes(text[first_end + step * (width - 1) : length])
    if first_end < max(12, decimals + 7) or not tail.isspace():
        return None
    letter = chr(text[first_end - 4])
    field = f"s0.{'0' * decimals}{letter}+00"
    line = field.rjust(first_end) + field.rjust(step) * (width - 1) + tail.decode()
    template = _template(line, decimals, len(text).bit_length())
    digits = np.frombuffer(text, np.uint8) - template.lowest[: len(text)]
    if (digits > template.span[: len(text)]).any():
        return None

    def cells(source: Array | bytearray, kind: str, before_end: int) -> Array:
        shape = (len(text) // length, width)
        return np.ndarray(shape, kind, source, first_end - before_end, (length, step))

    # The last eight bytes of the mantissa, less all but the decimals, are summed pairwise.
    whole = cells(digits, "<u8", 12) & np.uint64(2**64 - 2 ** (8 * (8 - decimals)))
    for kind, bits, base in (("<u2", 8, 10), ("<u4", 16, 100), ("<u8", 32, 10_000)):
        lanes = whole.view(kind)
        lanes *= lanes.dtype.type((base << bits) + 1)
        lanes >>= lanes.dtype.type(bits)
    head = cells(digits, "<u2", decimals + 7).astype(np.uint32)
    whole += (head >> 8) * np.uint32(10**decimals)
    # Sign, exponent sign and two digits take four bits each, and fold into one 16-bit key.
    key = cells(digits, "<u4", 4) | (head & 15)
    key |= key >> 12
    values = template.divisors.take(key.astype(np.uint16), mode="wrap")
    np.divide(whole.view("<i8"), values, out=values)
    if np.isnan(values.min()):
        inexact = np.isnan(values)
        try:
            values[inexact] = cells(text, f"S{len(field)}", len(field))[inexact].astype(float)
        except ValueError:
            return None
    return values.T


@lru_cache(maxsize=2)
def _template(line: str, decimals: int, size_bits: int) -> _Template:
    spans = {"s": _MINUS, "0": 9, "+": 2}
    repeats = 2**size_bits // len(line) + 1
    divisors = np.full(2**16, np.nan)
    for power in range(_LARGEST_EXACT_POWER + 1):
        exponent = decimals - power
        tens, units = divmod(abs(exponent), 10)
        key = tens << 4 | (2 if exponent < 0 else 0) << 8 | units << 12
        divisors[key], divisors[key | _MINUS] = 10**power, -(10**power)
    return _Template(
        np.tile(np.frombuffer(line.replace("s", " ").encode(), np.uint8), repeats),
        np.tile(np.array([spans.get(mark, 0) for mark in line], np.uint8), repeats),
        divisors,
    )
