"""How well explain, next_to_label and novelty do their jobs.

python -m benchmarks.inspection [instances] [words] [labelling] [novelty]
"""

import sys
import time
import warnings
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import DATA, Split, read, standard_split
from benchmarks.record import record
from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, MultixClassifier, metrics
from sklearn_multix.datasets import TextVectorizer
from sklearn_multix.inspection import explain, next_to_label, novelty


def timed(function, *args, **options):
    start = time.process_time()
    return function(*args, **options), time.process_time() - start


def texts(name, n_train, n_test):
    table = pd.read_csv(DATA / "text" / f"{name}.csv.gz", keep_default_na=False)
    table = table.sample(frac=1, random_state=0)
    Y, parts = table.tags.str.get_dummies("|"), []
    for part, most in (("train", n_train), ("test", n_test)):
        rows = table.index[table.split == part][:most]
        parts += [table.text[rows].tolist(), Y.loc[rows].to_numpy()]
    return Split(*parts)


def instances():
    """How often a ranking's first instance is the one without which a label falls most."""
    birds, found = read("miml_birds", "bags"), []
    bags, Y, rng = birds["X"], birds["Y"], np.random.default_rng(0)
    for fold, (train, test) in enumerate(
        islice(KFold(5, shuffle=True, random_state=0).split(Y), 3)
    ):
        fit = partial(MultiInstanceCLB(random_state=0).fit, [bags[i] for i in train], Y[train])
        model = cached(f"inspection/birds-{fold}", fit)
        for bag, truth in ((bags[i], Y[i]) for i in test if len(bags[i]) > 1):
            without = model.predict_proba([np.delete(bag, i, axis=0) for i in range(len(bag))])
            (why,) = explain(model, [bag], by="instance")
            ranks = {
                "at random": rng.random(without.shape),
                "`attention_weights`": model.attention_weights([bag])[0][:, None],
                "`instance_scores`": model.instance_scores([bag])[0],
                "`explain`: `contributions`": why.contributions,
            }
            for name, rank in ranks.items():
                hits = 100 * (rank.argmax(axis=0) == without.argmin(axis=0))
                found.append((name, "Likeliest label", hits[why.prediction.argmax()]))
                found += [(name, "True labels", hit) for hit in hits[truth == 1]]
                found.append((name, "All labels", hits.mean()))
    table = pd.DataFrame(found, columns=["Ranking", "of", "hit"])
    return table.pivot_table("hit", "Ranking", "of", sort=False).map("{:.0f}".format)


def words():
    """The fall in a comment's likeliest label without its top word, and without any one."""
    split, found = texts("goemotions", 12_000, 60), {}
    models = {
        "linear blend": MultixClassifier(["linear"], random_state=0),
        "bundle": ColumnBundleClassifier(hidden_size=32, n_members=1, max_epochs=2, random_state=0),
    }
    for name, model in models.items():
        fit = partial(
            make_pipeline(TextVectorizer(min_count=1), model).fit, split.X_train, split.Y_train
        )
        model = cached(f"inspection/words-{name}", fit)
        whys, seconds = timed(explain, model, split.X_test)
        rows = []
        for why, again in zip(whys, explain(model, split.X_test, random_state=1), strict=True):
            label = why.prediction.argmax()
            top, falls = why.contributions[:, label].argmax(), why.removal_effects[:, label]
            same = top == again.contributions[:, label].argmax()
            error = np.abs(why.baseline + why.contributions.sum(axis=0) - why.prediction).max()
            rows.append((why.prediction[label], falls[top], falls.mean(), same, error))
        *means, _ = (f"{100 * mean:.1f}" for mean in np.mean(rows, axis=0))
        columns = ["Probability", "Fall, top word", "Fall, any word", "Same word, other seed"]
        found[name] = {
            "Features": f"{model[-1].n_features_in_:,}",
            **dict(zip(columns, means, strict=True)),
            "Worst sum": f"{np.max(rows, axis=0)[-1]:.0e}",
            "CPU s a text": f"{seconds / len(whys):.2f}",
        }
    return pd.DataFrame(found).T


