"""The experiments of the Column Bundle paper (Pham, Tran and Venkatesh, 2017).

python -m benchmarks.column_bundle_paper [PATH] [--full]

Bags get its Table 4, views its Table 3, and any other label matrix its Table 2.
Every fit is kept under benchmarks/.cache/papers, so a run that was stopped goes on.
"""

from typing import Any

from sklearn.linear_model import LogisticRegression

from benchmarks.claims import Lead, frame, judge
from benchmarks.data import DATA
from benchmarks.papers import Experiment, Method, Result, chosen_experiments, make_parser, report
from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB, baselines

USUAL = [
    Experiment(DATA / "multilabel/tmc2007_500.npz", random_split=True),
    Experiment(DATA / "multilabel/mediamill_2k.npz"),
    Experiment(DATA / "views/mfeat.npz"),
    Experiment(DATA / "bags/imdb_sentences.npz"),
]
ONLY_IN_FULL = [Experiment(DATA / "views/yeast.npz")]
# The paper's F1 and Hamming loss in percent, on the set that each of ours stands in for.
PUBLISHED = {
    "tmc2007_500": {
        **{"CLB": "76.5 / 4.9", "PCC": "73.2 / 5.8", "LLSF": "64.9 / 6.4"},
        **{"BPNN": "66.9 / 6.7", "HWN": "76.0 / 5.3"},
    },
    "mediamill_2k": {
        **{"CLB": "56.7 / 3.2", "PCC": "56.0 / 3.5", "LLSF": "54.0 / 3.1"},
        **{"BPNN": "55.4 / 3.9", "HWN": "22.4 / 3.5"},
    },
    "mfeat": {
        **{"CLB": "98.0 / 2.0", "HWN": "97.3 / 2.7", "BMM": "95.2 / 4.8"},
        "two-view CLB": "97.9 / 2.1",
    },
    "yeast": {"CLB": "57.7 / 1.9", "HWN": "53.1 / 2.2", "BMM": "50.0 / 2.3"},
    "imdb_sentences": {
        **{"CLB": "85.4 / 15.0", "miVLAD": "81.6 / 18.6", "miFV": "83.9 / 16.2"},
        "MI-Net": "84.7 / 15.8",
    },
}
GRID = ColumnBundleClassifier.paper_grid()
WITHOUT_EMBEDDINGS = {name: values for name, values in GRID.items() if name != "embedding_size"}
# The rival networks train as the bundle does, so that only the architecture differs.
_RECIPE = ("scaling", "schedule", "patience", "weight_averaging", "batch_size", "calibrate")
RECIPE = {name: getattr(ColumnBundleClassifier.from_paper(scaling=None), name) for name in _RECIPE}
# The paper shares mini-columns from 22 labels on, but not for 9.
FEWEST_SHARED_LABELS = 10


def bundle(n_labels: int, **options: Any) -> Method:
    shared = n_labels >= FEWEST_SHARED_LABELS
    model = ColumnBundleClassifier.from_paper(scaling=None, share_columns=shared, **options)
    return Method(model, GRID if shared else WITHOUT_EMBEDDINGS)


def highway(model: Any, n_networks: int) -> Method:
    """A network for each label is as wide as a mini-column, and a single one as the central."""
    widths = GRID["column_size" if n_networks > 1 else "hidden_size"]
    return Method(model, {"hidden_size": widths, "optimizer": GRID["optimizer"]})


def label_methods(n_labels: int) -> dict[str, Method]:
    chain = baselines.ProbabilisticClassifierChain(estimator=LogisticRegression(max_iter=1000))
    return {
        "CLB": bundle(n_labels),
        "PCC": Method(chain, {"estimator__C": [0.01, 0.03, 0.1, 0.3, 1.0]}),
        "LLSF": Method(
            baselines.LLSF(),
            {"l1_penalty": [0.1, 1.0, 10.0], "correlation_penalty": ["auto", 1.0, 100.0]},
        ),
        "BPNN": Method(
            baselines.BPNN(**RECIPE),
            {"hidden_size": [10, 50, 200], "learning_rate": [1e-2, 3e-3]},
        ),
        "HWN": highway(baselines.HighwayNetwork(**RECIPE), n_labels),
    }


