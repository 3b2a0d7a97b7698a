"use strict";
// Sorts any table by a click on a heading, and filters the table of models.

function sortKey(cell) {
  if (cell.dataset.order) return Number(cell.dataset.order);
  if (!cell.classList.contains("n")) return cell.textContent;
  return parseFloat(cell.textContent.replace("inf", "Infinity"));
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : heading.classList.contains("n");
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const alphabet = new Intl.Collator(undefined, { numeric: true });
  const rows = [...body.rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
  rows.sort(([a], [b]) => {
    const empty = Number.isNaN(a) - Number.isNaN(b);
    const order = typeof a === "string" ? alphabet.compare(a, b) : a - b || 0;
    return empty || (descending ? -order : order);
  });
  body.replaceChildren(); // Taking rows out one by one is slow in a long table.
  for (const [, row] of rows) body.append(row);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
}

document.addEventListener("mouseover", (event) => {
  const cell = event.target.closest(".tail");
  if (cell) cell.title = cell.textContent;
});

const filter = document.querySelector(".filter");
const models = [...document.querySelectorAll(".models tbody tr")];
filter.hidden = models.length < 10;
filter.querySelector("input").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of models) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = models.filter((row) => !row.hidden).length;
  filter.querySelector("output").value = `${shown} of ${models.length}`;
});
