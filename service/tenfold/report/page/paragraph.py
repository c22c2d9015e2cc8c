"""A methods paragraph for a paper, which says only what ran."""

import json
from typing import Any

import numpy as np

from tenfold.report.headline import Row, groups_in_words
from tenfold.report.manifest import AUTO, ModelEntry
from tenfold.report.page.view import View
from tenfold.text import counted, listing
from tenfold_workers.metrics.registry import METRICS

_IMPUTATIONS = {"median": "the median", "mean": "the mean", "knn": "nearest neighbours' values"}


def methods_paragraph(view: View) -> str:
    manifest = view.manifest
    plan = view.manifest["plan"]
    shape = manifest["data"]
    reported = {model["model"]: model for model in view.summary["models"]}
    planned = {model.get("name", model["learner"]): model for model in plan["models"]}
    planned = {name: model for name, model in planned.items() if name in reported}
    described = [_model(view, name, reported[name]) for name in planned]
    classes = f" ({len(manifest['classes'])} classes)" if manifest["classes"] else ""
    sentences = [
        f"We predicted {view.summary['target']}{classes} from "
        f"{counted(shape['features'], 'feature')} in {shape['rows']:,} rows, with "
        f"{listing(described, 10)}.",
        f"Performance was estimated by {_splitting(view, manifest['splits']['outer'])}.",
        *_rows(view),
        *_preprocessing(view, planned),
    ]
    if AUTO in reported or any(model["candidates"] > 1 for model in reported.values()):
        sentences.append(_tuning(view))
    if AUTO in reported:
        sentences.append("The choice among models was repeated within each training set as well.")
    sentences += _after_the_model(view, planned)
    sentences += _final_fits(view, planned)
    method = reported[view.models[0]]["ci_method"]
    if method and " over " not in method:  # Release 0.1.0 used the folds' scores alone.
        sentences.append("95% intervals were Nadeau and Bengio's corrected t over the outer folds.")
    elif method:
        sentences.append(
            f"{_intervals(method)}, with Nadeau and Bengio's correction for overlapping training "
            "sets."
        )
        sentences += _describe_ratio_test(view)
        if len(planned) > 1:
            sentences.append(
                "P values between pairs of models were adjusted by Holm's method, and the whole "
                "procedure was tested against the baseline alone."
            )
    sentences += _importance(view)
    version = manifest["versions"]["tenfold"]
    return " ".join([*sentences, f"We used tenfold {version} with seed {plan.get('seed', 0)}."])


def evaluation_paragraph(view: View) -> str:
    manifest = view.manifest
    sentences = [
        f"Models that had been fitted to {manifest['development']['data']['rows']:,} rows were "
        f"applied, unchanged, to {manifest['data']['rows']:,} rows of a second table."
    ]
    if method := view.summary["models"][0]["ci_method"]:
        delong = (
            ", which for the AUC is DeLong's method"
            if method == "t over rows" and view.positive is not None
            else ""
        )
        sentences.append(f"{_intervals(method)}{delong}.")
        sentences += _describe_ratio_test(view)
    if len(view["shift"]):
        sentences.append(
            "Columns were compared with the training rows by standardized differences."
        )
    return " ".join(sentences)


def _intervals(method: str) -> str:
    return (
        "95% intervals and paired comparisons took their variance from each metric's influence "
        f"function, over {method.partition(' over ')[2]}"
    )


def _describe_ratio_test(view: View) -> list[str]:
    """Return a sentence for a regression report that has the test. Earlier releases' lack it."""
    has_relative_r2 = np.isfinite(view["summary"]["relative_r2"]).any()
    if not has_relative_r2 or METRICS[view.manifest["metric"]].task != "regression":
        return []
    return [
        "Each comparison took the lower p value of that t test and of a jackknife test of the log "
        "ratio of mean losses, which was multiplied by 10 and had to be confirmed by a sign test."
    ]


def _entry(view: View, name: str) -> ModelEntry:
    return next(entry for entry in view.manifest["models"] if entry["name"] == name)


def _tried(view: View, name: str, key: str, default: Any = None) -> list[Any]:
    """The values that a parameter took among a model's candidates."""
    settings = map(json.loads, view["candidates"].where(model=name)["params_json"])
    return list(dict.fromkeys(s.get(f"prep_{key}", s.get(key, default)) for s in settings))


def _model(view: View, name: str, reported: Row) -> str:
    kind = _entry(view, name)["description"]
    tuned = f", {reported['candidates']:,} candidates" if reported["candidates"] > 1 else ""
    return f"{kind} ({name}{tuned})"


def _rows(view: View) -> list[str]:
    sentences = []
    if groups := groups_in_words(view.manifest):
        sentences.append(f"Rows with the same {groups} were never on both sides of a split.")
    if view.manifest["data"]["copies_together"]:
        sentences.append("Copies of a row were kept on one side of each random split.")
    if frequency := view.manifest["plan"]["data"].get("frequency"):
        sentences.append(f"Each row of the table was repeated as often as its {frequency}.")
    if weights := view.manifest["plan"]["data"].get("weights"):
        sentences.append(f"Rows were weighted by {weights}.")
    return sentences


def missing_values(view: View) -> str | None:
    """How each model dealt with them, if there were any."""
    if not (count := view.manifest["data"]["features_with_missing"]):
        return None
    by_treatment: dict[str, list[str]] = {}
    blends = {model["model"] for model in view.summary["models"] if "members" in model}
    for entry in view.manifest["models"][:-1]:
        if (name := entry["name"]) not in blends:
            by_treatment.setdefault(_treatment_of_missing(view, name), []).append(name)
    treatments = [f"{how} for {listing(names)}" for how, names in by_treatment.items()]
    return f"Missing values, in {counted(count, 'feature')}, were {', and '.join(treatments)}."


