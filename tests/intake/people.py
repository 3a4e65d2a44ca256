"""Simulated tables with several rows a patient, and with columns that only look like IDs."""

import numpy as np
import pandas as pd


def visits(seed=0, patients=60, each=3, alike=0.6, sites=3, markers=10, steady=True):
    """Noise, with a true patient number in `who`. `alike` is the correlation within a patient."""
    rng = np.random.default_rng(seed)
    who = np.arange(patients).repeat(each)
    site = who % sites
    values = (
        np.sqrt(alike) * rng.normal(size=(patients, markers))[who]
        + np.sqrt(1 - alike) * rng.normal(size=(len(who), markers))
        + rng.normal(size=(sites, markers))[site]
    )
    disease = rng.integers(2, size=patients)[who] if steady else rng.integers(2, size=len(who))
    table = pd.DataFrame(values.round(3)).add_prefix("x")
    return table.assign(disease=disease, lab=[f"lab{code}" for code in site], who=who)


def lookalikes(seed=0, size=300):
    """One row a patient, beside an age, a ward, plates, a count and a diagnosis that all matter."""
    rng = np.random.default_rng(seed)
    site, age = rng.integers(3, size=size), rng.integers(20, 90, size)
    ward, plate, kind = (
        rng.integers(15, size=size),
        np.arange(size) // 12,
        rng.integers(12, size=size),
    )
    risk = (age - 55) / 10 + 0.7 * rng.normal(size=15)[ward] + rng.normal(size=12)[kind]
    values = rng.normal(size=(size, 8)) + (age[:, None] - 55) / 15
    for group in site, ward, plate:
        values += rng.normal(size=(group.max() + 1, 8))[group]
    return (
        pd.DataFrame(values.round(1))
        .add_prefix("x")
        .assign(
            disease=(rng.logistic(size=size) < risk).astype(int),
            lab=[f"lab{code}" for code in site],
            age=age,
            born=2020 - age,
            ward=1000 + 37 * ward,
            plate=[f"B{code}" for code in plate],
            reads=rng.poisson(np.exp(3 + values[:, 0] / 3)),
            diagnosis=[f"type {chr(97 + code)}" for code in kind],
        )
    )


def replicates(seed=0, patients=60, each=3, markers=200, noise=0.3, spoil=None):
    """Noise measured several times, in any order, and each row's true patient.

    `spoil` names what else tells a patient's replicates apart.
    """
    rng = np.random.default_rng(seed)
    who = np.arange(patients).repeat(each)
    turn = pd.Series(who).groupby(who).cumcount().to_numpy()
    values = rng.normal(size=(patients, markers))[who] + rng.normal(0, noise, (len(who), markers))
    shifts = rng.normal(0, 2, (turn.max() + 1, markers))[turn]
    dilution = rng.normal(0, 1, (len(who), 1))
    values = {
        None: lambda: values,
        "dilution": lambda: np.exp(values + dilution),
        "plate": lambda: values + shifts,
        "site": lambda: np.exp(values + shifts),
        "gaps": lambda: np.where(rng.random(values.shape) < 0.3, np.nan, values),
        "counts": lambda: rng.poisson(np.exp(values + dilution / 2 + rng.normal(1, 1.5, markers))),
    }[spoil]()
    site = turn if spoil == "site" else who % 2
    table = pd.DataFrame(values).add_prefix("x")
    roles = {"disease": rng.permutation(patients)[who] % 2, "lab": [f"lab{k}" for k in site]}
    order = rng.permutation(len(who))
    return table.join(pd.DataFrame(roles)).iloc[order].reset_index(drop=True), who[order]


def pairs_kept(group, who):
    """The share of the pairs of one patient's rows that are in one group."""
    if group is None:
        return 0.0
    pairs = np.triu(who == who[:, None], 1)
    return (group == group[:, None])[pairs].mean()
