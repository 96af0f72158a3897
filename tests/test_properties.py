"""Seeded property tests of the parsers, the segment logic and the bounds."""

import csv
import io
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import log_softmax, logsumexp, softmax

from svrnn_jax import losses, read
from svrnn_jax.data.io.labels.files import read_labels
from svrnn_jax.data.segments import UNKNOWN, Segment, frame_labels, runs
from svrnn_jax.errors import UserError
from svrnn_jax.tasks.detect import steady_labels

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

STYLES = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t"),
        "ending": st.sampled_from(["\n", "\r\n"]),
        "case": st.sampled_from([str.lower, str.upper, str.title]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "above": st.sampled_from(["", "\ufeff", "Session notes\n", "\n\n"]),
        "empty_row": st.booleans(),
    }
)
TABLE = "frame,entity,head_x,head_y,hand_x,hand_y,label\n" + "".join(
    f"{frame},{name},1.5,{frame}.25,-3,4e-1,wave\n" for frame in range(4) for name in "ab"
)
LABELS = "recording,start,end,label,start_time,end_time\na,1,5,wave,,\nb,,,sit,0:01.5,2\n"
POINTS = np.array([[[[1.5, frame + 0.25], [-3, 0.4]]] * 2 for frame in range(4)])
SPANS = [("a", "wave", 1, 5), ("b", "sit", 1.5, 2)]
ARRAY = np.arange(1.0, 25).reshape(4, 2, 3)
JUNK = [b"", b",", b";", b'"', b"\n", b"\r", b"-", b"e99", b":", b"\0", b"\xff", b" ", b"nan"]


def written(header, rows, separator, ending, case, quoting, above, empty_row):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([map(case, header), rows[0]])
    if empty_row:
        writer.writerow([""] * len(header))
    writer.writerows(rows[1:])
    return (above + text.getvalue()).encode()


@contextmanager
def saved(contents, name="a.csv"):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(contents)
        yield path


@st.composite
def untidy(draw, text):
    """Draw a copy of a table with slips that change no value: spaces, quotes, blank lines and mixed line endings."""
    lines = []
    for line in text.splitlines():
        cells = [draw(st.sampled_from(["{}", " {}", "{} ", '"{}"'])).format(cell) for cell in line.split(",")]
        lines.append(",".join(cells) + draw(st.sampled_from(["\n", "\r\n", "\n\n", ",\n", "\n,,\n"])))
    return "".join(lines).encode()


def damaged(contents, rng):
    """Replace one to three stretches of up to 12 bytes with junk."""
    contents = bytearray(contents)
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(contents))
        contents[start : start + rng.randint(0, rng.choice([1, 12]))] = rng.choice(JUNK)
    return bytes(contents)


def read_damaged(reader, contents, name="a.csv"):
    """Read 300 damaged copies, and return (copy, result) for those that are read. A refusal must name the file."""
    rng = random.Random(0)
    results = []
    for copy in (damaged(contents, rng) for _ in range(300)):
        with saved(copy, name) as path:
            try:
                results.append((copy, reader(path)))
            except UserError as error:
                [message] = str(error).splitlines()
                assert message.startswith(str(path))
    return results


def intact_rows(copy, original):
    """Find the rows, from 0, that the damage left whole, provided that it spared the header and added no quote."""
    header, *rows = original.encode().splitlines()
    lines = copy.splitlines()
    if lines[0] != header or b'"' in copy:
        return []
    return [index for index, row in enumerate(rows) if row in lines]


def spans_of(path):
    annotations, _ = read_labels(path)
    return [(row.recording, row.label, row.start, row.end) for row in annotations]


def array_file(save):
    save(file := io.BytesIO(), ARRAY)
    return file.getvalue()


@given(
    arrays(float, (5, 4), elements=st.integers(1, 10**7).map(lambda count: count / 100)), STYLES, st.sampled_from(".,")
)
def test_a_table_gives_its_numbers_however_it_is_saved(values, style, decimal):
    rows = [[frame, *(f"{value:.2f}".replace(".", decimal) for value in row)] for frame, row in enumerate(values)]
    with saved(written(["frame", "head_x", "head_y", "hand_x", "hand_y"], rows, **style)) as path:
        np.testing.assert_allclose(read(path)[0].points.reshape(5, 4), values)


