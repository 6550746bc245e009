"""An append remembers every file that it has loaded, at a flat cost per run."""

import random

import pytest
from runtime.base.errors import StepError
from runtime.intake.delivery import loaded_files
from runtime.intake.delivery.loaded_files import FileLoad, LoadedFiles
from stand_ins import Killed, Workspace


def load_of(name, run="run"):
    return FileLoad(name, f"identity of {name}", run, True)


@pytest.mark.parametrize("seed", range(10))
def test_pages_hold_what_a_dict_would_through_splits_and_kills(workspace, files, monkeypatch, seed):
    monkeypatch.setattr(loaded_files, "_MAX_LOADS_PER_PAGE", 8)
    monkeypatch.setattr(loaded_files, "_MAX_LOADS_PER_NAME", 5)
    chance, index, plain = random.Random(seed), [], {}
    names = [f"{folder}{number}.csv" for folder in ("", " ", "A/", "ä/", "😀") for number in range(12)]
    for run in map(str, range(50)):
        loads = [load_of(name, run) for name in chance.choices(names, k=chance.choice([0, 1, 3, 20]))]
        if is_killed := chance.random() < 0.3:
            workspace.fs.tear_write(chance.randint(1, 3), chance.choice([0, 0.5, 1]))
        try:
            written = LoadedFiles(files, "pages", index).with_loads(loads)
        except Killed:
            is_killed = True
        if not is_killed:
            index = written.index
            for load in loads:
                plain[load.name] = [*plain.get(load.name, []), load][-5:]
        stored = LoadedFiles(files, "pages", index)
        if chance.random() < 0.5:
            stored.remove_other_pages()
            assert set(workspace.fs.texts) == {f"pages/{page}" for _, page in index}
        assert {name: stored.loads_of(name) for name in names} == {name: plain.get(name, []) for name in names}
    assert len(index) > 10


def test_a_page_that_was_torn_is_written_whole_by_the_next_attempt(workspace, files):
    workspace.fs.tear_write(1, 0.5)
    with pytest.raises(Killed):
        LoadedFiles(files, "pages", []).with_loads([load_of("a")])
    index = LoadedFiles(files, "pages", []).with_loads([load_of("a")]).index
    assert LoadedFiles(files, "pages", index).loads_of("a") == [load_of("a")]


def test_a_lost_page_is_not_taken_for_files_that_were_never_loaded(files):
    index = LoadedFiles(files, "pages", []).with_loads([load_of("a")]).index
    files.remove("pages")
    with pytest.raises(StepError, match=r"missing or damaged.*--full-refresh"):
        LoadedFiles(files, "pages", index).loads_of("a")


def cost_of_one_more_file(count):
    """The operation and size of each read and write, and the pages in the index."""
    workspace = Workspace()
    files = workspace.run().files
    index = LoadedFiles(files, "pages", []).with_loads(load_of(f"{n:06}.csv") for n in range(count)).index
    workspace.fs.calls.clear()
    known = LoadedFiles(files, "pages", index)
    assert known.loads_of("000000.csv") == [load_of("000000.csv")]
    known.with_loads([load_of("000000.csv", "again")]).remove_other_pages()
    return [(operation, size) for operation, _, size in workspace.fs.calls], len(index)


def test_one_file_costs_as_much_after_100_000_as_after_3_000():
    (few, _), (many, pages) = cost_of_one_more_file(3000), cost_of_one_more_file(100_000)
    assert many == few
    assert [operation for operation, _ in many] == ["read", "write"]
    assert max(size for _, size in many) < 100_000
    assert pages == 100
