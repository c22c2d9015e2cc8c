"""A report as programs get it: its tables, its models, and its summary in a notebook."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from tenfold.report.reader import ReportReader


class Report(ReportReader):
    """What needs the learners or the page is imported on first use, so that opening is quick."""

    _temporary_directory: object = None
    """Owns the directory of a report that was given no `out`, for as long as the report lives."""

    def _repr_html_(self) -> str:
        from tenfold.report.page.overview import notebook_summary

        return notebook_summary(self)

    def predict(
        self,
        data: Any,
        model: str | None = None,
        allowed_packages: Sequence[str] = (),
        *,
        force: bool = False,
        explain: bool = False,
    ) -> pa.Table:
        """Applies a final model, by default the one that auto chose, to a file or a data frame.

        Warns of unseen labels, new missing values and values far out of range. Where they make up
        most of a column that the model uses, raises InputError, unless `force` is set.
        `explain` adds each feature's Shapley contribution. With many targets, each column's name
        ends in its target's.
        """
        from tenfold.report.predict import predict_batches

        return pa.concat_tables(
            predict_batches(self, data, model, allowed_packages, force, explain)
        )

    def predict_to(
        self,
        data: Any,
        out: str | os.PathLike[str],
        model: str | None = None,
        allowed_packages: Sequence[str] = (),
        *,
        force: bool = False,
        explain: bool = False,
    ) -> int:
        """Streams the predictions to a Parquet or CSV file, and returns the number of rows."""
        from tenfold.report.output_files import TABLE_SUFFIXES, check_output, write_batches
        from tenfold.report.predict import predict_batches

        check_output(self, data, str(out), TABLE_SUFFIXES)
        return write_batches(
            predict_batches(self, data, model, allowed_packages, force, explain), str(out)
        )

    def write_page(self, path: str | os.PathLike[str]) -> None:
        """Draws its page again, as one of many targets has none in the folder."""
        from tenfold.report.output_files import check_output, whole_file
        from tenfold.report.page.document import render_page

        check_output(self, None, os.fspath(path), (".html",))
        with whole_file(os.fspath(path)) as partial:
            partial.write_bytes(render_page(self))

    def model(self, name: str | None = None, allowed_packages: Sequence[str] = ()) -> Any:
        """A final model as a fitted scikit-learn estimator, which takes the original columns."""
        from tenfold.report.estimator import final_estimator

        return final_estimator(self, name, allowed_packages)

    def export(
        self,
        path: str | os.PathLike[str],
        model: str | None = None,
        allowed_packages: Sequence[str] = (),
        *,
        include_training_rows: bool = False,
    ) -> list[str]:
        """Writes a final model as ONNX. Returns the ways in which it differs from `predict`.

        A model that stores training rows raises InputError, unless `include_training_rows` is set.
        """
        from tenfold.report.export import export_model

        return export_model(self, os.fspath(path), model, allowed_packages, include_training_rows)

    def evaluate(
        self,
        data: Any,
        out: str | os.PathLike[str] | None = None,
        model: str | None = None,
        allowed_packages: Sequence[str] = (),
        *,
        labels: str | os.PathLike[str] | None = None,
        force: bool = False,
    ) -> Report:
        """Scores the final models, unchanged, on a second table that has the target.

        Without `out`, the new report goes to a temporary directory, which is removed with the
        returned object. `labels` is a file with the target.
        """
        from tenfold.report.evaluation import evaluate

        labels_path = None if labels is None else os.fspath(labels)
        return create_report(
            out,
            lambda path: evaluate(self, data, labels_path, path, model, allowed_packages, force),
        )


def create_report(
    out: str | os.PathLike[str] | None,
    write: Callable[[str], object],
    trusted: Sequence[str] = (),
) -> Report:
    """Call `write` with `out`, or with a temporary directory, and open the report there."""
    from tenfold.report.temporary import TemporaryReportDirectory

    if out is not None:
        write(os.fspath(out))
        return Report(out, trusted=trusted)
    directory = TemporaryReportDirectory()
    write(directory.path)
    report = Report(directory.path, trusted=trusted)
    report._temporary_directory = directory
    return report
