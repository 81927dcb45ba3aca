"""What a fit says as it goes, on stderr and to scikit-learn's callbacks."""

import re
import time

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_multix
from sklearn_multix import ColumnBundleClassifier, MultixClassifier, MultixRegressor
from sklearn_multix._learners import progress

X = np.random.default_rng(0).normal(size=(60, 3))
needs_callbacks = pytest.mark.skipif(
    not hasattr(MultixClassifier, "set_callbacks"), reason="needs scikit-learn 1.9"
)


class Recorder:
    max_propagation_depth = None

    def __init__(self, stop_after=None):
        self.events, self.stop_after = [], stop_after

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(context.task_name)

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.fitted = fitted_estimator
        return self.events.count(self.stop_after) > 0 and self.events[-1] == self.stop_after


@pytest.mark.parametrize(
    ("model", "y", "score"),
    [
        (MultixClassifier(["kernel", "linear"]), X > 0, "micro-F1"),
        (MultixClassifier(["kernel", "linear"]), X.argmax(axis=1), "accuracy"),
        (MultixRegressor(["kernel", "linear"]), X, "R²"),
        (MultixClassifier(["network"], shortlist=2), X > 0.5, "micro-F1"),
    ],
)
def test_a_verbose_blend_names_each_stage_and_ends_with_its_result(model, y, score, capsys):
    model.set_params(verbose=1, random_state=0).fit(X, y)
    out, err = capsys.readouterr()
    for entry in model.leaderboard_:
        assert f"{type(model).__name__}: fitting {entry['learner']}" in err
        assert re.search(rf"\n{entry['learner']} +{entry['weight']:.2f}", err)
    assert "reading the features" in err and not out
    assert float(re.search(rf"On \d+ held-out rows: {score} ([\d.]+)", err)[1]) > 0.7


def test_the_line_moves_during_a_long_step(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_A_BEAT", 0.001)
    shown, text = progress.Progress("Model"), ""
    with shown.shown(), shown.stage("thinking"):
        for _ in range(5000):
            if (text := text + capsys.readouterr().err).count("Model: thinking") > 3:
                return
            time.sleep(0.002)
    pytest.fail(text)


@needs_callbacks
def test_callbacks_see_each_stage_and_the_fitted_model(tmp_path):
    model = MultixClassifier(["kernel", "linear"]).set_callbacks(seen := Recorder()).fit(X, X > 0)
    assert seen.events == [
        *("setup", "fit", "reading the features", "fitting kernel", "fitting linear"),
        *("weighing the learners", "tuning the decisions", "teardown"),
    ]
    assert (seen.fitted.predict(X) == model.predict(X)).all()
    sklearn_multix.save(model, tmp_path / "model.multix")


@needs_callbacks
def test_a_callback_can_end_a_fit_early_and_reaches_into_a_pipeline():
    blend = MultixClassifier(["kernel", "linear"]).set_callbacks(Recorder("fitting kernel"))
    statuses = [entry["status"] for entry in blend.fit(X, X > 0).leaderboard_]
    assert statuses == ["fitted", "stopped by a callback"]
    pipeline = make_pipeline(StandardScaler(), ColumnBundleClassifier(n_members=1))
    assert pipeline.set_callbacks(Recorder("epoch")).fit(X, X > 0)[-1].n_iter_ == 1