def simulate(split, chooses, seed):
    """A tenth of 3,000 rows is labelled, and then three batches, each 2% of the cells."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(split.Y_train))[:3000]
    X, truth = split.X_train[rows], split.Y_train[rows]
    Y = np.where(np.arange(len(rows))[:, None] < len(rows) // 10, truth, -1)
    model = MultixClassifier(["linear"], threshold="f1_micro", random_state=0).fit(X, Y)
    for _ in range(3 if chooses else 0):
        ranked = next_to_label(model, X, Y, top_k=None)
        cells = np.column_stack([ranked.row, ranked.column])
        # Nobody can answer for a cell that the data set lacks.
        cells = cells[truth[ranked.row, ranked.column] != -1]
        cells = cells if chooses == "`next_to_label`" else rng.permutation(cells)
        asked = tuple(cells[: Y.size // 50].T)
        Y[asked] = truth[asked]
        model.fit(X, Y)
    scores, test = model.predict_proba(split.X_test), split.Y_test
    return {
        "micro-F1": metrics.f1_score(test, model.predict(split.X_test), average="micro"),
        "micro AP": metrics.average_precision_score(test, scores, average="micro"),
        "macro AP": metrics.average_precision_score(test, scores, average="macro"),
        "macro ROC AUC": metrics.roc_auc_score(test, scores, average="macro"),
    }


def labelling():
    comments, found = texts("goemotions", 3000, None), {}
    vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(comments.X_train)
    train, test = map(vectorizer.transform, (comments.X_train, comments.X_test))
    sets = {
        "tox21": standard_split("tox21"),
        "goemotions": Split(train, comments.Y_train, test, comments.Y_test),
    }
    for name, split in sets.items():
        for chooses in (None, "random", "`next_to_label`"):
            runs = 100 * pd.DataFrame([simulate(split, chooses, seed) for seed in range(5)])
            cells = {c: f"{runs[c].mean():.1f} ± {runs[c].std():.1f}" for c in runs}
            found[f"{name}, {chooses or 'at the start'}"] = cells
    return pd.DataFrame(found).T


def novel_cases():
    """Each set's model, training rows, ordinary new rows, and odd ones by name."""
    rng, quick = np.random.default_rng(0), partial(MultixClassifier, ["kernel"], random_state=0)

    def parted(X):
        order = rng.permutation(len(X))
        return ([X[i] for i in part] for part in np.split(order, [3 * len(X) // 4]))

    tox = standard_split("tox21")
    bits = tox.X_test.toarray()
    odd = {"random bits, as many": 1, "random bits, each as common as usual": 0}
    odd = {name: sparse.csr_matrix(rng.permuted(bits, axis=axis)) for name, axis in odd.items()}
    yield "tox21", quick(), tox.X_train[:3000], tox.X_test, odd

    yeast = standard_split("yeast")
    new = yeast.X_test
    odd = {
        "columns shuffled": rng.permuted(new, axis=0),
        "one feature 100 times too large": new * np.append(100, np.ones(new.shape[1] - 1)),
    }
    yield "yeast", quick(), yeast.X_train, new, odd

    corpora = {name: texts(name, 4000, 0).X_train for name in ("goemotions", "reuters21578")}
    for name, other in (list(corpora), list(corpora)[::-1]):
        (train, new), vectorizer = parted(corpora[name]), TfidfVectorizer(sublinear_tf=True)
        odd = {f"texts of {other}": corpora[other][:1000]}
        yield name, make_pipeline(vectorizer, quick()), train, new, odd

    mfeat = read("mfeat", "views")
    train, new = map(np.array, parted(mfeat["X"]))
    odd = {
        "one view's columns shuffled": np.hstack([new[:, :-6], rng.permuted(new[:, -6:], axis=0)])
    }
    yield "mfeat", quick(views=mfeat["view_sizes"].tolist()), train, new, odd

    train, new = parted(read("miml_birds", "bags")["X"])
    strangers = rng.permuted(np.vstack(new), axis=0)
    odd = {"one shuffled instance": list(map(np.vstack, zip(new, strangers, strict=False)))}
    yield "miml_birds", quick(), train, new, odd


def novel():
    found = {}
    for name, model, train, new, odd in novel_cases():
        # The summary does not depend on the labels.
        model.fit(train, np.arange(train.shape[0] if sparse.issparse(train) else len(train)) % 2)
        for kind, X in {"ordinary": new, **odd}.items():
            p_values = novelty(model, X).p_value
            shares = {f"At {r:.0%}": f"{100 * np.mean(p_values <= r):.1f}" for r in (0.05, 0.01)}
            found[f"{name}: {kind}"] = shares
    return pd.DataFrame(found).T.rename_axis("New rows flagged")


TABLES = {"instances": instances, "words": words, "labelling": labelling, "novelty": novel}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # about labels that a few rows lack
    with threadpool_limits(1):
        for table in sys.argv[1:] or TABLES:
            record(f"inspection_{table}", TABLES[table](), f"inspection {table}")
