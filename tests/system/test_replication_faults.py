"""The short form of tests/faults/run, and proof that its checker can fail."""

import os
import sys

import pytest
from disks import needs_root
from faults.copying import Copies
from faults.history import History
from faults.load import JAVA, LIBMILLRACE, identify, value_of
from harness import ROOT, run


@needs_root
def test_each_kind_of_fault_once_under_load(tmp_path):
    paths = {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/system"}
    command = (sys.executable, "-m", "faults", "--minutes", 0, "--seed", 1, "--dir", tmp_path)
    done = run(*command, env=os.environ | paths, timeout=600, check=False, text=True)
    assert (done.returncode, done.stdout[-7:]) == (0, "PASSED\n"), done.stdout + done.stderr


A, B, C, UNANSWERED, REFUSED = (("w", n) for n in range(5))


def sound_history():
    return History(
        sent={"w": 5},
        acked={A: (0, 0), B: (0, 1), C: (1, 0)},
        refused={REFUSED},
        reads={("r", 0): [(0, A), (1, B)]},
        ends=[(0, 1, 1), (0, 2, 2), (0, 1, 1)],
        logs={0: [A, B], 1: [C]},
        copies={0: {1: "same", 2: "same"}},
    )


def test_sound_history_passes_whatever_became_of_an_unanswered_send():
    history = sound_history()
    assert history.violations() == {}
    history.logs[1].append(UNANSWERED)
    assert history.violations() == {}


DOCTORED = [
    ("lost", lambda h: h.logs[1].clear()),
    ("lost", lambda h: h.acked.update({UNANSWERED: (1, -1)})),
    ("moved", lambda h: h.acked.update({C: (0, 1)})),
    ("duplicated", lambda h: h.logs[1].append(C)),
    ("duplicated", lambda h: h.logs[1].append(A)),
    ("reordered", lambda h: (h.logs[1].insert(0, UNANSWERED), h.acked.update({C: (1, 1)}))),
    ("refused but stored", lambda h: h.logs[1].append(REFUSED)),
    ("never written", lambda h: h.logs[1].append(("w", 5))),
    ("never written", lambda h: h.logs[1].append(None)),
    ("changed after it was read", lambda h: h.reads.update({("r", 1): [(0, UNANSWERED)]})),
    ("changed after it was read", lambda h: h.reads["r", 0].append((2, UNANSWERED))),
    ("reader skipped", lambda h: h.reads["r", 0].pop(0)),
    ("reader went back", lambda h: h.reads["r", 0].append((1, B))),
    ("reader stuck", lambda h: h.reads["r", 0].pop()),
    ("end offset fell", lambda h: h.ends.append((0, 3, 1))),
    ("replicas differ", lambda h: h.copies[0].update({3: "other"})),
    ("error reached the application", lambda h: h.errors.append("TIMED_OUT")),
]


@pytest.mark.parametrize(("kind", "doctor"), DOCTORED, ids=[kind for kind, _ in DOCTORED])
def test_doctored_history_fails_for_the_right_reason(kind, doctor):
    history = sound_history()
    doctor(history)
    assert list(history.violations()) == [kind]


@pytest.mark.parametrize("writer", [LIBMILLRACE, JAVA])
def test_value_with_a_changed_byte_is_no_record(writer):
    value = value_of(writer, 150)
    assert identify(value) == (writer, 150)
    assert identify(value[:-1] + bytes([value[-1] ^ 0x55])) is None


@pytest.mark.parametrize("wrong", [[b"1"], [b"1", b"2", b"2"], [b"2", b"1"]])
def test_copy_that_lacks_repeats_or_reorders_a_record_fails(wrong):
    copies = Copies()
    copies.inputs = copies.outputs = copies.live = {0: [b"1", b"2"]}
    assert copies.violations() == {}
    copies.outputs = {0: wrong}
    assert list(copies.violations()) == ["output differs from input"]
