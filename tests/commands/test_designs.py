"""Every command and model honours a design or refuses it. All data are simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import labshift
from labshift import InputError
from labshift.commands import COMMANDS, options_of
from labshift.core.options.designs import DESIGNS
from labshift.core.options.reading import Reading
from labshift.training.registry import MODEL_NAMES

RNG, ROWS = np.random.default_rng(0), np.arange(360)
CASE = 1 * (ROWS % 2 == 0)
TABLE = pd.DataFrame(
    {
        "a": RNG.normal(CASE + RNG.normal(0, 2, 180)[ROWS // 2] / 2),
        "b": RNG.normal(size=360),
        "y": CASE,
        "lab": ROWS // 120,
        "w": np.where(CASE, 1, 9),
        "pair": ROWS // 2,
        "start": (START := RNG.uniform(0, 2, 360)),
        "t": START + RNG.exponential(np.where(CASE, 2, 5)),
    }
)
TIMED = {"time": "t", "horizon": 2}
DECLARED = {"weights": "w", "matched": "pair", "entry": "start", "landmark": 1}
STUDIES = [("weights", {}), ("weights", TIMED), ("matched", {}), ("entry", TIMED)]
STUDIES += [("landmark", TIMED)]
studies = pytest.mark.parametrize(
    ("design", "timed"), STUDIES, ids=[name + "-timed" * bool(timed) for name, timed in STUDIES]
)
READING = [name for name in COMMANDS if issubclass(options_of(name), Reading)]
QUIET = {"outcome": "y", "quiet": True}


def test_every_design_is_tried():
    assert {design for design, _ in STUDIES} == DESIGNS.keys()


def run(command, folder, timed, **design):
    """The numbers that a command gives."""
    options = {"site": "lab", **QUIET, **timed}
    trained = {"markers": "a,b", "jobs": 1, **options}
    plain = "cox" if timed else "logistic"
    if command in ("summarise", "recalibrate"):
        other = TABLE.assign(a=TABLE.a + RNG.normal(0, 0.3, 360))
        if not (saved := folder / "model.json").exists():
            labshift.fit(other, model=plain, out=folder, **trained)
    if command == "summarise":
        result = labshift.summarise(TABLE, models=str(saved), name="A", **QUIET, **timed, **design)
        return [*labshift.pool([result], quiet=True).sites.estimate]
    if command == "recalibrate":
        return [*labshift.recalibrate(saved, TABLE, quiet=True, **design).predict(TABLE).risk]
    if command == "check":
        return len(labshift.check(TABLE, markers="a,b", **options, **design).verdict)
    if command == "fit":
        return [*labshift.fit(TABLE, model=plain, **trained, **design).coefficients.coefficient]
    quick = {"skip_remedies": True} if command == "forecast" else {"folds": 2}
    result = getattr(labshift, command)(TABLE, models=plain, **trained, **quick, **design)
    return [*result.sites.estimate]


@studies
@pytest.mark.parametrize("command", READING)
def test_a_command_refuses_a_design_or_its_answer_changes(command, design, timed, tmp_path, cli):
    if command not in DESIGNS[design].commands:
        TABLE.to_csv("table.csv", index=False)
        words = [word for item in timed.items() for word in (f"--{item[0]}", item[1])]
        given = ["model.json"] * (command in ("predict", "recalibrate")) + ["table.csv"]
        status, _, error = cli(command, *given, *words, f"--{design}", DECLARED[design])
        assert status == 2
        assert f"cannot allow for {DESIGNS[design].noun}" in error
    elif (command, design) == ("recalibrate", "landmark"):
        with pytest.raises(InputError, match="fit a model with --landmark 1"):
            run(command, tmp_path / "model", timed, landmark=1)
    elif command != "predict":  # It takes the design of its model.
        ignoring = run(command, tmp_path / "model", timed)
        honouring = run(command, tmp_path / "model", timed, **{design: DECLARED[design]})
        assert honouring != pytest.approx(ignoring, rel=1e-3, nan_ok=True)


@studies
@pytest.mark.parametrize("model", [*MODEL_NAMES, KNeighborsClassifier()], ids=str)
def test_a_model_refuses_a_design_or_learns_from_it(model, design, timed):
    options = {"models": model, "markers": "a,b", "folds": 2, "jobs": 1, **QUIET, **timed}
    try:
        honouring = labshift.validate(TABLE, **options, **{design: DECLARED[design]})
    except InputError as error:
        refusal = str(error)
    else:
        ignoring = labshift.validate(TABLE, **options)
        ours, theirs = (
            each.predictions.filter(regex="^(risk|score)$").std().item()
            for each in (honouring, ignoring)
        )
        assert ours != pytest.approx(theirs, rel=1e-3)
        return
    assert model != "lasso"
    assert re.search(f"{DESIGNS[design].noun}|--time|--continuous|weights|times", refusal)
