"""An engine plugin: this session cannot hold rows, as serverless compute may not."""


def prepare(namespace, options):
    spark = namespace["spark"]
    frame = type(spark.range(0))
    if not hasattr(frame, "unrefused_checkpoint"):
        original = frame.unrefused_checkpoint = frame.localCheckpoint

        def checkpoint(self, *values, **named):
            if vars(self.sparkSession).get("refuses_checkpoints"):
                raise RuntimeError("[NOT_SUPPORTED_WITH_SERVERLESS] localCheckpoint")
            return original(self, *values, **named)

        frame.localCheckpoint = checkpoint
    spark.refuses_checkpoints = True
