"""AutoGluon on one core: FOLDER TARGET SECONDS, with train.parquet and test.parquet in the folder.

It writes predicted.parquet, and prints the CPU time of its fit.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

folder, target, seconds = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])
train, test = (pd.read_parquet(folder / f"{half}.parquet") for half in ("train", "test"))
classes = not pd.api.types.is_numeric_dtype(train[target])
predictor = TabularPredictor(
    target,
    problem_type=None if classes else "regression",
    eval_metric="log_loss" if classes else "rmse",
    path=folder / "autogluon",
    verbosity=0,
)
start = time.process_time()
predictor.fit(
    train,
    presets="best_quality",
    time_limit=seconds,
    num_cpus=1,
    num_stack_levels=0,
    dynamic_stacking=False,
    excluded_model_types=["NN_TORCH", "FASTAI"],
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
)
spent = time.process_time() - start
predicted = predictor.predict_proba(test) if classes else predictor.predict(test).to_frame()
predicted.to_parquet(folder / "predicted.parquet")
print(spent)
