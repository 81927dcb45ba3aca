"""Parameters are dataclass fields. One idea has one name, constraint and description everywhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

from .._heads import TARGET_TYPES
from .._learners.base import MAX_SEED
from .._sklearn import Interval, RealNotInt, StrOptions
from ..metrics._thresholds import OBJECTIVES

Class = TypeVar("Class", bound=type)

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, None, closed="left")
WHOLE = Interval(Integral, 0, None, closed="left")
RATE = Interval(Real, 0, 1, closed="left")
FRACTION = Interval(Real, 0, 1, closed="neither")
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
SHARE = Interval(RealNotInt, 0, 1, closed="right")
BY_LABEL = ["array-like", Mapping]

CONSTRAINTS: dict[str, list[Any]] = {
    "views": [list, tuple, np.ndarray, Mapping, ColumnTransformer, None],
    # RawOptions checks it, so that torch need not be imported here.
    "encoder": [object],
    "fine_tune": ["boolean"],
    "label_features": [AUTO, *BY_LABEL, None],
    "target_type": [StrOptions(TARGET_TYPES)],
    "hierarchy": [Mapping, None],
    "label_weight": [*BY_LABEL, None],
    "label_recall": [Interval(Real, 0, 1, closed="right"), *BY_LABEL, None],
    "shortlist": [COUNT, AUTO, None],
    "threshold": [
        Interval(Real, 0, 1, closed="both"),
        StrOptions({"auto", *OBJECTIVES}),
        *BY_LABEL,
    ],
    "min_labels": [WHOLE, None],
    "max_labels": [COUNT, None],
    "sparse_output": ["boolean"],
    "view_dropout": [RATE],
    "bag_extremes": ["boolean"],
    "n_layers": [COUNT],
    "n_bins": [WHOLE, AUTO],
    "linear_path": ["boolean", AUTO],
    "embedding_size": [COUNT],
    "latent_size": [COUNT, SHARE],
    "l2_penalty": [POSITIVE, AUTO],
    "predictability": [NON_NEGATIVE],
    "n_neighbors": [COUNT],
    "beam_width": [COUNT],
    "max_iter": [COUNT],
    "time_budget": [POSITIVE, None],
    "n_jobs": [Integral, None],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
    "class_weight": [StrOptions({"log", "balanced"}), Mapping, None],
}

_LABEL_WEIGHT = """label_weight : array-like, dict or None
        A weight for each column of ``y``. In a dict by name or position, the others weigh 1."""

_ENCODER = """encoder : torch module, transformer, dict or None
        Turns raw samples into features. Texts and SMILES need none. A torch module, which must map
        a batch to a tensor of shape (samples, features), is copied and trained; ``X`` may then have
        any shape, or be a torch ``Dataset``. A ``TextEncoder`` adds embeddings to each text's
        n-grams, and an ``ImageEncoder`` reads images. A dict gives each column or view its own
        encoder, or a list of the only encoders to use there. For bags, it reads the instances.
    fine_tune : bool
        Whether the weights of a pretrained encoder train too."""
DOCS = {
    "label_weight": _LABEL_WEIGHT,
    "encoder_parameters": _ENCODER,
    "label_features": """label_features : "auto", dict, array-like or None
        What the labels mean. "auto" matches their names to any text in ``X``, by its n-grams and
        with a text encoder by meaning. A dict adds a description for some labels, and an array
        with a row for each label says which are alike. Held-out rows decide how much it counts.""",
    "label_parameters": f"""hierarchy : dict or None
        Each label's parent or list of parents, by name or position. In ``y``, a 1 fills in its
        unknown ancestors and a 0 its unknown descendants. No label gets a higher probability than
        its parent, or is predicted without it.
    {_LABEL_WEIGHT}
    label_recall : float, array-like, dict or None
        The share of true labels that were recorded, for all labels or for each, where a 0 may
        only mean unrecorded. Probabilities and tuned thresholds are then of the true labels.
    min_labels, max_labels : int or None
        The fewest and the most labels to predict for a sample. If both are k, it gets its top k.
    sparse_output : bool
        Whether ``predict`` returns a ``csr_array``.""",
    "shortlist_parameter": """shortlist : int, "auto" or None
        How many candidate labels are scored for each row, so that the cost does not follow the
        number of labels and ``y`` stays sparse. "auto" is 64 or more for a large label matrix that
        is mostly 0, and otherwise None, which scores every label.""",
}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def estimator_class(cls: Class) -> Class:
    """Give a class a constructor that only stores, and what it inherits of two attributes.

    ``_parameter_constraints`` adds to those of the bases, and each ``{key}`` in the docstring
    becomes that entry of ``_shared_docs``.
    """
    for key, text in _gathered(cls, "_shared_docs").items():
        cls.__doc__ = (cls.__doc__ or "").replace(f"{{{key}}}", text)
    made: Any = dataclass(kw_only=True, repr=False, eq=False)(cls)
    known = _gathered(cls, "_parameter_constraints")
    made._parameter_constraints = {f.name: known[f.name] for f in fields(made)}  # noqa: SLF001
    return made


def _gathered(cls: type, name: str) -> dict[str, Any]:
    parts = (vars(base).get(name, {}) for base in reversed(cls.__mro__))
    return {key: value for part in parts for key, value in part.items()}


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Return a clone in which every ``random_state`` that the user left at None is set."""
    member, rng = clone(estimator), np.random.default_rng(seed)
    seeds = {
        name: int(rng.integers(MAX_SEED))
        for name, value in member.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return member.set_params(**seeds)
