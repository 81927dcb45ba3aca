"""A function for each command. It takes the arguments that were given, as keywords."""

import logging
import os
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sklearn.exceptions import FitFailedWarning
from tabulate import tabulate

from .. import files
from ..files import FileModel
from ._demo import demo as demo
from ._flags import DECISIONS, GOALS, PARAMETERS, TEXT, Flags
from ._outputs import check_model_survives, check_output

log = logging.getLogger(files.__name__)


def run(command: str, **options: Any) -> None:
    """Check that a command's outputs are safe to write, open its model, and run it."""
    if command == "review":
        if options["output"].suffix.lower() not in (".html", ".htm"):
            raise ValueError("A review is a page, so the name in output= must end in .html.")
        options["suspects"] = options["output"].with_suffix(".csv")
    outputs = [options[key] for key in ("output", "suspects", "report", "latex") if key in options]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("report= and latex= name the same file. Give each its own.")
    for path in outputs:
        check_output(path, options)
    if command != "fit" and (path := options.get("model")):
        trusted = options.pop("trusted", ())
        model = options["model"] = FileModel.load(path, trusted=trusted)
        if command in ("guarantee", "update", "export"):
            options["trusted"] = trusted
        for output in outputs:
            check_model_survives(output, model, path, command)
    globals()[command.replace("-", "_")](**options)


def describe(file: Path, trusted: Any = (), **options: Any) -> None:
    if FileModel.is_saved_at(file):
        facts = [("file", f"{file} ({_size(file.expanduser())})")]
        facts += files.describe_model(FileModel.load(file, trusted=trusted))
    else:
        facts = files.describe_file(file, **options)
    print(tabulate(facts, tablefmt="plain", disable_numparse=True))


def compare(file: Path, report: Path | None = None, latex: Path | None = None, **rest: Any) -> None:
    if report:
        _require("matplotlib", "plot")
    # The table lists the models that failed.
    with warnings.catch_warnings(action="ignore", category=FitFailedWarning):
        result = files.compare_on_file(file, **_training(rest))
    print(result, flush=True)
    if report:
        result.to_html(report, title=f"Models compared on {file.name}")
        log.info(f"Wrote {report}")
    if latex:
        result.to_latex(latex, tables="all")
        log.info(f"Wrote {latex}")
    for name, error in result.failures.items():
        raise ValueError(f"{name} failed. {error}")


def fit(file: Path, output: Path, **options: Any) -> None:
    _require("skops", "save")
    params, goals, options = _pop(options, PARAMETERS), _pop(options, GOALS), _training(options)
    options["params"] = params = params | options["params"]
    if params.pop("warm_start", False):
        if not output.exists():
            raise ValueError(f"There is no model at {output} to train further (warm_start).")
        options["warm_start"] = FileModel.load(output)
    _save(files.fit_file(file, guarantee=goals, temp_folder=output.parent, **options), output)


def predict(model: FileModel, file: Path, output: Path | None = None, **options: Any) -> None:
    for flag, needed in (("tag_separator", "tags"), ("labels", "known"), ("background", "novelty")):
        if flag in options and needed not in options:
            raise ValueError(f"{flag}= is for {needed}=. Add that, or leave it out.")
    decisions = _pop(options, DECISIONS)
    if decisions and (form := options.keys() & {"proba", "top_k"}):
        raise ValueError(f"{min(decisions)}= changes only decisions. Leave out {min(form)}=.")
    files.write_csv(files.predict_file(model.set_decisions(**decisions), file, **options), output)


def evaluate(model: FileModel, file: Path, **options: Any) -> None:
    model.set_decisions(**_pop(options, DECISIONS))
    print(files.evaluate_file(model, file, **options).report)


def review(model: FileModel, file: Path, output: Path, **options: Any) -> None:
    found = files.review_file(model, file, **options)
    found.to_html(output, title=f"Review of {file.name}")
    print(found)
    log.info(f"Wrote {output} and {options['suspects']}")
    log.info("In the CSV's column 'decision', write accept or reject; then use fit --corrections.")


def guarantee(model: FileModel, file: Path, output: Path, trusted: Any, **options: Any) -> None:
    goals = _pop(options, GOALS)
    _save(files.guarantee_on_file(model, file, goals, **options), output, trusted)


def update(model: FileModel, file: Path, output: Path, trusted: Any, **options: Any) -> None:
    _save(files.update_on_file(model, file, **options), output, trusted)


def explain(model: FileModel, file: Path, output: Path | None = None, **options: Any) -> None:
    files.write_csv(files.explain_file(model, file, **options), output)


def next_to_label(model: FileModel, file: Path, output: Path | None = None, **options: Any) -> None:
    files.write_csv([files.next_to_label_in_file(model, file, **options)], output)


def export(model: FileModel, output: Path, **options: Any) -> None:
    # This imports torch, which other commands may not need.
    from .. import export_onnx

    export_onnx(model.model, output, **options)
    log.info(f"Wrote {output}")


def _pop(options: dict[str, Any], flags: Flags) -> dict[str, Any]:
    """Take out the values of these flags."""
    keys = [flag.removeprefix("--").replace("-", "_") for flag in flags]
    return {key: options.pop(key) for key in keys if key in options}


def _training(options: dict[str, Any]) -> dict[str, Any]:
    """Gather the flags that ``fit`` and ``compare`` share into the library's keywords."""
    if not (verbose := log.isEnabledFor(logging.INFO)):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    params = _pop(options, {"--fine-tune": {}}) | dict(options.pop("set", ()))
    gathered = {"params": params, "text_options": _pop(options, TEXT)}
    return options | gathered | {"verbose": int(verbose)}


def _require(module: str, extra: str) -> None:
    """Refuse before the long work, rather than after it."""
    if not find_spec(module):
        raise ImportError(f'This needs {module}. In a clone, run: pip install ".[{extra}]"')


def _save(model: FileModel, path: Path, trusted: Any = ()) -> None:
    model.save(path, trusted=trusted)
    log.info(f"Saved {path} ({_size(path)})")


def _size(path: Path) -> str:
    size = path.stat().st_size
    return f"{size / 1e3:.0f} kB" if size < 1e6 else f"{size / 1e6:,.1f} MB"
