from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn
from bs4 import BeautifulSoup
from joblib import parallel_config
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from sklearn_multix import ColumnBundleClassifier, _optional, compare
from sklearn_multix.cli import _demo, main
from sklearn_multix.comparison import compare_datasets, sweep_hidden_labels
from sklearn_multix.comparison._latex import latex_table
from sklearn_multix.comparison._observations import RECALLS, curves
from sklearn_multix.datasets import hide_labels

pyplot.switch_backend("agg")

X, Y = make_multilabel_classification(45, 6, n_classes=2, random_state=0)
NAME = '_<b>"a" & $\\x^$</b>'
MODELS = {NAME: "br", "pcc": "pcc", "fails": KNeighborsClassifier(-1)}
OPTIONS = {"cv": 3, "scoring": {"<i>f1</i>": "f1_micro"}}
RUNS = {
    "one": lambda: compare(MODELS, X, hide_labels(Y, 0.2, 0), **OPTIONS),
    "several": lambda: compare_datasets(MODELS, {"<u>x": (X, Y), "y": (-X, Y)}, **OPTIONS),
    "sweep": lambda: sweep_hidden_labels(MODELS, X, Y, fractions=[0, 0.5], **OPTIONS),
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")


@pytest.fixture
def without_extras(monkeypatch):
    def refuse(name):
        raise ImportError(name)

    monkeypatch.setattr(_optional, "import_module", refuse)


@pytest.fixture
def quick_demo(monkeypatch):
    monkeypatch.setattr(_demo, "_models", lambda *_: {"plain": Plain()})
    with parallel_config(backend="threading"):
        yield


class Plain(DummyClassifier):
    accepts_unknown_labels = True

    def fit(self, X, y):
        return super().fit(X, (y == 1) * 1)


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_the_page_is_self_contained_and_names_stay_text(run, tmp_path):
    result, path = run(), tmp_path / "report.html"
    assert result.to_html(path, title="<s>é") == path.read_text(encoding="utf-8")
    assert list(tmp_path.iterdir()) == [path]
    page = BeautifulSoup(path.read_bytes(), "html.parser")
    assert not page.find_all(["b", "i", "u", "s", "script", "link", "a"])
    assert NAME in [cell.text for cell in page.find_all("th")] and page.h1.text == "<s>é"
    assert "fails failed" in page.ul.text
    assert page.img
    for image in page.find_all("img"):
        svg = b64decode(image["src"].removeprefix("data:image/svg+xml;base64,"))
        assert NAME in "".join(ElementTree.fromstring(svg).itertext())


def test_a_page_marks_the_best_keeps_one_order_and_states_intervals_once():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [7]}, cv=2)
    network = ColumnBundleClassifier(n_members=1, max_epochs=1, random_state=0)
    models = {"plain": Plain(), "network": network, "search": search, "br": "br"}
    result = compare(models, X, Y, cv=3, verbose=0)
    page, summary = BeautifulSoup(result.to_html(), "html.parser"), result.summary()
    order, tables = list(summary.index), page.find_all("table")
    for table in tables:
        named = [cell.text for cell in table.find_all("th") if cell.text in models]
        assert named == sorted(named, key=order.index)
    for metric, row in zip(result.metrics, range(4), strict=True):
        cells = [line.find_all("td")[row] for line in tables[0].tbody.find_all("tr")]
        marked = [model for model, cell in zip(order, cells, strict=True) if cell.get("class")]
        assert marked == [summary[metric].idxmax()]
        best = f"{summary[metric].max():.3f}".replace("-", "$-$")
        assert rf"\textbf{{{best}}}" in result.to_latex()
    low, high = result.intervals().iloc[0, 1:]
    assert page.text.count(f"[{low:.3f}, {high:.3f}]") == 1
    figures = {image["alt"] for image in page.find_all("img")}
    assert {"Precision against recall", "Calibration", "f1_macro by label"} <= figures
    chosen = page.find("h2", string="Chosen values").find_next("table").text
    assert "n_neighbors=7" in chosen and "hidden_size=128" in chosen and "threshold=" in chosen


def test_curves_agree_with_counting():
    rng = np.random.default_rng(0)
    scores = rng.random(500)
    truth = (rng.random(500) < scores) * 1.0
    found = curves(truth, scores, np.ones(500), are_probabilities=True)
    hits = truth[np.argsort(-scores)].cumsum()
    reached = np.searchsorted(hits / hits[-1], RECALLS - 1e-9)
    assert np.allclose(found["precision"], hits[reached] / (reached + 1))
    weights, predicted, observed = np.array(found["bins"])
    assert np.allclose([observed, predicted] / weights, calibration_curve(truth, scores, n_bins=10))


