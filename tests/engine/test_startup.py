import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from labshift.core.roots import zero_between
from labshift.pooling.sobol import sobol_points


def run(script):
    subprocess.run([sys.executable, "-c", script], check=True)


def test_loading_a_command_leaves_scipys_statistics_unloaded_and_usable():
    run(
        "import sys, labshift; labshift.validate; assert 'scipy.stats' not in sys.modules\n"
        "import scipy; assert scipy.stats.norm.cdf(0) == 0.5\n"
        "from sklearn.metrics import roc_auc_score; assert roc_auc_score([0, 1], [2, 3]) == 1"
    )


def test_a_library_that_uses_them_as_it_loads_gets_the_real_ones():
    run(
        "from labshift.engine.startup import quick_imports\n"
        "with quick_imports():\n"
        "    from scipy.stats import norm\n"
        "    import scipy.stats.qmc\n"
        "assert scipy.stats.norm is norm and scipy.stats.qmc.Sobol and scipy.stats.__file__"
    )


def test_the_points_that_stand_in_for_scipys_are_its_own():
    assert np.array_equal(sobol_points().T, qmc.Sobol(24, scramble=False).random(2048))


@given(st.floats(-9, 9), st.sampled_from([-1, 1]))
def test_a_zero_is_found_whichever_way_the_function_runs(root, sign):
    found = zero_between(lambda x: sign * np.sinh(x - root), -10, 10)
    assert found == pytest.approx(root, abs=1e-10)
