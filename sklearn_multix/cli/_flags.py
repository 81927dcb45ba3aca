"""The commands and their arguments, as tables. A flag is named after the keyword that it sets."""

from argparse import BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _values
from ._values import names, positive, share, value

Flags = dict[str, dict[str, Any]]
"""The keywords of ``add_argument``, by an argument's spellings."""


def _takes(parse: Callable[[str], Any], metavar: str, help: str, **more: Any) -> dict[str, Any]:
    return {"type": parse, "metavar": metavar, "help": help, **more}


def _switch(help: str, action: Any = "store_true") -> dict[str, Any]:
    return {"action": action, "help": help}


# The keywords of datasets.load.
_LABELS = {
    "--labels": _takes(
        _values.labels,
        "WHICH",
        "label columns as a,b,c or a prefix; one column of classes or of tags (jazz|live); "
        "N for the first N columns, or -N for the last; a Mulan XML file; a MATLAB variable",
    ),
    "--tag-separator": _takes(str, "MARK", "what stands between tags (default: |)"),
    "--target-type": _takes(
        _values.target_type,
        "TYPE",
        "what the label columns hold: continuous (numbers), soft (probabilities), "
        "multiclass-multioutput (classes), mixed, or a=binary,b=multiclass,c=continuous",
    ),
    "--sample-id": _takes(str, "COLUMN", "merge the rows that share this, as tags or as votes"),
    "--annotator": _takes(str, "COLUMN", "with --sample-id, the column that says who voted"),
    "--negative": _takes(int, "N", "0 or -1: the number that marks a label as absent"),
    "--blank": _takes(str, "MEANING", "unknown or absent: what a blank label means"),
}
_FORMATS = "csv, excel, jsonl, parquet, arff, libsvm, fasttext, matlab or npz"
_FEATURES = {
    "file": _takes(Path, "FILE", _FORMATS),
    "--features": _takes(names, "A,B", "use only these columns, or MATLAB variables"),
    "--drop": _takes(names, "A,B", "leave these columns out"),
    "--text": _takes(names, "A,B", "read these columns as free text"),
    "--categories": _takes(names, "A,B", "read these columns as categories"),
    "--smiles": _takes(names, "A,B", "read these columns as molecules"),
    "--bag-id": _takes(str, "COLUMN", "group rows into bags by this column"),
    "--format": _takes(str, "NAME", f"{_FORMATS} (default: by suffix)"),
    "--separator": _takes(_values.separator, "MARK", "a CSV file's separator, or the word tab"),
    "--quoting": _takes(str, "MODE", "minimal if quotes enclose cells, or none if they are text"),
    "--decimal": _takes(str, "MARK", "the decimal mark, a point or a comma"),
    "--header": _takes(_values.header, "LINE", "the header's line number, or no"),
    "--encoding": _takes(str, "NAME", "such as cp1252 (default: UTF-8)"),
    "--sheet": _takes(str, "NAME", "the sheet of a workbook"),
}
_FILE = _LABELS | _FEATURES
# The keywords of datasets.make_preprocessor.
TEXT = {
    "--word-ngrams": _takes(_values.ngrams, "A-B", "words in an n-gram, or none (default: 1-2)"),
    "--char-ngrams": _takes(_values.ngrams, "A-B", "characters in one, or none (default: 2-5)"),
    "--min-count": _takes(positive, "N", "texts that must hold one (default: 2; characters 3)"),
    "--max-features": _takes(positive, "N", "the most n-grams to keep (default: 150000)"),
    "--lowercase": _switch("whether to ignore case (default: yes)", BooleanOptionalAction),
    "--text-encoder": _takes(str, "NAME", "add the embeddings of this pretrained model or folder"),
}
_DESCRIPTIONS = {"--label-descriptions": _takes(Path, "CSV", "a file of label,description lines")}
_RAW = {
    "--images": _takes(names, "A,B", "columns of paths to images, relative to the table"),
    "--image-encoder": _takes(str, "NAME", "the pretrained model or folder that reads them"),
    "--fine-tune": _switch("train the text or image encoder too"),
    "--bag-files": _takes(str, "COLUMN", "a column with each bag's .npy, .h5 or .pt file"),
    **_DESCRIPTIONS,
}
# Parameters of the estimators. The decisions can be changed after a fit.
_THRESHOLD = {
    "--threshold": _takes(value, "T", "a probability, auto, f1_micro, f1_macro or f1_samples")
}
DECISIONS = _THRESHOLD | {
    "--min-labels": _takes(_values.count, "N", "predict at least this many labels a row"),
    "--max-labels": _takes(positive, "N", "predict at most this many labels a row"),
}
PARAMETERS = DECISIONS | {
    "--label-weight": _takes(_values.numbers_by_label, "A=W,B=W", "other labels weigh 1"),
    "--label-recall": _takes(
        _values.one_or_by_label, "SHARE", "of true labels on record: 0.5, or jazz=0.5,live=0.8"
    ),
    "--n-jobs": _takes(int, "N", "learners of the blend, or labels of a baseline, to fit at once"),
}
# Parameters of GuaranteedLabels.
GOALS = {
    "--precision": _takes(share, "SHARE", "the least share of the predicted labels that are right"),
    "--recall": _takes(share, "SHARE", "the least share of the true labels that are not ruled out"),
    "--confidence": _takes(share, "SHARE", "the least chance that both hold (default: 0.9)"),
    "--average": _takes(
        str,
        "HOW",
        "micro pools all rows; samples is the mean over rows or groups "
        "(default: samples with --groups, and otherwise micro)",
    ),
}
# The forms of a prediction, of which there can be only one.
FORMS = {
    "--proba --probabilities": _switch("write probabilities"),
    "--tags": _switch("write one column of tag names"),
    "--top-k": _takes(positive, "K", "write the K likeliest tags or classes, with probabilities"),
}

