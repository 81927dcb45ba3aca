"""What every result can do: be printed, plotted, shown in a notebook and saved as a page."""

import io
import textwrap
import warnings
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader
from tabulate import tabulate

from .._atomic import atomic_path
from .._optional import require
from ._latex import PREAMBLE, latex_table

TEMPLATES = Environment(
    loader=PackageLoader("sklearn_multix", ""), autoescape=True, trim_blocks=True
)
_MOST_LABELS_ON_A_PAGE = 100


class Table(NamedTuple):
    """The first row is the header, and the first column names the rows.

    With ``prose`` the other cells are text to wrap, rather than numbers. ``best`` has the row and
    the column of each cell to mark.
    """

    title: str
    caption: str
    rows: list[list[str]]
    prose: bool = False
    best: frozenset[tuple[int, int]] = frozenset()


class Figure(NamedTuple):
    """A figure of a report. ``draw`` takes matplotlib axes of this ``size``, in inches."""

    description: str
    draw: Callable[[Any], None]
    size: tuple[float, float]


class Report(ABC):
    """The base of the results that can be printed, plotted and saved.

    Subclasses supply the tables, the remarks and the drawing.
    """

    models: list[str]
    metrics: list[str]

    def plot(self, metric: str | None = None, *, ax: Any = None) -> Any:
        """Draw the result's figure. Needs the "plot" extra.

        Parameters
        ----------
        metric : str, default=None
            By default the first.
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        matplotlib Axes
        """
        metric = self._check_metric(metric)
        if ax is None:
            pyplot = require("matplotlib.pyplot", "plot")
            _, ax = pyplot.subplots(figsize=self._figure_size(), layout="constrained")
        self._draw(ax, metric)
        return ax

    def to_html(self, path: Any = None, *, title: str = "Model comparison") -> str:
        """Return the tables, figures, tests and set-up as one page. Needs the "plot" extra.

        Parameters
        ----------
        path : path, default=None
            Also write the page here.
        title : str, default="Model comparison"
            The page's heading.

        Returns
        -------
        str
        """
        figures = [*map(self._metric_figure, self.metrics), *self._further_figures()]
        main, remarks, details = self._page_parts()
        page = TEMPLATES.get_template("comparison/_report.html.jinja").render(
            title=str(title),
            main=main,
            remarks=remarks,
            images={figure.description: _image(figure) for figure in figures},
            details=list(map(_shortened, details)),
        )
        return written(page, path)

    def to_latex(self, path: Any = None, *, tables: str | Sequence[str] = "Scores") -> str:
        """Return tables of the report as LaTeX floats, which need booktabs and graphicx.

        Parameters
        ----------
        path : path, default=None
            Also write them here, in UTF-8.
        tables : str or list of str, default="Scores"
            Their headings in :meth:`to_html`, in any case, such as "Intervals" or "Versions";
            or "all".

        Returns
        -------
        str

        Notes
        -----
        The best scores are bold. A table shrinks to the text's width, but does not break across
        pages. Names are escaped, and letters beyond Latin need XeLaTeX or LuaLaTeX.
        """
        known = [self._main_table(), *self._detail_tables()]
        chosen = []
        for title in [tables] if isinstance(tables, str) else tables:
            found = [table for table in known if str(title).lower() in (table.title.lower(), "all")]
            if not found:
                titles = [table.title for table in known]
                raise ValueError(f"This result has no table {title!r}. Choose from {titles}.")
            chosen += [latex_table(*table[1:]) for table in found]
        return written("\n\n".join([PREAMBLE, *chosen]) + "\n", path)

    def _repr_html_(self) -> str:
        images, first = {}, self._metric_figure(self.metrics[0])
        with suppress(ImportError):
            images[first.description] = _image(first)
        main, remarks, _ = self._page_parts()
        template = TEMPLATES.get_template("comparison/_report.html.jinja")
        return template.render(title=None, main=main, remarks=remarks, images=images, details=[])

    def __repr__(self) -> str:
        _, caption, rows, *_ = self._main_table()
        alignment = ["left", *["right"] * (len(rows[0]) - 1)]
        table = tabulate(rows, tablefmt="plain", colalign=alignment, disable_numparse=True)
        remarks = (textwrap.fill(remark, 100, subsequent_indent="  ") for remark in self._remarks())
        return "\n".join([textwrap.fill(caption, 100), "", table, "", *remarks])

    def _page_parts(self) -> tuple[Table, list[str], list[Table]]:
        return self._main_table(), self._remarks(), self._detail_tables()

    def _metric_figure(self, metric: str) -> Figure:
        draw = partial(self._draw, metric=metric)
        return Figure(f"The models compared by {metric}", draw, self._figure_size())

    def _further_figures(self) -> list[Figure]:
        return []

    def _check_metric(self, metric: str | None) -> str:
        if metric is not None and metric not in self.metrics:
            raise ValueError(f"{metric!r} was not scored. The metrics are {self.metrics}.")
        return self.metrics[0] if metric is None else metric

    def _figure_size(self) -> tuple[float, float]:
        return 6.4, 1.5 + 0.4 * len(self.models)

    @abstractmethod
    def _main_table(self) -> Table:
        """Return the table that is printed."""

    @abstractmethod
    def _detail_tables(self) -> list[Table]:
        """Return the tables that the page adds."""

    @abstractmethod
    def _remarks(self) -> list[str]:
        """Return the sentences below the main table."""

    @abstractmethod
    def _draw(self, ax: Any, metric: str) -> None:
        """Draw one metric's figure."""


