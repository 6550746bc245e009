"""A journal survives a kill at any point."""

import json
import random

import pytest
from runtime.base.errors import StepError
from runtime.base.journal import JOURNAL_FORMAT, Journal
from stand_ins import Killed

SHARES = [None, 0, 0.5, 0.99, 1]


def save(journal, number):
    journal.value["n"] = number
    journal.save()


def test_a_new_journal_is_empty_and_writes_nothing(workspace, files):
    assert (Journal(files, "j").value, workspace.fs.texts) == ({}, {})


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("killed", [1, 2, 3, 4])
def test_a_killed_save_leaves_the_one_before_unless_it_was_whole(workspace, files, killed, share):
    journal = Journal(files, "j")
    workspace.fs.tear_write(killed, share)
    with pytest.raises(Killed):
        for number in range(1, 5):
            save(journal, number)
    assert Journal(files, "j").value.get("n", 0) == (killed if share == 1 else killed - 1)


@pytest.mark.parametrize("seed", range(5))
def test_no_series_of_kills_loses_the_last_whole_save(workspace, files, seed):
    chance, journal, whole = random.Random(seed), Journal(files, "j"), None
    for number in range(200):
        if chance.random() < 0.4:
            save(journal, whole := number)
        else:
            workspace.fs.tear_write(1, share := chance.choice(SHARES))
            with pytest.raises(Killed):
                save(journal, number)
            whole = number if share == 1 else whole
            journal = Journal(files, "j")
        assert Journal(files, "j").value.get("n") == whole


def test_format_1_is_read_and_carried_on(workspace, files):
    workspace.fs.store("j.0.json", '{"sequence": 10, "value": {"n": "newer"}}')
    workspace.fs.store("j.1.json", '{"sequence": 9, "value": {"n": "older"}}')
    journal = Journal(files, "j")
    assert journal.value == {"n": "newer"}
    save(journal, "next")
    assert json.loads(workspace.fs.texts["j.1.json"]) == {"format": 2, "sequence": 11, "value": {"n": "next"}}


def test_a_newer_format_is_refused(files):
    files.write_json("j.1.json", {"format": JOURNAL_FORMAT + 1, "sequence": 1, "value": {}})
    with pytest.raises(StepError, match="written by a newer Lakewright"):
        Journal(files, "j")


def test_a_store_that_cannot_be_read_is_not_taken_for_an_empty_journal(workspace, files):
    def refuse(*_):
        raise PermissionError("403")

    workspace.fs.before_each = refuse
    with pytest.raises(PermissionError):
        Journal(files, "j")


def test_steps_whose_names_differ_in_punctuation_have_their_own_journals(workspace):
    paths = [workspace.step(name).journal_path for name in ("erp.a b", "erp.a-b", "erp.a/b", "ERP.A_b")]
    assert paths == [f"state/steps/erp.a{between}b" for between in ("-20-", "-2d-", "-2f-", "_")]
