"""A processed file is never replaced, and finding its name does not list the folder."""

import random

import pytest
from runtime.intake.delivery.free_names import ProcessedName, free_names

FOLDER = "processed/loaded"


def store(workspace, *names):
    for name in names:
        workspace.fs.store(f"{FOLDER}/{name}", "x")


def free(workspace, *names, **reports):
    """The names that are given, and the paths that were asked for."""
    asked = []
    workspace.fs.before_each = lambda _, path: asked.append(path)
    given = free_names(workspace.run().files, [ProcessedName(f"{FOLDER}/{name}", **reports) for name in names])
    return [name.paths[0].removeprefix(f"{FOLDER}/") for name in given], asked


def copies(count):
    return ["a.csv", *(f"a~{copy}.csv" for copy in range(2, count + 1))]


def test_a_new_name_costs_one_call(workspace):
    store(workspace, "old.csv")
    assert free(workspace, "a.csv") == (["a.csv"], [f"{FOLDER}/a.csv"])


@pytest.mark.parametrize("others", [0, 40])
@pytest.mark.parametrize("count", [1, 2, 3, 8, 9, 255, 256, 700])
def test_a_name_that_comes_again_gets_the_next_number_in_few_calls(workspace, count, others):
    store(workspace, *copies(count))
    given, asked = free(workspace, "a.csv", *(f"other{number}.csv" for number in range(others)))
    assert given[0] == f"a~{count + 1}.csv"
    assert FOLDER not in asked and len(asked) - others <= 45


def test_no_name_is_given_twice_or_taken_from_a_file_whatever_has_been_removed(workspace):
    rng = random.Random(1)
    for _ in range(30):
        workspace.fs.texts.clear()
        store(workspace, *(kept := [name for name in copies(20) if rng.random() < 0.7]))
        given, _ = free(workspace, *rng.sample([*copies(6), "A.csv", "A~2.csv"], 5))
        assert len({name.lower() for name in given}) == 5 and not set(given) & set(kept)


def test_nor_is_a_report_replaced(workspace):
    store(workspace, "a.csv.problems.csv", "duplicaterecords_b.csv")
    assert free(workspace, "a.csv", "b.csv", has_problems=True, has_duplicates=True)[0] == ["a~2.csv", "b~2.csv"]


def test_a_failure_in_unknown_words_has_the_folder_listed_once(workspace):
    store(workspace, "a.csv")
    workspace.fs.faults["rules"].append({"call": "ls", "path": ".csv", "fault": "unavailable", "times": None})
    given, asked = free(workspace, "a.csv", "b.csv", "c.csv")
    assert (given, asked.count(FOLDER)) == (["a~2.csv", "b.csv", "c.csv"], 1)
