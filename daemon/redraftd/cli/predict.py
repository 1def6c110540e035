"""`redraft predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from redraftd.cli.files import FileOptions, Names, written
from redraftd.cli.learning import Reader, Training
from redraftd.cli.terminal import compile_notice, progress

if TYPE_CHECKING:
    from redraft.algebra.monoid import Monoid
    from redraft.features.rows import Rows


def predict(
    model: Path,
    file: Path,
    /,
    *,
    out: Path | None = None,
    label: str | None = None,
    exclude: Names = (),
    reading: FileOptions = FileOptions(),  # noqa: B008 - frozen
) -> None:
    """Score a file with a saved model, and print one line of JSON for each record.

    Args:
        model: What `redraft train` or `redraft merge` saved.
        file: CSV, JSON Lines or Parquet.
        out: A file to write instead.
        label: The column of labels to ignore, if it is not called "label".
        exclude: Other columns to ignore.
    """
    from redraft.algebra.monoid import Monoid

    output = written(out, file, model) if out else nullcontext(sys.stdout.buffer)
    with compile_notice(), output as lines, progress("Predicting") as advance:
        loaded, records = Monoid.load(model), 0
        for rows, _, done in Reader(
            reading.open(file), Training(label=label, exclude=exclude), False
        ).chunks():
            columns = _answers(loaded, rows)
            line = msgspec.defstruct("Line", list(columns), gc=False)
            lines.write(msgspec.json.Encoder().encode_lines(list(map(line, *columns.values()))))
            records += rows.size
            advance(done, records)


def _answers(model: "Monoid", rows: "Rows") -> dict[str, list[Any]]:
    from redraft.algebra.classifier import Classifier, likeliest
    from redraft.algebra.pool import plain

    if not isinstance(model, Classifier):
        return {model.publishes or "answer": plain(model.answer(rows))}
    shares = model.probabilities(rows)
    columns = {"prediction": model.named(likeliest(shares)).tolist()}
    if not set(model.classes) <= {False, True}:
        names = list(map(str, model.classes))
        return columns | {"probabilities": [dict(zip(names, row, strict=True)) for row in shares.tolist()]}
    positive = [bool(label) for label in model.classes]
    return columns | {"probability": shares[:, positive].sum(axis=1).tolist()}
