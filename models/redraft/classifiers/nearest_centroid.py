"""The class whose mean is nearest. HLearn calls this model a perceptron.

A text counts as its one-hot code, so a class's mean for a text field is the share of each text.
A missing value adds nothing to any distance.
"""

import numpy as np

from redraft.algebra.floats import Floats
from redraft.classifiers._linear import (
    LARGEST,
    MEAN,
    PARENT,
    SCALE,
    Linear,
    LinearOptions,
    N,
    number_of,
    observe,
)
from redraft.classifiers._online import softmax
from redraft.compiled import Array, kernel
from redraft.features.rows import Rows

COUNT, CENTRE = range(2)  # for a text field, CENTRE is the sum of its texts' squared counts


class NearestCentroid(Linear):
    """The class whose mean is nearest.

    >>> model = NearestCentroid().learn_many([{"x": 1}, {"x": 3}, {"x": 10}], ["low", "low", "high"])
    >>> model.predict_one({"x": 5})
    'low'
    """

    kind = "nearest-centroid"
    columns = 2
    Options = LinearOptions

    def _steps(self, rows: Rows, place: Array, label: Array, learn: Array, shares: Array) -> None:
        summary = self.summary
        state = summary.links, summary.moments, summary.table
        _steps(rows.start, rows.cells, place, label, learn, *state, self.options.scale, shares)

    def _best(self, columns: Floats, features: Array, bias: Array) -> Array:
        moments, table = self.summary.moments[features], self.summary.table[features]
        mean, scale = (
            moments[:, [MEAN]],
            moments[:, [SCALE]] if self.options.scale else np.ones((len(table), 1)),
        )
        centres = np.where(table[..., COUNT], (table[..., CENTRE] - mean) * scale, 0)
        scales = np.hstack((mean, scale, mean * np.nan))
        return columns.best(self.summary.keys[features], scales, LARGEST, centres, bias, near=True)

    def _combine(self, theirs: Array) -> None:
        ours, parent = self.summary.table, self.summary.links[:, PARENT]
        ours[..., COUNT] += theirs[..., COUNT]
        share = theirs[..., COUNT] / np.maximum(ours[..., COUNT], 1)
        ours[..., CENTRE] += (theirs[..., CENTRE] - ours[..., CENTRE]) * share
        texts = np.flatnonzero(parent)
        ours[parent[texts], :, CENTRE] = 0
        np.add.at(ours[..., CENTRE], parent[texts], ours[texts, :, COUNT] ** 2)


@kernel
def _steps(
    start: Array,
    cells: Array,
    place: Array,
    label: Array,
    learn: Array,
    links: Array,
    moments: Array,
    table: Array,
    scale: bool,
    shares: Array,
) -> None:
    for row in range(len(start) - 1):
        for c in range(table.shape[1] if len(shares) else 0):
            distance = 0.0
            for at in range(start[row], start[row + 1]):
                feature = place[at]
                if cells[at].text >= 0:
                    field = links[feature, PARENT] if links[feature, PARENT] else np.int64(feature)
                    if field and table[field, c, COUNT]:
                        n, equal = table[field, c, COUNT], table[feature, c, COUNT] * (feature != field)
                        distance += (table[field, c, CENTRE] / n - 2 * equal) / n  # less the 1 that all have
                elif feature and moments[feature, N]:
                    centre = table[feature, c, CENTRE] if table[feature, c, COUNT] else moments[feature, MEAN]
                    step = (number_of(cells[at]) - centre) * (moments[feature, SCALE] if scale else 1.0)
                    distance += min(step * step, LARGEST * LARGEST)
            shares[row, c] = -distance if table[0, c, COUNT] else -np.inf
        if len(shares):
            softmax(shares[row], 0.5)
        if not (len(learn) and learn[row]):
            continue
        c = label[row]
        table[0, c, COUNT] += 1
        for at in range(start[row], start[row + 1]):
            feature = place[at]
            if not feature:
                continue
            table[feature, c, COUNT] += 1
            if cells[at].text < 0:
                x = number_of(cells[at])
                table[feature, c, CENTRE] += (x - table[feature, c, CENTRE]) / table[feature, c, COUNT]
                observe(moments, feature, x)
            elif links[feature, PARENT]:
                field = links[feature, PARENT]
                moments[feature, N] += 1
                table[field, c, COUNT] += 1
                table[field, c, CENTRE] += 2 * table[feature, c, COUNT] - 1