def view_methods(widths: list[int], n_labels: int, n_first: int | None) -> dict[str, Method]:
    n_first = n_first or (len(widths) + 1) // 2
    if not 0 < n_first < len(widths):
        raise SystemExit(f"--first-views must leave a view on each side; there are {len(widths)}.")
    two = [sum(widths[:n_first]), sum(widths[n_first:])]
    # The machine's joint layer varies little, and needs standardising.
    machine = baselines.MultimodalDBM(views=two, **{**RECIPE, "scaling": "auto"})
    methods = {
        "CLB": bundle(n_labels, views=widths),
        "HWN": highway(baselines.HighwayNetwork(**RECIPE), n_labels),
        "BMM": highway(machine, n_labels),
    }
    return methods | ({"two-view CLB": bundle(n_labels, views=two)} if two != widths else {})


def bag_methods() -> dict[str, Method]:
    centres = {"n_components": [1, 2, 4]}
    return {
        "CLB": Method(MultiInstanceCLB.from_paper(scaling=None), WITHOUT_EMBEDDINGS),
        "miVLAD": Method(baselines.MiVLAD(), centres),
        "miFV": Method(baselines.MiFV(), centres),
        "MI-Net": Method(
            baselines.MINet(**RECIPE),
            {"hidden_size": GRID["column_size"], "optimizer": GRID["optimizer"]},
        ),
    }


def methods_for(dataset: Any, views: list[int] | None, n_first: int | None) -> dict[str, Method]:
    if isinstance(dataset.data, list):
        return bag_methods()
    n_labels = dataset.target[0].size
    widths = views or [view.stop - view.start for view in (dataset.views or {}).values()]
    if widths:
        return view_methods([int(width) for width in widths], n_labels, n_first)
    return label_methods(n_labels)


def score_rows(name: str, results: dict[str, Result]) -> dict[str, dict[str, str]]:
    return {
        f"{name}: {method}": {
            "Published F1 / Hamming": PUBLISHED.get(name, {}).get(method, ""),
            "F1 / Hamming": f"{result.mean('untuned'):.1f} / {result.mean('hamming'):.1f}",
            "Tuned F1": f"{result.mean('micro'):.1f}" + " (cut short)" * result.cut_short,
            "CLB's lead": str(Lead.between(results["CLB"], result, "micro")) * (method != "CLB"),
            "Chosen": result.chosen,
        }
        for method, result in results.items()
    }


def claim_rows(found: dict[str, dict[str, Result]]) -> dict[str, dict[str, str]]:
    def leads(name: str, measure: str, *rivals: str) -> dict[str, Lead]:
        results = found.get(name, {})
        return {r: Lead.between(results["CLB"], results[r], measure) for r in rivals if results}

    four = "PCC", "LLSF", "BPNN", "HWN"
    return {
        "Best F1 on tmc2007": judge(leads("tmc2007_500", "micro", *four)),
        "Best Hamming loss on tmc2007": judge(leads("tmc2007_500", "hamming", *four)),
        "Best F1 on MediaMill": judge(leads("mediamill_2k", "micro", *four)),
        "Best Hamming loss on MediaMill, but for LLSF": judge(
            leads("mediamill_2k", "hamming", "PCC", "BPNN", "HWN")
        ),
        "HWN fails on MediaMill (untuned F1, by half the published gap)": judge(
            leads("mediamill_2k", "untuned", "HWN"), by=(56.7 - 22.4) / 2
        ),
        "Second in both measures on MovieLens": judge({}),
        "Best on views with classes (mfeat)": judge(leads("mfeat", "micro", "HWN", "BMM")),
        "Best on views with labels (yeast, with `--full`)": judge(
            leads("yeast", "micro", "HWN", "BMM")
        ),
        "All views beat two merged ones (mfeat)": judge(leads("mfeat", "micro", "two-view CLB")),
        "Best on bags of sentences": judge(
            leads("imdb_sentences", "micro", "miVLAD", "miFV", "MI-Net")
        ),
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--views", nargs="+", type=int, help="their widths, if the file lacks them")
    parser.add_argument("--first-views", type=int, help="how many form the first of two views")
    options = parser.parse_args()
    found, rows = {}, {}
    for experiment in chosen_experiments(options, USUAL + ONLY_IN_FULL * options.full):
        methods = methods_for(experiment.dataset, options.views, options.first_views)
        results = {name: experiment.run(name, each, ("micro",)) for name, each in methods.items()}
        found[experiment.path.stem] = results
        rows |= score_rows(experiment.path.stem, results)
    tables = {"column_bundle_paper": frame(rows, "Set and method")}
    if options.path is None:
        tables["column_bundle_claims"] = frame(claim_rows(found), "The bundle's claim")
    report(options, "column_bundle_paper", tables)


if __name__ == "__main__":
    main()
