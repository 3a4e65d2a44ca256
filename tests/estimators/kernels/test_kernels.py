"""The vector arithmetic, and the cache of compiled code."""

import os
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from labshift.estimators.kernels import jit
from labshift.estimators.kernels.maths import log, logistic
from labshift.estimators.kernels.simd import aligned_zeros, simd


@numba.njit
def apply_both(values, count):
    first, second = simd(values[0]), simd(values[1])
    for i in range(count):
        first[i], second[i] = logistic(first[i]), log(second[i])


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 3e-6), (np.float64, 1e-14)])
def test_logistic_and_log_are_accurate(dtype, rtol):
    values = aligned_zeros((2, 4096), dtype)
    values[:] = np.linspace(-39, 39, 4096), np.geomspace(1e-35, 1e30, 4096)
    given = values.astype(np.float64)
    apply_both(values, values[0].nbytes // 64)
    assert_allclose(values, [expit(given[0]), np.log(given[1])], rtol=rtol)


@pytest.fixture
def tiny_package(tmp_path):
    """Our decorators in a package of one kernel, whose helper is in another file."""
    package = tmp_path / "tiny"
    package.mkdir()
    shutil.copy(jit.__file__, package)
    (package / "part.py").write_text("from tiny.jit import helper\n@helper\ndef part(): return 1")
    (package / "whole.py").write_text(
        "from tiny.jit import kernel\nfrom tiny.part import part\n"
        "@kernel\ndef whole(): return part()"
    )
    return package


def value_and_cache_hits(package, **variables):
    code = "from tiny.whole import whole; print(whole(), len(whole.stats.cache_hits))"
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=package.parent, env=env, text=True).strip()


def test_cache_is_used_until_a_helper_changes(tiny_package):
    assert value_and_cache_hits(tiny_package) == "1 0"
    assert value_and_cache_hits(tiny_package) == "1 1"
    part = tiny_package / "part.py"
    part.write_text(part.read_text().replace("return 1", "return 2"))
    assert value_and_cache_hits(tiny_package) == "2 0"


def test_a_kernel_in_a_subfolder_watches_its_neighbours_and_the_shared_files(tiny_package):
    inner = tiny_package / "inner"
    inner.mkdir()
    (tiny_package / "whole.py").rename(inner / "whole.py")
    (tiny_package / "whole.py").write_text("from tiny.inner.whole import whole")
    assert [value_and_cache_hits(tiny_package) for _ in "12"] == ["1 0", "1 1"]
    for folder in (inner, tiny_package):
        (folder / "other.py").write_text("# Changed")
        assert value_and_cache_hits(tiny_package) == "1 0"


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache folder cannot be moved")
def test_kernels_run_with_no_writable_folder(tiny_package):
    # A file in the folder's place blocks it even for root, which permissions would not.
    blocked = tiny_package / "__pycache__"
    blocked.touch()
    homes = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert value_and_cache_hits(tiny_package, **homes) == "1 0"
    assert not list(tiny_package.parent.rglob("*.nbi"))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_compiled_again_and_mended(tiny_package, pattern):
    value_and_cache_hits(tiny_package)
    (file,) = tiny_package.rglob(pattern)
    file.write_bytes(file.read_bytes()[:40])
    assert value_and_cache_hits(tiny_package) == "1 0"
    assert value_and_cache_hits(tiny_package) == "1 1"


@pytest.mark.skipif(sys.platform == "win32", reason="there is no limit on a file's size")
def test_kernels_run_past_a_disk_quota(tiny_package):
    quota = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    (tiny_package / "__init__.py").write_text(quota)
    assert value_and_cache_hits(tiny_package) == "1 0"
    assert not list(tiny_package.rglob("*.nb*"))
