"""Simulated records for the tests of this folder."""

import numpy as np


def floats(size, fields=4, classes=3, seed=0):
    """A matrix of unequal magnitudes, and noisy labels that depend on its first three columns."""
    chance = np.random.default_rng(seed)
    z = chance.normal(size=(size, fields))
    score = z[:, 0] + z[:, 1] * (z[:, 2] > 0) + chance.normal(size=size) / 3
    return z * 10.0 ** (np.arange(fields) % 4), np.digitize(score, np.linspace(-2, 2, classes + 1)[1:-1])


def raw(size, seed=0):
    """Records as they come: ids, gaps, a late field, values near 1e9, and a field of mixed types."""
    chance = np.random.default_rng(seed)
    records, labels = [], []
    for number in range(size):
        label = bool(chance.random() < 0.5)
        record = {
            "id": f"{seed}-{number}",
            "clock": 1e9 + chance.normal(3.0 * label),
            "noise": 1e6 * chance.normal(),
            "colour": str(chance.choice(["red", "blue"], p=[0.8, 0.2] if label else [0.2, 0.8])),
            "flag": bool(chance.random() < 0.5),
            "mixed": "n/a" if chance.random() < 0.2 else chance.random(),
        }
        if number > size // 3:
            record["late"] = chance.normal(label) / 1000
        records.append({name: value for name, value in record.items() if chance.random() > 0.03})
        labels.append(label)
    return records, labels
