"""
From a CSV of tickets to a service
==================================

Support tickets go through fit, guarantee, export, prediction without torch, and a new tag. Each
step is one command of the :doc:`command line <../command_line>`.
"""

# %%
# The tickets are made up. One complaint in six is too vague to tell its topic, so no model can be
# sure of every tag. Nobody has tagged outages yet.
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from sklearn_multix.cli import main

PHRASES = {
    "billing": ["I was charged twice", "please send a refund", "the invoice is wrong"],
    "bug": ["the app crashes", "I get an error", "the screen freezes"],
    "delivery": ["my parcel is late", "the courier never came", "tracking has stopped"],
    "outage": ["the site is down", "nobody can connect", "your server is offline"],
}
ASIDES = ["hello", "thanks", "since Monday", "it is urgent", "once again", "on my phone"]
rng = np.random.default_rng(0)


def ticket(number):
    topics = [topic for topic in PHRASES if rng.random() < 0.3]
    parts = [rng.choice(PHRASES[t]) if rng.random() < 5 / 6 else "this is bad" for t in topics]
    parts += rng.choice(ASIDES, 3).tolist()
    return {
        "id": number,
        "text": ", ".join(rng.permutation(parts)),
        "tags": "|".join(topic for topic in topics if topic != "outage"),
        "outage": int("outage" in topics),
    }


def run(command):
    print(f"$ sklearn-multix {command}")
    with chdir(folder):
        assert main(shlex.split(command)) == 0


scratch = TemporaryDirectory()
folder = Path(scratch.name)
tickets = pd.DataFrame(map(ticket, range(1360)))
tickets[:500].drop(columns="outage").to_csv(folder / "train.csv", index=False)
tickets[500:1000].drop(columns="outage").to_csv(folder / "calibration.csv", index=False)
tickets[1000:1060].drop(columns="tags").to_csv(folder / "outages.csv", index=False)
tickets[1060:].to_csv(folder / "test.csv", index=False)

# %%
# **Fit.** One quick learner keeps the example short; without ``--set``, the blend chooses its own.
run(
    "fit train.csv --labels tags --blank absent --drop id -o tags.multix -q "
    "--set \"learners=['linear']\""
)

# %%
# **Guarantee.** On tickets that the model never saw, find thresholds at which 90% of the tags given
# are right, and at most 5% of the true ones are ruled out. A person reviews what lies between.
run("guarantee tags.multix calibration.csv --precision 0.9 --recall 0.95 -o sure.multix -q")
run("evaluate sure.multix test.csv --scoring roc_auc")
run("predict sure.multix test.csv --keep id --tags -o tagged.csv")
print(pd.read_csv(folder / "tagged.csv", keep_default_na=False).head())

# %%
# **Export, and predict without torch.** The service is another process, in which importing torch
# fails. It gives 1, 0, or -1 for review, exactly as the saved model does. The file holds no
# ticket, and its words are hashed; a blend with a kernel or a forest would be refused.
run("export sure.multix -o sure.onnx -q")

SERVICE = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError("torch is not installed here")

sys.meta_path.insert(0, NoTorch())

import pandas as pd
from sklearn_multix import load_onnx

model = load_onnx("sure.onnx")
texts = pd.read_csv("test.csv")["text"].tolist()
pd.DataFrame(model.predict(texts), columns=model.label_names_).to_csv("served.csv", index=False)
"""
subprocess.run([sys.executable, "-c", SERVICE], check=True, cwd=folder)

run("predict sure.multix test.csv -o expected.csv")
served = pd.read_csv(folder / "served.csv")
expected = pd.read_csv(folder / "expected.csv", na_values="?")
assert served.equals(expected.fillna(-1).astype(int))
print(served.head())

# %%
# **A new tag.** Sixty tickets with a column of 1 and 0 teach it, without the earlier tickets. The
# result is another model, so it needs a guarantee of its own before it is exported in turn.
run("update tags.multix outages.csv --labels outage -o tags.multix -q")
run("predict tags.multix test.csv --proba -o grown.csv")

grown = pd.read_csv(folder / "grown.csv")
by_truth = grown["outage"].groupby(tickets["outage"][1060:].to_numpy()).mean()
assert list(grown) == [*PHRASES] and by_truth[1] > 2 * by_truth[0]
print(f"P(outage) averages {by_truth[1]:.2f} for outages, and {by_truth[0]:.2f} for other tickets.")

scratch.cleanup()
