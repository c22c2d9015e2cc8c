"""tenfold's learners, and whole sweeps, as scikit-learn estimators."""
