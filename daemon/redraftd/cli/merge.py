"""`redraft merge`."""

from pathlib import Path

from redraft.errors import RedraftError
from redraftd.cli.files import written
from redraftd.cli.learning import announce, note_limits
from redraftd.cli.terminal import compile_notice, note


def merge(*models: Path, out: Path) -> None:
    """Merge saved models into the one that training on all their records would give.

    Args:
        models: Models of one kind with the same options, in the order of their records.
        out: Where to save the result.
    """
    from redraft.algebra.monoid import Monoid

    if not models:
        raise RedraftError("Name the models to merge.")
    with compile_notice():
        merged = Monoid.load(models[0])
        for path in models[1:]:
            model = Monoid.load(path)
            try:
                merged += model
            except RedraftError as error:
                raise RedraftError(f"{models[0]} and {path}: {error}") from None
    with written(out) as saved:
        saved.write(merged.to_bytes())
    if {bool, str} <= set(map(type, merged.classes)):
        note('Some labels were read as true and false, and others as text, so "yes" may now be two classes.')
    note_limits(merged.kind, merged.describe())
    announce(merged, out)
