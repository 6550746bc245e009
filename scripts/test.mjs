// Runs the tests, on a fresh clone too. With arguments, only vitest runs: `npm test -- --project unit` skips Spark.
import { installPackages, run } from "./tools.mjs";

const vitest = (...args) => ["node_modules/.bin/vitest", ["run", ...args]];
const given = process.argv.slice(2);
// Spark 3.5 gets a vitest of its own, so that its engine starts only when the other has stopped.
const all = [["node", ["scripts/pytest.mjs"]], vitest("--project", "!spark-3.5"), vitest("--project", "spark-3.5")];
const tiers = given.length > 0 ? [vitest(...given)] : all;

installPackages();
const failures = tiers.filter(([program, args]) => run(program, args, { fine: [0, 1] }) !== 0);
process.exit(failures.length > 0 ? 1 : 0);
