"""An engine whose notebooks get a Spark Connect session and nothing else, as on serverless compute.

Its arguments are a home folder, Java's heap, and the jars of Delta and of JDBC drivers. It has one catalog, and ends
when its input is closed.
"""

import faulthandler
import json
import os
import socket
import sys
import threading
from pathlib import Path

from lakewright_engine import executor
from lakewright_engine.server import EngineServer
from lakewright_engine.sessions import EngineOptions, _spark_settings
from pyspark import SparkContext
from pyspark.sql import SparkSession
from pyspark.sql.connect.session import SparkSession as ConnectSession


class ConnectSessions:
    def __init__(self, home, memory, jars):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        settings = _spark_settings(EngineOptions(home, jars, memory, "local[*]", None))
        settings["spark.sql.catalogImplementation"] = "in-memory"
        settings["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
        settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
        settings["spark.connect.grpc.binding.port"] = str(self.port)
        self.classic = SparkSession.builder.config(map=settings).getOrCreate()
        self.classic.sparkContext.setLogLevel("ERROR")
        self.java = SparkContext._gateway.proc
        # From here on pyspark's functions build Connect plans, and the JVM cannot be found.
        SparkContext._active_spark_context = None
        os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
        self.opened = []

    def open(self, home):
        """No session is dropped: pyspark 4.1.1 can deadlock where the garbage collector closes one (SPARK-55406)."""
        session = ConnectSession.builder.remote(f"sc://127.0.0.1:{self.port}").create()
        self.opened.append(session)
        return session


executor.add_jars = lambda spark, jars: None  # it needs the JVM, and serverless compute takes no jars
sessions = ConnectSessions(sys.argv[1], sys.argv[2], sys.argv[3:])
server = EngineServer(sessions, None)
threading.Thread(target=server.serve_forever, daemon=True).start()
Path(sys.argv[1], "engine.json").write_text(json.dumps({"port": server.server_address[1], "token": server.token}))
threading.Thread(target=lambda: (sys.stdin.read(), sessions.java.kill()), daemon=True).start()
sessions.java.wait()  # also where it dies by itself, as a client would try it again for ten minutes
if server.executing:
    faulthandler.dump_traceback()
os._exit(1 if server.executing else 0)
