"""Try to get small counts, and patients' risks, back from a summary."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.spatial import KDTree
from scipy.special import expit, logit

import labshift
from labshift.metrics.sample import Sample
from labshift.metrics.sharing import rounding
from labshift.outcomes.binary.calibration import of_intercept

SEEDS = st.integers(0, 10**6)


def sent(table, **options):
    try:
        return json.loads(labshift.summarise(table, name="here", quiet=True, **options).text)
    except labshift.InputError as error:
        assume("A summary needs 5" not in str(error))
        raise


def stated_counts(file, table):
    """Each set of rows that the file counts, with its cases and controls, and if it is exempt."""
    everyone = np.ones(len(table), bool)
    yield everyone, (file["cases"], file["controls"]), True
    for model in file["models"]:
        risk = table[model["name"]].to_numpy()
        called, cells = risk > model["threshold"], list(model["two_by_two"].values())
        yield called, (cells[0], cells[2]), True
        yield ~called, (cells[1], cells[3]), True
        for band in model["bands"]:
            yield (
                (risk > band["above"]) & (risk <= band["up_to"]),
                (band["cases"], band["controls"]),
                False,
            )
        for name, group in model.get("subgroups", {}).items():
            members, sizes = (
                (table["kind"] == name).to_numpy(),
                (group["cases"], group["rows"] - group["cases"]),
            )
            yield members, sizes, False
            if "sensitivity" in (metrics := group["metrics"]):
                rates = metrics["sensitivity"]["estimate"], 1 - metrics["specificity"]["estimate"]
                yield members & called, np.multiply(rates, sizes).round(), False


def blind_spot(sets):
    """A change in the cells' counts that alters no set's. What it leaves alone is determined."""
    change = np.random.default_rng(7).normal(size=sets.shape[1])
    return change - np.linalg.pinv(sets * 1.0, 1e-9) @ (sets @ change)


def small_sets_given_away(sets, exempt):
    """Any 1 to 4 rows whose number follows from sums and differences, but not of the exempt."""
    cells, sizes = np.unique(np.transpose(sets), axis=0, return_counts=True)
    change, known = blind_spot(cells.T), blind_spot(cells.T[exempt])
    halves = [c for k in (0, 1, 2) for c in combinations(np.flatnonzero(sizes < 5), k)]
    halves = [half for half in halves if sizes[[*half]].sum() < 5]
    moves = np.array([change[[*half]].sum() for half in halves])
    opposite = KDTree(moves[:, None]).query_ball_point(-moves[:, None], 1e-10)
    pairs = [(a, b) for a, found in enumerate(opposite) for b in found]
    unions = map(list, {frozenset(halves[a] + halves[b]) for a, b in pairs})
    return [
        union
        for union in unions
        if sizes[union].sum() < 5 and abs(change[union].sum()) < 1e-10 < abs(known[union].sum())
    ]


@settings(max_examples=10)
@example(seed=350, rows=60, threshold=0.5)  # Here it takes more than two sets.
@example(seed=430, rows=30, threshold=0.1)
@given(SEEDS, st.sampled_from([16, 30, 60, 150, 250]), st.sampled_from([0.1, 0.33, 0.5]))
def test_no_sums_or_differences_give_a_count_under_five(make, seed, rows, threshold):
    table, rng = make([rows], seed), np.random.default_rng(seed)
    # The worst cases: a model that is the first but shifted, and subgroups that follow the risk.
    table["shifted"] = expit(logit(table["p"]) + rng.choice([0.03, 0.2, 0.6]))
    noisy = table["x"] + rng.choice([0, 3]) * rng.normal(size=rows)
    table["kind"] = np.array(list("abc"))[np.digitize(noisy, [0, rng.uniform(0.3, 4)])]
    table.loc[rng.random(rows) < rng.choice([0, 0.02]), "kind"] = None
    file = sent(table, outcome="ill", risk="p,shifted,q", by="kind", threshold=threshold)
    sets, counts, exempt = map(np.array, zip(*stated_counts(file, table), strict=True))
    for place, members in enumerate([table["ill"] == 1, table["ill"] == 0]):
        assert counts[:, place] == pytest.approx(sets[:, members].sum(axis=1), rel=0.01)
        assert not len(small_sets_given_away(sets[:, members], exempt))


def test_that_attempt_succeeds_where_a_count_is_given_away():
    rows = np.arange(30)
    sets = np.array([rows < 30, rows < 10, (rows >= 10) & (rows < 18), rows >= 21])
    assert len(small_sets_given_away(sets, np.array([True, True, False, False]))) == 1


@settings(max_examples=8)
@given(SEEDS, st.sampled_from([30, 80, 250]), st.sampled_from([1, 8]))
def test_the_curve_over_time_gives_no_count_under_five(make, seed, rows, digits):
    table = make([rows], seed).round({"years": digits})
    table.loc[table["status"] == 2, "status"] = 0
    file = sent(table, outcome="status", time="years", horizon=1, risk="p")
    times = [point["time"] for point in file["follow_up"].get("curve", [])]
    sets = [table["years"] <= 1, table["years"] >= 0]
    sets += [*(table["years"] < t for t in times), *(table["years"] <= t for t in times)]
    for status in (0, 1):
        among = np.array(sets)[:, table["status"] == status]
        assert not len(small_sets_given_away(among, np.arange(len(sets)) < 2))


def numbers_in(part):
    if isinstance(part, dict | list):
        for item in part.values() if isinstance(part, dict) else part:
            yield from numbers_in(item)
    elif isinstance(part, float):
        yield part


def test_no_risk_score_time_or_rare_name_is_in_the_file(make):
    table = make([300]).assign(id=[f"patient-{k}" for k in range(300)])
    table.loc[:2, "sex"] = "a rare kind"
    options = {"outcome": "status", "time": "years", "horizon": 1, "positive": 1, "competing": 2}
    file = sent(table, risk="p", score="marker", by="sex", patient="id", **options)
    values = table[["p", "marker", "years"]].to_numpy().ravel()
    assert np.abs(np.subtract.outer(values, list(numbers_in(file)))).min() > 1e-9
    assert "rare kind" not in json.dumps(file)
    assert "patient-" not in json.dumps(file)
    assert all(band.keys() == {"cases", "controls"} for band in file["models"][1]["bands"])


def test_a_whole_likelihood_would_give_the_risks_away_and_the_shared_one_does_not(make):
    table = make([10], 3).assign(ill=[0, 1] * 5)
    outcome, risks = table["ill"].to_numpy(), table["p"].to_numpy()
    whole = of_intercept(Sample(outcome, risks))
    shared = sent(table, outcome="ill", risk="p")["models"][0]["results"]["metrics"]
    shared = shared["calibration_intercept"]["likelihood"]

    def fitted(gaps):
        start = np.sort(np.random.default_rng(1).normal(size=10))
        tight = dict.fromkeys(("xtol", "ftol", "gtol"), 1e-14) | {"max_nfev": 100}
        found = least_squares(
            lambda logits: gaps(of_intercept(Sample(outcome, expit(logits)))), start, **tight
        )
        return np.abs(found.fun).max(), np.abs(np.sort(expit(found.x)) - np.sort(risks)).max()

    def from_shared(curve):
        knots = curve.roots()[[8, 11, 15, 19, 22]] - shared["knots"]
        return [*knots, curve.centre - shared["centre"], curve.width - shared["width"]]

    _, near = fitted(lambda c: np.subtract([*c[:2], *c.heights], [*whole[:2], *whole.heights]))
    misfit, far = fitted(from_shared)
    assert near < 0.03
    assert misfit < 0.025  # As good a fit as the rounding allows, from other risks.
    assert far > 2 * near


def measured_in(part):
    """Every value that has a standard error, with that error."""
    if isinstance(part, dict) and "se" in part:
        yield from ((part[key], part["se"]) for key in ("estimate", "se", "lower", "upper"))
    if isinstance(part, dict) and "knots" in part:
        yield from ((part[key], part["width"]) for key in ("centre", "width"))
        yield from ((knot, 1) for knot in part["knots"])
    if isinstance(part, dict) and "unit" in part:
        yield part["value"], 0.9 * np.sqrt(part["unit"] / part["size"])  # Both were rounded.
    if isinstance(part, dict | list):
        for item in part.values() if isinstance(part, dict) else part:
            yield from measured_in(item)


@settings(max_examples=6)
@given(SEEDS, st.sampled_from([30, 119, 900]), st.booleans())
def test_no_digit_beyond_a_twentieth_of_the_error_is_sent(make, seed, rows, timed):
    options = {"outcome": "status", "time": "years", "horizon": 1, "positive": 1, "competing": 2}
    file = sent(
        make([rows], seed), risk="p,q", by="sex", **options if timed else {"outcome": "ill"}
    )
    values, errors = np.array([one for one in measured_in(file) if one[1]]).T
    units = values / 10 ** np.floor(np.log10(errors / 20))
    assert len(units) > 80
    assert units == pytest.approx(units.round(), abs=1e-6)


def marker_by_difference(more, fewer):
    """The marker of the one patient in `more` alone, from three sums over the patients."""
    case, grid = more["cases"] - fewer["cases"], np.linspace(-4, 4, 8001)
    risk = expit(grid - 0.3)
    adds = {"brier": (risk - case) ** 2, "log_loss": -np.log(risk if case else 1 - risk)}
    misfit = np.zeros(len(grid))
    for name, added in (adds | {"oe_ratio": risk}).items():
        sums, doubts = [], []
        for file in (more, fewer):
            found = file["models"][0]["results"]["metrics"][name]
            value = found["estimate"]
            sums.append(file["cases"] / value if name == "oe_ratio" else file["rows"] * value)
            doubts.append(sums[-1] * found["se"] / value)
        misfit += ((sums[0] - sums[1] - added) / max(doubts)) ** 2
    return grid[misfit.argmin()]


def test_two_summaries_that_differ_by_one_patient_do_not_give_the_marker(make, monkeypatch):
    table, options = make([119], 2), {"outcome": "ill", "risk": "p"}

    def typical_error():
        more = sent(table, **options)
        guesses = [marker_by_difference(more, sent(table.drop(k), **options)) for k in range(9)]
        return np.median(np.abs(guesses - table["x"][:9]))

    assert typical_error() > 0.05  # The marker's SD is 1.
    monkeypatch.setattr(rounding, "STEPS_IN_AN_ERROR", 10**5)
    assert typical_error() < 0.003


def test_the_screen_says_to_send_one_file(make, cli):
    make([119]).to_csv("basel.csv", index=False)
    _, screen, _ = cli("summarise", "basel.csv", "--outcome", "ill", "--risk", "p")
    assert "Send only one file" in screen
