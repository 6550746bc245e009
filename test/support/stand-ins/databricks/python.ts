/** Python environments that only these tests need. Each is installed once, in the user's cache. */
import { pythonEnvironment } from "../../../../src/platforms/local/cache.ts";
import { findPython } from "../../../../src/platforms/local/prerequisites.ts";
import { SPARK_RELEASES } from "../../../../src/platforms/local/versions.ts";

const environment = (name, packages) =>
  pythonEnvironment(name, packages, () => findPython(SPARK_RELEASES["4.1"]), console.error);

export const sdkPython = () => environment("test-databricks-sdk-0.178.0", ["databricks-sdk==0.178.0"]);

/** What pyspark's Connect client needs. pyspark itself comes from the local engine's environment. */
export const connectPython = () =>
  environment("test-connect-client-1", [
    "pandas==2.3.3",
    "pyarrow==22.0.0",
    "grpcio==1.81.0",
    "grpcio-status==1.81.0",
    "googleapis-common-protos==1.72.0",
    "protobuf==6.33.6",
    "zstandard==0.25.0",
  ]);
