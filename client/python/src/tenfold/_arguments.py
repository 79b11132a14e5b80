"""Turns Python values into what a message's fields take."""

import numbers
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._errors import invalid

_INT64 = range(-(2**63), 2**63)


def integer(name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool) or number not in _INT64:
        raise invalid(f"{name} takes 64-bit integers, not {value!r:.80}")
    return number


def integers(name: str, values: Any) -> list[int]:
    """One integer or several."""
    several = isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0
    return [integer(name, value) for value in (values if several else (values,))]


def real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise invalid(f"{name} takes a number, not {value!r:.80}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """Strict, since NumPy takes a dtype where PyTorch takes a flag."""
    if not isinstance(value, numbers.Integral | np.bool_):
        raise invalid(f"{name} takes a bool, not {value!r:.80}")
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str) or value.encode(errors="replace").decode() != value:
        raise invalid(f"{name} takes a string of valid Unicode, not {value!r:.80}")
    return value
