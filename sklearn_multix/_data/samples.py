"""Errors that name one sample by its position in the user's ``X``."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class SampleError(ValueError):
    """Takes the text before the sample's position, that position, and the text after it."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))


@contextmanager
def renumbered(position_of: Callable[[int], int] | None) -> Iterator[None]:
    """Make an error about a part of ``X``, or about an instance, name the user's own row."""
    try:
        yield
    except SampleError as error:
        if position_of is not None:
            before, position, after = error.args
            error.args = before, int(position_of(position)), after
        raise
