// The median time from loading a page's URL to the frame that shows it.
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [root, key, ...paths] = process.argv.slice(2);

function watch(key) {
  sessionStorage.setItem("aloi-key", key);
  window.shown = new Promise((resolve) => {
    const afterFrame = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    new MutationObserver(() => document.querySelector("h1") && afterFrame()).observe(document, { childList: true, subtree: true });
  });
}

(async () => {
  const browser = await chromium.launch({ executablePath: String(execFileSync("which", ["chromium"])).trim() });
  const page = await browser.newPage();
  await page.addInitScript(watch, key);
  for (const path of paths) {
    const times = [];
    while (times.length < 7) times.push(await page.goto(root + path).then(() => page.evaluate(() => shown)));
    console.log(`  ${path}: ${Math.round(times.sort((a, b) => a - b)[3])} ms`);
  }
  await browser.close();
})();
