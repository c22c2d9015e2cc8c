"""An estimator whose fits a test can count, hold up and spoil, through the folder GATED_FOLDER."""

import hashlib
import os
import re
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge


class Gated(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0, fault="none", cap=None):
        self.alpha, self.fault, self.cap = alpha, fault, cap

    def fit(self, x, y):
        folder = Path(os.environ["GATED_FOLDER"])
        fit = hashlib.sha256(x.tobytes() + repr(self).encode()).hexdigest()
        with (folder / "fits").open("a") as ledger:
            ledger.write(f"{fit} {os.getpid()} {os.getppid()} {socket.gethostname()}\n")
        if self.fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if (allowed := next(folder.glob("allow-*"), None)) and _count(folder) > int(
            allowed.name[6:]
        ):
            (folder / f"held-{os.getpid()}-{socket.gethostname()}").touch()
            while allowed.exists():
                time.sleep(0.02)
        if self.fault == "sleep":
            time.sleep(600)
        if self.fault == "spin":
            re.match("(a+)+b", "a" * 60)  # It never lets another thread run.
        if self.fault == "raise":
            raise ValueError("this candidate is broken")
        if self.fault == "memory":
            raise MemoryError
        if self.fault == "print":
            print("\x1b]0;printed\x07", file=sys.stderr)
        self.ridge_ = Ridge(self.alpha).fit(x, y)
        return self

    def predict(self, x):
        predicted = self.ridge_.predict(x)
        return predicted if self.cap is None else np.fmin(predicted, self.cap) + np.isnan(self.cap)


def _count(folder):
    return len((folder / "fits").read_text().splitlines())
