"""Raw texts, images and molecules, with and without pretrained encoders. A killed run resumes.

python -m benchmarks.raw [--rows TITLE ...]

Each title picks the rows of the table that hold it. Seconds leave out any embeddings that were
already in the cache, except where the fine-tuning loops are compared.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.pipeline import make_union
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import DATA
from benchmarks.record import record
from benchmarks.text import CHARACTERS, WORDS, linear_svc
from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultixClassifier
from sklearn_multix.datasets import ImageEncoder, MoleculeEncoder, TextEncoder

MINILM, DINO = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"


class Rows(NamedTuple):
    table: pd.DataFrame
    X: Any
    Y: pd.DataFrame


# A model gives the test rows' scores, and their predicted labels.
Model = Callable[[Rows, Rows], tuple[Any, Any]]


def read(name: str, n_rows: int | None) -> tuple[Rows, Rows]:
    (path,) = (p for kind in ("text", "images", "molecules") for p in DATA.glob(f"{kind}/{name}.*"))
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    if "tags" in table:
        table = table.fillna("")
        X, Y = table.iloc[:, 0], table.tags.str.get_dummies("|")
    else:
        X, Y = table.smiles, table.drop(columns=["smiles", "scaffold", "split"])
    train, test = (np.flatnonzero(table.split == part) for part in ("train", "test"))
    train = np.random.default_rng(0).permutation(train)[:n_rows] if n_rows else train
    return tuple(Rows(table.iloc[at], X.iloc[at].tolist(), Y.iloc[at]) for at in (train, test))


def ours(estimator: Any) -> Model:
    def run(train: Rows, test: Rows) -> tuple[Any, Any]:
        model = clone(estimator).set_params(random_state=0).fit(train.X, train.Y)
        print(getattr(model, "leaderboard_", ""), flush=True)
        return (scores := model.predict_proba(test.X)), scores > model.thresholds_

    return run


def svc(train: Rows, test: Rows) -> tuple[Any, Any]:
    found = linear_svc(make_union(WORDS, CHARACTERS), train.table, test.table)
    return None, found.reindex(columns=test.Y.columns, fill_value=False).to_numpy()


def _by_label(classifier: Any, X: Any, Y: pd.DataFrame, X_new: Any) -> np.ndarray:
    columns = []
    for y in Y.to_numpy(float).T:
        known = ~np.isnan(y)
        fitted = clone(classifier).fit(X[known], y[known]) if np.ptp(y[known]) else None
        columns.append(fitted.predict_proba(X_new)[:, 1] if fitted else np.zeros(len(X_new)))
    return np.column_stack(columns)


def _cut_on_the_test_rows(scores: np.ndarray, test: Rows) -> tuple[Any, Any]:
    """No user could do this, so it flatters a peer."""
    cut = max(np.linspace(0.02, 0.9, 45), key=lambda cut: micro_f1(test.Y, None, scores > cut))
    return scores, scores > cut


def probe(train: Rows, test: Rows) -> tuple[Any, Any]:
    X = scale(ImageEncoder(DINO).fit_transform([*train.X, *test.X]))
    X, X_new = np.split(X, [len(train.X)])
    return _cut_on_the_test_rows(_by_label(LogisticRegression(C=0.02), X, train.Y, X_new), test)


def trees(train: Rows, test: Rows) -> tuple[Any, Any]:
    X, X_new = (np.nan_to_num(MoleculeEncoder(2048).fit_transform(r.X)) for r in (train, test))
    return _by_label(ExtraTreesClassifier(random_state=0), X, train.Y, X_new), None


def setfit(train: Rows, test: Rows) -> tuple[Any, Any]:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MINILM, multi_target_strategy="one-vs-rest")
    rows = Dataset.from_dict({"text": train.X, "label": train.Y.to_numpy().tolist()})
    arguments = TrainingArguments(num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, arguments, rows).train()
    return _cut_on_the_test_rows(model.predict_proba(test.X, as_numpy=True), test)


def plain_loop(train: Rows, test: Rows) -> tuple[Any, Any]:
    """All weights, three epochs of shuffled batches, and a linear schedule.

    It pools by the mean and starts at the labels' priors. The library's own classification head
    does neither, and scores far lower in so few steps.
    """
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    model = transformers.AutoModel.from_pretrained(MINILM)
    model.head = torch.nn.Linear(model.config.hidden_size, train.Y.shape[1])
    model.head.bias.data = torch.tensor(train.Y.mean().to_numpy(np.float32)).logit(1e-4)

    def logits(texts: list[str]) -> Any:
        batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        return model.head((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))

    Y, n_steps = torch.tensor(train.Y.to_numpy(np.float32)), 3 * -(-len(train.X) // 32)
    body = [weight for name, weight in model.named_parameters() if "head" not in name]
    groups = [{"params": body}, {"params": model.head.parameters(), "lr": 1e-2}]
    optimizer = torch.optim.AdamW(groups, 2.5e-4, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, n_steps // 10, n_steps)
    model.train()
    for rows in (rows for _ in range(3) for rows in torch.randperm(len(Y)).split(32)):
        found = logits([train.X[row] for row in rows])
        torch.nn.functional.binary_cross_entropy_with_logits(found, Y[rows]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        scores = torch.cat([logits(test.X[at : at + 32]) for at in range(0, len(test.X), 32)])
        scores = scores.sigmoid()
    return _cut_on_the_test_rows(scores.numpy(), test)


def micro_f1(Y: pd.DataFrame, scores: Any, predicted: Any) -> float:
    return f1_score(Y, predicted, average="micro")


def precision_at_5(Y: pd.DataFrame, scores: Any, predicted: Any) -> float:
    return np.take_along_axis(Y.to_numpy(), np.argsort(-scores)[:, :5], axis=1).mean()


def mean_auc(Y: pd.DataFrame, scores: Any, predicted: Any) -> float:
    pairs = ((y[y == y], s[y == y]) for y, s in zip(Y.to_numpy(float).T, scores.T, strict=True))
    return np.mean([roc_auc_score(y, s) for y, s in pairs if np.ptp(y)])


def blend(**params: Any) -> Model:
    return ours(MultixClassifier(**params))


FROZEN, IMAGES = {"encoder": TextEncoder(MINILM)}, {"encoder": ImageEncoder(DINO)}
TUNED, UNNAMED = FROZEN | {"fine_tune": True}, {"label_features": None}
UNCACHED = TUNED | {"encoder": TextEncoder(MINILM, cache=False)}
MOLECULES = {"extra trees on the same kinds of feature": trees, "blend": blend()}
WORK: dict[tuple[str, int | None, Any], dict[str, Model]] = {
    ("nlupp_banking", 100, micro_f1): {
        "LinearSVC": svc,
        "SetFit with MiniLM, cut on the test rows": setfit,
        "bundle, without the names": ours(ColumnBundleClassifier(**UNNAMED)),
        "bundle": ours(ColumnBundleClassifier()),
        "blend, without the names": blend(**UNNAMED),
        "blend": blend(),
        "blend with MiniLM": blend(**FROZEN),
    },
    ("inspec", None, precision_at_5): {
        "blend with MiniLM, without the names": blend(**FROZEN, **UNNAMED),
        "blend with MiniLM": blend(**FROZEN),
    },
    ("hallmarks", None, micro_f1): {"blend, without the names": blend(**UNNAMED), "blend": blend()},
    ("goemotions", 3000, micro_f1): {
        "plain loop that fine-tunes MiniLM, cut on the test rows": plain_loop,
        "bundle that fine-tunes MiniLM": ours(ColumnBundleClassifier(**UNCACHED)),
    },
    ("goemotions", 8000, micro_f1): {
        "LinearSVC": svc,
        "bundle that fine-tunes MiniLM": ours(ColumnBundleClassifier(**UNCACHED)),
        "blend that fine-tunes MiniLM": blend(**TUNED),
    },
    ("goemotions", None, micro_f1): {"blend that fine-tunes MiniLM": blend(**TUNED)},
    ("corel5k", None, micro_f1): {
        "logistic probe on DINOv2, cut on the test rows": probe,
        "C2AE with DINOv2": ours(C2AEClassifier(**IMAGES)),
        "blend with DINOv2": blend(**IMAGES),
    },
    ("tox21", None, mean_auc): MOLECULES,
    ("odours", None, mean_auc): {"blend": blend()},
}
MEASURES = {micro_f1: "micro-F1", precision_at_5: "P@5", mean_auc: "mean AUC"}


def measure(name: str, n_rows: int | None, metric: Any, model: Model) -> tuple[float, float]:
    train, test = read(name, n_rows)
    start = time.process_time()
    found = model(train, test)
    return 100 * metric(test.Y, *found), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", help="print only these rows, and record nothing")
    wanted, rows = parser.parse_args().rows, []
    for (name, n_rows, metric), models in WORK.items():
        data = f"{name}, {n_rows:,} rows" if n_rows else f"{name}, all rows"
        for title, model in models.items():
            if any(part in f"{data}: {title}." for part in wanted or [""]):
                run = partial(measure, name, n_rows, metric, model)
                score, seconds = cached(f"raw/{data}/{title}", run)
                rows.append((data, title, MEASURES[metric], f"{score:.1f}", f"{seconds:.0f}"))
                print(*rows[-1], sep=" | ", flush=True)
    if not wanted:
        table = pd.DataFrame(rows, columns=["Data", "Model", "Measure", "Score", "CPU s"])
        record("raw", table.set_index("Data"), "raw")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