_TRUSTED = {"--trusted": _takes(names, "A,B", "other types in the model")}
_MODEL = {"model": _takes(Path, "MODEL", "a saved model")} | _TRUSTED
_QUIET = {"-q --quiet": _switch("show no progress")}
_LEARNS = _QUIET | {"--groups": _takes(str, "COLUMN", "hold rows out together if they share this")}
_SAVES = {"-o --output": _takes(Path, "MODEL", "the model to write", required=True)}
_TABLE = {
    "-o --output": _takes(Path, "CSV", "default: stdout"),
    "--keep": _takes(names, "A,B", "copy these columns, such as an id or the true tags"),
}
_HIERARCHY = {"--hierarchy": _takes(str, "CSV", "a file of child,parent lines, or none")}
_SCORING = {"--scoring": _takes(names, "A,B", "such as f1_micro,roc_auc")}
_BACKGROUND = {"--background": _takes(Path, "FILE", "ordinary rows (default: those of the fit)")}
_TRAINS = {
    **_FILE | _LEARNS | _HIERARCHY | _THRESHOLD | TEXT | _RAW,
    "--set": _takes(
        _values.setting, "NAME=VALUE", "such as learners=linear,kernel", action="append"
    ),
    "--seed": _takes(int, "N", "default: 0", dest="random_state"),
}

