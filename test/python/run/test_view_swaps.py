"""A table and a view change places, and the grants stay, wherever that is cut short."""

import contextlib
import itertools
import re
from types import SimpleNamespace

import pytest
from runtime.catalog.catalog import TableInfo
from runtime.run.step import Step
from runtime.run.step_definition import StepDefinition
from runtime.run.view_changes import replace_view
from runtime.run.view_swaps import finish_swaps, making_way
from stand_ins import Killed

NAME = "`lake`.`gold`.`v`"
READERS = {("data team", "SELECT")}


class Estate:
    """Tables and views by name, as Spark and as the run's catalog. A drop takes the grants along."""

    def __init__(self, form, grants):
        self.objects = {NAME: SimpleNamespace(form=form, text="query", properties={}, grants=set(grants))}
        self.before_each = lambda statement: None
        self.conf = SimpleNamespace(get=lambda *_: "false")

    def sql(self, statement):
        self.before_each(statement)
        verb, form, name = re.match(r"(\w+) .*?(TABLE|VIEW) (\S+)", statement).groups()
        there, rows = self.objects.get(name), []
        assert there.form == form if there else verb == "CREATE"
        if verb == "CREATE":
            properties = dict(re.findall(r"'([^']*)' = '([^']*)'", statement))
            text = statement.partition(" AS ")[2]
            self.objects[name] = SimpleNamespace(form=form, text=text, properties=properties, grants=set())
        elif verb == "DROP":
            del self.objects[name]
        elif verb == "SHOW":
            rows = [("everyone", "SELECT", "SCHEMA"), *((*grant, "TABLE") for grant in there.grants)]
        else:
            privilege, principal = re.fullmatch(r"GRANT (.+) ON \w+ \S+ TO `(.+)`", statement).groups()
            assert (form, privilege) != ("VIEW", "MODIFY")
            there.grants.add((principal, privilege))
        return SimpleNamespace(collect=lambda: rows)

    def describe(self, name):
        there = self.objects.get(name)
        return there and TableInfo({"TABLE": "delta", "VIEW": "view"}[there.form], properties=there.properties)

    def view_text(self, name):
        return self.objects[name].text

    def forget(self, name):
        pass


def run_on(workspace, estate):
    workspace.spark = estate
    run = workspace.run(platform="databricks")
    run.catalog, run.lock = estate, SimpleNamespace(check=lambda: None)
    return run


def swap(run, form, query="query"):
    with making_way(Step(run, StepDefinition("v", print)), form, NAME, query):
        if form == "TABLE":
            replace_view(run, NAME, "query", {}, "")
        else:
            run.spark.sql(f"CREATE TABLE {NAME} AS query")


@pytest.mark.parametrize("mishap", [Killed, OSError])
@pytest.mark.parametrize(("form", "grants"), [("TABLE", {*READERS, ("etl", "MODIFY")}), ("VIEW", READERS)])
def test_a_swap_that_stops_at_any_call_leaves_one_of_the_two_with_its_grants(workspace, form, grants, mishap):
    for calls in range(100):
        estate, left = Estate(form, grants), itertools.count(calls, -1)

        def stop(*_, left=left):
            if next(left) == 0:
                raise mishap

        estate.before_each = workspace.fs.before_each = stop
        with contextlib.suppress(mishap):
            swap(run_on(workspace, estate), form)
        if next(left) >= 0:
            break
        finish_swaps(run_on(workspace, estate))
        (name, there), *others = estate.objects.items()
        assert (name, there.text, others, workspace.fs.texts) == (NAME, "query", [], {})
        assert there.grants == (grants if there.form == form else READERS)
    assert calls > 6
    assert [(there.form != form, there.grants) for there in estate.objects.values()] == [(True, READERS)]


def test_without_a_query_the_grants_wait_for_the_table_that_a_later_run_makes(workspace):
    estate = Estate("VIEW", READERS)

    def die(statement):
        if statement.startswith("CREATE TABLE"):
            raise Killed

    estate.before_each = die
    with pytest.raises(Killed):
        swap(run_on(workspace, estate), "VIEW", None)
    estate.before_each, run = lambda _: None, run_on(workspace, estate)
    assert (finish_swaps(run), NAME in estate.objects) == (True, False)
    estate.sql(f"CREATE TABLE {NAME} AS query")
    finish_swaps(run)
    assert ([there.grants for there in estate.objects.values()], workspace.fs.texts) == ([READERS], {})
