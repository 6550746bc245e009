"""An engine plugin. Each run meets its tables as a new session does, and each step's Spark jobs are counted."""

import json
from pathlib import Path


def prepare(namespace, options):
    spark, say, home, jobs = namespace["spark"], namespace["print"], Path(options["home"]), {}
    spark.conf.set("spark.lakewright.readDeltaLog", options["read_log"])
    for log in home.glob("warehouse/*.db/*/_delta_log"):
        path = spark._jvm.org.apache.hadoop.fs.Path(str(log.parent))
        spark._jvm.org.apache.spark.sql.delta.DeltaLog.invalidateCache(spark._jsparkSession, path)

    def count_jobs(line):
        step, run = line.split(":")[0], namespace["dbutils"].widgets.get("run_id")
        spark._jsc.sc().listenerBus().waitUntilEmpty()
        jobs[step] = len(spark.sparkContext.statusTracker().getJobIdsForGroup(f"lakewright {run} {step}"))
        (home / "jobs.json").write_text(json.dumps(jobs))
        say(line)

    namespace["print"] = count_jobs
