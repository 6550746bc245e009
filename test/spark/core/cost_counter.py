"""An engine plugin that writes down a run's Spark jobs and file calls, whatever else the engine is doing."""

import json
import re
import threading
import uuid
from pathlib import Path

from pyspark.sql import SparkSession

BY_THE_CLOCK = re.compile(r"/(runs|lease)(/|$)")
"""Progress is written, and the lock renewed, more often in a slower run."""


def count_jobs(spark):
    """Each thread that touches the session tags its jobs. A queue and a store of its own keep all of them."""
    context, java, tag, tagged = spark.sparkContext, spark._jvm.org.apache.spark, uuid.uuid4().hex, threading.local()
    store = java.status.AppStatusStore.createLiveStore(java.SparkConf(False), spark._jvm.scala.Option.empty())
    scala_context, listener = context._jsc.sc(), store.listener().get()
    scala_context.listenerBus().addToQueue(listener, tag)

    class Tagging(SparkSession):
        def __getattribute__(self, name):
            if not hasattr(tagged, "is_done"):
                tagged.is_done = context.addJobTag(tag)
            return super().__getattribute__(name)

    spark.__class__ = Tagging

    def total():
        scala_context.removeSparkListener(listener)  # which returns once its queue has been drained
        context.removeJobTag(tag)
        return len(java.SparkStatusTracker(scala_context, store).getJobIdsForTag(tag))

    return total


def list_file_calls(fs):
    calls = []

    def listed(name, utility):
        def call(path, *values, **named):
            if not BY_THE_CLOCK.search(path):
                calls.append(f"{name} {path}")
            return utility(path, *values, **named)

        return call

    for name in ("ls", "head", "put", "mkdirs", "rm", "cp", "mv"):
        setattr(fs, name, listed(name, getattr(fs, name)))
    return calls


def prepare(namespace, options):
    notebook = namespace["dbutils"].notebook
    jobs, calls, leave = count_jobs(namespace["spark"]), list_file_calls(namespace["dbutils"].fs), notebook.exit

    def write_down(value):
        Path(options["log"]).write_text(json.dumps({"jobs": jobs(), "calls": calls}))
        leave(value)

    notebook.exit = write_down
