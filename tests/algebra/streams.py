"""Simulated records."""

import numpy as np
import pandas as pd


def numbers(size, fields=4, classes=3, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=size)
    X = random.normal(size=(size, fields)) * (1 + 0.3 * y[:, None]) + 0.7 * y[:, None]
    return X + 0.5 * X[:, :1], y


def mixed(size, seed=0, missing=0.1):
    random = np.random.default_rng(seed)
    X, y = numbers(size, 2, seed=seed)
    X[random.random(X.shape) < missing] = np.nan
    colours = np.array(["red", "green", "blue", "grey", "pink"])[y + random.integers(3, size=size)]
    table = {"a": X[:, 0], "b": X[:, 1], "colour": colours, "flag": random.random(size) < 0.2 + 0.3 * y}
    return pd.DataFrame(table), np.array(["low", "middle", "high"])[y]
