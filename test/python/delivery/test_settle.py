"""A file that changed lately may still be being written."""

from dataclasses import replace

import pytest
import reading
from runtime.base.errors import StepError
from runtime.intake.delivery import settle
from runtime.intake.delivery.landing import waiting_files


@pytest.fixture
def settled(workspace, monkeypatch):
    """Lands files of these ages. Returns the names that are taken, the seconds waited, and the step's notes."""
    monkeypatch.setattr(settle, "time", workspace.clock)

    def settled(ages, seconds=None, platform="databricks", meanwhile=lambda _: None):
        for name, age in ages.items():
            workspace.fs.store(f"landing/{name}", "id\n", age)
        step, waits = workspace.step(platform=platform), []
        step.run.cancelled.wait = lambda seconds: (waits.append(seconds), meanwhile(step))
        file_format = replace(reading.file_format({}), settle_seconds=seconds)
        taken = settle.settled_files(step, file_format, waiting_files(step.run.files, file_format))
        return [file.name for file in taken], waits, step.result.notes

    return settled


def test_a_young_file_waits_for_the_next_run(settled):
    note = "Waiting for the next run, as changed in the last 3600 s (`settle`): young and 1 more."
    assert settled({"old": 3600, "young": 3599, "younger": 0}, 3600) == (["old"], [], [note])


@pytest.mark.parametrize(("seconds", "platform"), [(0, "databricks"), (None, "local")])
def test_without_settle_a_new_file_is_taken_at_once(settled, seconds, platform):
    assert settled({"new": 0}, seconds, platform) == (["new"], [], [])


def test_a_workspace_waits_out_its_default_for_the_youngest_file(settled):
    assert settled({"old": 31, "young": 20, "younger": 10}) == (["old", "young", "younger"], [20], [])


def test_a_file_that_grows_or_goes_during_that_wait_is_left(settled, workspace):
    def meanwhile(step):
        workspace.fs.store("landing/grows", "id\n1\n", 1)
        step.run.files.remove("landing/goes")

    taken, _, notes = settled({"still": 1, "grows": 1, "goes": 1}, meanwhile=meanwhile)
    assert (taken, len(notes)) == (["still"], 1)


def test_a_clock_that_is_a_little_ahead_makes_a_file_young_and_one_far_ahead_does_not(settled):
    assert settled({"skewed": -60, "dated by its sender": -86400}, 10)[0] == ["dated by its sender"]


def test_a_clock_that_is_ahead_does_not_lengthen_the_wait(settled):
    assert settled({"skewed": -200}) == (["skewed"], [30], [])


def test_cancelling_ends_the_wait(settled):
    with pytest.raises(StepError, match="cancelled"):
        settled({"new": 0}, meanwhile=lambda step: step.run.cancelled.set())
