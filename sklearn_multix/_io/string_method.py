"""Stands in a model file for a method of ``str``, which skops cannot store."""

from types import MethodDescriptorType
from typing import Any

# These take nothing but the text, so a file can run no code through them.
_NAMES = (
    "split",
    "rsplit",
    "splitlines",
    "lower",
    "upper",
    "casefold",
    "strip",
    "lstrip",
    "rstrip",
)


class StringMethod:
    """Calls a method of its text, as ``tokenizer=str.split`` does."""

    def __init__(self, name: str) -> None:
        self.name = name

    @staticmethod
    def stands_for(value: Any) -> bool:
        return isinstance(value, MethodDescriptorType) and value in map(vars(str).get, _NAMES)

    def __call__(self, text: str) -> Any:
        if self.name not in _NAMES:
            raise ValueError(f"The model is damaged: it calls {self.name!r} on its texts.")
        return vars(str)[self.name](text)

    def __repr__(self) -> str:
        return f"str.{self.name}"
