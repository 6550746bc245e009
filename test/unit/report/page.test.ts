import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { report } from "../../../src/report/report.ts";
import { TestProject } from "../../support/project.ts";
import { launchBrowser } from "./browser.ts";
import {
  LONG_NAME,
  largeProject,
  lease,
  MARKUP,
  recordedProject,
  runFile,
  runId,
  smallProject,
  troubledProject,
} from "./fixtures.ts";
import { faintTexts, isInView, layoutFaults } from "./in-page.ts";

const DESK = { width: 1280, height: 800 };
const PHONE = { width: 390, height: 750 };

let browser: Browser;
let page: Page;
const complaints = [];

beforeAll(async () => {
  browser = await launchBrowser();
  page = await browser.newPage({ viewport: DESK });
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => complaints.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || complaints.push(request.url()));
}, 900_000);
afterAll(() => browser?.close());
afterEach(() => expect(complaints.splice(0), "errors and requests").toEqual([]));

async function written(project) {
  project.write({ "report.html": (await report(project.load())).html });
  return pathToFileURL(project.path("report.html")).href;
}

/** Loads it afresh, as a link in an alert would. */
async function open(url, viewport = DESK) {
  await page.setViewportSize(viewport);
  await page.goto("about:blank");
  await page.goto(url);
}

const texts = (selector) => page.locator(selector).allTextContents();
const text = (selector) => page.locator(selector).textContent();
const shown = (title) => page.waitForFunction((it) => document.querySelector("h2").textContent.endsWith(it), title);
const focused = () => page.evaluate(() => document.activeElement.title || document.activeElement.textContent);
const inView = (selector) => page.locator(selector).first().evaluate(isInView);
const rows = (selector) =>
  page.$$eval(`${selector} tbody tr`, (lines) => lines.map((line) => [...line.cells].map((cell) => cell.textContent)));
const part = (title) => `section[aria-label="${title}"]`;
const listed = () => texts("#list .entry > :nth-child(2)");
const tones = () => page.$$eval(".node", (all) => Object.fromEntries(all.map((one) => [one.title, one.classList[1]])));
const boxes = (selector) =>
  page.$$eval(selector, (all) =>
    Object.fromEntries(all.map((one) => [one.closest("[title]").title, one.getBoundingClientRect().toJSON()])),
  );

const go = (address) =>
  page.evaluate((hash) => {
    if (location.hash === hash) return undefined;
    location.hash = hash;
    return new Promise((done) => addEventListener("hashchange", () => done(), { once: true }));
  }, address);

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

describe("a small project", () => {
  beforeAll(async () => open(await written(smallProject())));

  test("the lineage runs from files to facts, coloured by how each stands", async () => {
    expect(await tones()).toEqual({
      ...{ "landing/customer*": "origin", "legacy.orders": "origin", customer: "warn", constructor: "good" },
      ...{ dim_customer: "warn", fact_order: "bad", totals: "held", unrun: "idle" },
    });
    const box = await boxes(".node");
    const chain = ["landing/customer*", "customer", "dim_customer", "fact_order", "totals"];
    for (const [index, name] of chain.slice(1).entries())
      expect(box[name].left).toBeGreaterThan(box[chain[index]].right);
    expect(await page.locator(".lineage path").count()).toBe(5);
  });

  test("the timeline is to scale and marks the critical path", async () => {
    expect(await text("section:has(.timeline) .aside")).toContain("took 10.0 s: customer → dim_customer → fact_order.");
    const [bar, track] = [await boxes(".bar"), (await boxes(".track")).constructor];
    const { left, width } = bar["dim_customer, on the critical path"];
    expect((left - track.left) / track.width).toBeCloseTo(0.2, 2);
    expect(width / track.width).toBeCloseTo(0.3, 2);
    await page.check(".aside input");
    expect(await texts(".step .label")).toEqual(["customer", "dim_customer", "fact_order"]);
  });

  test("an entity shows its columns, SQL, checks and past runs", async () => {
    await page.click('.node[title="dim_customer"]');
    await shown("dim_customer");
    expect(await rows(part("Columns"))).toEqual([
      ["customer_key", "bigint", "not null"],
      ["number", "bigint", "key"],
      ["postcode", "string", ""],
    ]);
    expect(await text(".sql")).toBe("SELECT number, state FROM silver.customer WHERE number < 100");
    expect(await rows(part("Checks"))).toEqual([
      ["unique(state)", "warns", "warned: 2 of 7 rows"],
      ["row_count at least 1", "stops", ""],
    ]);
    expect(await rows(part("Past runs"))).toEqual([
      ["! 2026-03-02 05:00 UTC", "warnings", "7 updated", "3.0 s"],
      ["✓ 2026-03-01 05:00 UTC", "succeeded", "1,200 inserted", "4.0 s"],
    ]);
  });

  test("rejected files are listed with their problems, and markup stays text", async () => {
    await go("#/customer");
    expect(await texts(".file summary")).toEqual(
      ["customer_b.csv", "old.csv"].map((name) => `! ${name} values of the wrong type`),
    );
    expect((await rows(".file"))[0]).toEqual(["3", "number", JSON.stringify(MARKUP), "not a bigint"]);
    expect((await texts(".file p"))[0]).toContain("And 2 more problems");
    expect(await text(".description")).toBe(MARKUP);
    await go("#/");
    expect(await text(".notice.bad .message")).toBe(`no such table ${MARKUP}`);
    expect(await page.locator("img").count()).toBe(0);
  });

  test.each([
    ["POSTCODE", ["dim_customer"]],
    ["crm", ["dim_customer"]],
    ["old.csv", ["customer"]],
    ["select legacy", ["fact_order"]],
    ["fact_order", ["fact_order", "totals"]],
    ["not run", ["unrun"]],
    ["row_count", ["dim_customer"]],
    ["20260301T", ["2026-03-01 05:00 UTC"]],
    ["nothing-like-it", []],
  ])("a search for %s", async (query, names) => {
    await page.fill("#search", query);
    expect(await listed()).toEqual(names);
  });

  test.each([
    ["#/DIM_Customer", "dim_customer"],
    ["#/gold.totals", "totals"],
    ["#/dim_client", "There is no entity dim_client"],
    ["#/%", "There is no entity %"],
    ["#/dim_customer/nope", "There is no column gold.dim_customer.nope"],
    ["#run/nope", "There is no run nope"],
  ])("a link to %s", async (address, title) => {
    await go(address);
    expect(await text("h2")).toBe(title);
  });

  test("it works by keyboard alone", async () => {
    await go("#/");
    await press("/", "Backspace", "ArrowDown", "End", "Home", "ArrowDown", "Enter");
    await shown("totals");
    expect(await focused()).toBe("–totalstable");
    await press("Tab", "Tab", "Tab", "Enter");
    await shown("fact_order");
    expect(await focused()).toBe("fact_order");
    await press("Escape");
    await shown("fact_order is failing");
    await page.press('#tally [value="warned"]', "Space");
    expect(await listed()).toEqual(["dim_customer"]);
  });
});