_COMPARE = {
    "--models": _takes(names, "A,B", "such as clb,c2ae,pcc,br (default: by data)"),
    "--cv": _takes(value, "CV", "folds (5), a share to hold out, or 'file' for its own test rows"),
    "--n-jobs": _takes(int, "N", "fits to run at once"),
    "--cache": _takes(Path, "FOLDER", "resume a killed run"),
    "--report": _takes(Path, "HTML", "also write a page"),
    "--latex": _takes(Path, "TEX", "also write its tables as LaTeX"),
    "--resamples": _takes(int, "N", "bootstrap the intervals, N times", dest="n_resamples"),
}
_CORRECTIONS = {
    "--corrections": _takes(Path, "CSV", "apply the decisions in a review's sheet", action="append")
}
_REVIEW = {
    "-o --output": _takes(
        Path, "HTML", "the page to write; the suspects go beside it, as CSV", required=True
    ),
    "--cv": _takes(
        value, "CV", "folds, or None for the model as it is (default: 5 if it saw them)"
    ),
    "--top-k": _takes(positive, "N", "the most suspect labels to list (default: 100)"),
}
_FIT = _CORRECTIONS | {
    "--model": _takes(str, "NAME", "multix (the default), clb, miclb, c2ae, pcc, br or a class"),
    "--stream": _switch("train in chunks (default: if the file is large)", BooleanOptionalAction),
}
_PREDICT = {
    "--labels": _LABELS["--labels"],
    "--tag-separator": _takes(_values.separator, "MARK", "joins tags (default: as in training)"),
    "--known": _switch("keep the file's labels, and predict the rest by them"),
    "--std": _switch("add the numbers' standard deviations"),
    "--novelty": _switch("flag rows unlike those of the fit"),
}
_EXPLAIN = {
    "--for": _takes(names, "A,B", "what to explain (default: what is predicted)", dest="outputs"),
    "--by": _takes(str, "PART", "%(choices)s", choices=("auto", "feature", "instance", "view")),
    "--top-k": _takes(positive, "N", "the most parts to list for each label (default: 5)"),
}
_EXPORT = {
    "-o --output": _takes(Path, "ONNX", "the file to write", required=True),
    "--sparse": _switch("take CSR (default: for a large vocabulary)", BooleanOptionalAction),
    "--dtype": _takes(
        str,
        "TYPE",
        "%(choices)s (default: float32, unless its rounding would move the answers)",
        choices=("auto", "float32", "float64"),
    ),
    "--training-rows": _switch("also export learners that the training rows can be recovered from"),
}
_PER_LABEL = {"--per-label": _switch("also score each label, class or number")}
_CELLS = {"--top-k": _takes(positive, "N", "the most cells to list (default: 100)")}
_DEMO = {"--report": _takes(Path, "HTML", "default: %(default)s", default=Path("multix-demo.html"))}

COMMANDS: dict[str, tuple[str, Flags]] = {
    "describe": ("summarise a data file or a saved model", _FILE | _TRUSTED),
    "compare": ("cross-validate several models on a file", _TRAINS | _COMPARE | _SCORING),
    "fit": ("train a model on a file, and save it", _TRAINS | _SAVES | _FIT | PARAMETERS | GOALS),
    "predict": (
        "write a saved model's predictions for a file, as a table",
        _MODEL | _FEATURES | _TABLE | DECISIONS | FORMS | _PREDICT | _BACKGROUND,
    ),
    "evaluate": ("score a model on a file", _MODEL | _FILE | DECISIONS | _SCORING | _PER_LABEL),
    "review": (
        "write a page of a model's mistakes, and a sheet of the labels that look wrong",
        _MODEL | _FILE | _LEARNS | _REVIEW | _CORRECTIONS,
    ),
    "guarantee": (
        "prove a saved model's precision or recall on rows it never saw",
        _MODEL | _FILE | _SAVES | _LEARNS | GOALS,
    ),
    "update": (
        "teach a model more rows and labels",
        _MODEL | _FILE | _SAVES | _LEARNS | _HIERARCHY | _DESCRIPTIONS,
    ),
    "explain": (
        "write the words or features behind each prediction",
        _MODEL | _FEATURES | _TABLE | _EXPLAIN | _BACKGROUND,
    ),
    "next-to-label": (
        "write the unknown cells most worth checking",
        _MODEL | _FILE | _TABLE | _CELLS,
    ),
    "export": ("write a model as ONNX, which predicts without torch", _MODEL | _EXPORT | _QUIET),
    "demo": ("compare the blend, networks and classical models on built-in data", _DEMO),
}
SECTIONS = {
    "reading the file": _FILE,
    "vectorising text": TEXT,
    "images, bags and the labels' meanings": _RAW,
    "a guarantee": GOALS,
}
