"""Models that are trained on a data file, and read their next file in the same way."""

from ._compare import compare_on_file
from ._csv import write_csv
from ._describe import describe_file, describe_model
from ._evaluate import evaluate_file
from ._fit import fit_file
from ._guarantee import guarantee_on_file
from ._inspect import explain_file, next_to_label_in_file
from ._model import FileModel
from ._predict import predict_file
from ._review import review_file
from ._schema import Schema
from ._update import update_on_file

__all__ = [
    "FileModel",
    "Schema",
    "compare_on_file",
    "describe_file",
    "describe_model",
    "evaluate_file",
    "explain_file",
    "fit_file",
    "guarantee_on_file",
    "next_to_label_in_file",
    "predict_file",
    "review_file",
    "update_on_file",
    "write_csv",
]
