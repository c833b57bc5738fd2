"""A name points at a run, and moves only forwards."""

import pytest

from kinemap.core.errors import InvalidInput, NotFound, WrongState
from tests.processes import eventually


def test_a_name_moves_on_success_and_the_older_run_stays(shared, name):
    old = shared.trick(name=name)
    held = shared.hold(name=name)
    held.started()
    assert shared.client.get_run(name).id == old.id
    held.release()
    assert shared.client.wait(name).id == held.run.id == shared.client.get_run(name).id
    assert not shared.client.get_run(old).holds_name


def test_a_failed_run_takes_no_name(shared, name):
    old = shared.trick(name=name)
    with pytest.raises(InvalidInput):
        shared.trick("refuse no", name=name)
    assert shared.client.get_run(name).id == old.id


def test_an_earlier_submission_that_finishes_later_takes_no_name(shared, name):
    slow = shared.hold(name=name)
    later = shared.trick(name=name)
    slow.release()
    assert not shared.client.wait(slow.run).holds_name
    assert shared.client.get_run(name).id == later.id


@pytest.mark.parametrize(
    ("old", "new", "force", "moves"),
    [
        ("judge reliable", "judge uncertain", False, False),
        ("judge reliable", "succeed", False, False),
        ("judge reliable", "judge unrelated", True, True),
        ("judge reliable", "judge reliable", False, True),
        ("judge uncertain", "judge unrelated", False, True),
    ],
)
def test_only_force_moves_a_name_from_a_reliable_run_to_a_worse_one(shared, name, old, new, force, moves):
    shared.trick(old, name=name)
    assert shared.trick(new, name=name, force=force).holds_name == moves


def test_another_process_notices_that_a_name_has_moved_or_gone(shared, name):
    old = shared.trick(name=name)
    assert shared.store.resolve(name).record.id == old.id
    new = shared.trick(name=name)
    eventually(lambda: shared.store.resolve(name).record.id == new.id)

    def is_gone():
        try:
            return not shared.store.resolve(name)
        except NotFound:
            return True

    shared.client.delete(name)
    eventually(is_gone)


def test_a_name_that_no_run_holds_yet_says_what_is_happening(shared, name):
    held = shared.hold(name=name)
    with pytest.raises(WrongState, match=f"is still .*runs watch {held.run.id}"):
        shared.store.resolve(name)
    shared.client.cancel(name)
    with pytest.raises(WrongState, match="did not succeed"):
        shared.store.resolve(name)


def test_an_unknown_name_gets_the_closest(shared):
    shared.trick(name="tickets")
    with pytest.raises(NotFound, match="closest: 'tickets'"):
        shared.client.get_run("Tikets")


@pytest.mark.parametrize("bad", ["x" * 129, "a\0b", " padded", "run-0123456789abcdef"])
def test_bad_names_are_refused(shared, bad):
    with pytest.raises(InvalidInput, match="name"):
        shared.trick(name=bad)
