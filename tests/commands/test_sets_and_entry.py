"""Matched sets, late entry and repeated visits through the commands, against R's survival."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import overall, rows
from numpy.testing import assert_allclose

import labshift
from labshift import InputError

R = json.loads((Path(__file__).parents[1] / "reference" / "designs.json").read_text())
QUIET = {"jobs": 1, "quiet": True}
ENTRY = {"outcome": "event", "time": "time", "entry": "entry", "horizon": 5, "markers": "a,b,c,d"}
SETS = {"outcome": "case", "matched": "set", "markers": "a,b,c,d"}
# From coxph, on the public data.
FLCHAIN = {"coef": [0.9576942], "error": [0.0508634]}
PBC = {"coef": [0.0547712, -2.177619, 0.1737177], "error": [0.0101827, 0.1804908, 0.0118371]}


def table_of(name, *columns):
    markers = pd.DataFrame(np.array(R[name]["X"])[:, :4], columns=[*"abcd"])
    return markers.assign(**{column: R[name][column] for column in columns})


def assert_is(fitted, theirs):
    ours = fitted.coefficients.dropna(subset="se").sort_values("marker")
    assert_allclose(ours.coefficient, theirs["coef"], atol=1e-5)
    assert_allclose(ours.se, theirs["error"], atol=1e-5)


@pytest.mark.parametrize("name", ["one_case", "two_cases"])
def test_matched_sets_give_the_ratios_of_clogit_and_no_model(name, tmp_path):
    table = table_of(name, "set", "case")
    fitted = labshift.fit(table, model="logistic", out=tmp_path, **SETS, **QUIET)
    assert_is(fitted, R[name]["clogit"])
    assert "no calculator" in fitted.verdict and not (tmp_path / "model.json").exists()
    with pytest.raises(InputError, match="no model to apply"):
        fitted.predict(table)


def test_a_set_stays_in_one_fold_and_is_ranked_within_itself():
    table = table_of("one_case", "set", "case")
    moved = table.assign(a=table.a + 3 * np.sin(table["set"]))  # What a set shares cannot count.
    plain, shifted = (
        labshift.validate(each, models="logistic", folds=4, **SETS, **QUIET)
        for each in (table, moved)
    )
    told = rows(plain.predictions, scheme="internal").set_index(table.index)
    assert told.groupby("set").fold.nunique().eq(1).all()
    score = told.filter(regex="^(risk|score)$").squeeze()
    beaten = (
        score[table.case == 0]
        < table["set"].map(score[table.case == 1].set_axis(table["set"][table.case == 1]))[
            table.case == 0
        ]
    )
    for result in plain, shifted:
        assert overall(result, "auc", "internal").estimate == pytest.approx(beaten.mean())


def test_late_entry_gives_the_ratios_of_coxph_and_the_risks_of_survfit():
    table, theirs = table_of("narrow", "entry", "time", "event", "weight", "site"), R["narrow"]
    fitted = labshift.fit(table, model="cox", **ENTRY, **QUIET)
    assert_is(fitted, theirs["coxph"])
    places, risks = theirs["risk"]
    told = fitted.predict(table.iloc[np.array(places, int)])
    assert_allclose(told.risk, risks, atol=0.03)  # The saved baseline has a few straight spans.
    weighted = labshift.fit(table, model="cox", weights="weight", site="site", **ENTRY, **QUIET)
    assert_is(weighted, theirs["weighted"])


def test_a_landmark_is_the_cohort_that_is_still_at_risk_with_its_values_then():
    table = table_of("narrow", "entry", "time", "event").assign(id=range(150))
    table = table.assign(time=table.time - table.entry, entry=0)
    split = table.time > 2
    first = table.assign(time=table.time.clip(upper=2), event=table.event * ~split, a=0.5 * table.b)
    visits = pd.concat([first, table[split].assign(entry=2)])
    options = ENTRY | {"model": "cox"} | QUIET
    ours = labshift.fit(visits, patient="id", landmark=3, **options)
    by_hand = table[table.time > 3].assign(time=table.time - 3)
    theirs = labshift.fit(by_hand, **options | {"entry": None})
    assert_allclose(ours.predict(table).risk, theirs.predict(table).risk, atol=1e-9)


def test_a_model_is_not_taken_in_silence_to_another_landmark():
    table = table_of("narrow", "entry", "time", "event")
    table = table.assign(time=table.time - table.entry).drop(columns="entry")
    options = ENTRY | {"entry": None} | QUIET
    model = labshift.fit(table, model="cox", landmark=1, **options)
    del options["markers"]
    for landmark, told in ((None, False), (1, False), (2, True)):
        tested = labshift.validate(table, models=model, landmark=landmark, **options)
        assert any(one.code == "other_landmark" for one in tested.findings) == told
    with pytest.raises(InputError, match="counts its risks from the time 1"):
        labshift.recalibrate(model, table, outcome=ENTRY["outcome"], landmark=2, quiet=True)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"weight": -1}, {"weights": "weight"}, "no sampling weight"),
        ({"weight": np.nan}, {"weights": "weight"}, "weight"),
        ({"entry": 99}, {}, "before|after"),
        ({"id": 1, "entry": 0}, {"patient": "id"}, "overlap"),
    ],
)
def test_an_impossible_row_is_refused(change, options, message):
    table = table_of("narrow", "entry", "time", "event", "weight").assign(id=range(150))
    table.loc[0, [*change]] = [*change.values()]
    with pytest.raises(InputError, match=message):
        labshift.fit(table, model="cox", **ENTRY, **options, **QUIET)


def test_infert_gives_the_odds_ratios_of_clogit(shared_data):
    options = {"outcome": "case", "matched": "stratum", "model": "logistic"}
    fitted = labshift.fit(shared_data / "designs" / "infert.csv", **options, **QUIET)
    assert_allclose(fitted.coefficients.ratio, [7.285423, 4.091909], rtol=1e-5)


def test_flchain_and_pbc_give_the_hazard_ratios_of_coxph(shared_data):
    chains = pd.read_csv(shared_data / "designs" / "flchain_age.csv")
    chains["flc"] = np.log(chains.kappa + chains["lambda"])
    options = ENTRY | {"outcome": "outcome", "markers": "flc", "model": "cox"}
    assert_is(labshift.fit(chains, **options, **QUIET), FLCHAIN)
    options = {"outcome": "death", "entry": "tstart", "time": "tstop", "patient": "id"}
    visits = shared_data / "designs" / "pbc_visits.csv"
    assert_is(labshift.fit(visits, model="cox", **options, **QUIET), PBC)


def test_one_event_among_a_few_early_entrants_hardly_moves_the_later_ones_risks():
    rng = np.random.default_rng(0)
    entry, a = rng.uniform(50, 70, 3000), rng.normal(size=3000)
    time = entry + rng.exponential(100 * np.exp(-0.5 * a))
    table = pd.DataFrame({"a": a, "entry": entry, "time": time.clip(max=entry + 10)})
    table["event"] = table.time == time
    early = pd.DataFrame({"a": 0.0, "entry": 49.0, "time": [49.5, 59, 59, 59, 59]})
    both = pd.concat([table, early.assign(event=early.time < 50)], ignore_index=True)
    options, young = ENTRY | QUIET | {"markers": "a", "model": "cox"}, table[table.entry < 52]
    risks = [labshift.fit(rows, **options).predict(young).risk.mean() for rows in (table, both)]
    assert risks[1] == pytest.approx(risks[0], rel=0.15)
