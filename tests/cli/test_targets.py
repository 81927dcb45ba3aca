"""Numbers, soft labels, mixed tables, hierarchies and the options for labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import Ridge

import sklearn_multix
from sklearn_multix import MultixClassifier, MultixRegressor
from sklearn_multix.cli import main
from tests.cli.files import LINEAR, TAGS, TINY, TRUTH, X, Y, joined, numbers, table, tickets

PRICE = (100 + 10 * X["u"] + Y[:, 1]).mask(X.index % 7 == 0)


def test_numbers(run):
    X.assign(price=PRICE, sign=Y[:, 0] * 2 - 1).to_csv("a.csv", index=False)
    file = "a.csv --labels price,sign --target-type continuous"
    assert f"price from {PRICE.min():.4g} to {PRICE.max():.4g}" in run(f"describe {file}")
    run(f"fit {file} {LINEAR} -o m")
    truth = np.column_stack([PRICE, Y[:, 0] * 2 - 1])
    mean, std = MultixRegressor(["linear"], random_state=0).fit(X, truth).predict(X, True)
    found = table(run("predict m a.csv --std"))
    assert list(found) == ["price", "sign", "price_std", "sign_std"]
    assert_allclose(found, np.hstack([mean, std]), rtol=1e-6)

    scores, known = numbers(run("evaluate m a.csv --per-label")), PRICE.notna()
    r2 = metrics.r2_score(PRICE[known], mean[known, 0]), metrics.r2_score(truth[:, 1], mean[:, 1])
    assert_allclose(scores["r2"], np.mean(r2), atol=1e-4)
    covered = np.mean(np.abs(truth - mean)[known, 0] <= 1.645 * std[known, 0])
    assert_allclose(scores["price"][1::2], [r2[0], covered], atol=1e-4)
    for flag in ("--proba", "--tags", "--known", "--threshold 0.3"):
        assert flag.split()[0] in run(f"predict m a.csv {flag}", 1)
    assert "cannot learn a continuous" in run(f"fit {file} --model br -o m -q", 1)
    assert "Ridge" in run(f"compare {file} --cv 2 {TINY}")


def test_a_regressor_implies_numbers_and_may_come_from_python(run):
    X.assign(price=PRICE).to_csv("a.csv", index=False)
    run(f"fit a.csv --labels price --model MultixRegressor {LINEAR} -o m")
    assert_allclose(table(run("predict m a.csv"))["price"], sklearn_multix.load("m").predict(X))
    X.assign(price=PRICE + 10).to_csv("b.csv", index=False)
    run("update m b.csv -o n")
    shift = table(run("predict n a.csv")) - table(run("predict m a.csv"))
    assert_allclose(shift["price"].mean(), 5, atol=0.5)
    known = PRICE.notna()
    for model in (Ridge(), MultixRegressor(["linear"])):
        sklearn_multix.save(model.fit(X[known], PRICE[known]), "m")
        found = numbers(run("evaluate m a.csv --labels price"))
        assert_allclose(found["r2"], model.score(X[known], PRICE[known]), atol=1e-4)


def test_soft_labels(run):
    shares = pd.DataFrame(0.1 + 0.7 * Y[:, :2], columns=["a", "b"]).mask(
        X[["u"]].to_numpy() * [0, 1] > 1
    )
    X.join(shares).to_csv("a.csv", index=False)
    file = "a.csv --labels a,b --target-type soft"
    assert f"{shares.notna().mean(axis=None):.1%} of the label cells" in run(f"describe {file}")
    run(f"fit {file} {LINEAR} -o m")
    model = MultixClassifier(["linear"], target_type="soft", random_state=0).fit(X, shares)
    assert_allclose(table(run("predict m a.csv --proba")), model.predict_proba(X), rtol=1e-5)
    brier = np.nanmean((shares - model.predict_proba(X)) ** 2)
    scores = numbers(run("evaluate m a.csv --per-label"))
    assert_allclose(scores["neg_brier_score"], -brier, atol=1e-4)
    printed = run(f"compare {file} --models clb,br --cv 0.3 --resamples 20 --latex t.tex {TINY}")
    assert "\nbr: It learns each soft label as yes" in printed and "20 resamples" in printed
    assert r"neg\_log\_loss" in Path("t.tex").read_text()
    assert "1 or 0" in run(f"fit {file} --recall 0.8 -o m -q", 1)


def test_a_mixed_table(run):
    grade = pd.Series(Y.sum(axis=1) + 1)
    frame = X.assign(on=np.where(Y[:, 0], "yes", "no"), price=PRICE, grade=grade)
    frame.to_csv("a.csv", index=False)
    file = "a.csv --labels on,price,grade --target-type grade=multiclass"
    assert "grade has 4" in run(f"describe {file}")
    run(f"fit {file} {TINY} -o m")
    model = sklearn_multix.load("m")
    expected, chances = model.predict(X), model.predict_proba(X)
    found = table(run("predict m a.csv --std"))
    assert list(found) == ["on", "price", "grade", "price_std"] and found["on"].dtype == int
    assert_allclose(found.iloc[:, :3], expected.astype(float))
    found = table(run("predict m a.csv --proba"))
    assert list(found) == ["on", "price", *(f"grade={n}" for n in range(1, 5))]
    assert_allclose(
        found, np.column_stack([chances["on"][:, 1], expected["price"], chances["grade"]])
    )

    out, known = run("evaluate m a.csv"), PRICE.notna()
    right = [(expected["on"] == Y[:, 0]).mean(), (expected["grade"].astype(int) == grade).mean()]
    assert_allclose(numbers(out)["accuracy"], right, atol=1e-4)
    r2 = metrics.r2_score(PRICE[known], expected["price"][known])
    assert_allclose(numbers(out)["r2"], [r2], atol=1e-4)
    X[:1].to_csv("one.csv", index=False)
    reasons = table(run("explain m one.csv --top-k 1"))
    assert reasons["label"].tolist() == ["on", "price", f"grade={expected['grade'][0]}"]
    assert_allclose(reasons["prediction"][:2], found.iloc[0, :2], rtol=1e-5)
    sklearn_multix.save(model, "bare")
    assert run("evaluate bare a.csv") == out
    error = run("describe a.csv --labels on --target-type continuous", 1)
    assert "--target-type on=multiclass" in error


def test_a_hierarchy_adds_the_parents_of_tags(run):
    X.assign(tags=joined(Y, ["jazz", "folk", "live"])).to_csv("a.csv", index=False)
    Path("h.csv").write_text("Parent;Child\nmusic;jazz\nmusic;folk\nart;music\nmusic;polka\n")
    file = "a.csv --labels tags --blank absent --hierarchy h.csv"
    run(f"fit {file} {LINEAR} -o m")
    assert "lacks: 'polka'" in run.err
    found = table(run("predict m a.csv --proba"))
    music = Y[:, :2].max(axis=1)
    truth = pd.DataFrame(np.column_stack([Y[:, [1, 0, 2]], music, music]), columns=list(found))
    assert list(found) == ["folk", "jazz", "live", "art", "music"]
    tree = {"jazz": "music", "folk": "music", "music": "art"}
    model = MultixClassifier(["linear"], hierarchy=tree, threshold="f1_micro", random_state=0)
    assert_allclose(found, model.fit(X, truth).predict_proba(X), rtol=1e-5)
    scores, f1 = (
        numbers(run("evaluate m a.csv")),
        metrics.f1_score(truth, model.predict(X), average="micro"),
    )
    assert_allclose([scores["f1_micro"], scores["hierarchical_f1"]], f1, atol=1e-4)
    assert "hierarchical_f1" in run(f"compare {file} --models br --cv 2 --scoring hierarchical_f1")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,b", "'a' is 1, but its ancestor 'b' is 0"),
        ("a,b\nb,a", "cycle"),
        ("a,c", "Add their columns"),
        ("A,b", "Spell them alike"),
        ("a,b\na,b,c", "line 2"),
        ("a,\nb,", "names no parent"),
    ],
)
def test_a_faulty_hierarchy(run, lines, message):
    X.assign(a=Y[:, 0], b=Y[:, 1]).to_csv("a.csv", index=False)
    Path("h.csv").write_text(lines)
    assert message in run("fit a.csv --labels a,b --hierarchy h.csv -o m -q", 1)


def test_a_files_own_hierarchy_is_the_default(run):
    head = "@relation r\n@attribute x real\n@attribute class hierarchical a,a/b,c\n@data\n"
    rows = (f"{x},{('c', 'a', 'a/b')[a + a * b]}\n" for x, (a, b, _) in zip(X["u"], Y, strict=True))
    Path("a.arff").write_text(head + "".join(rows))
    assert "2 at the top" in run("describe a.arff")
    run(f"fit a.arff {LINEAR} -o m")
    assert sklearn_multix.load("m")[-1].hierarchy == {1: [0]}
    run(f"fit a.arff --hierarchy none {LINEAR} -o m")
    assert "hierarchical_f1" not in run("evaluate m a.arff")


def test_options_for_labels_reach_the_model(run, capsys):
    labels = pd.DataFrame(Y, columns=list("abc"))
    X.join(labels).to_csv("a.csv", index=False)
    flags = "--label-weight B=3 --label-recall a=0.8,c=0.9 --min-labels 1 --max-labels 2"
    run(f"fit a.csv --labels a,b,c {flags} {LINEAR} -o m")
    options = {"label_weight": {"b": 3}, "label_recall": {"a": 0.8, "c": 0.9}}
    model = MultixClassifier(["linear"], threshold="f1_micro", random_state=0, **options)
    model.set_params(min_labels=1, max_labels=2).fit(X, labels)
    assert_array_equal(table(run("predict m a.csv")), model.predict(X))
    assert (table(run("predict m a.csv --max-labels 1")).sum(axis=1) == 1).all()
    assert "--min-labels 3 is above" in run("evaluate m a.csv --min-labels 3", 1)
    line = "fit a.csv --labels a,b,c -o m -q"
    assert "'d', which is needed for --label-weight" in run(f"{line} --label-weight d=2", 1)
    assert "does not take --max-labels" in run(f"{line} --model br --max-labels 2", 1)
    with pytest.raises(SystemExit, match="2"):
        main([*line.split(), "--label-weight", "a=much"])
    capsys.readouterr()

    known = labels.mask(np.arange(360).reshape(-1, 3) % 4 > 0).drop(columns="c")
    X.join(known).to_csv("b.csv", index=False)
    expected = model.predict_proba(X, known=known.assign(c=np.nan))
    assert_allclose(table(run("predict m b.csv --known --proba")), expected, rtol=1e-5)


def test_a_tag_that_is_not_listed_is_not_known(run, tagger):
    rows = tickets()[300:340]
    rows.to_csv("a.csv", index=False)
    model = sklearn_multix.load(tagger)
    known = np.where(TRUTH[300:340, :3], 1, np.nan)
    expected = model[-1].predict(model[:-1].transform(rows), known=known)
    found = table(run(f"predict {tagger} a.csv --known --tags"))
    assert found["tags"].tolist() == joined(expected, TAGS)
    assert (expected > TRUTH[300:340, :3]).any() and (expected >= TRUTH[300:340, :3]).all()


def test_gaps_and_categories_reach_a_model_that_takes_them(run):
    # Only the gap tells the label: filled with the mean, it would look like any other row.
    frame = pd.DataFrame({"x": X["w"].mask(Y[:, 0] == 1), "site": np.where(Y[:, 1], "p", "q")})
    frame.assign(a=Y[:, 0], b=Y[:, 1]).to_csv("a.csv", index=False)
    run(f"fit a.csv --labels a,b {LINEAR} -o m")
    assert_array_equal(table(run("predict m a.csv")), Y[:, :2])
    Path("new.csv").write_text("x,site\n,7\n")
    assert table(run("predict m new.csv"))["a"].tolist() == [1]
