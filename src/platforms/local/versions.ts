/** What the local engine is made of. Jars are Maven coordinates with their SHA-256. */

export interface Jar {
  coordinate: string;
  sha256: string;
}

export interface SparkRelease {
  pyspark: string;
  delta: string;
  java: { min: number; max: number };
  /** Minor versions of Python 3. */
  python: { min: number; max: number };
  jars: Jar[];
}

export type SparkVersion = "4.1" | "3.5";

const jar = (coordinate: string, sha256: string): Jar => ({ coordinate, sha256 });

export const SPARK_RELEASES: Record<SparkVersion, SparkRelease> = {
  "4.1": {
    pyspark: "4.1.1",
    delta: "4.2.0",
    java: { min: 17, max: 21 },
    python: { min: 10, max: 14 },
    jars: [
      jar("io.delta:delta-spark_4.1_2.13:4.2.0", "8480050a55c7e50427f3bec3af9243f98fc7cbfa453a2ef55e6ea8d0b7b121ff"),
      jar("io.delta:delta-storage:4.2.0", "2d84df76551f2b3cd27b120abec67ccbba324cea6ec45eb659edcc54234f99f3"),
      jar("io.delta:delta-kernel-api:4.2.0", "7c5e742192794b069ac64fb40ab0933e1a70d27f1f32805bdd8c06af1d4df012"),
      jar("io.delta:delta-kernel-defaults:4.2.0", "ce6cfcde63a1642fc71b836b90a4056b9b8c90d22fb66e8d103bf33f750419c7"),
      jar(
        "io.delta:delta-kernel-unitycatalog:4.2.0",
        "8bbdfe74de90dea403e8c749da045a62f96810378f362ab99e7e030f75963b49",
      ),
      jar(
        "io.unitycatalog:unitycatalog-client:0.4.1",
        "133ac960d301f2c95ef3c763f88e04939de76938892e144393e4018d29dd3469",
      ),
    ],
  },
  "3.5": {
    pyspark: "3.5.5",
    delta: "3.2.1",
    java: { min: 11, max: 17 },
    python: { min: 10, max: 12 },
    jars: [
      jar("io.delta:delta-spark_2.12:3.2.1", "088e187da689a347a6a8556dcb22318e3dfcfb995d807f5e2c19b4d0a7ee9499"),
      jar("io.delta:delta-storage:3.2.1", "4dcc179fc4076bda5060a4038f979c53e1f5916cf04971e28f9441db390763c7"),
    ],
  },
};