test("of real runs: a failure that the last passed by, its line, a warning and an inferred member", async () => {
  await open(await written(recordedProject()));
  expect(await text("h2")).toBe("✕ broken is failing");
  expect(await text(".about")).toMatch(/: succeeded\. It covered 1 of the 4 entities\.$/);
  expect(await tones()).toEqual({ broken: "bad", summary: "held", dim_customer: "warn", fact_order: "good" });
  await go("#/broken");
  expect(await text("mark")).toBe("  amount\n");
  await page.click(".notice a:text-is('see the run')");
  await page.locator(part("Errors and warnings")).waitFor();
  expect(await text(".notice.bad")).toMatch(/broken failed.*amount.*Skipped–summary/s);
  await go("#/dim_customer");
  expect((await rows(part("Past runs"))).map(([, , changed, , size]) => [changed, size])).toEqual([
    ["1 inferred", "4"],
    [expect.stringContaining("inserted"), "3"],
  ]);
});

describe("30 runs, with something of every kind wrong", () => {
  let url;
  beforeAll(async () => {
    url = await written(troubledProject());
    await open(url);
  });

  test("the first screen tells of it all, though the last run succeeded", async () => {
    expect(await text("h2")).toBe("✕ 3 entities are failing");
    expect(await text(".about")).toContain("succeeded (since=2026-01-01). It covered 1 of the 8 entities.");
    expect(await texts("#tally button")).toEqual([
      ...["✕3 failing", "◷1 stale", "–1 held back", "!1 with rejected files", "!1 with warnings"],
      ...["?1 unusual", "✓1 up to date"],
    ]);
    expect((await texts(".notice"))[0]).toMatch(
      new RegExp(`fact_order failing since 2026-03-27 05:00 UTC.*net_amount_in_euro.*Holds back–${LONG_NAME}`),
    );
    expect(await text('.notice:has-text("unusual")')).toContain("erp.Sales.Orders took 3m 30s, and usually takes 21s.");
    expect(await text('.notice.bad:has-text("after dim_customer")')).toContain("The principal analysts is unknown.");
    expect(await texts(".ticks span")).toEqual(["0", "0.05 s", "0.1 s", "0.15 s", "0.2 s"]);
    expect(await page.content()).not.toMatch(/ada@example|error_duplicate/);
  });

  test("hundreds of rejected files and all the runs come a portion at a time", async () => {
    expect(await text(`${part("Rejected files")} .aside`)).toContain("319 files in these 30 runs");
    await page.click(`${part("Rejected files")} > .more`);
    expect(await page.locator(".file").count()).toBe(110);
    expect(await focused()).toContain("duplicate keys");
    await page.click(`${part("Runs")} .more`);
    expect(await rows(part("Runs"))).toHaveLength(30);
  });

  test.each([
    ["Back", () => page.goBack()],
    ["Esc", () => press("Escape")],
  ])("%s returns to the same place and link", async (_, back) => {
    const link = page.locator(`${part("Runs")} a`).nth(8);
    await link.focus();
    const before = await page.evaluate(() => scrollY);
    await press("Enter");
    await shown(runId(22));
    expect([before > 500, await page.evaluate(() => scrollY)]).toEqual([true, 0]);
    await back();
    await shown("failing");
    expect([await page.evaluate(() => scrollY), await focused()]).toEqual([before, "2026-03-22 05:00 UTC"]);
  });

  test.each([
    ["north_west_0.csv", ["customer"]],
    ["Sales.Returns", ["erp"]],
  ])("a search for %s", async (query, names) => {
    await page.fill("#search", query);
    expect(await listed()).toEqual(names);
  });

  test("a column leads to where it comes from, and to all that uses it", async () => {
    await go("#/customer");
    expect((await rows(part("Past runs")))[0].at(-1)).toBe("43,500");
    await page.click(`${part("Columns")} a:text-is("state")`);
    await shown("silver.customer.state");
    expect(await texts(`${part("Comes from")} li`)).toEqual(["State in landing/customer*"]);
    const users = ["gold.dim_customer.state", "the rows of gold.dim_customer", "gold.fact_order.state"];
    expect(await texts(`${part("Used by")} a`)).toEqual(users);
    expect(await text(part("Used by"))).toContain(`Perhaps any column of gold.${LONG_NAME}`);
  });

  test.each([
    ["light", DESK],
    ["dark", PHONE],
  ])("in %s at %j, nothing is faint, cut off or broken in mid-word", async (colorScheme, viewport) => {
    await page.emulateMedia({ colorScheme });
    await open(url, viewport);
    const entities = ["customer", "dim_customer", "fact_order", "erp", LONG_NAME, "customer/state"];
    for (const address of ["#/", `#run/${runId(29)}`, ...entities.map((name) => `#/${name}`)]) {
      await go(address);
      const { faint, backdrop } = await page.evaluate(faintTexts);
      expect([...faint, ...(await page.evaluate(layoutFaults))], address).toEqual([]);
      expect(backdrop > 0.5).toBe(colorScheme === "light");
    }
  });

  test("on a phone, a link, a tap and a filter each show their answer at once", async () => {
    await open(`${url}#/erp.sales.orders`, PHONE);
    expect([await text("h2"), await inView(".message")]).toEqual(["erp", true]);
    await page.click(".up");
    await shown("failing");
    expect(await inView(".message")).toBe(true);
    await page.locator(".lineage").scrollIntoViewIfNeeded();
    expect(await inView(".node.foremost.bad")).toBe(true);
    await go(`#run/${runId(29)}`);
    await page.click('.step[title^="stock"]');
    await shown("stock");
    expect(await inView(".message")).toBe(true);
    await go("#/");
    await page.click('#tally [value="stale"]');
    expect([await listed(), await inView("#list a")]).toEqual([["rates"], true]);
  });
});

