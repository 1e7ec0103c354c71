// Drives the console in Chromium. With SCREENSHOTS set to a folder, it also pictures each page.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { source: axe } = require("axe-core");
const { chromium } = require("playwright-core");

const { ALOI, ALOI_URL: origin, ALOI_KEY: key, SCREENSHOTS } = process.env;
const { markup, marked, pdf, slow, large, batch } = JSON.parse(readFileSync(0));

async function look(page, name) {
  await page.evaluate(axe);
  for (const colorScheme of ["dark", "light"]) {
    for (const width of [375, 1280]) {
      await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize({ width, height: 860 })]);
      if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${colorScheme}-${width}.png`, fullPage: true });
      const { violations } = await page.evaluate(() => axe.run());
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), [], name);
      assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} scrolls sideways at ${width}`);
    }
  }
  assert(await page.locator(".brand img").evaluate((logo) => logo.naturalWidth));
  assert.equal(await page.locator("main :is(img, script), [onerror]").count(), 0, `markup became elements in ${name}`);
}

async function visit(page) {
  const troubles = [];
  page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
  page.on("pageerror", (error) => troubles.push(error.stack));
  page.on("request", (request) => (!request.url().startsWith(origin) || request.url().includes(key)) && troubles.push(request.url()));
  const click = (role, name) => page.getByRole(role, { name, exact: true }).first().click();
  const see = (text) => page.locator("body").getByText(text).filter({ visible: true }).first().waitFor().catch((error) => assert.fail(`${error} ${troubles}`));
  const open = (path) => page.goto(`${origin}/console/${path}`);
  const signIn = async (typed) => {
    await page.getByLabel("API key").fill(typed);
    await page.keyboard.press("Enter");
  };

  assert.match((await open("runs")).headers()["content-security-policy"], /^default-src 'self';/);
  await look(page, "sign-in");
  await signIn(key);
  await see("Success rate");
  await see(markup);
  await look(page, "runs");

  await click("link", "Playground");
  await click("button", "Run");
  await see("succeeded");
  await look(page, "playground");
  await page.getByLabel("Instructions").fill(`l'"$HOME" \\ true\n😀`);
  for (const [language, program] of [["curl", "sh"], ["Python", "python"]]) {
    await click("button", `Copy as ${language}`);
    const code = await page.getByRole("group", { name: language }).textContent();
    assert.match(String(execFileSync(program, ["-c", code], { stdio: "pipe" })), /order_id.: ?.CMD-9912/);
  }
  await click("link", "Open the run");
  await see("Calls");
  await click("button", "45000");
  assert.equal(await page.locator("mark.chosen").textContent(), "45000");

  await open(`runs/${pdf}`);
  await click("button", "45000");
  await see("on page 3");
  assert.match(await page.locator("mark.chosen").textContent(), /^45\s000,00$/);
  await look(page, "run");
  await click("link", "Open in the playground");
  await see("invoice.pdf ×");

  await open(`runs/${marked}`);
  await see("12345678901234567890123");
  await page.locator("svg").getByText("<img").first().waitFor();
  await page.getByRole("button", { name: /^".*CMD/ }).click();
  assert.match(await page.locator("mark.chosen").textContent(), /^<img.*CMD$/);
  await click("button", "1 value missing");
  await see("/n is not in the source");
  await page.getByText("Request", { exact: true }).click();
  await look(page, "tools");

  await open(`runs/${large}`);
  await page.locator(".json").evaluate((view) => view.scrollTo(0, 1e6));
  await page.locator(".json .line").nth(250).waitFor();

  await open(`runs/${slow}`);
  await see("Live");
  await look(page, "live");
  await click("button", "Cancel");
  await see("cancelled");

  await click("link", "Batches");
  await see("Progress");
  await look(page, "batches");
  await open(`batches/${batch}`);
  await see("Failures");
  await look(page, "batch");
  const [download] = await Promise.all([page.waitForEvent("download"), click("button", "Download CSV")]);
  assert.match(String(readFileSync(await download.path())), /id,order_id,status,total/);
  await click("link", "2 runs");
  await see("Clear filters");
  assert.equal(await page.locator("tbody tr").count(), 2);
  await page.locator("tbody a").first().click();
  assert.match(await page.locator(".violations").first().textContent(), /\/status/);
  await look(page, "failed");
  await open(`batches/${batch}`);
  await click("button", "Retry 3 inputs");
  await see("retry of");
  await see("No run failed.");
  await open("runs?status=queued");
  await see("No run matches");
  await look(page, "empty");
  assert.deepEqual(troubles, []);

  await click("link", "Playground");
  await page.getByLabel("JSON Schema").fill('{"type": "object", "required": 1}');
  await see("/required");
  await page.context().setOffline(true);
  await click("link", "Batches");
  await see("connection to the server is lost");
  await page.context().setOffline(false);
  await see("Progress");
  execFileSync(ALOI, ["keys", "revoke", key]);
  await click("link", "Runs");
  await see("Your key has been revoked");
  await signIn("wrong");
  await see("This key is wrong");
}

(async () => {
  const executablePath = process.env.CHROMIUM ?? String(execFileSync("which", ["chromium"])).trim();
  const browser = await chromium.launch({ executablePath });
  await visit(await browser.newPage()).finally(() => browser.close());
})();
