"""The library's keywords that are flags of the same name."""

import argparse
from collections.abc import Iterable
from typing import Any

from . import _values

# The keywords of datasets.load, each as (type, metavar, help).
FILE_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "labels": (
        _values.labels,
        "WHICH",
        "label columns as a,b,c or a prefix; one column of classes or of tags (jazz|live); "
        "N for the first N columns, or -N for the last; a Mulan XML file; a MATLAB variable",
    ),
    "tag_separator": (str, "MARK", "what stands between tags (default: |)"),
    "target_type": (
        _values.target_type,
        "TYPE",
        "what the label columns hold: continuous (numbers), soft (probabilities), "
        "multiclass-multioutput (classes), mixed, or a=binary,b=multiclass,c=continuous",
    ),
    "negative": (int, "N", "0 or -1: the number that marks a label as absent"),
    "blank": (str, "MEANING", "unknown or absent: what a blank label means"),
    "features": (_values.names, "A,B", "use only these columns, or MATLAB variables"),
    "drop": (_values.names, "A,B", "leave these columns out"),
    "text": (_values.names, "A,B", "read these columns as free text"),
    "categories": (_values.names, "A,B", "read these columns as categories"),
    "smiles": (_values.names, "A,B", "read these columns as molecules, and fingerprint them"),
    "bag_id": (str, "COLUMN", "group rows into bags by this column"),
    "format": (
        str,
        "NAME",
        "csv, excel, jsonl, parquet, arff, libsvm, fasttext, matlab or npz (default: by suffix)",
    ),
    "separator": (_values.separator, "MARK", "a CSV file's separator, or the word tab"),
    "quoting": (str, "MODE", "minimal if quotes enclose cells, or none if they are text"),
    "decimal": (str, "MARK", "the decimal mark, a point or a comma"),
    "header": (_values.header, "LINE", "the header's line number, or no"),
    "encoding": (str, "NAME", "such as cp1252 (default: UTF-8)"),
    "sheet": (str, "NAME", "the sheet of a workbook"),
}
LABEL_OPTIONS = ("labels", "tag_separator", "target_type", "negative", "blank")
# The keywords of datasets.make_preprocessor, likewise. One without a type is a switch.
TEXT_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "word_ngrams": (_values.ngrams, "A-B", "words in an n-gram, or none (default: 1-2)"),
    "char_ngrams": (_values.ngrams, "A-B", "characters in an n-gram, or none (default: 2-5)"),
    "min_count": (
        _values.positive,
        "N",
        "texts that must hold an n-gram (default: 2; characters 3)",
    ),
    "max_features": (_values.positive, "N", "the most n-grams to keep (default: 150000)"),
    "lowercase": (None, "", "whether to ignore case (default: yes)"),
    "text_encoder": (
        str,
        "NAME",
        "add the embeddings of a pretrained model: a folder, or a name such as "
        "sentence-transformers/all-MiniLM-L6-v2",
    ),
}
# Parameters of the classifiers. The bounds can be changed after a fit.
BOUNDS: dict[str, tuple[Any, str, str]] = {
    "min_labels": (_values.count, "N", "predict at least this many labels a row"),
    "max_labels": (_values.positive, "N", "predict at most this many labels a row"),
}
LABEL_PARAMETERS: dict[str, tuple[Any, str, str]] = {
    "label_weight": (_values.numbers_by_label, "A=W,B=W", "these labels' weights; others weigh 1"),
    "label_recall": (
        _values.one_or_by_label,
        "SHARE",
        "the share of true labels that were recorded, such as 0.5 or jazz=0.5,live=0.8",
    ),
    **BOUNDS,
}
# Parameters of GuaranteedLabels.
GOALS: dict[str, tuple[Any, str, str]] = {
    "precision": (_values.share, "SHARE", "the least share of the predicted labels that are right"),
    "recall": (_values.share, "SHARE", "the least share of the true labels that are not ruled out"),
    "confidence": (_values.share, "SHARE", "the least chance that both hold (default: 0.9)"),
    "average": (
        str,
        "HOW",
        "micro pools all rows; samples is the mean over rows or groups "
        "(default: samples with --groups, and otherwise micro)",
    ),
}


def given(args: argparse.Namespace, options: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in vars(args).items() if key in options}


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"
