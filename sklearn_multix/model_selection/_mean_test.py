"""A test by betting that a mean is positive, which assumes only a floor under the values.

A gambler starts with ``risk``, and each value x multiplies that wealth by 1 + bet x. The bet is
set before x is seen, between 0 and 1 / |floor|. If the mean is not positive, the wealth is then a
non-negative supermartingale, and by Ville's inequality it reaches 1 with a chance of at most
``risk``. How the bets are sized affects only the power of the test.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

# The largest share of the wealth that one value can take, so that no value ends the game.
_MOST_AT_STAKE = 0.95


def proves_positive_mean(
    batches: Iterable[np.ndarray], n_values: int, floor: float, risk: float, guess: np.ndarray
) -> np.ndarray:
    """Test each column of the ``batches``, which hold ``n_values`` independent rows in all.

    ``guess`` holds other rows, not all zero, which size the first bets and prove nothing.
    """
    wealth = np.full(guess.shape[1], risk)
    squares, n_seen = np.square(guess).sum(axis=0), len(guess)
    for values in batches:
        # On normal values, these bets would end at 1 where the z-test rejects, and otherwise at 0.
        spread = np.sqrt(n_values * squares / n_seen)
        bet = np.exp(-(ndtri(wealth) ** 2) / 2) / (np.sqrt(2 * np.pi) * wealth * spread)
        steps = np.log1p(np.minimum(bet, _MOST_AT_STAKE / -floor) * values)
        path = np.log(wealth) + steps.cumsum(axis=0)
        wealth = np.exp(np.where(path.max(axis=0) >= 0, 0, path[-1].clip(-600)))
        squares += np.square(values).sum(axis=0)
        n_seen, n_values = n_seen + len(values), n_values - len(values)
    return wealth >= 1
