"""Columns that cannot guide treatment: IDs, and measurements made after randomisation."""

import numpy as np
import pytest

import labshift

LATER = {
    "a level": lambda t: t.noise + t.arm,
    "a spread": lambda t: t.noise * (1 + 2 * t.arm),
    "measured in one arm": lambda t: t.noise.where(t.arm == 1),
    "mostly measured in one arm": lambda t: t.x.where(t.noise < 2 * t.arm - 1),
    "words in one arm": lambda t: (t.noise > 0).map({True: "a", False: "b"}).where(t.arm == 1),
}


@pytest.mark.parametrize("kind", LATER)
def test_a_marker_that_differs_between_the_arms_is_refused(trial, run, kind):
    with pytest.raises(labshift.InputError, match=r"differ in 'v' .* --exclude noise,v\."):
        run(trial.assign(v=LATER[kind](trial)), markers=None, exclude="noise")


def test_an_id_is_no_rule_and_gaps_that_go_with_the_site_are_sound(trial, run):
    rng = np.random.default_rng(0)
    arm = rng.random(600) < np.where(trial.site == "s0", 0.85, 0.3)
    trial = trial.assign(arm=arm * 1, noise=trial.noise.mask(trial.site == "s0"))
    result = run(
        trial.assign(q=rng.permutation(5000)[:600]), site="site", markers=None, models="none"
    )
    assert set(result.gains.query("kind == 'marker'").rule) == {"x", "noise"}
