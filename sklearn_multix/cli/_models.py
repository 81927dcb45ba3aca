"""The estimator that suits a file's target, and what it is told about the labels."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.utils import Bunch

from .._data.targets import MULTILABEL, MULTIOUTPUT
from ..comparison._estimators import make_seeded, set_known
from ..comparison._names import REGRESSOR_ALIASES
from ..datasets._columns import listed, loosely
from ..datasets._preprocessing import holds_bags
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT, declared_kind
from ._hierarchy import by_position
from ._keywords import LABEL_PARAMETERS, flag, given

_ALIASES: dict[str | None, dict[str, str]] = {
    CONTINUOUS: REGRESSOR_ALIASES,
    MIXED: dict.fromkeys(("clb", "miclb"), "MixedColumnBundle"),
}


def named_estimator(name: str, kind: str | None, seed: int = 0) -> Any:
    """A short name stands for the member of its family that takes this kind of target."""
    return make_seeded(_ALIASES.get(kind, {}).get(name.lower(), name), seed)


def read_target_for(names: Iterable[str], options: dict[str, Any]) -> None:
    """Naming a regressor says as much as ``--target-type continuous``."""
    for kind in {declared_kind(named_estimator(name, None)) for name in names} & _ALIASES.keys():
        options.setdefault("target_type", kind)


def chosen_estimator(dataset: Bunch, args: Namespace, *, streams: bool = False) -> Any:
    """By default the blend; or a network, to stream or if ``--set`` names one of its parameters."""
    kind, seed = dataset.target_type, args.seed or 0
    if args.model:
        return named_estimator(args.model, kind, seed)
    blend = named_estimator("multix", kind, seed)
    if kind == MIXED or dict(args.settings).keys() - blend.get_params().keys():
        return named_estimator("miclb" if holds_bags(dataset.data) else "clb", kind, seed)
    default = named_estimator("clb", kind, seed) if streams else blend
    return default.set_params(threshold="f1_micro") if kind == MULTILABEL else default


def apply_settings(estimator: Any, args: Namespace) -> None:
    """``--set``, and the flags that stand for it."""
    flags = {"threshold": args.threshold, "n_jobs": args.n_jobs}
    chosen = {name: value for name, value in flags.items() if value is not None}
    chosen |= dict(args.settings)
    if unknown := chosen.keys() - set_known(estimator, **chosen):
        raise ValueError(
            f"{type(estimator).__name__} has no parameter {min(unknown)!r}. It has "
            f"{', '.join(estimator.get_params())}."
        )


def declare_target(estimator: Any, dataset: Bunch) -> None:
    kind, name = dataset.target_type, type(estimator).__name__
    taken = declared_kind(estimator)
    if kind != taken and {kind, taken} & {CONTINUOUS, MIXED}:
        raise ValueError(
            f"{name} cannot learn a {kind} target. Name another model, such as clb, or change "
            "--target-type."
        )
    if kind == MIXED and estimator.target_types == "auto":
        kinds = dataset.options["target_types"].values()
        estimator.set_params(target_types=dict(zip(dataset.target.columns, kinds, strict=True)))
    if kind == SOFT and not set_known(estimator, target_type=SOFT):
        raise ValueError(f"{name} cannot learn soft labels. Use --model multix or clb.")
    if kind == MULTIOUTPUT and not set_known(estimator, target_type=MULTIOUTPUT):
        raise ValueError(
            f"The label columns hold classes, which {name} cannot learn together. Use --model "
            "clb, or choose one column with --labels."
        )


def set_hierarchy(estimator: Any, dataset: Bunch, args: Namespace) -> None:
    if dataset.hierarchy and not set_known(estimator, hierarchy=by_position(dataset)):
        problem = f"{type(estimator).__name__} takes no hierarchy"
        if args.hierarchy:
            raise ValueError(f"{problem}. Use --model multix or clb.")
        warnings.warn(f"{problem}, so it may predict a label without its parent.", stacklevel=2)


def set_label_parameters(estimator: Any, dataset: Bunch, args: Namespace) -> None:
    for key, value in given(args, LABEL_PARAMETERS).items():
        if key != "label_weight" and dataset.target_type not in (MULTILABEL, SOFT):
            raise ValueError(f"{flag(key)} is for labels, but the target is {dataset.target_type}.")
        if isinstance(value, Mapping):
            at = find_labels(value, dataset.label_names, flag(key))
            value = dict(zip(at, value.values(), strict=True))
        if not set_known(estimator, **{key: value}):
            name = type(estimator).__name__
            raise ValueError(f"{name} does not take {flag(key)}. Use --model multix or clb.")


def find_labels(wanted: Iterable[str], names: Iterable[Any], need: str) -> list[int]:
    """The positions of labels that a flag names, in any case."""
    names = [*map(str, names)]
    at = {loosely(name): i for i, name in enumerate(names)} | {n: i for i, n in enumerate(names)}
    if odd := [name for name in wanted if name not in at and loosely(name) not in at]:
        raise ValueError(f"{need} names {odd[0]!r}, which is not among {listed(names)}.")
    return [at[name if name in at else loosely(name)] for name in wanted]
