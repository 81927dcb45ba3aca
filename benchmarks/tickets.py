"""The command line's default on 2,000 short texts, as a team that tags tickets would try it.

python -m benchmarks.tickets
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import sklearn_multix
from benchmarks.data import DATA
from benchmarks.record import record
from benchmarks.text import WORDS, linear_svc
from sklearn_multix.files import fit_file, update_on_file

N_CHARACTERS = 300


def row(test, predicted, seconds, path, served):
    truth, predicted = test.tags.str.get_dummies("|").align(predicted, axis=1, fill_value=0)
    times = []
    for text in test.text[:200]:
        start = time.perf_counter()
        served.predict([text])
        times.append(time.perf_counter() - start)
    return {
        "Micro-F1": f"{100 * f1_score(truth, predicted.astype(int), average='micro'):.1f}",
        "CPU s to fit": f"{seconds:.1f}",
        "MB": f"{path.stat().st_size / 1e6:.1f}",
        "ms per row": f"{1000 * np.median(times):.1f}",
    }


def main(folder):
    table = pd.read_csv(DATA / "text" / "reuters21578.csv.gz", keep_default_na=False)
    table["text"] = table.text.str[:N_CHARACTERS]
    rows, test = (table[table.split == part][["text", "tags"]] for part in ("train", "test"))
    rows, path, found = rows.sample(2500, random_state=0), folder / "model.multix", {}
    train = rows[:2000]
    train.to_csv(folder / "train.csv", index=False)
    rows[2000:].to_csv(folder / "more.csv", index=False)

    peer, start = (
        make_pipeline(clone(WORDS), OneVsRestClassifier(LinearSVC(C=0.3))),
        time.process_time(),
    )
    peer.fit(train.text, train.tags.str.get_dummies("|"))
    seconds = time.process_time() - start
    sklearn_multix.save(peer, path)
    found["LinearSVC on words"] = row(test, linear_svc(WORDS, train, test), seconds, path, peer)

    # torch imports more of itself at its first step, which is no part of a fit's cost.
    sklearn_multix.ColumnBundleClassifier(max_epochs=1).fit(np.eye(4), np.eye(4, dtype=int))
    model = None
    for title in ("the default", "after an update with 500 rows"):
        start = time.process_time()
        if model is None:
            model = fit_file(folder / "train.csv", labels="tags")
        else:
            model = update_on_file(model, folder / "more.csv")
        seconds = time.process_time() - start
        model.save(path)
        sklearn_multix.export_onnx(model.model, folder / "model.onnx", training_rows=True)
        predicted = pd.DataFrame(model.predict(test), columns=model.estimator.label_names_)
        served = sklearn_multix.load_onnx(folder / "model.onnx")
        found[title] = row(test, predicted, seconds, path, served)
        print(model.estimator.leaderboard_)
    record("tickets", pd.DataFrame(found).T.rename_axis("Model"), "tickets")


if __name__ == "__main__":
    with threadpool_limits(1), TemporaryDirectory() as name:
        main(Path(name))
