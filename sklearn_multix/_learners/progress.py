"""Telling whoever watches a fit which stage it has reached."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from threading import Event, Lock, Thread
from typing import Any

from tqdm import tqdm

_SECONDS_A_BEAT = 1.0


class Progress:
    """Shows the stages under a ``title`` on stderr, and reports them to scikit-learn's callbacks.

    ``context`` is the ``estimator``'s callback context. ``is_stopped`` says that a callback has
    asked the fit to end early. Without a title or a context it does nothing, as in a worker.
    """

    def __init__(
        self, title: str | None = None, estimator: Any = None, context: Any = None
    ) -> None:
        self.title, self.estimator, self.context = title, estimator, context
        self.is_stopped, self._ids, self._lock = False, count(), Lock()
        self._stages: list[str] = []
        self._line: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, ()

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Keep a line with the stage and the time moving, however long one step takes."""
        if self.title is None:
            yield
            return
        done, line = Event(), tqdm(desc=self.title, bar_format="{desc} [{elapsed}]")

        def beat() -> None:
            while not done.wait(_SECONDS_A_BEAT):
                line.refresh()

        self._line, thread = line, Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            line.close()

    @contextmanager
    def stage(self, name: str, detail: str = "") -> Iterator[None]:
        """Run a stage, which may lie inside another. Only the display shows its ``detail``."""
        own, text = None, f"{name} {detail}".strip()
        with self._lock:
            self._stages.append(text)
            self._draw()
            if self.context is not None:
                own = self.context.subcontext(task_name=name, task_id=next(self._ids))
                own.call_on_fit_task_begin(estimator=self.estimator)
        try:
            yield
        finally:
            with self._lock:
                self._stages.remove(text)
        if own is not None:
            with self._lock:
                self.is_stopped |= own.call_on_fit_task_end(estimator=self.estimator)

    def write(self, text: str) -> None:
        if self.title is not None:
            tqdm.write(text, file=sys.stderr)

    def _draw(self) -> None:
        if self._line is not None:
            self._line.set_description_str(f"{self.title}: {', '.join(self._stages[-2:])}")
