"""The commands and their arguments. This imports no library, so ``--help`` is instant."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from . import _values
from ._keywords import (
    BOUNDS,
    FILE_OPTIONS,
    GOALS,
    LABEL_OPTIONS,
    LABEL_PARAMETERS,
    TEXT_OPTIONS,
    flag,
)

PROGRAM = "sklearn-multix"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}. See {self.prog} --help.\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM, description="Learn many labels, views or instances from a data file."
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description)
        command.add_argument("--debug", action="store_true", help="show a failure's traceback")
        return command

    _add_file(add("describe", "show a file's shape, label cardinality, unknown and rare labels"))
    _compare(add("compare", "cross-validate several models on a file, and print a table"))
    _fit(add("fit", "train a model on a file, and save it"))
    _predict(add("predict", "write a saved model's predictions for a file, as a table"))
    _evaluate(add("evaluate", "score a saved model on a labelled file"))
    _guarantee(add("guarantee", "prove a saved model's precision or recall on rows it never saw"))
    _update(add("update", "teach a saved model further rows and labels"))
    _explain(add("explain", "write the words or features behind each prediction"))
    _next_to_label(add("next-to-label", "write the unknown cells that are most worth checking"))
    _export(add("export", "write a saved model as ONNX, which predicts without torch"))
    demo = add("demo", "compare the blend, networks and classical models on built-in data")
    demo.add_argument("--report", type=Path, default=Path("multix-demo.html"), metavar="HTML")
    return parser


def _compare(command: argparse.ArgumentParser) -> None:
    _add_file(command)
    _add_training(command)
    command.add_argument(
        "--models",
        type=_values.names,
        metavar="A,B",
        help="such as clb,c2ae,pcc,br (default: by data)",
    )
    command.add_argument(
        "--cv",
        type=_values.value,
        default=5,
        help="folds, a share to hold out, or 'file' for the file's own test rows (default: 5)",
    )
    _add_scoring(command)
    command.add_argument("--n-jobs", type=int, metavar="N", help="fits to run at once")
    command.add_argument("--cache", type=Path, metavar="FOLDER", help="resume a killed run")
    command.add_argument("--report", type=Path, metavar="HTML", help="also write a page")
    command.add_argument("--latex", type=Path, metavar="TEX", help="also write its tables as LaTeX")
    command.add_argument(
        "--resamples", type=int, default=0, metavar="N", help="bootstrap the intervals, N times"
    )


def _fit(command: argparse.ArgumentParser) -> None:
    _add_file(command)
    _add_training(command)
    command.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    command.add_argument(
        "--model",
        metavar="NAME",
        help="multix, clb, miclb, c2ae, pcc, br or an estimator's class (default: multix)",
    )
    command.add_argument(
        "--n-jobs", type=int, metavar="N", help="learners or networks to fit at once"
    )
    command.add_argument(
        "--stream",
        action=argparse.BooleanOptionalAction,
        help="train a network a chunk at a time, in memory that does not grow with the rows "
        "(default: if the file would not fit)",
    )
    _add_options(command.add_argument_group("what is known of the labels"), LABEL_PARAMETERS)
    _add_options(command.add_argument_group("a guarantee, proven on a quarter of the rows"), GOALS)
    # Every other command takes this as short for --labels.
    command.add_argument(
        "--label",
        dest="labels",
        type=_values.labels,
        default=argparse.SUPPRESS,
        help=argparse.SUPPRESS,
    )


def _predict(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    _add_decisions(command)
    _add_file(command, without=tuple({*LABEL_OPTIONS} - {"labels"}))
    _add_table(command)
    form = command.add_mutually_exclusive_group()
    form.add_argument("--proba", "--probabilities", action="store_true", help="write probabilities")
    form.add_argument("--tags", action="store_true", help="write one column of tag names")
    form.add_argument(
        "--top-k",
        type=_values.positive,
        metavar="K",
        help="write the K likeliest tags or classes of a row, and their probabilities",
    )
    command.add_argument(
        "--tag-separator",
        type=_values.separator,
        metavar="MARK",
        default=argparse.SUPPRESS,
        help="what joins the tags of --tags (default: as in training, or |)",
    )
    command.add_argument(
        "--known", action="store_true", help="keep the file's labels, and predict the rest by them"
    )
    command.add_argument("--std", action="store_true", help="add the numbers' standard deviations")
    command.add_argument("--novelty", action="store_true", help="flag rows unlike those of the fit")
    _add_background(command)


def _evaluate(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    _add_decisions(command)
    _add_file(command)
    _add_scoring(command)
    command.add_argument(
        "--per-label", action="store_true", help="also score each label, class or number"
    )


def _guarantee(command: argparse.ArgumentParser) -> None:
    _add_revision(command)
    _add_options(command.add_argument_group("the goals"), GOALS)


def _update(command: argparse.ArgumentParser) -> None:
    _add_revision(command)
    _add_hierarchy(command)


def _explain(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    _add_file(command, without=LABEL_OPTIONS)
    _add_table(command)
    command.add_argument(
        "--for",
        dest="explained",
        type=_values.names,
        metavar="A,B",
        help="the labels, classes or numbers to explain (default: those predicted)",
    )
    command.add_argument(
        "--by",
        choices=("auto", "feature", "instance", "view"),
        default="auto",
        help="the parts to share a prediction among (default: words and other features)",
    )
    _add_top_k(command, 5, "parts to list for each label")
    _add_background(command)


def _next_to_label(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    _add_file(command)
    _add_table(command)
    _add_top_k(command, 100, "cells to list")


def _export(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    command.add_argument("-o", "--output", type=Path, required=True, metavar="ONNX")
    command.add_argument(
        "--sparse",
        action=argparse.BooleanOptionalAction,
        default="auto",
        help="whether the graph takes a CSR matrix (default: for a large vocabulary)",
    )
    command.add_argument(
        "--dtype",
        choices=("auto", "float32", "float64"),
        default="auto",
        help="default: float32, unless its rounding would move the answers",
    )
    command.add_argument(
        "--training-rows",
        action="store_true",
        help="also export kernels and forests, from which the training rows can be recovered",
    )
    _add_quiet(command)


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, metavar="MODEL")
    command.add_argument(
        "--trusted", type=_values.names, default=[], metavar="A,B", help="other types in the model"
    )


def _add_revision(command: argparse.ArgumentParser) -> None:
    """For a command that makes one model from another, and a labelled file."""
    _add_model(command)
    _add_file(command)
    command.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODEL", help="may be the same file"
    )
    _add_groups(command)
    _add_quiet(command)


def _add_table(command: argparse.ArgumentParser) -> None:
    command.add_argument("-o", "--output", type=Path, metavar="CSV", help="default: stdout")
    command.add_argument(
        "--keep",
        type=_values.names,
        default=[],
        metavar="A,B",
        help="copy these columns, such as an id",
    )


def _add_decisions(command: argparse.ArgumentParser) -> None:
    _add_threshold(command)
    _add_options(command, BOUNDS)


def _add_top_k(command: argparse.ArgumentParser, default: int, what: str) -> None:
    summary = f"the most {what} (default: {default})"
    command.add_argument(
        "--top-k", type=_values.positive, default=default, metavar="N", help=summary
    )


def _add_background(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--background",
        type=Path,
        metavar="FILE",
        help="ordinary rows to compare with (default: the model's summary of its training rows)",
    )


def _add_groups(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--groups", metavar="COLUMN", help="hold rows out together if they share this column"
    )


def _add_hierarchy(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--hierarchy",
        metavar="CSV",
        help="a file of child,parent lines, or none (default: the data's or the model's own)",
    )


def _add_quiet(command: argparse.ArgumentParser) -> None:
    command.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def _add_file(command: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    formats = "CSV, TSV, Excel, JSON Lines, Parquet, ARFF, LIBSVM, fastText, MATLAB or .npz"
    command.add_argument("file", type=Path, metavar="FILE", help=formats)
    options = {name: option for name, option in FILE_OPTIONS.items() if name not in without}
    _add_options(command.add_argument_group("reading the file"), options)


def _add_options(group: Any, options: dict[str, tuple[Any, str, str]]) -> None:
    """One that is not given stays out of the arguments, so the library's default applies."""
    for name, (kind, metavar, summary) in options.items():
        how = (
            {"type": kind, "metavar": metavar}
            if kind
            else {"action": argparse.BooleanOptionalAction}
        )
        group.add_argument(flag(name), help=summary, default=argparse.SUPPRESS, **how)


def _add_threshold(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--threshold",
        type=_values.value,
        help="a probability, auto, f1_micro, f1_macro or f1_samples",
    )


def _add_scoring(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--scoring", type=_values.names, metavar="A,B", help="such as f1_micro,roc_auc"
    )


def _add_training(command: argparse.ArgumentParser) -> None:
    _add_groups(command)
    _add_hierarchy(command)
    _add_threshold(command)
    command.add_argument(
        "--set",
        dest="settings",
        type=_values.setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the model, such as max_epochs=20; may be repeated",
    )
    command.add_argument("--seed", type=int, help="default: 0")
    _add_quiet(command)
    _add_options(command.add_argument_group("vectorising text"), TEXT_OPTIONS)
