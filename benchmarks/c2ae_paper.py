"""The experiments of the C2AE paper (Yeh, Wu, Ko and Wang, 2017).

python -m benchmarks.c2ae_paper [PATH] [--full]

Micro and macro F1 against the latent size (its Figure 2), beside other networks (Table 2), and
against the share of missing labels (Figure 4).
Every fit is kept under benchmarks/.cache/papers, so a run that was stopped goes on.
"""

from benchmarks.claims import Lead, frame, judge
from benchmarks.data import DATA
from benchmarks.papers import Experiment, Method, Result, chosen_experiments, make_parser, report
from sklearn_multix import C2AEClassifier, baselines

USUAL = [Experiment(DATA / "multilabel/tmc2007_500.npz", random_split=True)]
MEASURES = ("micro", "macro")
LATENT_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)
MISSING_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5)

# The rival networks train as C2AE does, so that only the architecture and the loss differ.
_RECIPE = ("scaling", "patience", "weight_averaging", "batch_size")
RECIPE = {name: getattr(C2AEClassifier.from_paper(scaling=None), name) for name in _RECIPE}

_RIDGE = {"l2_penalty": [3.0, 10.0, 30.0, 100.0, 300.0]}
_NETWORK = {"dropout": [0.5, 0.25, 0.0], "learning_rate": [1e-3, 3e-3]}
_GRAPH = {"n_neighbors": [10, 20, 50]}
GRIDS = {
    "C2AE": C2AEClassifier.paper_grid(),
    **dict.fromkeys(("PartialBinaryRelevance", "CPLST", "LEML"), _RIDGE),
    "FaIE": {**_RIDGE, "predictability": [1.0, 0.1]},
    "SLEEC": {"n_neighbors": [10, 25, 50], "l2_penalty": ["auto", 30.0]},
    **dict.fromkeys(("DeepCPLST", "DeepFaIE", "WARP", "DNNBCE", "BPMLL"), _NETWORK),
    "CNNRNN": {"hidden_size": [64, 128, 256], "learning_rate": [1e-2, 3e-3]},
    "MLML": {**_GRAPH, "row_smoothness": [1.0, 0.1]},
    "MLMG": {**_GRAPH, "row_smoothness": [0.1, 1.0]},
}
EMBEDDINGS = ("PartialBinaryRelevance", "CPLST", "FaIE", "LEML", "SLEEC", "DeepCPLST", "DeepFaIE")
NETWORKS = ("WARP", "CNNRNN", "DNNBCE", "BPMLL")
FOR_MISSING_LABELS = ("LEML", "MLML", "MLMG")


def contest(
    experiment: Experiment, rivals: tuple[str, ...], latent_size: float, hidden: float = 0.0
) -> dict[str, Result]:
    results = {}
    for name in ("C2AE", *rivals):
        model = (
            C2AEClassifier.from_paper(scaling=None)
            if name == "C2AE"
            else getattr(baselines, name)()
        )
        wanted = {**(RECIPE if hasattr(model, "max_epochs") else {}), "latent_size": latent_size}
        model.set_params(**{key: value for key, value in wanted.items() if hasattr(model, key)})
        method, key = Method(model, GRIDS[name]), f"{name}, latent {latent_size}"
        results[name] = experiment.run(key, method, MEASURES, hidden)
    return results


def score_rows(case: str, results: dict[str, Result]) -> dict[str, dict[str, str]]:
    def leads(result: Result) -> str:
        return " / ".join(str(Lead.between(results["C2AE"], result, m)) for m in MEASURES)

    return {
        f"{case}: {method}": {
            "Micro / macro F1": " / ".join(f"{result.mean(m):.1f}" for m in MEASURES)
            + " (cut short)" * result.cut_short,
            "C2AE's lead": leads(result) * (method != "C2AE"),
            "Chosen": result.chosen,
        }
        for method, result in results.items()
    }


def claim_rows(
    claim: str, results: dict[str, Result], rivals: tuple[str, ...], most: bool = False
) -> dict[str, dict[str, str]]:
    return {
        f"{claim}: {measure}-F1": judge(
            {rival: Lead.between(results["C2AE"], results[rival], measure) for rival in rivals},
            most=most,
        )
        for measure in MEASURES
    }


def main() -> None:
    options = make_parser(__doc__).parse_args()
    (experiment,) = chosen_experiments(options, USUAL)
    scores, claims = {}, {}
    for share in LATENT_SHARES if options.full else (0.2, 1.0):
        results, case = contest(experiment, EMBEDDINGS, share), f"latent size {share:.0%}"
        scores |= score_rows(case, results)
        claims |= claim_rows(f"Beats most label embeddings, {case}", results, EMBEDDINGS, most=True)
    results = contest(experiment, NETWORKS, 1.0)
    scores |= score_rows("latent size 100%", results)
    claims |= claim_rows("Beats the other networks", results, NETWORKS)
    for share in MISSING_SHARES if options.full else (0.5,):
        results, case = contest(experiment, FOR_MISSING_LABELS, 0.8, share), f"{share:.0%} missing"
        scores |= score_rows(case, results)
        claims |= claim_rows(f"Best with {case}", results, FOR_MISSING_LABELS)
    if options.path is None:
        claims["Any of these on its four image sets"] = judge({})
    tables = {
        "c2ae_paper": frame(scores, "Case and method"),
        "c2ae_claims": frame(claims, "C2AE's claim"),
    }
    report(options, "c2ae_paper", tables)


if __name__ == "__main__":
    main()
