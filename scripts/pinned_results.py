"""Show that a change to the code changes no result, for every command and outcome.

Before the change: python scripts/pinned_results.py FOLDER --pin
After it:          python scripts/pinned_results.py FOLDER [NAME ...]

Tables and saved files must agree to 1e-9. Changes in the reports' words are printed too.
"""

import argparse
import contextlib
import difflib
import io
import json
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import labshift
from labshift.cli import main as run

TOLERANCE = 1e-9
BINARY = "--outcome disease --site lab"
TIMED = "--outcome relapse --time years --horizon 5 --site lab"
COMPETING = "--outcome status --positive 1 --competing 2 --time years --horizon 5 --site lab"
TRIAL = "--treatment arm --site site --bootstrap 20"
PANEL = "--markers age,sex,marker_01,marker_02,marker_03"
FORMULAS = {
    "logit.toml": 'link = "logit"\nintercept = -12.5\nthreshold = 0.4\n[terms]\n"age" = 0.03\n'
    '"log(marker_02)" = 4.0\n"sex == \'male\'" = 0.4\n',
    "cox.toml": 'link = "cox"\nhorizon = 5\nbaseline_survival = 0.9\n[terms]\n"age" = 0.02\n',
}
# A job may read what an earlier one wrote, from the pinned folder.
JOBS = {
    "check": f"check labs.csv {BINARY}",
    "check_timed": f"check competing.csv {COMPETING}",
    "fit": f"fit home.csv {BINARY} --threshold sensitivity>=0.9",
    "fit_regression": f"fit home.csv {BINARY} {PANEL} --model logistic --terms spline(age,3) "
    "--imputations 2",
    "fit_network": f"fit home.csv {BINARY} {PANEL} --model network --prevalence 0.1",
    "fit_blend": f"fit home.csv {BINARY} --model blend --harmonise combat",
    "fit_timed": f"fit timed_home.csv {TIMED}",
    "fit_timed_blend": f"fit timed_home.csv {TIMED} --model blend",
    "fit_competing": f"fit competing.csv {COMPETING} --model cox",
    "fit_timed_logistic": f"fit timed_home.csv {TIMED} --model logistic",
    "validate": f"validate labs.csv {BINARY} --folds 3 --clinical age,sex --by sex",
    "validate_models": f"validate home.csv {BINARY} --folds 3 --prevalence 0.1 --models "
    "robust_lasso,elastic_net,adaptive_lasso,ridge,stepwise",
    "validate_external": f"validate home.csv --external away.csv {BINARY} --models logistic "
    "--folds 3 --bootstrap 10 --threshold specificity>=0.8",
    "validate_one_site": "validate away.csv --outcome disease --exclude lab --models lasso",
    "validate_existing": f"validate away.csv {BINARY} --models fit,logit.toml --score marker_04",
    "validate_timed": f"validate survival.csv {TIMED} --folds 3 --models lasso,logistic "
    "--clinical age --by age>60",
    "validate_timed_models": f"validate timed_home.csv {TIMED} --folds 3 --models "
    "robust_lasso,adaptive_lasso,ridge",
    "validate_competing": f"validate competing.csv {COMPETING} --folds 3 --models cox",
    "validate_timed_existing": f"validate timed_away.csv {TIMED} --models fit_timed,cox.toml",
    "summarise_home": "summarise home.csv --outcome disease --models logit.toml --by sex",
    "summarise_away": "summarise away.csv --outcome disease --models logit.toml --by sex",
    "pool": "pool summarise_home/site-summary.json summarise_away/site-summary.json",
    "summarise_timed_home": f"summarise timed_home.csv {TIMED[:-11]} --models cox.toml",
    "summarise_timed_away": f"summarise timed_away.csv {TIMED[:-11]} --models cox.toml",
    "pool_timed": "pool summarise_timed_home/site-summary.json "
    "summarise_timed_away/site-summary.json",
    "forecast": f"forecast home.csv {BINARY} {PANEL} --target sensitivity>=0.7",
    "forecast_one_site": f"forecast away.csv --outcome disease {PANEL} --models logistic",
    "forecast_existing": f"forecast labs.csv {BINARY} --models logit.toml",
    "forecast_timed": f"forecast timed_home.csv {TIMED} --models cox --target uno_c>=0.6",
    "predict": "predict fit away.csv --outcome disease",
    "predict_network": "predict fit_network away.csv",
    "predict_formula": "predict logit.toml away.csv --outcome disease",
    "predict_timed": "predict fit_timed timed_away.csv --outcome relapse",
    "predict_competing": "predict fit_competing competing.csv --horizon 2",
    "recalibrate": "recalibrate fit away.csv --slope",
    "recalibrate_formula": "recalibrate logit.toml away.csv --outcome disease",
    "recalibrate_timed": "recalibrate fit_timed timed_away.csv --slope",
    "recalibrate_bridge": "recalibrate fit again.csv --bridge tubes.csv --sample-id tube",
    "recalibrate_controls": "recalibrate fit controls.csv --controls-only",
    "plan": f"plan home.csv {BINARY} {PANEL} --labs 3,5 --patients 60 --replications 10",
    "plan_fixed": "plan --auc 0.8 --prevalence 0.2 --labs 5,10",
    "plan_timed": f"plan survival.csv {TIMED}",
    "benefit": f"benefit trial.csv --outcome event {TRIAL}",
    "benefit_timed": f"benefit timed_trial.csv --outcome event --time years --horizon 2 {TRIAL}",
    "simulate": "simulate lindblad2017 --replications 2",
    "simulate_timed": "simulate censoring --replications 2",
    "simulate_remedies": "simulate remedies --replications 2",
}


