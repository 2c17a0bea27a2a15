// The theme hides the right of a wide table behind a scroll. This shows its rows as blocks instead.
const LONG_CELL = 32; // characters

function labelCells(table) {
  const headings = Array.from(table.querySelectorAll("th"), (cell) => cell.textContent.trim());
  for (const cell of table.querySelectorAll("td")) {
    if (headings[cell.cellIndex]) cell.dataset.heading = headings[cell.cellIndex];
    cell.classList.toggle("long", cell.textContent.length > LONG_CELL);
  }
}

function stackWideTables() {
  for (const frame of document.querySelectorAll(".md-typeset__scrollwrap")) {
    const table = frame.querySelector("table");
    labelCells(table);
    frame.classList.remove("stacked");
    const width = Math.max(table.scrollWidth, table.offsetWidth);
    frame.classList.toggle("stacked", width > frame.parentElement.clientWidth + 1);
  }
}

document$.subscribe(stackWideTables);
addEventListener("resize", stackWideTables);
