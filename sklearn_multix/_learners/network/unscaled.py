"""The warning for features that a network cannot learn from as they are.

Each limit is where the published recipes begin to fail, as ``benchmarks.unscaled`` shows. Features
that are standardised, 0 and 1, between 0 and 1, or rows of unit length usually lie within all four.
"""

import warnings

import numpy as np

from ..._data.inputs import Inputs, Matrix

# Root mean squares, of a view and of one feature. Ten tied layers compound a large input.
_LARGEST_VIEW, _LARGEST_FEATURE = 1.45, 10.0
# The typical distance of a row from the mean row, and that mean's length in such distances.
_SMALLEST_SPREAD, _FARTHEST_MEAN = 0.2, 4.0
_MOST_ROWS = 2000


def warn_if_unscaled(inputs: Inputs, samples: np.ndarray) -> None:
    if fault := scale_fault(inputs, samples):
        warnings.warn(
            f"The features are far from standardised: {fault}. With scaling=None, as in "
            'from_paper(), a network may learn little or nothing from them. Pass scaling="auto", '
            "or standardise them first.",
            stacklevel=2,
        )


@np.errstate(over="ignore", invalid="ignore")
def scale_fault(inputs: Inputs, samples: np.ndarray) -> str | None:
    variance = offset = 0.0
    for view, part in enumerate(inputs.parts):
        present = samples if inputs.present is None else samples[inputs.present[samples, view]]
        means, squares = _moments(part, inputs.matrix_rows(present))
        where = f" in view {view}" if inputs.kind == "views" else ""
        if (size := np.sqrt(squares.mean())) > _LARGEST_VIEW:
            return f"their root mean square is {size:.3g}{where}"
        if (size := np.sqrt(squares.max())) > _LARGEST_FEATURE:
            return f"one{where} has a root mean square of {size:.3g}"
        # A constant feature is only a bias.
        varies = squares - means**2 > 1e-10 * squares
        variance += (squares - means**2)[varies].sum()
        offset += (means[varies] ** 2).sum()
    if 0 < variance < _SMALLEST_SPREAD**2:
        return f"a typical row is only {np.sqrt(variance):.2g} from the mean row"
    if offset > _FARTHEST_MEAN**2 * variance:
        return f"their means are {np.sqrt(offset / variance):.3g} times their deviations"
    return None


def _moments(matrix: Matrix, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and mean square, over some of the rows."""
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    means, squares = np.zeros((2, matrix.width))
    for block in matrix.blocks(rows):
        means += block.sum(axis=0) / len(rows)
        squares += (block * block).sum(axis=0) / len(rows)
    return means, squares
