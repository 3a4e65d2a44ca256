"""The public sets, read as their manifests say, are not refused and keep every marker."""

import numpy as np
import pandas as pd
import pytest
from intake.advice import advised
from intake.forms import read

from labshift import InputError

PLAIN = {"outcome": "outcome", "site": "site"}
TIMED = {"outcome": "event", "site": "site", "time": "time", "horizon": 730}
WILMS = PLAIN | {"time": "time", "horizon": 730}
ROTTERDAM = {"outcome": "death", "site": None, "time": "dtime", "horizon": 1825}
SITES = (
    "basal_pairs.csv crc_metab.csv crohn_16s.csv immunotherapy_expr.csv.gz lung_radiomics.csv.gz "
    "lupus_expr.csv mri_quality.csv ovarian_debulk.csv pancreas_urine.csv preterm_opt.csv "
    "prostate_expr.csv"
)
SETS = {
    "heart.csv": {"site": "site", "missing": "chol=0", "categorical": "cp,restecg,slope,thal"},
    "crc.csv": {"outcome": "crc", "site": "study"},
    "ist.csv": {"outcome": "dead_or_dependent_6m", "site": "COUNTRY", "exclude": "HOSPNUM,RXASP"},
    "tsdata.csv": {"outcome": "event", "site": None, "treatment": "trt"},
    **{f"sites/{file}": PLAIN for file in SITES.split()},
    "survival/rotterdam_gbsg.csv": TIMED | {"horizon": 5},
    "survival/breast6.csv": TIMED,
    "survival/tcga_brca.csv": TIMED,
    "survival/ovarian4_death.csv": TIMED,
    "survival/breast3_genes.csv.gz": TIMED | {"horizon": 60},
    "survival/bladder_eortc.csv": TIMED | {"competing": 2},
    "survival/lung_ncctg.csv": TIMED | {"horizon": 365},
    "survival/colon_trial.csv": TIMED
    | {"site": None, "treatment": "arm", "treated": "Lev+5FU,Obs"},
    "designs/wilms_casecohort.csv": WILMS | {"exclude": "subcohort,weight"},
    "designs/wilms_casecohort_full.csv": WILMS | {"exclude": "subcohort"},
    "designs/flchain_age.csv": WILMS | {"horizon": 80, "exclude": "entry"},
    "designs/nhanes_diabetes.csv": PLAIN | {"exclude": "weight,stratum,psu"},
    "designs/infert.csv": {"outcome": "case", "site": "stratum"},
    "designs/rotterdam_as_shipped.csv": ROTTERDAM | {"exclude": "rtime,recur"},
}
NO_MARKERS = {"crc.csv": {"sample_id"}, "designs/rotterdam_as_shipped.csv": {"pid"}}


@pytest.mark.parametrize("file", SETS)
def test_every_marker_is_kept(shared_data, file):
    options = {"outcome": "disease"} | SETS[file]
    for folder in "sites", "designs":
        manifest = pd.read_csv(shared_data / folder / "manifest.csv").dropna(subset="categorical")
        for row in manifest[f"{folder}/" + manifest.file == file].itertuples():
            options["categorical"] = row.categorical
    others = {options.get(role) for role in ("outcome", "site", "time", "treatment")}
    others |= {*options.get("exclude", "").split(","), *NO_MARKERS.get(file, ())}
    header = pd.read_csv(shared_data / file, nrows=0).columns
    intake = read(shared_data / file, **options)
    assert list(intake.cohort.names) == [name for name in header if name not in others]
    if "time" in options:
        assert not any(f"'{options['time']}' is exactly" in str(f) for f in intake.findings)


@pytest.mark.parametrize(
    ("roles", "excluded"),
    [
        ({}, "rtime,recur"),
        ({"outcome": "recur", "time": "rtime"}, "dtime,death"),
        ({"time": None, "horizon": None}, "rtime,recur,dtime"),
    ],
)
def test_rotterdams_other_endpoint(shared_data, roles, excluded):
    with pytest.raises(InputError, match="like follow-up") as refusal:
        read(shared_data / "designs" / "rotterdam_as_shipped.csv", **ROTTERDAM | roles)
    assert advised(refusal.value, "exclude") == {"exclude": excluded}


def test_the_visits_of_the_pbc_trial(shared_data):
    path = shared_data / "designs" / "pbc_visits.csv"
    roles = {"outcome": "death", "site": None, "time": "tstop", "horizon": 1825}
    with pytest.raises(InputError, match="starts at 'tstart'"):
        read(path, **roles)
    kept = dict.fromkeys(["age", "bili", "albumin"], "first") | {"tstop": "last", "death": "last"}
    outcome = read(pd.read_csv(path).groupby("id").agg(kept), **roles).cohort.outcome
    assert np.round(outcome.follow_up.risk(1825)[0], 2) == 0.29
