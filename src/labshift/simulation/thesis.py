"""What the thesis study adds to an ordinary one: a fitted network, and its own small protocol."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import clone

from labshift.core.arrays import Floats
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.estimators.batch import fit_linear_batch
from labshift.populations.labs import draw_lab, draw_patients, reference_lab
from labshift.simulation.factorial import Chunk, Task
from labshift.simulation.replicate import training_sets
from labshift.simulation.study import Study

SHIFTS = ("shared", "by_class")
AVERAGED_RUNS = 10
PICTURED_MU = 1.0
ROUNDING = 0.0005

_LABS, _PATIENTS = 5, 200
_FEWEST_RUNS, _MOST_RUNS, _RUNS_A_TASK = 200, 10_000, 200
_RESAMPLES = 10_000


def network_weights(study: Study, seed: int) -> pd.DataFrame:
    """The network of the first replication at μ = 1, as a list of connections."""
    means = [study.scenarios[group.positions[0]].mu for group in study.groups]
    markers, outcome, seeds = training_sets(
        Task.of(study, seed, Chunk(means.index(PICTURED_MU), 0, 1))
    )
    network = clone(study.recipes[1].estimator).set_params(random_state=int(seeds[0]))
    network.fit(markers[0], outcome[0])
    rows = [(f"x{j + 1}", "hidden", weight) for j, weight in enumerate(network.coefs_[0][:, 0])]
    rows += [
        ("bias", "hidden", network.intercepts_[0][0]),
        ("hidden", "output", network.coefs_[1][0, 0]),
        ("bias", "output", network.intercepts_[1][0]),
    ]
    return pd.DataFrame(rows, columns=["source", "target", "weight"])


def small_protocol(study: Study, seed: int, replications: int, workers: Workers) -> pd.DataFrame:
    """Where a run with sampled validation sets lands, for each kind of shift.

    `protocol` is `described` (one run without shift, and the mean of 10 with it) or `single`.
    `value` is this seed's run, and `lower` and `upper` bound the central 95% of `runs` runs.
    """
    runs = min(max(replications, _FEWEST_RUNS), _MOST_RUNS)
    tasks = [
        Task.of(study, seed, Chunk(group, start, min(start + _RUNS_A_TASK, runs)))
        for group in range(len(study.groups))
        for start in range(0, runs, _RUNS_A_TASK)
    ]
    parts = workers.map(_sampled_runs, tasks, "The thesis's own protocol")
    by_group = np.concatenate(parts).reshape(len(study.groups), runs, *parts[0].shape[1:])
    tens = stream(seed, "protocol").integers(runs, size=(_RESAMPLES, AVERAGED_RUNS))
    rows = []
    for group, accuracies in zip(study.groups, by_group, strict=True):
        for shift, place, model in product(*map(range, accuracies.shape[1:])):
            scenario = study.scenarios[group.positions[place]]
            single = accuracies[:, shift, place, model]
            landing = {"single": (single[0], single), "described": (single[0], single)}
            if scenario.tau2:
                landing["described"] = single[:AVERAGED_RUNS].mean(), single[tens].mean(axis=1)
            cell = (scenario.mu, scenario.tau2, study.recipes[model].name, SHIFTS[shift])
            rows += [
                (*cell, protocol, value, *np.quantile(values, [0.025, 0.975]), runs)
                for protocol, (value, values) in landing.items()
            ]
    columns = ["mu", "tau2", "model", "shift", "protocol", "value", "lower", "upper", "runs"]
    return pd.DataFrame(rows, columns=columns)


def _sampled_runs(task: Task) -> Floats:
    """Accuracy on 5 labs of 100 patients a class, shaped (run, shift, τ², model)."""
    data = training_sets(task)
    rules = [fit_linear_batch(recipe.estimator, *data) for recipe in task.recipes]
    weights = np.stack([rule.weights for rule in rules], axis=-1)
    intercepts = np.stack([rule.intercepts for rule in rules], axis=-1)
    # Offsets add, so one set of patients and of unit offsets serves every τ² and both shifts.
    unit = replace(task.scenarios[0], tau2=1, shift="by_class")
    taus = np.sqrt([scenario.tau2 for scenario in task.scenarios])[:, None, None]
    lab = np.arange(_LABS * _PATIENTS) // _PATIENTS
    runs = []
    for weight, intercept, (rng, _) in zip(
        weights, intercepts, task.streams("protocol"), strict=True
    ):
        offsets = draw_lab(unit, rng, _LABS).offset @ weight
        patients = draw_patients(unit, reference_lab(unit), len(lab), rng)
        moves = np.stack([offsets[lab, 0].T, offsets[lab, patients.events.event].T])[:, None]
        called = (patients.markers @ weight + intercept).T + taus * moves > 0
        runs.append((called == (patients.events.event == 1)).mean(axis=-1))
    return np.array(runs)


def beside_printed(protocol: pd.DataFrame, printed: pd.DataFrame) -> pd.DataFrame:
    """Add the printed value, and whether it is in the range, allowing for its rounding."""
    frame = protocol.merge(printed.drop(columns="table"), on=["mu", "tau2", "model"])
    inside = frame["printed"].between(frame["lower"] - ROUNDING, frame["upper"] + ROUNDING)
    return frame.assign(inside=inside)
