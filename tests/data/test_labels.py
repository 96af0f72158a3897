import numpy as np
import openpyxl
import pytest
from pympi.Elan import Eaf

from svrnn_jax import from_array, inspect
from svrnn_jax.api.inputs import annotate
from svrnn_jax.data.io.labels.frames import apply_labels, nest_levels
from svrnn_jax.errors import UserError

HEADER = "recording,start,end,label\n"
CLEAN = HEADER + "take,0,4,a\ntake,5,9,b\n"


def recordings(*names, fps=10):
    values = np.random.default_rng(0).random((10, 2, 3, 2))
    return [from_array(name, values, entities=["Tom", "Jerry"], fps=fps) for name in names or ["take"]]


def applied(path, text=None, gaps="unlabelled", given=None):
    """Apply a labels file. Return each level's labels as a string per entity, with dots for none, and the notes."""
    if text is not None:
        path = path / "labels.csv"
        path.write_text(text, encoding="utf-8")
    labelled, levels, notes = apply_labels(annotate(given or recordings(), path)[0], gaps)
    rows = {level.name: np.array([*level.classes, "."])[labelled[0].labels[level.name].T] for level in levels}
    return {name: ["".join(row) for row in rows[name]] for name in rows}, " ".join(notes)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy labels;;;\n\n" + CLEAN.replace(",", ";").replace("recording", "Recording") + ";;;\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace("take", "videos/TAKE.mp4").replace("9", "9.0"),
        "label,end,start,recording\n b ,9,5,take\na,4,0,take\n",
        "recording;start_time;end_time;label\ntake;0;0,5;a\ntake;0,5;0:01;b\n",
        "Observation id,Subject,Behavior,Behavior type,Start (s),Stop (s)\ntake,,a,STATE,0,0.5\ntake,,b,STATE,0.5,1\n",
        "Observation id,take\n\nTime,Subject,Behavior,Status\n0,,a,START\n.5,,a,STOP\n.5,,b,START\n1,,b,STOP\n",
    ],
)
def test_labels_read_the_same_however_they_were_saved(tmp_path, text):
    assert applied(tmp_path, text, gaps=None) == ({"action": ["aaaaabbbbb"]}, "")


def test_a_workbook_reads_as_its_text_does(tmp_path):
    book = openpyxl.Workbook()
    for row in (HEADER.strip().split(","), ["take", 0, 4, "a"], ["take", 5, 9, "b"]):
        book.active.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert applied(tmp_path)[0] == {"action": ["aaaaabbbbb"]}


def test_an_elan_tier_is_a_level(tmp_path):
    document = Eaf()
    for tier, span in (("hands", (0, 300)), ("gaze", (200, 1000))):
        document.add_tier(tier)
        document.add_annotation(tier, *span, tier[0])
    document.to_file(str(tmp_path / "take.eaf"))
    assert applied(tmp_path)[0] == {"hands": ["hhh......."], "gaze": ["..gggggggg"]}


def test_a_boris_subject_is_an_entity(tmp_path):
    text = "Observation id,Subject,Behavior,Start (s),Stop (s)\ntake,jerry,r,0,0.2\ntake,Tom,c,0.1,0.4\n"
    assert applied(tmp_path, text)[0] == {"action": [".ccc......", "rr........"]}


def test_overruns_shared_ends_and_conflicts_are_settled_and_counted(tmp_path):
    labels, notes = applied(tmp_path, HEADER + "take,0,3,a\ntake,3,7,b\ntake,6,11,c\n")
    assert labels == {"action": ["aaabbb..cc"]}
    assert all(part in notes for part in ("1 labels overrun", "1 end points", "2 frames have conflicting"))


def test_labels_stay_the_text_that_was_typed(tmp_path):
    assert applied(tmp_path, HEADER + "take,0,0,null\ntake,1,1,NA\ntake,2,2,007\n")[0] == {
        "action": ["nullNA007......."]
    }


def test_gaps_are_asked_about_unless_there_is_background(tmp_path):
    text = HEADER + "take,0,3,a\ntake,8,9,b\n"
    with pytest.raises(UserError, match="from frame 4 to 7. Pass --gaps"):
        applied(tmp_path, text, gaps=None)
    assert applied(tmp_path, text, gaps="none")[0] == {"action": ["aaaa" + 4 * "none" + "bb"]}
    assert applied(tmp_path, text + "take,4,4,None\n", gaps=None)[0] == {"action": ["aaaanone...bb"]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("take,4000,5000,a", "covers frames 4000 to 5000"),
        ("tkae,0,1,a", 'no recording "tkae". The nearest is "take"'),
        ("take,5,2,a", "before its start"),
        ("take,0.5,2,a", "not frame numbers"),
        ("take,1,,a", "only one end"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(tmp_path, row, message):
    with pytest.raises(UserError, match=f"labels.csv, line 4.*{message}"):
        applied(tmp_path, CLEAN + row)


def test_a_short_name_pairs_only_if_one_recording_fits(tmp_path):
    assert applied(tmp_path, CLEAN, given=recordings("day/takeDLC_resnet50_x", "mistake"))[0]["action"]
    with pytest.raises(UserError, match="fits several recordings: a/take, b/take"):
        applied(tmp_path, CLEAN, given=recordings("a/take", "b/take"))


def test_seconds_need_a_rate(tmp_path):
    with pytest.raises(UserError, match="Give --fps"):
        applied(tmp_path, "recording,start_time,end_time,label\ntake,0,1,a\n", given=recordings(fps=None))


def test_levels_nest_only_when_asked(tmp_path):
    (tmp_path / "labels.csv").write_text("recording,level,label\ntake,fine,a\ntake,coarse,b\n")
    levels = apply_labels(annotate(recordings(), tmp_path / "labels.csv")[0], None).levels
    assert [level.parent for level in levels] == [None, None]
    parents = [(level.name, level.parent) for level in nest_levels(levels, ["coarse", "fine"])]
    assert parents == [("coarse", None), ("fine", "coarse")]


def test_a_real_boris_export_is_paired_with_its_tracks(real_data_dir):
    folder = real_data_dir("samples") / "samples/boris"
    [row] = inspect(folder, folder).table.itertuples()
    assert row.labels.endswith("_reencode.csv") and round(row.fps) == 30 and 0 < row.labelled < 1


def test_an_accent_is_one_class_however_it_is_encoded():
    labels = ["pli\u00e9", "plie\u0301", "PLI\u00c9", "pli\u00e9", "jump"]
    labelled = inspect([np.ones((3, 2))] * 5, labels).readings
    assert [recording.labels["action"][0, 0] for recording in labelled] == [1, 1, 1, 1, 0]
