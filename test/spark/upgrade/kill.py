"""An engine plugin that kills a run with several steps midway, each at a point of its own.

`points` has a pair for each step: "before" or "after", and a pattern for an action such as `mv <path>` or
`sql <statement>`. A step waits at its point for the others. From then on nothing is written, as after a power cut.
"""

import re
import threading

_MOST_WAIT_SECONDS = 600


def prepare(namespace, options):
    spark, fs, points = namespace["spark"], namespace["dbutils"].fs, options["points"]
    dead = threading.Event()
    everyone = threading.Barrier(len(points), dead.set, _MOST_WAIT_SECONDS)

    def die_if_due(now, line):
        if any(moment == now and re.match(pattern, line) for moment, pattern in points):
            everyone.wait()
        if dead.is_set():
            raise RuntimeError("The power is off.")

    def mortal(name, action):
        def act(subject, *more, **keywords):
            die_if_due("before", f"{name} {subject}")
            outcome = action(subject, *more, **keywords)
            die_if_due("after", f"{name} {subject}")
            return outcome

        return act

    for name in ("put", "mv", "rm", "mkdirs"):
        setattr(fs, name, mortal(name, getattr(fs, name)))
    spark.sql = mortal("sql", spark.sql)
