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

function showMetric(key) {
  for (const button of document.querySelectorAll("[data-metric]")) {
    button.setAttribute("aria-pressed", button.dataset.metric === key);
  }
  for (const panels of document.querySelectorAll("[data-panels]")) panels.hidden = panels.dataset.panels !== key;
}

for (const button of document.querySelectorAll(".results thead button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const button of document.querySelectorAll("[data-metric]")) {
  button.addEventListener("click", () => showMetric(button.dataset.metric));
}
