"""The commands and their arguments. This imports no library, so ``--help`` is instant."""

import argparse
import ast
import csv
import re
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__

PROGRAM = "sklearn-multix"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}. See {self.prog} --help.\n")


def _names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text]), []) if name.strip()]


def _labels(text: str) -> Any:
    if re.fullmatch(r"-?[0-9]+", text):
        return int(text)
    return _names(text) if "," in text or not text else text


def _header(text: str) -> int | bool:
    words = {"true": True, "yes": True, "false": False, "no": False}
    if text.lower() in words:
        return words[text.lower()]
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a line number, or no")
    return int(text)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False}.get(text, text)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as max_epochs=20")
    return name.strip(), _value(value.strip())


# The keywords of datasets.load, each as (type, metavar, help).
FILE_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "labels": (
        _labels,
        "WHICH",
        "label columns as a,b,c or a prefix; one column of classes or of tags (jazz|live); "
        "N for the first N columns, or -N for the last; a Mulan XML file; a MATLAB variable",
    ),
    "tag_separator": (str, "MARK", "what stands between tags (default: |)"),
    "target_type": (str, "TYPE", "multiclass-multioutput, if each label column holds classes"),
    "negative": (int, "N", "0 or -1: the number that marks a label as absent"),
    "features": (_names, "A,B", "use only these columns, or MATLAB variables"),
    "drop": (_names, "A,B", "leave these columns out"),
    "text": (_names, "A,B", "read these columns as free text"),
    "categories": (_names, "A,B", "read these columns as categories"),
    "bag_id": (str, "COLUMN", "group rows into bags by this column"),
    "format": (
        str,
        "NAME",
        "arff, libsvm, matlab, npz, csv, excel or parquet (default: by suffix)",
    ),
    "separator": (_separator, "MARK", "a CSV file's separator, or the word tab"),
    "decimal": (str, "MARK", "the decimal mark, a point or a comma"),
    "header": (_header, "LINE", "the header's line number, or no"),
    "encoding": (str, "NAME", "such as cp1252 (default: UTF-8)"),
    "sheet": (str, "NAME", "the sheet of a workbook"),
}
_LABEL_OPTIONS = ("labels", "tag_separator", "target_type", "negative")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM, description="Learn many labels, views or instances from a data file."
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.add_argument("--debug", action="store_true", help="show a failure's traceback")
        return command

    _add_file(add("describe", "show a file's shape, label cardinality, unknown and rare labels"))

    compare = add("compare", "cross-validate several models on a file, and print a table")
    _add_file(compare)
    _add_training(compare)
    compare.add_argument(
        "--models", type=_names, metavar="A,B", help="such as clb,c2ae,pcc,br (default: by data)"
    )
    compare.add_argument(
        "--cv",
        type=_value,
        default=5,
        help="folds, a share to hold out, or 'file' for the file's own test rows (default: 5)",
    )
    compare.add_argument("--scoring", type=_names, metavar="A,B", help="such as f1_micro,roc_auc")
    compare.add_argument("--n-jobs", type=int, metavar="N", help="fits to run at once")
    compare.add_argument("--cache", type=Path, metavar="FOLDER", help="resume a killed run")
    compare.add_argument("--report", type=Path, metavar="HTML", help="also write a page")

    fit = add("fit", "train a model on a file, and save it")
    _add_file(fit)
    _add_training(fit)
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    fit.add_argument(
        "--model",
        metavar="NAME",
        help="clb, miclb, c2ae, pcc, br or an estimator's class (default: clb; miclb for bags)",
    )

    predict = add("predict", "write a saved model's predictions for a file, as a table")
    predict.add_argument("model", type=Path, metavar="MODEL")
    _add_file(predict, without=_LABEL_OPTIONS)
    predict.add_argument("-o", "--output", type=Path, metavar="CSV", help="default: stdout")
    predict.add_argument(
        "--proba", "--probabilities", action="store_true", help="write probabilities"
    )
    predict.add_argument(
        "--keep", type=_names, default=[], metavar="A,B", help="copy these columns, such as an id"
    )
    predict.add_argument(
        "--trusted", type=_names, default=[], metavar="A,B", help="other types in the model"
    )

    demo = add("demo", "compare the networks with classical models on built-in data")
    demo.add_argument("--report", type=Path, default=Path("multix-demo.html"), metavar="HTML")
    return parser


def _add_file(command: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    command.add_argument(
        "file", type=Path, metavar="FILE", help="ARFF, LIBSVM, MATLAB, CSV, Excel, Parquet or .npz"
    )
    group = command.add_argument_group("reading the file")
    for name, (kind, metavar, summary) in FILE_OPTIONS.items():
        if name not in without:
            flag = f"--{name.replace('_', '-')}"
            group.add_argument(
                flag, type=kind, metavar=metavar, help=summary, default=argparse.SUPPRESS
            )


def _add_training(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--groups", metavar="COLUMN", help="hold rows out together if they share this column"
    )
    command.add_argument(
        "--threshold", type=_value, help="a probability, or f1_micro, f1_macro or f1_samples"
    )
    command.add_argument(
        "--set",
        dest="settings",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the model, such as max_epochs=20; may be repeated",
    )
    command.add_argument("--seed", type=int, default=0, help="default: 0")
    command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
