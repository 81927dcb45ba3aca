"""The step from format 5 to format 6, which brings encoders and the features of labels."""

from collections.abc import Collection

from .attributes import State

_WITH_LABEL_FEATURES = {
    "ColumnBundleClassifier",
    "MultiInstanceCLB",
    "C2AEClassifier",
    "MultixClassifier",
}


def from_format_5(model: State, classes: Collection[str]) -> None:
    if "NetworkEstimator" in classes:
        model["optimizer_params"] = None
    if not {"Bundle", "C2AEClassifier", "BlendEstimator"}.isdisjoint(classes):
        model.update(encoder=None, fine_tune=False)
    if not _WITH_LABEL_FEATURES.isdisjoint(classes):
        # Such a model never had text, without which "auto" does nothing.
        model["label_features"] = "auto"
    if "_model" in model:
        encoder = model["_model"]["encoder"] | {"raw": None, "n_tuned": 0}
        model["_model"] = model["_model"] | {"encoder": encoder, "meanings": None, "seen": None}
        if (predictor := model["_model"]["predictor"])["_kind"] == "shortlisted":
            model["_model"]["predictor"] = predictor | {"matches": []}
