// Loads one file, against reading it with its library alone and writing the same rows to Delta once.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { engineProcess, inEngine } from "./engine.mjs";
import { workersPeakKb } from "./python-memory.mjs";
import { project, scratch } from "./scratch.mjs";
import { mustAgree, peer, timedRun } from "./stage.mjs";

const RIVAL = "the library and one write";

/** A work, as run.mjs takes it. `kind` names its two functions in peers/libraries.py. */
export function againstLibrary({ title, kind, sizeKey, format }) {
  let peakKb = 0;
  async function measure(size, round) {
    const name = `${kind}${round}`;
    const [file, staged] = [join(scratch, `${name}_file/sales`), join(scratch, `${name}_rows`)];
    const { value: rows } = await inEngine(`libraries.write_${kind}`, file, size[sizeKey]);
    await inEngine("libraries.stage_rows", staged, rows);
    const root = project(name, { "models/formats/sales.yml": `table: ${name}.ours\nkeys: [id]\n${format}` });
    cpSync(file, join(root, "files/landing/sales"));
    // This run comes first, as it has the library installed.
    const ours = await timedRun(root);
    if (process.platform === "linux") peakKb = Math.max(peakKb, workersPeakKb(engineProcess()));
    const read = await peer(`libraries.read_${kind}`, file);
    if (read.value !== rows) throw new Error(`the library read ${read.value} of ${rows} rows`);
    const write = await peer("libraries.write_delta", staged, name);
    await mustAgree(["ours", "by_library"].map((table) => `SELECT * FROM ${name}.${table}`));
    return { [title]: { "the library": read.seconds, [RIVAL]: read.seconds + write.seconds, Lakewright: ours } };
  }
  return {
    measure,
    goals: { [title]: { against: [RIVAL], times: 0.67 } },
    remark: () => peakKb && `${title}: Python's workers peaked at ${Math.round(peakKb / 1024)} MB; the goal is 300.`,
  };
}
