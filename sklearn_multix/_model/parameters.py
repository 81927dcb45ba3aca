"""Parameters are dataclass fields, so a class lists only its own and the defaults it changes.

A model saved before a parameter existed finds that parameter's default on the class.
"""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import clone

from .._sklearn import Interval, RealNotInt, StrOptions

Class = TypeVar("Class", bound=type)

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, None, closed="left")
RATE = Interval(Real, 0, 1, closed="left")
FRACTION = Interval(Real, 0, 1, closed="neither")
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
SHARE = Interval(RealNotInt, 0, 1, closed="right")

MAX_SEED = 2**31 - 1


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def estimator_class(cls: Class) -> Class:
    """Give a class a constructor that only stores, and what it inherits of two attributes.

    ``_parameter_constraints`` adds to those of the bases, and each ``{key}`` in the docstring
    becomes that entry of ``_shared_docs``.
    """
    for key, text in _gathered(cls, "_shared_docs").items():
        cls.__doc__ = (cls.__doc__ or "").replace(f"{{{key}}}", text)
    made: Any = dataclass(kw_only=True, repr=False, eq=False)(cls)
    made._parameter_constraints = _gathered(cls, "_parameter_constraints")
    return made


def _gathered(cls: type, name: str) -> dict[str, Any]:
    parts = (vars(base).get(name, {}) for base in reversed(cls.__mro__))
    return {key: value for part in parts for key, value in part.items()}


def seeded_clone(estimator: Any, seed: int) -> Any:
    """A clone in which every ``random_state`` that the user left at None is set."""
    member, rng = clone(estimator), np.random.default_rng(seed)
    seeds = {
        name: int(rng.integers(MAX_SEED))
        for name, value in member.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return member.set_params(**seeds)