@given(st.lists(st.text('ab0,;"=é -', min_size=1, max_size=6).map(str.strip).filter(bool), min_size=1), STYLES)
def test_labels_stay_as_typed_however_they_are_saved(labels, style):
    rows = [["take", 10 * index, 10 * index + 5, label] for index, label in enumerate(labels)]
    with saved(written(["recording", "start", "end", "label"], rows, **style)) as path:
        assert [[row.recording, row.start, row.end, row.label] for row in read_labels(path)[0]] == rows


@given(untidy(TABLE), untidy(LABELS))
def test_harmless_damage_changes_no_value(table, labels):
    with saved(table) as path:
        [recording] = read(path)
    assert (recording.entity_names, recording.frames.tolist()) == (("a", "b"), [0, 1, 2, 3])
    np.testing.assert_array_equal(recording.points, POINTS)
    with saved(labels) as path:
        assert spans_of(path) == SPANS


def test_a_damaged_table_keeps_its_intact_rows_or_is_refused_by_name():
    results = read_damaged(read, TABLE.encode())
    compared = 0
    for copy, [recording] in results:
        assert (np.diff(recording.frames) > 0).all()
        for row in intact_rows(copy, TABLE):
            frame, entity = divmod(row, 2)
            points = recording.points[
                recording.frames.tolist().index(frame), recording.entity_names.index("ab"[entity])
            ]
            np.testing.assert_array_equal(points, POINTS[frame, entity], err_msg=repr(copy))
            compared += 1
    # With this seed, 36 copies are read and 169 rows compared.
    assert len(results) >= 30 and compared >= 140


def test_damaged_labels_keep_their_intact_rows_or_are_refused_by_name():
    results = read_damaged(spans_of, LABELS.encode())
    compared = 0
    for copy, spans in results:
        assert all((start is None) == (end is None) for _, _, start, end in spans)
        for row in intact_rows(copy, LABELS):
            assert SPANS[row] in spans, copy
            compared += 1
    # With this seed, 51 copies are read and 19 rows compared.
    assert len(results) >= 40 and compared >= 15


@pytest.mark.parametrize(("name", "save", "min_read"), [("a.npy", np.save, 45), ("a.npz", np.savez_compressed, 4)])
def test_a_damaged_array_is_read_whole_or_refused_by_name(name, save, min_read):
    results = read_damaged(read, array_file(save), name)
    for _, [recording] in results:
        assert len(recording) == len(ARRAY)
        if name == "a.npz":  # Only an archive has a checksum.
            np.testing.assert_array_equal(recording.points[:, 0], ARRAY)
    # With this seed, 58 copies of the .npy file are read, and 8 of the .npz file.
    assert len(results) >= min_read


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 19), st.integers(1, 8)), max_size=5), st.randoms())
def test_a_frame_gets_a_label_only_from_a_segment_over_it_in_any_order(spans, rng):
    segments = [Segment(label, start, min(start + length, 20)) for label, start, length in spans]
    labels = frame_labels(segments, 20)
    assert (frame_labels(rng.sample(segments, len(segments)), 20) == labels).all()
    for frame, label in enumerate(labels):
        over = {segment.label for segment in segments if segment.start <= frame < segment.stop}
        assert label in over if len(over) == 1 else label in {*over, UNKNOWN}


@given(arrays(float, (30, 3), elements=st.floats(-4, 4)), st.floats(0, 5), st.integers(1, 30))
def test_the_steady_label_is_causal_and_never_flickers(logits, patience, seen):
    live, settled = steady_labels(beliefs := softmax(logits, axis=1), patience)
    assert (steady_labels(beliefs[:seen], patience).live == live[:seen]).all()
    assert len(runs(settled)) == 1 or min(run.length for run in runs(settled)) > patience


@given(arrays(np.float32, (3, 4), elements=st.floats(-6, 6, width=32)))
def test_the_bound_falls_short_of_the_likelihood_by_the_posteriors_divergence(draws):
    posterior, prior, cost = draws
    joint, yes = log_softmax(prior) - cost, np.ones(1, bool)
    terms = losses.expected_terms(losses.FrameTerms(cost[None], np.zeros((1, 4))), softmax(posterior))
    level = losses.LabelLevel(posterior[None, None], prior[None, None], np.zeros(1, int), ~yes, ~yes, yes)
    gap = logsumexp(joint) + losses.svrnn_loss([losses.Entities(terms, yes)], {"y": level}).negative_bound
    np.testing.assert_allclose(gap, softmax(posterior) @ (log_softmax(posterior) - log_softmax(joint)), atol=1e-4)
    assert gap > -1e-4
