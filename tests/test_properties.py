"""Seeded property tests of the parsers, the segment logic and the bounds."""

import csv
import io
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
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


def written(header, rows, separator, ending, case, quoting, above, empty_row):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([map(case, header), rows[0], *[[""] * len(header)] * empty_row, *rows[1:]])
    return (above + text.getvalue()).encode()


@contextmanager
def saved(contents, name="a.csv"):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(contents)
        yield path


@st.composite
def damaged(draw, contents):
    contents = bytearray(contents)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(contents)))
        pieces = st.sampled_from(
            [b"", b",", b";", b'"', b"\n", b"\r", b"-", b"e99", b":", b"\0", b"\xff", b" ", b"nan"]
        )
        contents[at : at + draw(st.integers(0, 12))] = draw(pieces)
    return bytes(contents)


@given(arrays(float, (5, 4), elements=st.integers(1, 10**7).map(lambda count: count / 100)), STYLES, st.booleans())
def test_a_table_gives_its_numbers_however_it_is_saved(values, style, commas):
    rows = [[frame, *(f"{one:.2f}".replace(".", ".,"[commas]) for one in row)] for frame, row in enumerate(values)]
    with saved(written(["frame", "head_x", "head_y", "hand_x", "hand_y"], rows, **style)) as path:
        np.testing.assert_allclose(read(path)[0].points.reshape(5, 4), values)


@given(st.lists(st.text('ab0,;"=é -', min_size=1, max_size=6).map(str.strip).filter(bool), min_size=1), STYLES)
def test_labels_stay_as_typed_however_they_are_saved(labels, style):
    rows = [["take", 10 * index, 10 * index + 5, label] for index, label in enumerate(labels)]
    with saved(written(["recording", "start", "end", "label"], rows, **style)) as path:
        assert [[one.recording, one.start, one.end, one.label] for one in read_labels(path)[0]] == rows


@settings(max_examples=200)
@given(damaged(TABLE.encode()), damaged(LABELS.encode()))
def test_damaged_text_is_read_or_gets_a_message(table, labels):
    with saved(table) as path, suppress(UserError):
        assert (np.diff(read(path)[0].frames) > 0).all()
    with saved(labels) as path, suppress(UserError):
        assert all((mark.start is None) == (mark.end is None) for mark in read_labels(path)[0])


@given(st.data(), st.sampled_from([("a.npy", np.save), ("a.npz", np.savez_compressed)]))
def test_a_damaged_array_is_read_or_gets_a_message(data, kind):
    kind[1](file := io.BytesIO(), np.arange(1.0, 25).reshape(4, 2, 3))
    with saved(data.draw(damaged(file.getvalue())), kind[0]) as path, suppress(UserError):
        assert len(read(path)[0])


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 19), st.integers(1, 8)), max_size=5), st.randoms())
def test_a_frame_gets_a_label_only_from_a_segment_over_it_in_any_order(spans, random):
    segments = [Segment(label, start, min(start + length, 20)) for label, start, length in spans]
    labels = frame_labels(segments, 20)
    assert (frame_labels(random.sample(segments, len(segments)), 20) == labels).all()
    for frame, label in enumerate(labels):
        over = {one.label for one in segments if one.start <= frame < one.stop}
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
