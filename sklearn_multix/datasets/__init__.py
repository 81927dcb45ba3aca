"""Built-in data, label hiding, and readers for the files that the field uses."""

from ._digits import load_digit_tags
from ._encoder import ImageEncoder, TextEncoder
from ._hiding import hide_labels
from ._load import load
from ._molecules import MoleculeEncoder
from ._preprocessing import make_preprocessor
from ._selector import ColumnSelector
from ._steps import CategoryEncoder, NumberPreprocessor, TablePreprocessor
from ._text import TextVectorizer

__all__ = [
    "CategoryEncoder",
    "ColumnSelector",
    "ImageEncoder",
    "MoleculeEncoder",
    "NumberPreprocessor",
    "TablePreprocessor",
    "TextEncoder",
    "TextVectorizer",
    "hide_labels",
    "load",
    "load_digit_tags",
    "make_preprocessor",
]