def _image(figure: Figure) -> str:
    """Return the figure as SVG in base 64."""
    # Without pyplot, so that no window opens and no notebook shows it twice.
    canvas = require("matplotlib.figure", "plot").Figure(figure.size, layout="constrained")
    figure.draw(canvas.subplots())
    svg = io.BytesIO()
    # The browser sets the text, so that names in any script are shown.
    as_text = require("matplotlib", "plot").rc_context({"svg.fonttype": "none"})
    with as_text, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas.savefig(svg, format="svg", metadata={"Date": None})
    return b64encode(svg.getvalue()).decode()


def highest(means: np.ndarray, axis: int) -> frozenset[tuple[int, int]]:
    """Return the cells that are best along an axis, in a table with a header and row names."""
    best = np.fmax.reduce(means, axis=axis, keepdims=True, initial=-np.inf)
    is_best = np.isclose(means, best, rtol=1e-9, atol=0)
    # Where every model ties, none stands out.
    cells = np.argwhere(is_best & ~is_best.all(axis=axis, keepdims=True)) + 1
    return frozenset((row, column) for row, column in cells.tolist())


def written(text: str, path: Any) -> str:
    if path is not None:
        with atomic_path(Path(path).expanduser()) as unfinished:
            unfinished.write_text(text, encoding="utf-8")
    return text


def _shortened(table: Table) -> Table:
    """Keep the first rows of a table of labels, since thousands would swell the page."""
    if table.rows[0][0] != "label" or len(table.rows) - 1 <= _MOST_LABELS_ON_A_PAGE:
        return table
    caption = f"{table.caption} The first {_MOST_LABELS_ON_A_PAGE} labels; per_label() has all."
    return table._replace(caption=caption, rows=table.rows[: _MOST_LABELS_ON_A_PAGE + 1])


def data_frame(rows: Sequence[Any], columns: Sequence[str] | None = None) -> Any:
    return require("pandas", "pandas").DataFrame(rows, columns=columns)


def owners(items: Mapping[str, Iterable[Any]]) -> dict[Any, list[str]]:
    """Return the keys that list each item, so that what several have in common is said once."""
    found: dict[Any, list[str]] = {}
    for key, listed in items.items():
        for item in listed:
            found.setdefault(item, []).append(key)
    return found


def spread(values: np.ndarray) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan


def number(value: float, digits: int = 3) -> str:
    return "-" if np.isnan(value) else f"{value:.{digits}f}"


def score(value: float, size: float | None = None, digits: int = 3) -> str:
    """Format a score, in scientific notation if a few decimals would not show its ``size``."""
    size = abs(value if size is None else size)
    return f"{value:.2e}" if 0 < size < 10**-digits or size >= 1e6 else number(value, digits)


def mean_and_spread(values: np.ndarray) -> str:
    mean, deviation = values.mean(), spread(values)
    return score(mean) if np.isnan(deviation) else f"{score(mean)} ± {score(deviation, mean)}"


def with_interval(interval: np.ndarray) -> str:
    middle, low, high = interval
    size = np.fmax(abs(middle), high - low)
    middle_text, *ends = (score(value, size) for value in interval)
    return middle_text if np.isnan(low) else f"{middle_text} [{', '.join(ends)}]"


def probability(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else number(p_value)


def p_statement(p_value: float) -> str:
    if np.isnan(p_value):
        return "no test"
    return "p < 0.001" if p_value < 0.001 else f"p = {number(p_value)}"
