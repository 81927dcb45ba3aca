"""The result of a review, and its page."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tabulate import tabulate

from ..comparison._report import TEMPLATES, written

Table = dict[str, list[Any]]

_LABELS_ON_A_PAGE, _LABELS_IN_PRINT = 200, 10


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """What :func:`review` returns. Each table is a dict of lists, as ``pandas.DataFrame`` takes.

    Attributes
    ----------
    n_rows : int
        The rows that were reviewed.
    out_of_fold : bool
        Whether they were scored by clones that were fitted on the other folds.
    f1_micro : float
        The score over all known cells. For classes, it equals the accuracy.
    labels : dict
        Each ``label`` with its count of ``positives``, how often it was ``predicted``, and its
        ``precision``, ``recall`` and ``f1``, worst first. The scores of a label that has no
        positives are NaN.
    pairs : dict
        The number of ``rows`` in which a ``recorded`` label was missed while another was wrongly
        ``predicted``, for the commonest such pairs.
    rows : dict
        The wrong cells of the 20 worst rows: the ``row``, its ``text``, the ``label``, its
        ``recorded`` value and ``probability``, and the ``reasons`` that :func:`explain` gives.
    suspects : dict
        The labels that look wrong, the likeliest first: the ``row``, its ``text``, the ``label``,
        its ``recorded`` and ``suggested`` values, and the ``doubt``, which is the probability that
        the recorded value is wrong.
    """

    n_rows: int
    out_of_fold: bool
    f1_micro: float
    labels: Table
    pairs: Table
    rows: Table
    suspects: Table

    def to_html(self, path: Any = None, *, title: str = "Review") -> str:
        """Return the tables as one self-contained page.

        Parameters
        ----------
        path : path, default=None
            Also write the page here.
        title : str, default="Review"
            The page's heading.

        Returns
        -------
        str
        """
        tables = {name: _records(vars(self)[name]) for name in ("labels", "pairs", "suspects")}
        worst = [list(cells) for _, cells in groupby(_records(self.rows), lambda cell: cell["row"])]
        page = TEMPLATES.get_template("inspection/_review.html.jinja").render(
            tables, title=title, summary=self._summary(), worst=worst, most=_LABELS_ON_A_PAGE
        )
        return written(page, path)

    def _repr_html_(self) -> str:
        return self.to_html().partition("<body>")[2].rpartition("</body>")[0]

    def __repr__(self) -> str:
        rows = [
            {key: None if cell != cell else cell for key, cell in row.items()}
            for row in _records(self.labels)[:_LABELS_IN_PRINT]
        ]
        table = tabulate(rows, "keys", "plain", floatfmt=".3f", disable_numparse=[0])
        return f"{self._summary()}\n\n{table}"

    def _summary(self) -> str:
        how = "out of fold" if self.out_of_fold else "by the model as it is"
        score = f" Micro-F1 is {self.f1_micro:.3f}." if self.f1_micro == self.f1_micro else ""
        n_suspects = len(self.suspects["row"])
        listed = f"{n_suspects:,} suspect label{' is' if n_suspects == 1 else 's are'} listed."
        return f"{self.n_rows:,} rows were scored {how}.{score} {listed}"


def _records(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
