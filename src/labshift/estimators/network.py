"""A feed-forward network of logistic units."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.errors import InputError, unknown
from labshift.core.options.settings import YES_OR_NO
from labshift.estimators.base import (
    BinaryClassifier,
    check_folds,
    inner_splits,
    number,
    numbers,
    row_weights,
)
from labshift.estimators.folds import seed_of
from labshift.estimators.network_training import (
    Inputs,
    Method,
    Shape,
    entry_orders,
    forward,
    kernel_rows,
    layers_of,
    prepare,
    random_start,
    train,
    weight_count,
)
from labshift.stats.logistic import softplus

NEURALNET: dict[str, Any] = {
    "hidden": (1,),
    "decay": 0.0,
    "output": "linear",
    "loss": "squared",
    "standardise": False,
    "solver": "rprop",
}
_CHOICES = {
    "output": ("logistic", "linear"),
    "loss": ("cross_entropy", "squared"),
    "solver": ("lbfgs", "rprop"),
}
_TOL = {"lbfgs": 1e-6, "rprop": 0.01}
_MAX_STEPS = {"lbfgs": 2000, "rprop": 100_000}
_SIZES = ((2,), (6,))
# Shares of the decay that is just strong enough to silence a network on pure noise.
_DECAY_SHARES = (1.0, 0.3, 0.1, 0.03, 0.01)
_MAX_UNITS = 1000
_KEPT = (2, 4, 8, 16, 32)
WIDE_COLUMNS, WIDE_ROWS = 50, 10
"""Columns are screened if there are more than the first, and fewer rows to each than the second."""

_Splits = list[tuple[Bools, Bools]]


@dataclass(eq=False, repr=False)
class Network(BinaryClassifier):
    """A feed-forward network of logistic units.

    The default suits real data: it standardises, gives probabilities, and tunes its size and
    weight decay by cross-validation. `Network.neuralnet()` is R's neuralnet with its defaults.

    Args:
        hidden: The units in each hidden layer. By default one layer, of a tuned size.
        decay: Adds ½·decay·Σw² over the weights, but not the biases, to the summed error.
            A list is tuned over. By default, so is a grid that suits the data's size.
        output: `"logistic"` or `"linear"`.
        loss: `"cross_entropy"`, or `"squared"` for half the sum of squares.
        standardise: Whether to train on columns with mean 0 and SD 1.
        solver: `"lbfgs"`, or `"rprop"` for resilient backpropagation with weight backtracking.
        tol: rprop stops when no partial derivative of the summed error exceeds this (0.01).
            L-BFGS stops when it expects the error per row to fall by less (1e-6).
        max_steps: When to give up: 100,000 steps of rprop or 2,000 of L-BFGS.
        cv: For tuning: the number of folds, a splitter, or a list of (train, test) rows.
        stratify: Whether folds keep the classes' shares.
        start: Start weights for rprop, layer by layer and unit by unit, each unit's bias first.
        random_state: The seed of the start weights and the folds.
        screen: Whether, on wide data and with the default `decay`, tuning may keep only the 2 to
            32 columns that a stagewise regression takes first, ranked anew in each fold.

    Attributes:
        coefs_: Each layer's weights, shaped (inputs, units), for the columns as given.
        intercepts_: Each layer's biases.
        hidden_: The layer sizes used.
        decay_: The decay used.
        n_steps_: The steps that the final training took, counted from 1.
        converged_: Whether it met the tolerance.
    """

    hidden: Any = None
    decay: Any = None
    output: str = "logistic"
    loss: str = "cross_entropy"
    standardise: bool = True
    solver: str = "lbfgs"
    tol: float | None = None
    max_steps: int | None = None
    cv: Any = 5
    stratify: bool = True
    start: ArrayLike | None = None
    random_state: Any = None
    screen: bool = True

    @classmethod
    def neuralnet(cls, **options: Any) -> Self:
        """The network that R's neuralnet fits by default, with any options changed."""
        return cls(**(NEURALNET | options))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Tune what was left open, then train on all rows. A group stays in one fold."""
        X, y = self._training_data(X, y)
        counts = row_weights(sample_weight, len(y))
        method, seed = self.checked_method(), seed_of(self.random_state)
        inputs, kept = prepare(X[None], method), np.arange(X.shape[1])
        shapes = self.candidates(inputs.values, y)
        shape = shapes[0]
        if len(shapes) > 1:
            splits = list(zip(*inner_splits(self, X, y, groups, seed), strict=True))
            errors = self._held_out_errors([inputs] * len(splits), shapes, y, counts, splits, seed)
            shape = shapes[errors.argmin()]
            if self.screens_in(*X.shape):
                error, fewer, its_shape = self._screened(X, y, counts, splits, seed)
                if error < errors.min():
                    kept, shape, inputs = fewer, its_shape, prepare(X[None][..., fewer], method)
        data = kernel_rows(inputs.values, y, method, counts)
        found, steps = train(data, self.start_weights(inputs, shape.hidden, seed), shape, method)
        first, *others = layers_of(found, inputs.values.shape[2], shape.hidden)
        (used, *later), self.intercepts_ = _unpack([inputs.original(first), *others])
        self.coefs_ = [np.zeros((X.shape[1], used.shape[1])), *later]
        self.coefs_[0][kept] = used
        self.hidden_, self.decay_ = shape
        self.n_steps_ = min(int(steps[0]), method.max_steps)
        self.converged_ = bool(steps[0] <= method.max_steps)
        return self

    @property
    def screens(self) -> bool:
        """Whether tuning may drop columns of wide data."""
        return self.screen and self.decay is None and self.start is None

    def screens_in(self, rows: int, columns: int) -> bool:
        return self.screens and columns > max(WIDE_COLUMNS, rows / WIDE_ROWS)

    def _screened(
        self, X: Floats, y: Floats, counts: Floats, splits: _Splits, seed: int
    ) -> tuple[float, Ints, Shape]:
        """The least held-out error with few columns, and those columns and that shape."""
        method, tried = self.checked_method(), []
        weights = np.array([counts, *(counts * rows for rows, _ in splits)])
        ranked, *by_fold = entry_orders(X, y, weights, _KEPT[-1])
        for count in _KEPT:
            shapes = self.candidates(prepare(X[None][..., ranked[:count]], method).values, y)
            inputs = [prepare(X[None][..., order[:count]], method) for order in by_fold]
            errors = self._held_out_errors(inputs, shapes, y, counts, splits, seed)
            tried.append((errors.min(), ranked[:count], shapes[errors.argmin()]))
        return min(tried, key=lambda one: one[0])

    def _held_out_errors(
        self,
        by_fold: list[Inputs],
        shapes: list[Shape],
        y: Floats,
        counts: Floats,
        splits: _Splits,
        seed: int,
    ) -> Floats:
        """Each shape's summed error."""
        method, errors = self.checked_method(), np.zeros(len(shapes))
        for inputs, (rows, held_out) in zip(by_fold, splits, strict=True):
            (values,) = inputs.values
            data = kernel_rows(values[None, rows], y[rows], method, counts[rows])
            sizes = {shape.hidden for shape in shapes}
            starts = {hidden: self.start_weights(inputs, hidden, seed) for hidden in sizes}
            for place, shape in enumerate(shapes):
                weights, _ = train(data, starts[shape.hidden], shape, method)
                layers = _unpack(layers_of(weights, values.shape[1], shape.hidden))
                score = forward(values[held_out], *layers)
                errors[place] += (counts[held_out] * _errors(score, y[held_out], method)).sum()
        return errors

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log odds of the second class or, for a linear output, the output less ½."""
        score = forward(self._new_data(X), self.coefs_, self.intercepts_)
        return score if self.output == "logistic" else score - 0.5

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class. A linear output is cut off at 0 and 1."""
        if self.output == "logistic":
            return super().predict_proba(X)
        risk = np.clip(self.decision_function(X) + 0.5, 0, 1)
        return np.column_stack([1 - risk, risk])

    def checked_method(self) -> Method:
        """The training method that the options describe. Raises `InputError` if one is bad."""
        check_folds(self)
        YES_OR_NO.check("screen", self.screen)
        for name, known in _CHOICES.items():
            if getattr(self, name) not in known:
                raise unknown(name, str(getattr(self, name)), known)
        if self.output == "linear" and self.loss == "cross_entropy":
            raise InputError("Cross-entropy needs output='logistic'. Or use loss='squared'.")
        if self.start is not None and (self.solver != "rprop" or self.hidden is None):
            raise InputError("start needs solver='rprop' and the layer sizes in hidden.")
        steps = _MAX_STEPS[self.solver] if self.max_steps is None else self.max_steps
        return Method(
            logistic_output=self.output == "logistic",
            cross_entropy=self.loss == "cross_entropy",
            standardise=YES_OR_NO.check("standardise", self.standardise),
            rprop=self.solver == "rprop",
            tol=_TOL[self.solver] if self.tol is None else number("tol", self.tol),
            max_steps=int(number("max_steps", steps, 1, 1e9)),
        )

    def candidates(self, values: Floats, y: Floats) -> list[Shape]:
        """The sizes and decays to choose from, the simplest first."""
        sizes: Any = _SIZES
        if self.hidden is not None:
            units = numbers("hidden", self.hidden, 1, _MAX_UNITS)
            if (units % 1).any():
                raise InputError(f"hidden takes whole numbers, not {self.hidden}.")
            sizes = [tuple(int(count) for count in units)]
        if self.decay is None:
            noise = np.sqrt(np.einsum("rij,rij->", values, values) * y.var()) / 4
            decays = noise * np.array(_DECAY_SHARES)
        else:
            decays = np.unique(numbers("decay", self.decay, 0, 1e9))[::-1]
        return [Shape(hidden, float(decay)) for hidden, decay in product(sizes, decays)]

    def start_weights(self, inputs: Inputs, hidden: tuple[int, ...], seeds: ArrayLike) -> Floats:
        """A row of weights to start from for each data set."""
        if self.start is None:
            return random_start(inputs.values, hidden, seeds, self.checked_method())
        sets, _, p = inputs.values.shape
        start, count = numbers("start", self.start, -1e9, 1e9), weight_count(p, hidden)
        if len(start) != count:
            raise InputError(f"start has {len(start)} weights, but this network has {count}.")
        return np.tile(start, (sets, 1))


def _unpack(layers: list[Floats]) -> tuple[list[Floats], list[Floats]]:
    """The weights and biases of the one network in a batch."""
    return [w[0, :, 1:].T.copy() for w in layers], [w[0, :, 0].copy() for w in layers]


def _errors(score: Floats, y: Floats, method: Method) -> Floats:
    if method.cross_entropy:
        return softplus(score * (1 - 2 * y))
    output = expit(score) if method.logistic_output else np.clip(score, 0, 1)
    return (output - y) ** 2
