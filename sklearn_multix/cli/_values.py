"""The text of an argument, as the value that it stands for."""

import argparse
import ast
import csv
import re
from typing import Any


def names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text]), []) if name.strip()]


def labels(text: str) -> Any:
    if re.fullmatch(r"-?[0-9]+", text):
        return int(text)
    return names(text) if "," in text or not text else text


def header(text: str) -> int | bool:
    words = {"true": True, "yes": True, "false": False, "no": False}
    if text.lower() in words:
        return words[text.lower()]
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a line number, or no")
    return int(text)


def separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def ngrams(text: str) -> list[int] | None:
    if text.lower() == "none":
        return None
    match = re.fullmatch(r"([1-9][0-9]*)(?:[-,]([0-9]+))?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range such as 1-2, a size, or none")
    return [int(match[1]), int(match[2] or match[1])]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False}.get(text, text)


def setting(text: str) -> tuple[str, Any]:
    name, equals, given = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as max_epochs=20")
    name, parsed = name.strip(), value(given.strip())
    is_list = isinstance(parsed, str) and ("," in parsed or name == "learners") and parsed != "auto"
    return name, [value(item) for item in names(parsed.strip("[]"))] if is_list else parsed


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def share(text: str) -> float:
    number = value(text)
    if not isinstance(number, float) or not 0 < number < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share between 0 and 1, such as 0.9")
    return number


def target_type(text: str) -> str | dict[str, str]:
    return _pairs(text, "grade=multiclass,price=continuous") if "=" in text else text


def numbers_by_label(text: str) -> dict[str, float]:
    pairs = {name: value(number) for name, number in _pairs(text, "jazz=0.5,live=0.8").items()}
    if odd := [name for name, number in pairs.items() if type(number) not in (int, float)]:
        raise argparse.ArgumentTypeError(f"{odd[0]!r} needs a number, not {pairs[odd[0]]!r}")
    return pairs


def one_or_by_label(text: str) -> float | dict[str, float]:
    number = value(text)
    return number if type(number) in (int, float) else numbers_by_label(text)


def _pairs(text: str, example: str) -> dict[str, str]:
    parts = [pair.rpartition("=") for pair in names(text)]
    pairs = {name.strip(): given.strip() for name, _, given in parts}
    if not pairs or "" in pairs or len(pairs) < len(parts):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a list such as {example}, with each name once"
        )
    return pairs
