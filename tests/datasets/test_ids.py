"""Row counters, ids, file paths and declared labels are no features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from sklearn_multix.datasets import load, make_preprocessor

pytestmark = pytest.mark.filterwarnings("error")

N = 120
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(size=N), "y": np.arange(N) * 2 // N})
IDS = {
    "counter": np.arange(N),
    "countdown": 9000.0 - np.arange(N),
    "with gaps": np.cumsum(RNG.integers(1, 900, N)),
    "shuffled": 1000 + 10 * RNG.permutation(N),
    "with a blank and a copy": [np.nan, 5, *RNG.permutation(N - 2)],
    "long": RNG.integers(2**60, 2**61, N),
    "hash": [f"h{number:x}" for number in RNG.integers(2**40, size=N)],
    "pattern": [f"Case {number}" for number in range(N)],
    "scan": [f"my scans/{'sick' if row < 60 else 'well'} {row // 10}.PNG" for row in range(N)],
    "patientId": np.arange(N) // 6,
    "idx": np.random.default_rng(1).choice(10**6, N, replace=False),
}
FEATURES = {
    "age": np.sort(RNG.integers(18, 90, N)),
    "price": RNG.choice(10**6, N, replace=False),
    "dose": np.linspace(0, 1, N),
    "shop_id": np.arange(N) % 3,
    "unit": ["mg/l", "m/s", "km/h", "n/m", "g/kg", "1/s"] * (N // 6),
    "note": [f"see {chr(97 + row % 26)} in room {row}" for row in range(N)],
}


def saved(folder, **columns):
    TABLE.assign(**columns).to_csv(folder / "a.csv", index=False)
    return folder / "a.csv"


@pytest.mark.parametrize("name", IDS)
def test_an_id_is_left_out_unless_it_is_asked_for(tmp_path, name):
    path = saved(tmp_path, **{name: IDS[name]})
    with pytest.warns(UserWarning, match=f"'{name}', which is left out.*features="):
        train = load(path, "y")
    assert train.feature_names == list(train.data) == ["x"]
    assert load(path, like=train).feature_names == ["x"]
    assert load(path, "y", categories=name).feature_names == ["x", name]
    asked = load(path, "y", features=["x", name])
    assert asked.feature_names == load(path, like=asked).feature_names == ["x", name]
    with pytest.raises(ValueError, match=f"'{name}'. No other column is left"):
        load(path, "y", drop="x")


def test_measurements_categories_and_texts_stay(tmp_path):
    assert load(saved(tmp_path, **FEATURES), "y").feature_names == ["x", *FEATURES]


def test_ids_in_bags_arff_and_archives(tmp_path, write):
    rows = "".join(f"{row},{x},{y}\n" for row, x, y in TABLE.itertuples())
    arff = "@relation r\n@attribute n real\n@attribute x real\n@attribute y {0,1}\n@data\n"
    X = np.column_stack([np.arange(N), TABLE.x])
    np.savez(tmp_path / "a.npz", X=X, y=TABLE.y, feature_names=["n", "x"])
    with pytest.warns(UserWarning, match="'n'"):
        bags = load(saved(tmp_path, n=range(N), bag=np.arange(N) // 4), "y", bag_id="bag").data
        others = load(write("a.arff", arff + rows)).data, load(tmp_path / "a.npz").data
    for data in (pd.concat(bags), *others):
        assert_allclose(data, TABLE[["x"]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_preprocessor_leaves_ids_out(frame):
    X = frame({"n": range(N), "x": TABLE.x.to_numpy(), "scan": IDS["scan"]})
    with pytest.warns(UserWarning, match="'n', 'scan'"):
        found = make_preprocessor(X).fit_transform(X)
    assert found.shape == (N, 1) and np.corrcoef(found[:, 0], TABLE.x)[0, 1] > 0.999
    assert make_preprocessor(X[["n", "x"]].head(0)).fit_transform(X[["n", "x"]]).shape == (N, 2)


@pytest.mark.parametrize("relation", ["'r: -C 3'", "mulan"])
def test_a_declared_label_is_no_feature(write, relation):
    labels = "".join(f"@attribute {name} {{0,1}}\n" for name in "abc")
    path = write("r.arff", f"@relation {relation}\n{labels}@attribute f real\n@data\n1,0,1,5\n")
    if relation == "mulan":
        write("r.xml", "<labels><label name='a'/><label name='b'/><label name='c'/></labels>")
    for chosen in (["a", "b"], "c", []):
        assert load(path, chosen).data.tolist() == [[5]]
    assert load(path, "a", features=["c", "f"]).data.tolist() == [[1, 5]]
