"""`labshift check` and `labshift example`."""

import functools
import http.server
import socket
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from intake.forms import codes

import labshift
from labshift.commands.example import tables as examples


def check(frame, **options):
    return labshift.check(frame, **{"outcome": "disease", "site": "lab", "quiet": True} | options)


def test_first_commands(cli):
    status, out, _ = cli("example", "labs")
    assert (status, "Simulated" in out) == (0, True)
    assert "Simulated" in Path("labs.about.txt").read_text()
    pd.testing.assert_frame_equal(pd.read_csv("labs.csv"), labshift.example("labs"))
    status, out, _ = cli("check", "labs.csv", "--outcome", "disease", "--site", "lab", "--out", "o")
    assert status == 0
    for words in "600 rows at 5 sites", "'1' is positive", "14 markers", "Nothing odd":
        assert words in out
    assert {"report.html", "run.json", "sites.csv", "markers.csv"} < {
        p.name for p in Path("o").iterdir()
    }


@pytest.mark.parametrize("command", ["check", "validate"])
@pytest.mark.parametrize(
    ("file", "outcome", "message"),
    [
        ("lab.csv", "disease", "no file 'lab.csv'"),
        ("labs.csv", "desease", "Did you mean 'disease'?"),
        ("labs.csv", "lab", "must be binary"),
    ],
)
def test_bad_input_is_one_message(cli, labs, command, file, outcome, message):
    labs.to_csv("labs.csv", index=False)
    status, out, err = cli(command, file, "--outcome", outcome)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["labs.csv"]


def test_tables_agree_with_pandas(labs):
    result, numbers = check(labs), labs.filter(regex="age|marker")
    by_lab = labs.groupby("lab", sort=False)
    assert result.sites["events"].tolist() == by_lab["disease"].sum().tolist()
    markers = result.markers.set_index("marker").loc[numbers.columns]
    np.testing.assert_allclose(markers.iloc[:, -3:].T, numbers.quantile([0.25, 0.5, 0.75]))
    assert markers["distinct"].tolist() == numbers.nunique().tolist()
    one = result.marker_sites.query("marker == 'marker_01'")
    medians = by_lab["marker_01"].median()
    np.testing.assert_allclose(
        one["shift"], (medians - medians.median()) / by_lab["marker_01"].std().median()
    )
    np.testing.assert_allclose(one["missing"], 1 - by_lab["marker_01"].count() / by_lab.size())


def at_east(frame, name, value):
    return frame.assign(**{name: frame[name].mask(frame["lab"] == "east", value)})


@pytest.mark.parametrize(
    ("spoil", "code", "words"),
    [
        (lambda f: at_east(f, "marker_07", np.nan), "missing_at_site", "marker_07 at east"),
        (lambda f: at_east(f, "marker_07", 10), "constant_at_site", "marker_07 at east"),
        (lambda f: at_east(f, "marker_07", f["marker_07"] * 18), "far_shift", "marker_07 at east"),
        (lambda f: at_east(f, "disease", 0), "one_class_site", "east"),
        (
            lambda f: at_east(f, "disease", f.index % 40 == 0).astype({"disease": int}),
            "small_site",
            "east (2)",
        ),
        (lambda f: f.assign(sex=f["sex"].mask(f.index == 140, "M")), "rare_label", "sex (row 141)"),
        (
            lambda f: f.assign(sex=f["sex"].mask(f.index // 5 == 28, "M")),
            "category_at_one_site",
            "'M' at east",
        ),
        (lambda f: f.assign(age=f["age"].mask(f.index == 8, 610)), "far_value", "age in row 9"),
        (lambda f: f.assign(years=f["age"]), "duplicate_markers", "years = age"),
        (lambda f: f.assign(stage=f.index % 4), "possible_codes", "stage"),
        (lambda f: f.assign(kit=3), "constant_marker", "kit"),
        (lambda f: pd.concat([f, f[:1]]), "duplicate_rows", "601"),
        (lambda f: f[:240], "few_sites", "two sites"),
        (lambda f: f[:130], "few_sites", "one site"),
    ],
)
def test_each_oddity_is_found_alone(labs, spoil, code, words):
    result = check(spoil(labs))
    assert codes(result) == [code]
    assert words in str(result.findings[0])


def test_tiny_table_of_categories_has_a_report(tmp_path):
    frame = pd.DataFrame({"lab": "a", "disease": [0, 1], "x": ["u", "v"], "y": np.nan})
    assert "2 rows at 1 site" in check(frame, markers="x,y", out=tmp_path / "o").verdict


def test_example_never_replaces_another_file(cli):
    assert cli("example", "trial")[0] == cli("example", "trial")[0] == 0
    before = Path("trial.csv").read_bytes()
    status, _, err = cli("example", "labs", "--out", "trial.csv")
    assert (status, "--overwrite" in err, Path("trial.csv").read_bytes()) == (2, True, before)
    assert cli("example", "labs", "--out", "trial.csv", "--overwrite")[0] == 0
    assert "disease" in pd.read_csv("trial.csv")
    assert "Did you mean 'labs'" in cli("example", "lab")[2]
    assert "cannot be written" in cli("example", "labs", "--out", "trial.csv/labs.csv")[2]


def test_trial_is_what_it_says():
    trial = labshift.example("trial")
    rates = trial.groupby([trial["marker_a"] > 4.7, "arm"])["event"].mean().unstack()
    harm, help_ = rates["control"] - rates["treated"]
    assert harm < -0.05 < 0.1 < help_


@pytest.fixture
def serve(monkeypatch):
    """Point the download at a folder that is served on the loopback address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder):
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        servers.append(server := http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(examples, "HEART_ADDRESS", f"http://127.0.0.1:{server.server_port}/")

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_heart_is_the_tidy_table_with_its_credit(cli, serve, shared_data):
    serve(shared_data / "heart-original")
    status, out, _ = cli("example", "heart")
    assert status == 0
    pd.testing.assert_frame_equal(pd.read_csv("heart.csv"), pd.read_csv(shared_data / "heart.csv"))
    for credit in out, Path("heart.about.txt").read_text():
        assert all(
            word in credit for word in ("Janosi", "Steinbrunn", "Pfisterer", "Detrano", "CC BY")
        )


def test_heart_that_fails_its_checksum_is_not_used(cli, serve, tmp_path):
    (tmp_path / "processed.cleveland.data").write_text("Please sign in")
    serve(tmp_path)
    status, _, err = cli("example", "heart")
    assert (status, "checksum" in err, Path("heart.csv").exists()) == (2, True, False)


def test_heart_offline_points_to_the_generated_examples(cli, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        monkeypatch.setattr(examples, "HEART_ADDRESS", address)
        status, _, err = cli("example", "heart")
    assert (status, len(err.splitlines()), list(Path().iterdir())) == (2, 1, [])
    assert "offline" in err
    assert "labshift example labs" in err
