"""Python's many kinds of table, record, label and weight."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from redraft.compiled import Array
from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.features.rows import Rows
from redraft.features.values import plain

BARE = "x"  # the field that holds a value given without a name
MOST_COPIES = 10**7  # that the weights of one call may ask for, since each takes time and memory
_PANDAS_ONLY = "IntervalDtype", "PeriodDtype"


def as_record(x: Any) -> Mapping[Any, Any]:
    """A dictionary as it is, a vector with fields named by position, or a bare value."""
    if isinstance(x, (float, int, str)):
        return {BARE: x}
    if isinstance(x, Mapping):
        return x
    if hasattr(x, "to_dict"):
        return dict(
            zip(x.index, x.to_numpy(), strict=True)
            if getattr(x, "dtype", None) == np.float32
            else x.to_dict()
        )
    if hasattr(x, "_asdict"):  # as `itertuples` gives
        return dict(x._asdict())
    return dict(enumerate(x)) if isinstance(x, list | tuple | np.ndarray) else {BARE: x}


def as_table(data: Any) -> Any:
    """A pyarrow table of `data`, or None if it is not laid out in columns."""
    if isinstance(data, list | tuple) or not hasattr(data, "shape"):
        return None
    import pyarrow as pa

    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data)
    if len(data.shape) not in (1, 2):
        raise RedraftError(f"A table has one or two dimensions, not {len(data.shape)}.")
    if len(data.shape) == 1:
        columns = {BARE: data}
    elif isinstance(data, np.ndarray):
        columns = {str(number): column for number, column in enumerate(data.T)}
    else:
        columns = {str(name): data[name] for name in data.columns}
    try:
        return (
            pa.table({name: pa.array(_plain_column(column)) for name, column in columns.items()})
            if columns
            else None
        )
    except pa.ArrowException:  # a column of mixed types
        return None


def _plain_column(column: Any) -> Any:
    """With text for the intervals of `pd.cut` and for periods, which Arrow would take apart."""
    kind = getattr(column, "dtype", None)
    kind = kind.categories.dtype if hasattr(kind, "categories") else kind  # type: ignore[union-attr]
    if type(kind).__name__ not in _PANDAS_ONLY:
        return column
    return column.map(plain, na_action="ignore")


def as_labels(y: Any) -> Any:
    """A column of labels, which may have come as a table of one column."""
    if len(getattr(y, "shape", ())) == 2:
        if y.shape[1] != 1:
            raise RedraftError("Labels are one column or list.")
        y = y.iloc[:, 0] if hasattr(y, "iloc") else y[:, 0] if isinstance(y, np.ndarray) else y.column(0)
    return _plain_column(y)


def as_label(label: Any) -> Any:
    """A Boolean, a number, text or None."""
    if type(label) in (bool, int, float, str):
        return label
    with suppress(TypeError):
        value = label.item() if isinstance(label, np.integer) else plain(label)
        if value is None or isinstance(value, bool | int | float | str):
            return value
    raise RedraftError(f"A label is a Boolean, a number or text, not a {type(label).__name__}.")


def with_names(data: Any, names: Sequence[str]) -> Any:
    """An array, or a list of vectors, with these names for its columns. Anything else is left as it is."""
    if isinstance(data, np.ndarray) and data.ndim == 2:
        _check_width(data.shape[1], names)
        if (table := as_table(data)) is not None:
            return table.rename_columns(list(names))
    elif not (isinstance(data, list | tuple) and any(map(is_vector, data[:1]))):
        return data
    return [with_keys(vector, names) for vector in data]


def is_vector(x: Any) -> bool:
    return type(x) in (list, tuple) or (isinstance(x, np.ndarray) and x.ndim == 1)


def with_keys(vector: Any, names: Sequence[str]) -> dict[str, Any]:
    _check_width(len(vector), names)
    return dict(zip(names, vector, strict=True))


def _check_width(width: int, names: Sequence[str]) -> None:
    if width != len(names):
        raise RedraftError(
            f"The model learned {len(names)} named columns, and this has {width} with no names."
        )


def copies(weights: Any, size: int, start: int) -> Array:
    """How often each record is learned: as often as its weight, with fractions rounded at random."""
    try:
        weights = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        raise RedraftError("A weight is a number.") from None
    if weights.shape != (size,):
        raise RedraftError(f"There are {size} records, but the weights have the shape {weights.shape}.")
    if not (weights >= 0).all() or weights.sum() > max(MOST_COPIES, 10 * size):
        raise RedraftError(
            f"Weights count records, so none is negative, and their sum is at most {MOST_COPIES:,}."
        )
    if size > 1 and 0 < weights.max() < 1:
        raise RedraftError("Weights count records, and all these are below 1. Divide them by their mean.")
    return np.array(weights + np.random.default_rng(start).random(size), np.int64)


def as_rows(data: Any) -> Rows:
    """Rows from a pandas or pyarrow table, a NumPy array, or any iterable of what `as_record` takes."""
    if isinstance(data, Rows):
        return data
    if isinstance(data, Mapping | str):
        raise RedraftError("Expected a table or a list of records, but got one record.")
    if (table := as_table(data)) is not None:
        from redraft.features.tables import from_table

        return from_table(table)
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        data = data.astype(object).where(data.notna(), None).to_dict("records")
    return from_records([x if type(x) is dict else as_record(x) for x in data])


def length(X: Any, y: Any = None) -> int:
    """The number of records, which must be that of the labels."""
    size = X.size if isinstance(X, Rows) else X.shape[0] if hasattr(X, "shape") else len(X)
    if y is not None and len(y) != size:
        raise RedraftError(f"There are {size} records but {len(y)} labels.")
    return int(size)


def select(data: Any, at: slice | Array) -> Any:
    """Some records of any table, list or column, in the same form."""
    if data is None:
        return None
    if isinstance(data, Rows):
        return cut(data, at.start, at.stop) if isinstance(at, slice) else data.take(at)
    if hasattr(data, "iloc"):
        return data.iloc[at]
    if isinstance(data, list | tuple | range):
        return data[at] if isinstance(at, slice) else [data[i] for i in at]
    return (
        data.take(at)
        if type(data).__module__.startswith("pyarrow") and not isinstance(at, slice)
        else data[at]
    )


def cut(rows: Rows, first: int, end: int) -> Rows:
    start, cells, *symbols = rows
    return Rows(start[first : end + 1] - start[first], cells[start[first] : start[end]], *symbols)
