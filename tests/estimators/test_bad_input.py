import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skorch.callbacks import Callback


class NeverReached(Callback):
    def on_train_begin(self, net, **_):
        pytest.fail("training began")


def with_cell(array, value):
    array = array.astype(float)
    array[3, 1] = value
    return array


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, Y: (with_cell(X, np.inf), Y), "infinity"),
        (lambda X, Y: (with_cell(X, 1e300), Y), "too large"),
        (lambda X, Y: (X[1:], Y), "X has 119 and y has 120"),
        (lambda X, Y: (X, with_cell(Y, 2)), "cross_val_predict.*target_type"),
        (lambda X, Y: (X, with_cell(Y, 0.5)), "row 3, column 1 is 0.5"),
        (lambda X, Y: (X, np.where(Y == 1, 1, -1)), "ambiguous"),
        (lambda X, Y: (X, np.full_like(Y, -1)), "Every cell"),
        (lambda X, Y: (X, np.zeros(120)), "one class"),
        (lambda X, Y: (X, Y, -np.ones(120)), "Negative"),
        (lambda X, Y: (X, Y, np.zeros(120)), "zero"),
    ],
)
def test_bad_data(make, data, spoil, message):
    with pytest.raises(ValueError, match=message):
        make(callbacks=[NeverReached()]).fit(*spoil(*data))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_size", 0),
        ("dropout", 1.0),
        ("learning_rate", 0),
        ("optimizer", "lion"),
        ("threshold", "f1"),
        ("threshold", [0.5, 0.5]),
        ("threshold", [0.5, 0.5, 0.5, 7]),
        ("class_weight", {2: 1.0}),
        ("device", "gpu"),
        ("device", "cuda:99"),
    ],
)
def test_bad_parameter(make, data, name, value):
    with pytest.raises(ValueError, match=f"(?i){name}"):
        make(callbacks=[NeverReached()], **{name: value}).fit(*data)


def test_a_threshold_cannot_choose_among_three_classes(make, data):
    with pytest.raises(ValueError, match="likeliest"):
        make(threshold="f1_micro").fit(data[0], np.arange(120) % 3)


def test_bad_validation_rows(make, data):
    X, Y = data
    model = make(callbacks=[NeverReached()])
    with pytest.raises(ValueError, match="go together"):
        model.fit(X, Y, X_val=X)
    with pytest.raises(ValueError, match="3 labels"):
        model.fit(X, Y, X_val=X, y_val=Y[:, :3])
    with pytest.raises(ValueError, match="5 features"):
        model.fit(X, Y, X_val=X[:, :5], y_val=Y)


@pytest.mark.parametrize("early_stopping", [True, False])
def test_divergence_raises(make, data, early_stopping):
    model = make(optimizer="sgd", learning_rate=1e30, early_stopping=early_stopping)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model.fit(*data)


def test_a_failed_fit_keeps_the_earlier_model(make, data):
    X, Y = data
    model = make().fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(X[:50, :3], Y[:, :2])
    assert_array_equal(model.predict(X), expected)
