"""The short form of tests/churn/run, and proof that its checker can fail."""

import pytest
from churn.history import History
from churn.story import KINDS, Story


def test_every_kind_of_consumer_gets_through_churn(tmp_path, chroot):
    with Story(tmp_path, chroot, KINDS, seed=1) as story:
        assert story.run(members=4, rounds=1) == {}
    for events in story.events.values():  # What the members reported is enough to show a fault.
        unread = [event for event in events if event[1] != "read" or event[4] != "100"]
        assert History(unread).violations(story.written)["missed"] == ["value 100"]
        assert "owned twice" in History(e for e in events if e[1] != "revoked").violations(0)


SOUND = """a assigned 0 1
a read 0 0 0
a read 1 0 1
a committed 1 1
a revoked 1
b assigned 1
a read 0 1 2
a killed
b assigned 0
b read 0 1 2
b read 1 1 3
b revoked 0 1
b left"""
DOCTORED = [
    ("missed", "b read 1 1 3\n", ""),
    ("owned twice", "a revoked 1\nb assigned 1", "b assigned 1\na revoked 1"),
    ("owned twice", "a killed\n", ""),
    ("read without owning", "b left", "b read 1 2 4"),
    ("out of order", "a read 0 1 2", "a read 0 2 4"),
    ("out of order", "a read 0 1 2", "a read 0 0 0"),
    ("commit forgotten", "b read 1 1 3", "b read 1 0 1\nb read 1 1 3"),
    ("record changed", "b read 0 1 2", "b read 0 1 9"),
    ("live member expelled", "a revoked 1", "a lost 1"),
    ("error reached the application", "b left", "b error timed out"),
]


def violations(text):
    return list(History(map(str.split, text.splitlines())).violations(written=4))


def test_sound_history_passes_though_a_record_is_read_again_after_a_kill():
    assert violations(SOUND) == []


@pytest.mark.parametrize(("kind", "old", "new"), DOCTORED, ids=[case[0] for case in DOCTORED])
def test_doctored_history_fails_for_the_right_reason(kind, old, new):
    assert violations(SOUND.replace(old, new)) == [kind]
