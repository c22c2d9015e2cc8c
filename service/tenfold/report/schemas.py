"""Every table and column of a report. The manual's reference is generated from this file."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["text", "int", "float", "bool", "label"]
"""A label has the type of the target column."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    meaning: str


@dataclass(frozen=True)
class Schema:
    meaning: str
    columns: tuple[Column, ...]
    further: str = ""
    """Columns that depend on the data or the plan."""


RUN_ID = Column("run_id", "text", "A digest of the data and the plan.")
TARGET = Column("target", "text", "The target's name; null in a row that many targets share.")
_MODEL = Column("model", "text", "The model's name.")
_METRIC = Column("metric", "text", "The metric, with its natural sign.")
_REPEAT = Column("repeat", "int", "The outer repeat.")
_FOLD = Column("fold", "int", "The outer fold.")
_REPEAT_OR_ALL = Column("repeat", "int", "The outer repeat; null for all rows.")
_FOLD_OR_ALL = Column("fold", "int", "The outer fold; null for all rows.")
_FOLD_LABEL = Column("fold_label", "text", "The site, group or period that was held out, if any.")
_CANDIDATE = Column("candidate", "int", "The position in the model's grid: see `candidates`.")
_ROW_INDEX = Column("row_index", "int", "The position among the input's data rows.")
_LEVEL = Column("level", "text", "The category, or `(missing)`; null for a number's own values.")
_FEATURE = Column("feature", "text", "The column's name.")
_GROUP = Column("feature", "text", "The column's name, or the group's.")
_INTERVAL = (
    Column("ci_low", "float", "The lower end of the 95% interval."),
    Column("ci_high", "float", "Its upper end."),
    Column("ci_method", "text", "How the interval was made; null where there is none."),
)
_RELATIVE_R2 = (
    Column("relative_r2", "float", "Beside `r2`: 1 - (RMSE / the baseline's RMSE)^2."),
    Column("relative_r2_low", "float", "The lower end of its 95% interval."),
    Column("relative_r2_high", "float", "The upper end."),
)
_COEFFICIENT = (
    Column("feature", "text", "The column's name; null for the intercept."),
    Column(
        "level",
        "text",
        "The category; null for a number. `(missing)` is a category's missing values, "
        "or a number's missing indicator.",
    ),
    Column(
        "reference",
        "text",
        "The category that `level` is compared with. "
        "`(other)` is all those beyond `prep.max_levels`.",
    ),
    Column(
        "class",
        "label",
        "The class whose log odds this is; null for regression. With several classes, "
        "the difference of two is the log odds of one against the other.",
    ),
    Column("value", "float", "The coefficient, in the data's own units."),
    Column("standardized", "float", "The coefficient per standard deviation of the column."),
)
_CONFUSION = (
    Column("truth", "label", "The true class."),
    Column("prediction", "label", "The predicted class."),
    Column("count", "int", "The number of rows, unweighted."),
)


def decision_column(probability_column: str) -> str:
    """The column that holds the same class's decision values."""
    return "decision_" + probability_column.removeprefix("p_")


def _table(meaning: str, *columns: Column, further: str = "") -> Schema:
    return Schema(meaning, (RUN_ID, TARGET, *columns), further)


