import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax
from sklearn.base import clone

from sklearn_multix.baselines import AttentionMIL, MINet
from tests.internals import logits_of, predictor_of, with_weights

QUICK = {"hidden_size": 12, "n_layers": 2, "max_epochs": 2, "scaling": None, "random_state": 0}
rng = np.random.default_rng(0)
BAGS = [rng.normal(size=(rng.integers(1, 6), 3)) for _ in range(30)]
Y = np.array([bag.max(axis=0) > 0.8 for bag in BAGS])

every_pooling = pytest.mark.parametrize(
    "model",
    [
        MINet(**QUICK),
        MINet(pooling="max", encoder="dense", **QUICK),
        MINet(pooling="log_mean_exp", **QUICK),
        AttentionMIL(attention_size=4, **QUICK),
    ],
)


def pool(model, weights, h):
    if isinstance(model, MINet):
        soft = logsumexp(h, axis=0) - np.log(len(h))
        return {"mean": h.mean(axis=0), "max": h.max(axis=0), "log_mean_exp": soft}[model.pooling]
    V, U = np.hsplit(h @ weights["attention_hidden.weight"] + weights["attention_hidden.bias"], 2)
    return softmax((np.tanh(V) * expit(U)) @ weights["attention_score.weight"][:, 0]) @ h


@every_pooling
def test_pooling_equals_a_loop_over_the_bags(model):
    model = clone(model).fit(BAGS, Y)
    weights = {name: weight[0] for name, weight in predictor_of(model).weights.items()}
    encoder = predictor_of(model).build(torch.device("cpu")).encoder
    pooled = [pool(model, weights, encoder(torch.tensor(bag))[0].detach().numpy()) for bag in BAGS]
    assert_allclose(
        logits_of(model, BAGS),
        pooled @ weights["head.weight"] + weights["head.bias"],
    )


@every_pooling
def test_duplicating_or_reordering_instances_changes_nothing(model):
    model = clone(model).fit(BAGS, Y)
    doubled = [np.vstack([bag[::-1], bag]) for bag in BAGS]
    assert_allclose(model.predict_proba(doubled), model.predict_proba(BAGS))
    with pytest.raises(ValueError, match="Bag 1 is empty"):
        model.predict([BAGS[0], np.empty((0, 3))])


def test_attention_without_scores_is_the_mean():
    attention, mean = AttentionMIL(**QUICK).fit(BAGS, Y), MINet(**QUICK).fit(BAGS, Y)
    weights = predictor_of(attention).weights
    mean = with_weights(mean, {name: weights[name] for name in predictor_of(mean).weights})
    assert not np.allclose(logits_of(attention, BAGS), logits_of(mean, BAGS))
    scores = {"attention_score.weight": 0 * weights["attention_score.weight"]}
    attention = with_weights(attention, weights | scores)
    assert_allclose(logits_of(attention, BAGS), logits_of(mean, BAGS))


def test_the_dense_encoder_has_the_originals_widths():
    weights = predictor_of(MINet(encoder="dense", max_epochs=1).fit(BAGS, Y)).weights
    assert [w.shape[-1] for name, w in weights.items() if "weight" in name] == [256, 128, 64, 3]
