"""A step's Spark jobs can be cancelled for as long as it works, and no others with them."""

from types import SimpleNamespace

from runtime.base.spark_engine import SparkEngine


def test_a_tag_outlasts_the_same_tag_within_it_and_leaves_the_thread_at_its_end():
    groups = []
    context = SimpleNamespace(setJobGroup=lambda group, *_: groups.append(group))
    engine = SparkEngine(SimpleNamespace(sparkContext=context, conf={}))
    for _ in range(2):
        with engine.tagged("step a"):
            with engine.tagged("step a"):
                pass
            assert groups[-1] == "step a"
        assert groups[-1] == "lakewright"
