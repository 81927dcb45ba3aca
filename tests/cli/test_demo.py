"""What the demo compares, and what its report shows. .ci/release.sh runs it in full."""

from joblib import parallel_config

from sklearn_multix import MultixClassifier
from sklearn_multix.cli import _demo, main
from sklearn_multix.datasets import load_digit_tags


def test_the_default_blend_stands_beside_br_and_pcc_and_each_model_is_explained():
    models = _demo._models(*load_digit_tags(return_X_y=True))
    assert models["Blend"].get_params() == MultixClassifier(random_state=0).get_params()
    assert {"BR", "PCC"} < models.keys() and all(name in _demo._KEY for name in models)


def test_the_report_names_the_tags(monkeypatch, tmp_path):
    monkeypatch.setattr(_demo, "_models", lambda *_: {"Blend": MultixClassifier(["kernel"])})
    with parallel_config(backend="threading"):
        assert main(["demo", "--report", str(tmp_path / "demo.html")]) == 0
    assert "above_four" in (tmp_path / "demo.html").read_text(encoding="utf-8")
