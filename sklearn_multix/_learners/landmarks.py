"""How many rows may span a kernel in the time that there is.

Costs are counted from the shapes, in seconds of an ordinary core, so that a seed fixes a fit.
"""

import time

import numpy as np

USUAL_SECONDS = 60
MOST_EXACT_ROWS, _MOST_LANDMARKS = 5000, 2000


class Stopwatch:
    """Notices how busy the machine is, where a second buys less."""

    def __init__(self) -> None:
        self.start, self.start_cpu = time.monotonic(), time.thread_time()

    def seconds_to_solve(self, deadline: float) -> float:
        """Return half of the processor time that is left before the deadline."""
        now = time.monotonic()
        share = np.clip((time.thread_time() - self.start_cpu) / (now - self.start + 1e-9), 0.1, 1)
        return min(USUAL_SECONDS, share * (deadline - now) / 2)


def affordable_landmarks(n_rows: int, pair: float, triple: float, seconds: float) -> int:
    """Return how many landmarks fit in the time, given the costs of a row with one and with two."""
    sizes = np.arange(20, _MOST_LANDMARKS + 1, 20)
    costs = n_rows * sizes * (pair + triple * sizes) + 7e-10 * sizes**3.0
    return int(sizes[costs <= seconds].max(initial=sizes[0]))
