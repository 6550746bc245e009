import io.delta.storage.HDFSLogStore;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Iterator;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Delta's own store for a local disk. It counts each commit, whoever makes it, and delays it. */
public class SlowCommits extends HDFSLogStore {
  private static final AtomicLong commits = new AtomicLong();
  private static volatile long delayMs;

  public SlowCommits(Configuration configuration) {
    super(configuration);
  }

  public static long count() {
    return commits.get();
  }

  public static void delay(long ms) {
    delayMs = ms;
  }

  @Override
  public void write(Path path, Iterator<String> actions, Boolean overwrite, Configuration configuration)
      throws IOException {
    if (path.getName().matches("\\d+\\.json")) {
      commits.incrementAndGet();
      try {
        Thread.sleep(delayMs);
      } catch (InterruptedException stop) {
        throw new InterruptedIOException();
      }
    }
    super.write(path, actions, overwrite, configuration);
  }
}
