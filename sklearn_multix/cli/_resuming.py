"""Whether the model that ``fit`` would replace can be trained further."""

from argparse import Namespace

from sklearn.pipeline import Pipeline

from .._model.estimator import Estimator
from .._unwrap import layers
from ._keywords import GOALS, flag, given
from ._models import named_estimator
from ._saved import SavedModel

_AFRESH = "Leave out --set warm_start=True to train a new model"


def open_to_resume(args: Namespace) -> SavedModel:
    path = args.output
    if not path.exists():
        raise ValueError(f"There is no model at {path} to train further. {_AFRESH}.")
    saved = SavedModel.open(path)
    estimator = next(layer for layer in layers(saved.model) if not isinstance(layer, Pipeline))
    name = type(estimator).__name__
    if not (isinstance(estimator, Estimator) and "warm_start" in estimator.get_params()):
        raise ValueError(
            f"{path} holds a {name}, which cannot be trained further; only the networks, such as "
            f"--model clb, can. {_AFRESH}, or use the update command."
        )
    if args.model and type(named_estimator(args.model, saved.kind)) is not type(estimator):
        raise ValueError(f"{path} holds a {name}, not {args.model}. {_AFRESH}, or drop --model.")
    if goals := given(args, GOALS):
        raise ValueError(
            f"{flag(min(goals))} needs rows that the model never saw. Train it further without "
            "that, and then use the guarantee command."
        )
    if args.hierarchy or "label_recall" in args:
        raise ValueError(f"{path} keeps its --hierarchy and --label-recall. {_AFRESH}.")
    earlier = saved.notes.get("text_options", {})
    for key, value in args.text_options.items():
        if key not in earlier or earlier[key] != value:
            raise ValueError(f"{path} keeps its vocabulary, so {flag(key)} is fixed. {_AFRESH}.")
    return saved
