// The lowest time that a work allows: its cheapest statements, and what any run takes.
import { project } from "./scratch.mjs";
import { peer, timedRun } from "./stage.mjs";

/**
 * Times `name`, a function of bench/peers, and then a project of one step: the command's start, the lock, the journals
 * and the state log. That runs twice, as one run may be its first, or the one in which Delta checkpoints the log.
 */
export async function lowestSeconds(name, ...args) {
  const { seconds } = await peer(name, ...args);
  const idle = project("idle", { "models/tables/idle.sql": "SELECT 1 AS id" });
  return seconds + Math.min(await timedRun(idle), await timedRun(idle));
}
