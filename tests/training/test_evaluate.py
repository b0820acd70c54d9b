"""`mien evaluate`, on drawn people and on real ones."""

import csv
import json
import shutil

import pytest

from detector.calibration.file import SHIPPED_CALIBRATION, error_rates_of
from streaming.synthetic import OWNER, STRANGER
from tests.support import Mien

CHECKS = (
    "talking_identity",
    "face_shape",
    "mouth_texture",
    "lip_sync",
    "face_match",
    "generated_face",
    "voice_match",
)
AWKWARD = "=1+1 <b>Zoë $x^$"
# Owners on the same day and another, and forgeries of four families.
REAL = {
    "d02": ["genuine/other-session-[12]", "fake/vqtalker-1"],
    "d11": ["genuine/*", "fake/hallo3-1"],
    "d14": ["genuine/same-session-1", "fake/diffdub-1", "fake/wav2lip-1", "fake/iplap-1"],
}


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def tables_of(out):
    return json.loads((out / "figures.json").read_text())["corpora"][0]["tables"]


@pytest.fixture(scope="module")
def drawn(tmp_path_factory, clip, owner_call, stranger_call):
    folder = tmp_path_factory.mktemp("drawn")
    videos = {
        f"{AWKWARD}/enrol/1.mp4": clip(OWNER, 10, seed=8),
        f"{AWKWARD}/enrol/2.mp4": clip(OWNER, 10, seed=9),
        f"{AWKWARD}/genuine/other-session-1.mp4": owner_call,
        f"{AWKWARD}/genuine/silent.MOV": clip(voice=False),
        f"{AWKWARD}/genuine/broken.mp4": __file__,
        f"{AWKWARD}/genuine/._broken.mp4": __file__,
        f"{AWKWARD}/fake/my-mask-1.mp4": stranger_call,
        "brief/enrol/1.mp4": clip(STRANGER),
        "brief/genuine/1.mp4": stranger_call,
    }
    for name, video in videos.items():
        (folder / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, folder / "corpus" / name)
    return folder / "out", Mien(folder).run(
        "evaluate", "corpus", "--out", "out", "--ablations", expect=0
    )


def test_every_trial_has_a_row_and_the_score_of_verify(drawn, mien, owner_call):
    rows = rows_of(drawn[0] / "trials.csv")
    assert list(rows[0]) == ["person", "file", "label", "method", "score", "verdict", *CHECKS]
    scored = [row for row in rows if row["score"]]
    assert len(rows) == 9
    assert [(row["label"], row["method"], row["verdict"]) for row in scored] == [
        ("genuine", "", "genuine"),
        ("fake", "my-mask", "suspect"),
        ("impostor", "", "suspect"),
    ]
    assert {row["verdict"] for row in rows if not row["score"]} == {"inconclusive"}
    verified = mien.json("verify", "owner", owner_call)["score"]
    assert float(scored[0]["score"]) == pytest.approx(verified, abs=1e-3)


def test_what_could_not_be_scored_is_counted_and_explained(drawn):
    out, done = drawn
    assert "brief was not enrolled" in done.stdout
    assert "broken.mp4 has no score" in done.stdout
    fakes = tables_of(out)["Owners against others"]["Fakes"]
    assert (fakes["Owners"], fakes["No score"], fakes["AUC"]["value"]) == (4, 3, 62.5)
    assert tables_of(out)["Ablations"]["Without sound"]["Impostors"]["value"] == 100


def test_the_error_rates_count_the_trials_and_are_bound_to_the_calibration(drawn):
    rates = error_rates_of(shutil.copy(SHIPPED_CALIBRATION, drawn[0] / SHIPPED_CALIBRATION.name))
    counts = {row.trials: (row.count, row.genuine, row.suspect) for row in rates.rows}
    assert (counts["Owners"], counts["Forgeries: my-mask"]) == ((1, 1, 0), (1, 0, 1))


def test_names_stay_text_and_the_page_shows_its_plots(drawn):
    out, _ = drawn
    assert rows_of(out / "trials.csv")[0]["person"] == f"'{AWKWARD}"
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;Zoë" in page
    for name in ("roc", "det", "histograms", "frames"):
        assert f'src="{name}.png"' in page
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["."], "<person>/enrol"),
        (["corpus", "--false-alarms", "0.1"], "--refit"),
        (["corpus", "--refit", "new"], "4 people"),
    ],
)
def test_a_run_that_cannot_work_is_refused_at_once(drawn, options, message):
    refused = Mien(drawn[0].parent).run("evaluate", *options, "--out", "x", expect=2)
    assert message in refused.stderr


def test_accuracy_on_real_forgeries_has_not_dropped(corpus, runner, tmp_path):
    """The bounds are far enough under today's figures that only a clear drop breaks them."""
    for person, patterns in REAL.items():
        for pattern in ["enrol/*", *patterns]:
            for video in corpus.glob(f"dev/{person}/{pattern}.mp4"):
                link = tmp_path / video.relative_to(corpus)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(video)
    done = Mien(tmp_path).run("evaluate", "dev", "--out", "out", expect=0)
    assert "fitted on 3 of these 3 people" in done.stdout

    tables = tables_of(tmp_path / "out")
    contests = tables["Owners against others"]
    verdicts = tables["Verdicts"]
    assert contests["Impostors"]["AUC"]["value"] >= 97
    assert contests["Fakes"]["AUC"]["value"] >= 88
    assert tables["Each part alone"]["Impostors"]["diffusion alone"]["value"] >= 93
    assert tables["Each part alone"]["Dubbed sound"]["lip_sync"]["value"] >= 95
    assert verdicts["Owners"]["suspect"] == verdicts["Impostors"]["genuine"] == 0
    assert verdicts["Owners"]["genuine"] >= 3
    assert verdicts["Fakes"]["genuine"] == 0
    assert verdicts["Fakes"]["suspect"] >= 2
    assert tables["First contacts"]["Fakes"]["AUC"]["value"] >= 80
