"use strict";

// Rows are sorted within their group only: controls keep their place, and unlike runs are never ranked together.
function sortBy(header) {
  const table = header.closest("table");
  const current = header.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : header.dataset.better === "higher";
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex].dataset.value);
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (header.cellIndex === 0 ? a.localeCompare(b) : a - b) * (descending ? -1 : 1);
  };
  for (const group of table.querySelectorAll("[data-ranked]")) {
    group.append(...[...group.querySelectorAll(".system")].sort(order));
  }
}

const byId = (id) => document.getElementById(id);
const carried = JSON.parse(byId("carried").textContent);
// Past this many lines in a strip, or on a phone, all the buckets together are too long to scroll through.
const MOST_LINES_FOR_ALL_BUCKETS = 7;

function unpack(name) {
  const bytes = Uint8Array.from(atob(carried[name]), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function download(name) {
  const href = URL.createObjectURL(await unpack(name).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

function showBucket() {
  const chosen = byId("bucket").value;
  const panels = [...byId("plots").querySelectorAll("[data-bucket]")];
  for (const panel of panels) panel.hidden = chosen !== "" && panel.dataset.bucket !== chosen;
  byId("plots").classList.toggle("single", chosen !== "");
  byId("no-plot").hidden = panels.some((panel) => !panel.hidden);
}

async function showChosen(menu, box, prefix = "") {
  const key = menu.value;
  const plots = await unpack(prefix + key).text();
  if (menu.value === key) box.innerHTML = plots;
}

const showMetric = () => showChosen(byId("metric"), byId("plots")).then(showBucket);
const showCurves = () => showChosen(byId("curve-metric"), byId("curve-plots"), "curves of ");

// The listening page may be written after this one, or left behind when this one is sent, so it is looked for on a click.
function exists(address) {
  if (location.protocol !== "file:") return fetch(address, { method: "HEAD" }).then(({ status }) => status !== 404, () => true);
  // A file cannot be fetched, but embedding one that is missing fails at once.
  const probe = Object.assign(document.createElement("object"), { className: "unseen", data: address });
  return new Promise((resolve) => {
    probe.onload = () => resolve(true);
    probe.onerror = () => resolve(false);
    setTimeout(resolve, 3000, true);
    document.body.prepend(probe);
  }).finally(() => probe.remove());
}

byId("listen").addEventListener("click", async (event) => {
  event.preventDefault();
  const found = await exists(byId("listen").href);
  byId("no-listen").hidden = found;
  if (found) location.assign(byId("listen").href);
});
for (const button of document.querySelectorAll(".results thead button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const hint of document.querySelectorAll(".more-columns")) {
  const box = hint.nextElementSibling;
  new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth + 1)).observe(box);
}
document.addEventListener("click", ({ target }) => target.dataset.file && download(target.dataset.file));
if (byId("curves")) {
  addEventListener("pageshow", showCurves);
  byId("curve-metric").addEventListener("change", showCurves);
}
if (byId("plots")) {
  const lines = document.querySelectorAll("#buckets .legend > span").length;
  if (innerWidth < 700 || lines > MOST_LINES_FOR_ALL_BUCKETS) byId("bucket").selectedIndex = 1;
  showBucket();
  // After Back, a browser may put the menus as they were left.
  addEventListener("pageshow", showMetric);
  byId("bucket").addEventListener("change", showBucket);
  byId("metric").addEventListener("change", showMetric);
}
