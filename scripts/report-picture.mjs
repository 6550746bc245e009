// Takes docs/report.png: the report on the example, which is run first unless it has run in this clone.
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { run } from "./tools.mjs";

const FILE = ".lakewright/report.html";

run("node", [existsSync("files/_lakewright") ? "scripts/build.mjs" : "scripts/example.mjs"]);
run("node", ["dist/cli/main.js", "report", "--out", FILE]);

const { chromium } = await import("playwright-core");
const browser = await chromium.launch({ executablePath: process.env.LAKEWRIGHT_TEST_CHROMIUM ?? "/usr/bin/chromium" });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
await page.goto(pathToFileURL(FILE).href);
const { y, height } = await page.locator("section:has(.timeline)").boundingBox();
await page.screenshot({
  path: "docs/report.png",
  fullPage: true,
  clip: { x: 0, y: 0, width: 1280, height: y + height + 10 },
});
await browser.close();
