// Runs the tests, on a fresh clone too. With arguments, only vitest runs: `npm test -- --project unit` skips Spark.
import { installPackages, run } from "./tools.mjs";

const vitest = (...args) => ["node_modules/.bin/vitest", ["run", ...args]];
const given = process.argv.slice(2);
const tiers = given.length > 0 ? [vitest(...given)] : [["node", ["scripts/pytest.mjs"]], vitest()];

installPackages();
const failures = tiers.filter(([program, args]) => run(program, args, { fine: [0, 1] }) !== 0);
process.exit(failures.length > 0 ? 1 : 0);