def test_names_that_look_like_numbers_are_printed_as_written():
    lines = str(compare({"1e3": "br", "0.10": "br"}, X, Y, **OPTIONS)).split("\n\n")[1].split("\n")
    assert [line.split()[0] for line in lines] == ["model", "1e3", "0.10"]
    assert len(set(map(len, lines))) == 1


def test_the_plot_shows_each_fold_and_the_mean():
    result = RUNS["one"]()
    ax = result.plot()
    best, scores = result.summary().index[0], result.scores.set_index("model")["<i>f1</i>"]
    assert list(ax.lines[0].get_xdata()) == scores[best].tolist()
    assert ax.lines[1].get_xdata() == pytest.approx([scores[best].mean()])
    assert result.plot(ax=ax) is ax and "<img" in result._repr_html_()
    pyplot.close(ax.figure)


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_text_and_notebook_views_need_no_extra(run, without_extras):
    result = run()
    assert NAME in str(result) and "<table>" in result._repr_html_()
    with pytest.raises(ImportError, match=r"\[pandas\]"):
        result.summary()


def test_the_demo_prints_its_table_and_leaves_its_report(quick_demo, tmp_path, capsys):
    assert main(["demo", "--report", str(tmp_path / "demo.html")]) == 0
    printed = capsys.readouterr().out
    assert "30% unknown" in printed and "f1_micro" in printed and "demo.html" in printed
    assert "plain" in (tmp_path / "demo.html").read_text(encoding="utf-8")


def test_without_extras_the_demo_names_the_one_it_lacks(
    quick_demo, without_extras, tmp_path, capsys
):
    assert main(["demo", "--report", str(tmp_path / "demo.html")]) == 0
    printed = capsys.readouterr().out
    assert "f1_micro" in printed and "[plot]" in printed and not list(tmp_path.iterdir())


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_every_figure_has_axis_titles_and_every_table_exports(run, tmp_path):
    result, path = run(), tmp_path / "tables.tex"
    ax = result.plot(ax=Figure().subplots())
    assert ax.get_xlabel() and ax.get_ylabel()
    latex = result.to_latex(path, tables="all")
    assert latex == path.read_text(encoding="utf-8") and latex.isascii()
    assert latex.count(r"\toprule") == 1 + len(result._detail_tables())
    assert "<" not in latex.replace(r"\ensuremath{<}", "")
    assert r"\& \$\textbackslash{}x\^{}\$" in latex


def test_latex_keeps_names_as_text_and_sets_minus_signs():
    rows = [["model", "50%"], ["[a]\n\n--b", "-0.1 ± 1e-03"], ["*#1_{~}", "-"]]
    lines = [" ".join(line.split()) for line in latex_table("|", rows, False).splitlines()]
    assert r"\caption{\textbar{}}" in lines
    assert lines[lines.index(r"\toprule") + 1 : lines.index(r"\bottomrule")] == [
        r"model & 50\% \\",
        r"\midrule",
        r"{[}a{]} -{}-b & $-$0.1 $\pm$ 1e-03 \\",
        r"{*}\#1\_\{\textasciitilde{}\} & - \\",
    ]


def test_the_plot_joins_each_fold_across_models_and_shows_the_intervals():
    result = RUNS["one"]()
    ax, intervals = result.plot(ax=Figure().subplots()), result.intervals()
    folds = result.scores.pivot(index="fold", columns="model", values="<i>f1</i>")
    joined = [line.get_xdata() for line in ax.lines[-3:]]
    np.testing.assert_array_equal(joined, folds[intervals.index])
    bars = [bar.get_segments()[0][:, 0] for bar in ax.collections]
    np.testing.assert_array_equal(bars, intervals[["low", "high"]][:2])


def test_the_report_lists_parameters_seeds_and_versions():
    tree = make_pipeline(FunctionTransformer(np.abs), DecisionTreeClassifier(random_state=3))
    models = {"tree": tree, "loose": DecisionTreeClassifier(), "bad": KNeighborsClassifier("<b>")}
    result = compare(models, X, pd.DataFrame(Y, columns=["<s>", "b"]), cv=2, random_state=7)
    assert result.setup["seeds"] == {
        "tree": {"decisiontreeclassifier__random_state": "3"},
        "loose": {"random_state": "None"},
        "bad": {},
    }
    page = BeautifulSoup(result.to_html(), "html.parser")
    rows = {row.th.text: row.td.text for row in page.select(".prose tbody tr")}
    assert (rows["random_state"], rows["scikit-learn"]) == ("7", sklearn.__version__)
    assert "decisiontreeclassifier__criterion='gini'" in page.text and not page.find_all(["b", "s"])
    assert "n_neighbors='<b>'" in page.text and "f1_macro by label" in page.text