const TWO_TABLES = { "models/tables/a.sql": "SELECT 1 AS id", "models/tables/b.sql": "SELECT * FROM gold.a" };
const WARNED = { checks: [{ check: "unique(id)", status: "warned", message: "2 rows" }] };
const both = (a, b, more) =>
  runFile(
    1,
    [
      ["a", 0, 1, a],
      ["b", b.status === "waiting" ? null : 1, 1, b],
    ],
    more,
  );

test.each([
  ["no run", () => ({}), "○ There has been no run on this target", undefined],
  ["all is well", () => both({}, {}), "✓ Everything is up to date", "succeeded."],
  ["two warnings", () => both(WARNED, WARNED), "! 2 entities have warnings", "succeeded with 2 warnings."],
  [
    "a schedule that has stopped",
    () =>
      Object.assign(
        {},
        ...[1, 2, 3, 4, 5, 6].map((day) =>
          runFile(day, [
            ["a", 0, 1],
            ["b", 1, 1],
          ]),
        ),
      ),
    "◷ There has been no run for much longer than usual",
    "succeeded.",
  ],
  ["no step to blame", () => both({}, {}, { status: "killed" }), "✕ The last run was killed", "killed."],
  [
    "a run in progress",
    () => ({ ...both({ status: "running" }, { status: "waiting" }, { status: "running" }), ...lease(1) }),
    "▸ A run is going on",
    "has been going for",
  ],
])("the verdict: %s", async (_, files, verdict, about) => {
  await open(await written(new TestProject({ ...TWO_TABLES, ...files() })));
  expect(await texts(".verdict > *")).toEqual(about ? [verdict, expect.stringContaining(about)] : [verdict]);
});

test("at 2,000 entities it puts the failures first, and an entity's direct readers in view", async () => {
  await open(await written(largeProject()));
  expect(await text("h2")).toBe("✕ 40 entities are failing");
  expect([await page.locator(".tile").count(), await page.locator(".notice").count()]).toEqual([2000, 6]);
  await page.locator(".tile").first().click();
  await shown("t_1007");
  expect(await texts(".node .name")).toEqual(expect.arrayContaining(["t_607", "t_1007", "t_1407"]));
  await go("#/t_0");
  expect(await text(`${part("Lineage")} .aside`)).toMatch(/The nearest \d+ of the \d{3}/);
  expect(await page.locator(".node").count()).toBeGreaterThan(7);
  for (const node of await page.locator(".node").all()) expect(await node.evaluate(isInView)).toBe(true);
});
