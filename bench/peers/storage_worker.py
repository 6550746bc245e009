"""Spark's daemon for Python's workers, under the storage profile."""

import storage
from pyspark import daemon

storage.delay_mounts()
daemon.manager()
