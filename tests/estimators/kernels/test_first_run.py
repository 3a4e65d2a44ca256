"""`make test` runs this file first, so that the other tests use what it compiled."""

import subprocess
import sys

import pytest

FITS = """
import sys
import numpy as np
from numba.core import event
from labshift.models import CoxLasso, Lasso, Network
from labshift.estimators.kernels import jit

if sys.argv[1] == "fresh":  # The cache is then written, but never read.
    jit._DispensableCache.load_overload = lambda *_: None
wide = sys.argv[2] == "wide"
network, rng = Network.neuralnet() if wide else Network(), np.random.default_rng(0)
with event.install_recorder("numba:compile") as compilations:
    for columns in (10, 10, 10, 120):
        X = 1 + 3 * rng.normal(size=(103, columns))
        y = X[:, 0] + 3 * rng.normal(size=103) > 1
        for model in [network, Lasso(), Lasso(tol=1e-12)] if (columns > 100) == wide else [network]:
            print(model.set_params(random_state=0).fit(X, y).decision_function(X).tolist())
        if (columns > 100) == wide:
            followed = np.column_stack([np.exp(-X[:, 0] + 3 * rng.normal(size=103)), y])
            print(CoxLasso(random_state=0).fit(X, followed).cv_deviance_.tolist())
print(bool(compilations.buffer))
"""


# Each case compiles a lasso solver, in both precisions, a Cox lasso's and a network's.
@pytest.mark.parametrize("solver", ["narrow", "wide"])
def test_freshly_compiled_and_cached_solvers_agree_to_the_last_bit(solver):
    def run(state):
        printed = subprocess.check_output([sys.executable, "-c", FITS, state, solver], text=True)
        *scores, compiled = printed.splitlines()
        return scores, compiled

    scores, compiled = run("fresh")
    assert len(scores) > 4 and compiled == "True"
    assert run("cached") == (scores, "False")
