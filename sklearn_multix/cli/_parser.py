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


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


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


def _ngrams(text: str) -> list[int] | None:
    if text.lower() == "none":
        return None
    match = re.fullmatch(r"([1-9][0-9]*)(?:[-,]([0-9]+))?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range such as 1-2, a size, or none")
    return [int(match[1]), int(match[2] or match[1])]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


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
    "blank": (str, "MEANING", "unknown or absent: what a blank label means (default: unknown)"),
    "features": (_names, "A,B", "use only these columns, or MATLAB variables"),
    "drop": (_names, "A,B", "leave these columns out"),
    "text": (_names, "A,B", "read these columns as free text"),
    "categories": (_names, "A,B", "read these columns as categories"),
    "smiles": (_names, "A,B", "read these columns as molecules, and fingerprint them"),
    "bag_id": (str, "COLUMN", "group rows into bags by this column"),
    "format": (
        str,
        "NAME",
        "csv, excel, jsonl, parquet, arff, libsvm, fasttext, matlab or npz (default: by suffix)",
    ),
    "separator": (_separator, "MARK", "a CSV file's separator, or the word tab"),
    "quoting": (str, "MODE", "minimal if quotes enclose cells, or none if they are text"),
    "decimal": (str, "MARK", "the decimal mark, a point or a comma"),
    "header": (_header, "LINE", "the header's line number, or no"),
    "encoding": (str, "NAME", "such as cp1252 (default: UTF-8)"),
    "sheet": (str, "NAME", "the sheet of a workbook"),
}
_LABEL_OPTIONS = ("labels", "tag_separator", "target_type", "negative", "blank")
# The keywords of datasets.make_preprocessor, likewise. One without a type is a switch.
TEXT_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "word_ngrams": (_ngrams, "A-B", "words in an n-gram, or none (default: 1-2)"),
    "char_ngrams": (_ngrams, "A-B", "characters in an n-gram, or none (default: 2-5)"),
    "min_count": (_positive, "N", "texts that must hold an n-gram (default: 2; characters 3)"),
    "max_features": (_positive, "N", "the most n-grams to keep (default: 150000)"),
    "lowercase": (None, "", "whether to ignore case (default: yes)"),
    "text_encoder": (
        str,
        "NAME",
        "add the embeddings of a pretrained model: a folder, or a name such as "
        "sentence-transformers/all-MiniLM-L6-v2",
    ),
}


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
    _add_scoring(compare)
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
        help="multix, clb, miclb, c2ae, pcc, br or an estimator's class (default: multix)",
    )

    predict = add("predict", "write a saved model's predictions for a file, as a table")
    _add_model(predict)
    _add_file(predict, without=_LABEL_OPTIONS)
    predict.add_argument("-o", "--output", type=Path, metavar="CSV", help="default: stdout")
    form = predict.add_mutually_exclusive_group()
    form.add_argument("--proba", "--probabilities", action="store_true", help="write probabilities")
    form.add_argument("--tags", action="store_true", help="write one column of tag names")
    predict.add_argument(
        "--tag-separator",
        type=_separator,
        metavar="MARK",
        default=argparse.SUPPRESS,
        help="what joins the tags of --tags (default: as in training, or |)",
    )
    predict.add_argument(
        "--keep", type=_names, default=[], metavar="A,B", help="copy these columns, such as an id"
    )

    evaluate = add("evaluate", "score a saved model on a labelled file")
    _add_model(evaluate)
    _add_file(evaluate)
    _add_scoring(evaluate)
    evaluate.add_argument("--per-label", action="store_true", help="also score each label or class")

    demo = add("demo", "compare the networks with classical models on built-in data")
    demo.add_argument("--report", type=Path, default=Path("multix-demo.html"), metavar="HTML")
    return parser


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, metavar="MODEL")
    _add_threshold(command)
    command.add_argument(
        "--trusted", type=_names, default=[], metavar="A,B", help="other types in the model"
    )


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
        "--threshold", type=_value, help="a probability, or f1_micro, f1_macro or f1_samples"
    )


def _add_scoring(command: argparse.ArgumentParser) -> None:
    command.add_argument("--scoring", type=_names, metavar="A,B", help="such as f1_micro,roc_auc")


def _add_training(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--groups", metavar="COLUMN", help="hold rows out together if they share this column"
    )
    _add_threshold(command)
    command.add_argument(
        "--set",
        dest="settings",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the model, such as max_epochs=20; may be repeated",
    )
    command.add_argument("--seed", type=int, help="default: 0")
    command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    _add_options(command.add_argument_group("vectorising text"), TEXT_OPTIONS)