SCHEMAS = {
    "targets": _table(
        "One row per target: how well it is predicted, and whether that could be chance.",
        Column("n", "int", "The rows that have it."),
        Column("chosen_model", "text", "The model that `predict` uses."),
        Column("model", "text", "Whose scores these are: `auto`, or the only model."),
        Column("metric", "text", "`r2` for numbers and `auc` for classes, which have no units."),
        Column("estimate", "float", "As in `summary`, or else its `pooled`."),
        *_INTERVAL,
        Column("p_value", "float", "`p_baseline` in `summary`; 1 if it did worse than that."),
        Column("q_value", "float", "The false discovery rate over targets (Benjamini-Hochberg)."),
        Column("failure", "text", "Why it is left out of every other table; null if it is not."),
        *_RELATIVE_R2,
    ),
    "summary": _table(
        "One row per model and metric: how well it does on new rows.",
        _MODEL,
        _METRIC,
        Column(
            "estimate",
            "float",
            "The mean over outer folds. Where each fold is one row it is `pooled`, "
            "or null for a metric that ranks rows.",
        ),
        *_INTERVAL,
        Column("pooled", "float", "The score of all held-out predictions taken together."),
        Column(
            "unnested",
            "float",
            "The winner's score in the final search, which is optimistic. Tuning metric only.",
        ),
        Column("unnested_rmse", "float", "Where that is `mse`, the same as a mean of RMSEs."),
        Column("folds", "int", "The number of outer splits."),
        Column("folds_counted", "int", "Those in which the metric is defined."),
        Column(
            "p_baseline",
            "float",
            "Two-sided, against the baseline alone, with no adjustment. Tuning metric only.",
        ),
        Column("development", "float", "In an evaluation, the estimate from development."),
        Column("development_low", "float", "The lower end of its interval."),
        Column("development_high", "float", "The upper end."),
        *_RELATIVE_R2,
        Column(
            "rank_correlation",
            "float",
            "Spearman's, of predictions and targets within test sets. Regression's tuning "
            "metric only.",
        ),
        Column("p_rank_correlation", "float", "Two-sided, against a correlation of 0."),
    ),
    "scores": _table(
        "One row per model, outer split and metric.",
        _MODEL,
        _REPEAT,
        _FOLD,
        _FOLD_LABEL,
        Column("chosen_model", "text", "For `auto`, the model that it chose in this fold."),
        Column("candidate", "int", "The fold's winner; for `auto`, in the chosen model's grid."),
        _METRIC,
        Column("value", "float", "The score on the held-out rows."),
        Column("n_train", "int", "Rows in the training set."),
        Column("n_test", "int", "Rows held out."),
    ),
    "comparisons": _table(
        "One row per pair of models, the baseline included, on the same splits.",
        Column("model_a", "text", "The model that comes first in the plan."),
        Column("model_b", "text", "The other."),
        Column("metric", "text", "The tuning metric."),
        Column("difference", "float", "The score of `model_a` minus that of `model_b`."),
        *_INTERVAL,
        Column("p_value", "float", "Two-sided, with Holm's adjustment over all the pairs."),
        Column("p_unadjusted", "float", "Before that adjustment. It matches the interval."),
        Column("rmse_difference", "float", "Where the metric is `mse`, the difference in RMSE."),
        Column("rmse_low", "float", "The lower end of its 95% interval."),
        Column("rmse_high", "float", "The upper end."),
    ),
    "candidates": _table(
        "One row per model and point of its grid.",
        _MODEL,
        Column("candidate", "int", "The position in the model's grid."),
        Column("params_json", "text", "Its parameters and preprocessing, as a JSON object."),
        Column("final", "bool", "Whether the final model uses it."),
        Column("folds_won", "int", "The number of outer splits that chose it."),
        Column("left_out", "text", "Why it was not tried; null if it was."),
        further="one typed column per parameter, which is text where its values mix types",
    ),
    "trials": _table(
        "One row per candidate and inner split.",
        _MODEL,
        _REPEAT_OR_ALL,
        _FOLD_OR_ALL,
        Column("inner_fold", "int", "The position among this search's splits."),
        _CANDIDATE,
        Column("metric", "text", "The tuning metric."),
        Column("value", "float", "The score on the inner held-out rows."),
        Column("failure", "text", "The error, if the candidate failed here."),
    ),
    "tuning": _table(
        "One row per candidate and search.",
        _MODEL,
        _REPEAT_OR_ALL,
        _FOLD_OR_ALL,
        _CANDIDATE,
        Column(
            "mean",
            "float",
            "The tuning metric over inner splits; null if it ever failed, or left a race.",
        ),
        Column("se", "float", "The standard error of that mean."),
        Column("selected", "bool", "Whether it won this search."),
    ),
    "learning_curve": _table(
        "One row per model, fraction and outer split, with `[learning_curve]`.",
        _MODEL,
        Column("fraction", "float", "The share of the outer training set that was kept."),
        Column("n_train", "int", "The number of rows that were kept."),
        _REPEAT,
        _FOLD,
        Column("value", "float", "The tuning metric, on the whole outer test set."),
    ),
    "permutation_test": _table(
        "One row per model, with `[permutations]`.",
        _MODEL,
        _METRIC,
        Column("observed", "float", "The mean over the outer splits, on the real labels."),
        Column("count", "int", "The number of permutations."),
        Column(
            "p_value",
            "float",
            "(1 + the permutations that scored as well, or failed) / (1 + `count`).",
        ),
        Column("q_value", "float", "The false discovery rate over this model's targets."),
    ),
    "permutation_scores": _table(
        "One row per model and permutation.",
        _MODEL,
        Column("permutation", "int", "Its number."),
        Column("value", "float", "As `observed`; null if the model failed."),
    ),
    "ensemble": _table(
        "One row per ensemble, search and member.",
        _MODEL,
        _REPEAT_OR_ALL,
        _FOLD_OR_ALL,
        Column("member", "text", "The model that the member comes from."),
        Column("candidate", "int", "Its position in that model's grid."),
        Column("weight", "float", "Its weight in the average. Those of one search add up to 1."),
    ),
    "predictions": _table(
        "One row per model, outer split and held-out row.",
        _MODEL,
        _REPEAT,
        _FOLD,
        _FOLD_LABEL,
        _ROW_INDEX,
        Column("truth", "label", "The target."),
        Column("prediction", "label", "The predicted class or number."),
        further="`p_<class>` for each class; `decision_<class>` for a classifier without "
        "probabilities; `lower` and `upper` with `[intervals]`; and the "
        "plan's `id`, `groups`, `time` and `weights` columns under their own names",
    ),
    "confusion": _table(
        "One row per model and pair of classes that occurs, over all held-out predictions.",
        _MODEL,
        *_CONFUSION,
    ),
    "subgroups": _table(
        "One row per model, level of `data.subgroups` and metric, over all held-out predictions.",
        _MODEL,
        Column("column", "text", "The column's name."),
        Column("level", "text", "Its value; `(missing)` for none."),
        Column("n", "int", "The number of different rows."),
        _METRIC,
        Column("estimate", "float", "The score of those rows' predictions taken together."),
        *_INTERVAL,
    ),
    "thresholds": _table(
        "One row per model and outer split, with `[decision]`.",
        _MODEL,
        _REPEAT_OR_ALL,
        _FOLD_OR_ALL,
        Column(
            "threshold",
            "float",
            "The positive class is predicted from this probability up, or for a classifier "
            "without probabilities from this decision value.",
        ),
    ),
    "calibration": _table(
        "One row per model, class and bin of held-out probabilities: up to ten of equal size.",
        _MODEL,
        Column("class", "label", "Of two classes, the positive one alone."),
        Column("predicted", "float", "The mean probability of that class."),
        Column("observed", "float", "The share of the rows that are of it."),
        Column("count", "int", "The number of predictions, unweighted."),
    ),
    "decision_curve": _table(
        "One row per model and threshold from 0.01 to 0.99, for two classes.",
        _MODEL,
        Column("threshold", "float", "The probability from which one would act."),
        Column(
            "net_benefit",
            "float",
            "True positives, less false ones times the threshold's odds, as a share of all rows.",
        ),
        Column("treat_all", "float", "The same for acting on every row. Acting on none gives 0."),
    ),
    "coverage": _table(
        "One row per model with prediction intervals, over all held-out predictions.",
        _MODEL,
        Column("level", "float", "The share of rows that the intervals aim to cover."),
        Column("coverage", "float", "The share that they do cover."),
        Column("mean_width", "float", "Their mean width; null if any is unbounded."),
    ),
    "importance": _table(
        "One row per model and feature or group: what shuffling it costs.",
        _MODEL,
        _GROUP,
        Column("method", "text", "`permutation` of held-out rows, or Breiman's `oob`."),
        Column("metric", "text", "The metric whose loss rises."),
        Column("mean", "float", "The rise in loss, over shuffles and folds."),
        Column(
            "sd",
            "float",
            "The standard deviation over shuffles of the mean over folds. "
            "For `oob`, a fold's standard error over trees.",
        ),
        Column("z", "float", "`mean` / `sd`. It is not a test."),
        *_INTERVAL,
        Column("folds_counted", "int", "The outer splits in which it is defined."),
    ),
    "shuffles": _table(
        "One row per model, outer split, feature or group, and shuffle.",
        _MODEL,
        _REPEAT,
        _FOLD,
        _GROUP,
        Column("shuffle", "int", "The shuffle's number."),
        Column("value", "float", "The rise in loss."),
    ),
    "dependence": _table(
        "One row per model, curve and grid point. `pdp` and `ale` are averaged over folds.",
        _MODEL,
        _FEATURE,
        Column("kind", "text", "`pdp`, `ice` or `ale`."),
        Column("class", "label", "The class whose probability this is; null for regression."),
        Column("row_index", "int", "For `ice`, the held-out row."),
        Column("x", "float", "The feature's value; days since 1970 for a date."),
        Column("x_label", "text", "The category, or the date."),
        Column("feature_2", "text", "A surface's second feature."),
        Column("x_2", "float", "Its value."),
        Column("x_label_2", "text", "Its category or date."),
        Column("value", "float", "The prediction; for `ale`, its centred effect."),
    ),
    "contributions": _table(
        "One row per explained held-out row and feature that it uses, for the chosen model.",
        _MODEL,
        _REPEAT,
        _FOLD,
        _ROW_INDEX,
        Column("class", "label", "The positive class, or of several the predicted one."),
        _FEATURE,
        Column("x", "float", "The feature's value; days since 1970 for a date."),
        Column("x_label", "text", "The category."),
        Column("value", "float", "Its Shapley contribution."),
        Column("base", "float", "With the row's contributions, it adds up to the prediction."),
    ),
    "background": _table(
        "One row per feature of up to 100 training rows, from which `predict --explain` measures.",
        _ROW_INDEX,
        _FEATURE,
        Column("value", "float", "The number, or the category's position in the manifest."),
    ),
    "feature_summary": _table(
        "One row per number, and per level of 1% or more, in the final models' training rows.",
        Column("feature", "text", "The column's name, the target's too."),
        _LEVEL,
        Column("mean", "float", "The number's mean, or the level's share."),
        Column("sd", "float", "The standard deviation."),
        Column("kurtosis", "float", "A number's, which is 3 for a normal distribution."),
        Column("n", "float", "The rows behind them, counting a group as one."),
    ),
    "shift": _table(
        "In an evaluation, one row per row of `feature_summary`: how the new table differs.",
        Column("feature", "text", "The column's name, the target's too."),
        _LEVEL,
        Column("development", "float", "The mean or the share in the training rows."),
        Column("new", "float", "The same in the new table."),
        Column(
            "standardized_difference", "float", "Their difference, in pooled standard deviations."
        ),
        Column("sd_ratio", "float", "For a number, the new standard deviation over the old."),
        Column(
            "moved",
            "bool",
            "Whether either is [large, and beyond chance](statistics.md#a-second-cohort).",
        ),
    ),
    "coefficients": _table(
        "One row per lasso model, fit and coefficient that is not zero.",
        _MODEL,
        _REPEAT_OR_ALL,
        _FOLD_OR_ALL,
        *_COEFFICIENT,
    ),
    "paths": _table(
        "One row per lasso model, penalty and coefficient that is not zero, on all rows.",
        _MODEL,
        Column(
            "penalty", "float", "As in the plan: see [the conversions](methods.md#the-penalty)."
        ),
        Column("mixture", "float", "1 is the lasso, 0 ridge."),
        Column("final", "bool", "Whether the final model has this penalty and mixture."),
        *_COEFFICIENT,
    ),
    "selection": _table(
        "One row per model, selecting step and feature that it ever kept.",
        _MODEL,
        Column("step", "text", "`top` for `prep.top`; `penalty` for a coefficient not zero."),
        _FEATURE,
        Column("count", "int", "The number of outer splits that kept it."),
        Column("frequency", "float", "That number as a share of all outer splits."),
        Column("final", "bool", "Whether the final model keeps it."),
    ),
    "tree_strength": _table(
        "One row per forest and candidate: how good its trees are, and how alike.",
        _MODEL,
        _CANDIDATE,
        Column("strength", "float", "Breiman's mean out-of-bag margin; classes only."),
        Column("correlation", "float", "Between the trees' margins, or their residuals."),
        Column("tree_rmse", "float", "The median tree's error; regression only."),
    ),
    "oob_curve": _table(
        "One row per final forest and number of trees.",
        _MODEL,
        Column("trees", "int", "The number of trees."),
        Column("value", "float", "The out-of-bag error rate or mean squared error."),
    ),
    "oob_confusion": _table(
        "One row per final forest and pair of classes, out of bag.", _MODEL, *_CONFUSION
    ),
    "oob_importance": _table(
        'One row per final forest and feature, with `importance.method = "oob"`.',
        _MODEL,
        _FEATURE,
        Column("raw", "float", "The mean over trees of the rise in out-of-bag error."),
        Column("se", "float", "Its standard error over trees."),
        Column("scaled", "float", "`raw` / `se`."),
    ),
    "tree_projection": _table(
        "One row per tree of a final forest. Trees that predict alike lie close together.",
        _MODEL,
        Column("tree", "int", "The tree's number."),
        Column("x", "float", "The first axis of the multidimensional scaling."),
        Column("y", "float", "The second."),
        Column("value", "float", "The tree's own error."),
    ),
    "tasks": _table(
        "One row per task. This table alone differs between runs of one plan.",
        _MODEL,
        Column("kind", "text", "`score` tunes, `assess` tests a winner, `finalize` fits all rows."),
        Column("key", "text", "The content key under which its result is stored."),
        Column("n_train", "int", "Rows in the training set."),
        Column("candidates", "int", "Candidates that share the fit."),
        Column("seconds", "float", "The time that it took when it was computed."),
        Column("memory_bytes", "int", "The peak memory, so far, of the process that ran it."),
        Column("model_bytes", "int", "The size of the saved model, for `finalize`; else 0."),
        Column("reused", "bool", "Whether an earlier run had computed it."),
    ),
}
