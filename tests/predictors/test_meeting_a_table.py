"""Slips that are made when a saved model meets a table, in every command that takes one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import labshift
from labshift import InputError
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.predictors.applicability.inputs import ModelInputs
from labshift.predictors.applicability.rows import unknown_share
from labshift.predictors.fingerprint import Sketch
from labshift.predictors.time_unit import refuse_other_unit
from labshift.storage.model_file import model_text

QUIET = {"quiet": True, "jobs": 1}
COMMANDS = ["validate", "forecast", "summarise", "predict", "recalibrate"]
TIMED = {"time": "t"}


def meet(command, model, table, **options):
    options = {"outcome": "y"} | options | QUIET
    if command in ("predict", "recalibrate"):
        return getattr(labshift, command)(model, table, **options)
    more = {"forecast": {"skip_remedies": True}, "summarise": {"name": "here"}}.get(command, {})
    return getattr(labshift, command)(table, models=model, **options, **more)


def fit(table, **options):
    return labshift.fit(table, **{"outcome": "y", "model": "ridge"} | options, **QUIET)


def codes(result):
    return [finding.code for finding in result.findings]


def opening(result):
    return next((finding.code for finding in result.document.warnings), None)


def noise(size, seed, markers=40):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, markers))).add_prefix("m")
    return table.assign(y=np.resize([0, 1], size), lab=np.resize(list("AABBCC"), size))


def signal(size, seed, male=0.8, together=0.0):
    rng = np.random.default_rng(seed)
    markers = rng.normal(size=(size, 6)) + together * rng.normal(size=(size, 1))
    sex = (rng.random(size) < male) * 1
    y = rng.random(size) < expit(markers.sum(axis=1) + sex - 0.8)
    table = pd.DataFrame(markers).add_prefix("m")
    return table.assign(sex=sex, y=y * 1, lab=np.resize(list("ABC"), size))


def followed(size, seed, rate=0.12, longest=12):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    wait, end = rng.exponential(np.exp(-x) / rate), rng.uniform(longest / 3, longest, size)
    return pd.DataFrame({"x": x, "t": np.minimum(wait, end), "y": (wait < end) * 1})


@pytest.fixture(scope="module")
def of_noise():
    return fit(noise(120, 0), site="lab")


@pytest.fixture(scope="module")
def of_signal():
    return fit(signal(600, 0), site="lab")


@pytest.fixture(scope="module")
def in_years():
    return fit(followed(300, 0), model="cox", horizon=5, **TIMED)


@pytest.mark.parametrize("command", COMMANDS)
def test_most_of_the_training_table_opens_every_verdict(of_noise, command):
    most = noise(120, 0).sample(100, random_state=0).drop(columns="lab")
    assert opening(meet(command, of_noise, most)) == "training_rows"


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.head(40),
        lambda table: table.round(2),
        lambda table: table[table.columns[::-1]].iloc[::-1],
        lambda table: pd.concat([table[:90], noise(90, 1)]),
        lambda table: table.assign(y=table.y.map({0: "no", 1: "yes"}), lab="elsewhere"),
        lambda table: table.astype(dict.fromkeys(table.columns[:40], "float32")),
    ],
)
def test_training_rows_are_recognised_in_other_shapes(of_noise, change):
    assert "training_rows" in codes(meet("predict", of_noise, change(noise(120, 0))))


def test_other_patients_in_the_same_numbers_are_no_training_rows(of_noise):
    assert "training_rows" not in codes(meet("predict", of_noise, noise(120, 1)))


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(
    ("trained", "tested", "found"),
    [
        (None, "lab == 'A'", True),
        ("lab != 'C'", "lab == 'A'", True),
        ("lab != 'C'", None, True),
        ("lab != 'C'", "lab == 'C'", False),
        ("lab == 'A'", "lab == 'B'", False),
    ],
)
def test_one_file_cut_by_where(tmp_path, trained, tested, found, long):
    table, path, layout = noise(120, 0, 8), tmp_path / "all.csv", {"site": "lab"}
    if long:
        table = table.reset_index(names="sample").melt(["sample", "y", "lab"])
        layout |= {"long": "variable,value", "sample_id": "sample"}
    table.to_csv(path, index=False)
    result = meet("predict", fit(path, where=trained, **layout), path, where=tested, **layout)
    assert ("training_rows" in codes(result)) == found


def test_the_file_tells_where_the_markers_cannot(tmp_path):
    table = signal(300, 0)[["sex", "y", "lab"]]
    table.to_csv(path := tmp_path / "codes.csv", index=False)
    model = fit(path, site="lab", model="logistic")
    assert model.model.training.fingerprint.sketch is None
    assert "training_rows" in codes(meet("predict", model, path, where="lab == 'B'"))


def test_another_sheet_of_the_workbook_is_another_table(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "both.xlsx") as book:
        for seed, sheet in enumerate(["development", "test"]):
            noise(60, seed, 5).to_excel(book, sheet_name=sheet, index=False)
    model = fit(path, sheet="development", site="lab")
    assert "training_rows" not in codes(meet("predict", model, path, sheet="test"))


def test_the_samples_of_a_recalibration_are_no_test_of_it(of_signal):
    local = signal(60, 1).drop(columns="lab")
    updated = meet("recalibrate", of_signal, local)
    assert "was recalibrated on" in meet("validate", updated, local[5:]).verdict
    assert "training_rows" not in codes(meet("predict", updated, signal(60, 2)))


@given(st.integers(0, 10**6), st.integers(30, 400), st.integers(1, 12), st.sampled_from([0, 1, 9]))
def test_a_sketch_knows_its_rows_and_no_strangers(seed, size, markers, digits):
    rng = np.random.default_rng(seed)
    values = np.exp(rng.normal(size=(size + 500, 1)) + rng.normal(size=(size + 500, markers)))
    cohort = binary_cohort(values.round(digits), np.zeros(len(values), int))
    known, others = cohort.take(np.arange(size)), cohort.take(np.arange(size, size + 500))
    sketch = Sketch.of(known, cohort.names)
    if digits == 9:
        assert sketch.overlaps(known.take(rng.permutation(size)[1:]))
    assert sketch is None or not sketch.overlaps(others)


def test_a_sketch_cannot_single_out_a_patient_and_holds_no_value(of_noise):
    table, sketch = noise(120, 0), of_noise.model.training.fingerprint.sketch
    names = tuple(table.columns[:40])
    cohort = replace(binary_cohort(table[list(names)].to_numpy(), table.y), names=names)
    assert not any(sketch.overlaps(cohort.take([row])) for row in range(120))
    assert (np.log2(list(sketch.steps.values())) % 1 == 0).all()
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(sketch.signs), np.uint8))
    assert bits.mean() == pytest.approx(0.5, abs=0.05)  # So half of all strangers match too.
    assert len(json.loads(model_text(of_noise.model))["training"]["fingerprint"]) == 2


def test_a_row_with_most_markers_missing_gets_no_risk(of_signal):
    table = signal(30, 1)
    table.loc[0, ["m1", "m2", "m3", "m4", "m5", "sex"]] = np.nan
    table.loc[1, ["m1", "m4"]] = np.nan
    result = labshift.predict(of_signal, table, **QUIET)
    rows = result.predictions
    assert rows.risk.isna().tolist() == rows.label.isna().tolist() == [True] + [False] * 29
    assert "is unknown without m1, m2, m3, m4, m5 and sex" in rows.note[0]
    assert rows.note[1:3].tolist() == ["filled in: m1 and m4", ""]
    assert "rows_withheld" in codes(result)
    forced = labshift.predict(of_signal, table, extrapolate=True, **QUIET)
    assert forced.predictions.risk.notna().all() and opening(forced) == "rows_extrapolated"
    assert forced.predictions.note.tolist() == rows.note.tolist()
    assert "rows_extrapolated" in codes(meet("validate", of_signal, table))


def test_one_marker_serves_where_it_stands_for_the_others():
    model, table = fit(signal(600, 0, together=3), site="lab"), signal(30, 1, together=3)
    table[["m1", "m2", "m3", "m4", "m5"]] = np.nan
    assert labshift.predict(model, table, **QUIET).predictions.risk.notna().all()


def test_a_model_of_format_2_withholds_such_a_row_too():
    folder = Path(__file__).parents[1] / "stored" / "version2"
    table = pd.read_csv(folder / "simulated_patients.csv").dropna()
    markers = json.loads((folder / "lasso.json").read_text("utf-8"))["markers"]
    table.loc[table.index[0], [m["name"] for m in markers if m["name"] != "age"]] = np.nan
    risks = labshift.predict(folder / "lasso.json", table, **QUIET).predictions.risk
    assert risks.isna().tolist()[:2] == [True, False]


@pytest.mark.parametrize("together", [0, 1])
@pytest.mark.parametrize("options", [{}, {"model": "logistic", "terms": "spline(m0),m1*m2"}])
def test_the_unknown_share_is_what_new_patients_show(together, options):
    model = fit(signal(1500, 0, together=together), site="lab", **options).model
    new = signal(4000, 1, together=together)
    cohort = replace(binary_cohort(new[list(model.names)], new.y), names=model.names)
    whole = model.first_log_odds(cohort)
    for count in range(1, 8):
        lacking = replace(cohort, markers=np.where(np.arange(7) < count, np.nan, cohort.markers))
        seen = np.var(whole - model.first_log_odds(lacking)) / np.var(whole)
        stated = unknown_share(ModelInputs(model, lacking.take([0])), model.profile)[0]
        assert stated == pytest.approx(seen, abs=0.1)


@pytest.mark.parametrize("command", COMMANDS)
def test_months_for_years_are_refused_in_every_command(in_years, command):
    months = followed(150, 1).eval("t = 12 * t")
    with pytest.raises(InputError, match=r"another unit.*--same-time-unit"):
        meet(command, in_years, months, **TIMED)
    assert not opening(meet(command, in_years, months.eval("t = t / 12"), **TIMED))


@pytest.mark.parametrize("command", ["validate", "summarise", "recalibrate"])
def test_a_real_difference_has_a_way_past(in_years, command):
    slow = followed(400, 1, rate=0.015, longest=120)
    with pytest.raises(InputError, match="--same-time-unit"):
        meet(command, in_years, slow, **TIMED)
    assert meet(command, in_years, slow, same_time_unit=True, **TIMED).verdict


def test_one_site_in_months_is_named(in_years):
    sites = [followed(100, seed).assign(lab=name) for seed, name in enumerate("ABC", 1)]
    sites[1]["t"] *= 12
    with pytest.raises(InputError, match="At site 'B'"):
        meet("validate", in_years, pd.concat(sites), site="lab", **TIMED)


def test_years_for_days_and_months_for_a_formula_are_refused(tmp_path):
    in_days = fit(followed(300, 0).eval("t = 365 * t"), model="cox", horizon=1825, **TIMED)
    with pytest.raises(InputError, match="unit"):
        meet("validate", in_days, followed(150, 1), **TIMED)
    path = tmp_path / "cox.toml"
    path.write_text('link = "cox"\nhorizon = 5\nbaseline_survival = 0.55\n[terms]\nx = 1', "utf-8")
    with pytest.raises(InputError, match="another unit"):
        meet("validate", path, followed(150, 1).eval("t = 12 * t"), **TIMED)
    assert not opening(meet("predict", path, followed(150, 1), **TIMED))


@given(st.floats(0.01, 2), st.sampled_from([7, 12, 52, 365]), st.booleans(), st.floats(0.5, 2))
def test_a_unit_is_blamed_only_if_both_follow_up_and_risk_point_to_it(hazard, unit, finer, bias):
    factor = unit if finer else 1 / unit

    def judge(followed, observed):
        refuse_other_unit(followed, 1, -np.expm1(-observed), -np.expm1(-hazard), "Here", "there")

    with pytest.raises(InputError):
        judge(factor, bias * hazard / factor)
    judge(factor, bias * hazard)
    judge(bias, hazard / factor)


@pytest.mark.parametrize("options", [{}, {"slope": True}, {"controls_only": True}])
def test_no_update_is_made_from_reversed_codes(of_signal, options):
    local = signal(60, 1).drop(columns="lab")
    swapped = local.assign(y=1 - local.y)
    with pytest.raises(InputError, match=r"reversed.*--positive"):
        meet("recalibrate", of_signal, swapped, **options)
    models = [
        meet("recalibrate", of_signal, table, **options, **more)
        for table, more in ((local, {}), (swapped, {"positive": 0}))
    ]
    right, advised = (labshift.predict(one, signal(20, 2), **QUIET).predictions for one in models)
    pd.testing.assert_frame_equal(advised, right)


def test_a_reversed_status_and_a_formulas_outcome_are_refused(in_years, tmp_path):
    swapped = followed(150, 1).eval("y = 1 - y")
    with pytest.raises(InputError, match="reversed"):
        meet("recalibrate", in_years, swapped)
    assert not codes(meet("recalibrate", in_years, swapped, positive=0))
    (path := tmp_path / "f.toml").write_text('link = "logit"\nintercept = 0\n[terms]\nx = 1')
    with pytest.raises(InputError, match="reversed"):
        meet("recalibrate", path, swapped.drop(columns="t"))


@pytest.mark.parametrize("command", COMMANDS[:4])
def test_a_test_opens_with_reversed_codes(of_signal, command):
    swapped = signal(80, 1).drop(columns="lab").eval("y = 1 - y")
    assert opening(meet(command, of_signal, swapped)) == "reversed_outcome"


def test_one_site_with_reversed_codes_is_named(of_signal):
    table = signal(240, 1)
    table["y"] = table.y.where(table.lab != "B", 1 - table.y)
    with pytest.raises(InputError, match="At site 'B'"):
        meet("recalibrate", of_signal, table)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_mirrored_share_opens_every_verdict(of_signal, command):
    swapped = signal(100, 1).drop(columns="lab").eval("sex = 1 - sex")
    assert opening(meet(command, of_signal, swapped)) == "swapped_codes"


@pytest.mark.parametrize(
    ("coded", "options"),
    [({0: 1, 1: 2}, {}), ({0: 0, 1: 1}, {"categorical": "sex"}), ({0: "F", 1: "M"}, {})],
)
def test_any_two_codes_may_be_swapped_at_one_site(coded, options):
    training, new = signal(600, 0), signal(240, 1)
    model = fit(training.assign(sex=training.sex.map(coded)), site="lab", **options)
    assert not codes(labshift.predict(model, new.assign(sex=new.sex.map(coded)), **QUIET))
    swapped = new.sex.where(new.lab != "B", 1 - new.sex).map(coded)
    (found,) = labshift.predict(model, new.assign(sex=swapped), **QUIET).findings
    assert found.code == "swapped_codes" and "At site 'B'" in found.explanation


def test_a_share_that_varies_between_the_training_sites_or_is_not_mirrored_passes(of_signal):
    sites = [signal(200, k, male).assign(lab=k) for k, male in enumerate([0.9, 0.9, 0.35])]
    varied = fit(pd.concat(sites), site="lab")
    assert not codes(labshift.predict(varied, signal(200, 5, male=0.25), **QUIET))
    assert not codes(labshift.predict(of_signal, signal(600, 5, male=0.5), **QUIET))


def test_a_mirrored_share_is_only_a_note_where_others_have_moved_as_far():
    def with_smokers(table, share):
        smoker = np.random.default_rng(1).random(len(table)) < share
        return table.assign(smoker=smoker * 1)

    model = fit(with_smokers(signal(600, 0), 0.5), site="lab")
    result = labshift.predict(model, with_smokers(signal(200, 1, male=0.2), 0.05), **QUIET)
    assert "swapped_codes" in codes(result) and not opening(result)


def test_the_hungarian_hospital_is_served_unless_its_sexes_are_swapped(shared_data):
    heart = pd.read_csv(shared_data / "heart.csv")
    reading = {"site": "site", "missing": "chol=0", "categorical": "cp,restecg,slope,thal"}
    model = fit(heart.query("site != 'hungarian'"), outcome="disease", model="lasso", **reading)
    new = heart.query("site == 'hungarian'")
    served = meet("predict", model, new, outcome="disease")
    assert served.predictions.risk.notna().all() and not opening(served)
    assert opening(labshift.predict(model, new.eval("sex = 1 - sex"), **QUIET)) == "swapped_codes"