def _after_the_model(view: View, planned: dict[str, Row]) -> list[str]:
    sentences = []
    if logged := [
        name for name in planned if set(_tried(view, name, "transform", "none")) != {"none"}
    ]:
        sentences.append(
            f"For {listing(logged)}, a fit to the logarithm of the target was transformed back "
            "with a smearing factor from the inner folds."
        )
    if calibrated := [
        f"{name} ({m['calibrate']})" for name, m in planned.items() if "calibrate" in m
    ]:
        sentences.append(
            "Probabilities were calibrated on inner out-of-fold predictions for "
            f"{listing(calibrated)}."
        )
    rule = view.manifest["plan"].get("decision", {}).get("threshold")
    if isinstance(rule, float):
        sentences.append(f"Rows were called positive from a probability of {rule:g}.")
    elif rule:
        aim = "the largest Youden index"
        if isinstance(rule, dict):
            [(name, value)] = rule.items()
            aim = f"a {name.replace('_', ' ')} of {value:g}"
        sentences.append(f"Each threshold was chosen on inner out-of-fold predictions, for {aim}.")
    return sentences


def _preprocessing(view: View, planned: dict[str, Row]) -> list[str]:
    sentences = list(filter(None, [missing_values(view)]))
    sentences += [
        f"The {name} model saw only {listing(model['features'], 12)}."
        for name, model in planned.items()
        if "features" in model
    ]
    if selecting := [name for name, model in planned.items() if model.get("prep", {}).get("top")]:
        sentences.append(f"For {listing(selecting)}, features were selected by a univariate test.")
    return [*sentences, "All preprocessing was fitted on training rows alone."]


def _treatment_of_missing(view: View, name: str) -> str:
    keeps_missing = _entry(view, name)["keeps_missing"]
    treatments = []
    for method in _tried(view, name, "impute", "none"):
        if method in (None, "none") and keeps_missing:
            treatments.append("sent down the better branch of each split")
        else:
            filling = _IMPUTATIONS.get(method, _IMPUTATIONS["median"])
            treatments.append(f"imputed with {filling} (with indicators where they were common)")
    return " or ".join(dict.fromkeys(treatments))


def _tuning(view: View) -> str:
    manifest = view.manifest
    inner = "cross-validation over the other outer folds"
    if manifest["splits"]["inner"]:
        inner = _splitting(view, manifest["splits"]["inner"])
    *models, _baseline = manifest["models"]
    if bagged := [model["name"] for model in models if model["tuned_out_of_bag"]]:
        others = f" for {listing(bagged)}, and otherwise {inner}"
        inner = "out-of-bag error" + (others if len(bagged) < len(models) else "")
    rule = "the best"
    if manifest["plan"].get("tuning", {}).get("rule") == "one_se":
        rule = "the simplest candidate within one standard error of the best"
    if manifest["plan"].get("tuning", {}).get("search") == "race":
        inner += (
            ", in a race that dropped the worst candidates after each 500 or more held-out rows"
        )
    return (
        f"Parameters were tuned within each outer training set by {inner}, taking {rule} "
        f"{METRICS[manifest['metric']].title}."
    )


def _final_fits(view: View, planned: dict[str, Row]) -> list[str]:
    rows = view.manifest["data"]["rows"]
    samples = [
        f"{model['max_train_rows']:,} rows for {name}"
        for name, model in planned.items()
        if model.get("max_train_rows", rows) < rows
    ]
    sentences = []
    if "test" in view.manifest["splits"]["outer"]:
        sentences.append("The final models are those that were tested.")
    elif not samples:
        sentences.append("Final models were fitted on all rows.")
    if samples:
        sentences.append(
            f"Each fit, the final one too, used a random sample of at most {listing(samples)}."
        )
    return sentences


def _importance(view: View) -> list[str]:
    if not len(importance := view["importance"]):
        return []
    rows = "held-out rows"
    if bagged := importance.where(method="oob").distinct("model"):
        others = f" for {listing(bagged)}, and otherwise in {rows}"
        rows = "each tree's out-of-bag rows"
        rows += others if "permutation" in importance.distinct("method") else ""
    return [f"A feature's importance was the rise in loss on permuting it in {rows}."]


def _splitting(view: View, split: dict[str, Any]) -> str:
    kind = "stratified " if view.manifest["classes"] and split.get("stratify") else ""
    repeats = split.get("repeats", 1)
    repeated = f", repeated {repeats} times" if repeats > 1 else ""
    match split["method"]:
        case "kfold":
            order = "" if split["shuffle"] else " without shuffling"
            return f"{kind}{split['folds']}-fold cross-validation{order}{repeated}"
        case "holdout":
            return f"holding out a {kind}random {100 * split['test_fraction']:g}%{repeated}"
        case "splitter":
            return f"the splits of {split['splitter']}"
        case "loo":
            unit = "group-" if groups_in_words(view.manifest) else ""
            return f"leave-one-{unit}out cross-validation"
        case "column" if "test" in split:
            return f"holding out the rows whose {split['column']} is {split['test']}"
        case "column":
            return f"holding out each value of {split['column']} in turn"
        case "time":
            gap = f", with a gap of {split['gap']}" if split["gap"] else ""
            return (
                f"training on the past and testing on what followed, in {split['folds']} folds{gap}"
            )
    return f"testing on the rows left out of {counted(repeats, 'bootstrap sample')}"
