"""Small simulated studies, whose honest markers are named g_0, g_1 and so on."""

import numpy as np
import pandas as pd

TIMED = {"outcome": "d", "time": "t", "horizon": 3}


def panel(values, **columns):
    names = [f"g_{j}" for j in range(values.shape[1])]
    return pd.DataFrame(values, columns=names).assign(**columns)


def followed(size=400, width=4, effect=0.6, rate=0.15, seed=0):
    """Times `t` and statuses `d` that depend on g_0, and the generator for further columns."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(size, width)).round(3)
    event = rng.exponential(1 / (rate * np.exp(effect * values[:, 0])))
    leaving = rng.uniform(2, 10, size)
    time = np.minimum(event, leaving).round(3) + 0.001
    return panel(values, t=time, d=(event <= leaving).astype(int)), rng


def noise(size, width=6, seed=2):
    rng = np.random.default_rng(seed)
    return panel(rng.normal(size=(size, width)).round(3), y=rng.integers(0, 2, size)), rng


def honest(table):
    return tuple(name for name in table if name.startswith("g_"))