def write_inputs() -> None:
    rng = np.random.default_rng(0)
    tables = {name: labshift.example(name) for name in ("labs", "survival", "trial")}
    for prefix, table in ("", tables["labs"]), ("timed_", tables["survival"]):
        away = table["lab"] == table["lab"].iloc[-1]
        tables |= {f"{prefix}home": table[~away], f"{prefix}away": table[away]}
    survival, trial = tables["survival"], tables["trial"]
    status = survival["relapse"].mask(rng.random(len(survival)) < 0.15, 2)
    tables["competing"] = survival.drop(columns="relapse").assign(status=status)
    tables["timed_trial"] = trial.assign(years=rng.exponential(4 - 2 * trial["event"]).round(2))
    tables["controls"] = tables["away"].query("disease == 0").drop(columns="disease")
    tubes = tables["home"].dropna().head(24).drop(columns=["disease", "lab"])
    tables["tubes"] = tubes = tubes.assign(tube=[f"T{number}" for number in range(len(tubes))])
    markers = tubes.filter(like="marker_")
    tables["again"] = tubes.assign(**markers * rng.normal(1.2, 0.01, markers.shape))
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    for name, text in FORMULAS.items():
        Path(name).write_text(text, "utf-8")


def run_job(name: str, out: Path) -> None:
    words = [*shlex.split(JOBS[name]), "--out", str(out), "--jobs", "1", "--quiet"]
    with contextlib.redirect_stdout(io.StringIO()):
        if run(words):
            raise SystemExit(f"{name} was refused")


def differences(before: Path, after: Path) -> Iterator[str]:
    names = {file.name for folder in (before, after) for file in folder.glob("*.*")}
    for name in sorted(names - {"run.json"}):
        old, new = before / name, after / name
        if not (old.exists() and new.exists()):
            yield f"{name} is {'new' if new.exists() else 'gone'}"
        elif name.endswith(".csv"):
            try:
                pd.testing.assert_frame_equal(
                    pd.read_csv(old), pd.read_csv(new), rtol=TOLERANCE, atol=TOLERANCE
                )
            except AssertionError as error:
                yield f"{name}: {' '.join(str(error).split())[:160]}"
        elif name.endswith(".json"):
            contents = (json.loads(file.read_bytes()) for file in (old, new))
            yield from list(changed_values(name, *contents))[:3]


def changed_values(place: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted((old.keys() | new.keys()) - {"checksum", "sha256", "digest"}):
            yield from changed_values(f"{place}.{key}", old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from changed_values(place, *pair)
    elif isinstance(old, float) and isinstance(new, float):
        if not np.isclose(old, new, rtol=TOLERANCE, atol=TOLERANCE):
            yield f"{place}: {old} is now {new}"
    elif old != new:
        yield f"{place}: {str(old)[:80]} is now {str(new)[:80]}"


def changed_words(before: Path, after: Path) -> Iterator[str]:
    def sentences(folder: Path) -> list[str]:
        page = (folder / "report.html").read_text("utf-8").replace(str(folder), "OUT")
        page = re.sub(r"<(svg|style|script)\b.*?</\1>", "", page, flags=re.S)
        parts = re.split(r"<[^>]*>|(?<=\.) ", page.replace(f"{folder.name}/", "OUT/"))
        return [" ".join(part.split()) for part in parts if part.strip()]

    lines = difflib.unified_diff(sentences(before), sentences(after), n=0, lineterm="")
    return (line for line in lines if not line.startswith(("@@", "---", "+++")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("names", nargs="*", help="only the jobs that match these expressions")
    parser.add_argument("--pin", action="store_true")
    given, failed = parser.parse_args(), False
    given.folder.mkdir(parents=True, exist_ok=True)
    names = [name for name in JOBS if re.fullmatch("|".join(given.names) or ".*", name)]
    with contextlib.chdir(given.folder), tempfile.TemporaryDirectory() as scratch:
        if given.pin and not given.names:
            write_inputs()
        for name in names:
            if given.pin:
                shutil.rmtree(name, ignore_errors=True)
                run_job(name, Path(name))
                continue
            run_job(name, after := Path(scratch, name))
            found = list(differences(given.folder / name, after))
            failed |= bool(found)
            print(f"{name}: {'DIFFERS' if found else 'agrees'}", flush=True)
            for line in [*found, *list(changed_words(given.folder / name, after))[:12]]:
                print(f"    {line[:200]}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
