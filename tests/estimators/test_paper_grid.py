import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV

from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix.metrics import get_scorer
from sklearn_multix.nn import alignment_loss


@pytest.mark.parametrize("estimator", [ColumnBundleClassifier, MultiInstanceCLB, C2AEClassifier])
def test_the_grid_holds_the_recipe_and_a_search_runs_on_it(estimator, data):
    model, grid = estimator.from_paper(max_epochs=1, n_layers=2), estimator.paper_grid()
    assert all(getattr(model, name) in values for name, values in grid.items())
    last = {name: [values.pop()] for name, values in grid.items()}
    assert grid != estimator.paper_grid()
    split = [(np.arange(80), np.arange(80, 120))]
    search = GridSearchCV(model, last, scoring=get_scorer("roc_auc"), cv=split, refit=False)
    model.set_params(random_state=0)
    assert np.isfinite(search.fit(*data).best_score_)


@pytest.mark.parametrize(("theirs", "place"), [(0.1, 0), (10, -1)])
def test_the_ends_of_alpha_give_the_papers_objective(theirs, place):
    rng, n = np.random.default_rng(0), C2AEClassifier.from_paper().batch_size
    (zx, zy), ranking = rng.normal(size=(2, n, 3)), rng.random(n)
    # Its codes are columns, which are orthonormal over a batch where ours have unit moments.
    Fx, Fe = zx.T / n**0.5, zy.T / n**0.5
    C1, C2, C3 = Fx - Fe, Fx @ Fx.T - np.eye(3), Fe @ Fe.T - np.eye(3)
    paper = np.trace(C1.T @ C1) + 0.5 * np.trace(C2.T @ C2 + C3.T @ C3) + theirs * ranking.sum()
    ours = alignment_loss(torch.tensor(zx), torch.tensor(zy), 0.5).item()
    assert ours + C2AEClassifier.paper_grid()["alpha"][place] * ranking.mean() == pytest.approx(
        paper
    )
