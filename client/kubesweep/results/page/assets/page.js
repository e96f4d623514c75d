// Draws the plots and the table. Users' text only ever goes in as text nodes.
"use strict";

const ROWS_AT_ONCE = 200;
// No button may lead off the page: the sweep's results stay on this machine.
const PLOT_CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};
const table = { columns: [], rows: [], sortedBy: null, descending: false, onTrialClick: null };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function showDetails(details) {
  table.columns = details.table.columns;
  showTable();
  const sections = details.plots.map(placePlot);
  for (const [index, plot] of details.plots.entries()) {
    // One at a time, so that the page stays responsive while the rest are drawn.
    await new Promise((resolve) => setTimeout(resolve));
    await drawPlot(sections[index].lastElementChild, plot.figure);
  }
  document.body.dataset.drawn = "true";
}

function placePlot({ name, title, caption, figure }) {
  let section = document.getElementById(name);
  if (!section) {
    section = element("section", { id: name }, element("h2", {}, title), element("p", { className: "caption" }));
    section.append(element("div"));
    document.getElementById("plots").append(section);
  }
  section.querySelector(".caption").textContent = caption;
  section.lastElementChild.style.height = `${figure?.layout.height ?? 0}px`;
  return section;
}

async function drawPlot(target, figure) {
  const source = JSON.stringify(figure);
  if (source === target.source) return;
  target.source = source;
  if (!figure) return Plotly.purge(target);
  // A constant uirevision keeps the reader's zoom and filters when a live page gets new data.
  await Plotly.react(target, figure.data, { ...figure.layout, uirevision: "kept" }, PLOT_CONFIG);
}

function shown(cell) {
  if (cell === null) return "";
  if (typeof cell !== "number" || Number.isInteger(cell)) return String(cell);
  const rounded = Number(cell.toPrecision(5));
  return Math.abs(rounded) < 1e-3 ? rounded.toExponential() : String(rounded);
}

const byText = new Intl.Collator("en", { numeric: true }).compare;

function compare(first, second) {
  if (first === null || second === null) return (first === null) - (second === null);
  const order = typeof first === "number" && typeof second === "number" ? first - second : byText(first, second);
  return table.descending ? -order : order;
}

function showTable() {
  const section = document.getElementById("trials");
  section.hidden = !table.columns.length;
  if (section.hidden) return;
  const wanted = document.getElementById("filter").value.toLowerCase();
  const matches = (row) => table.columns.some(({ cells }) => shown(cells[row]).toLowerCase().includes(wanted));
  const all = [...table.columns[0].cells.keys()];
  table.rows = wanted ? all.filter(matches) : all;
  const key = table.columns.find(({ name }) => name === table.sortedBy);
  if (key) table.rows.sort((first, second) => compare(key.cells[first], key.cells[second]));
  document.getElementById("count").textContent = wanted ? `${table.rows.length} of ${all.length}.` : `All ${all.length}.`;
  section.querySelector("thead tr").replaceChildren(...table.columns.map(heading));
  const body = section.querySelector("tbody");
  body.replaceChildren(...table.rows.slice(0, Math.max(body.rows.length, ROWS_AT_ONCE)).map(tableRow));
}

function heading({ name }) {
  const onclick = () => {
    table.descending = table.sortedBy === name && !table.descending;
    table.sortedBy = name;
    rewindTable();
  };
  const ariaSort = table.sortedBy !== name ? null : table.descending ? "descending" : "ascending";
  return element("th", { ariaSort, onclick }, element("button", {}, name));
}

function tableRow(row) {
  const cell = ({ name, cells }) => {
    const text = shown(cells[row]);
    const isLink = name === "trial" && table.onTrialClick;
    const content = isLink ? element("button", { onclick: () => table.onTrialClick(text) }, text) : text;
    return element("td", { title: isLink ? "Show its log" : (cells[row] ?? "") }, content);
  };
  return element("tr", {}, ...table.columns.map(cell));
}

function rewindTable() {
  document.querySelector("#trials tbody").replaceChildren();
  showTable();
}

document.getElementById("filter").oninput = rewindTable;
document.querySelector("#trials .scroll").onscroll = ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight < target.scrollHeight) return;
  const body = target.querySelector("tbody");
  body.append(...table.rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(tableRow));
};

const embedded = document.getElementById("details");
if (embedded) showDetails(JSON.parse(embedded.textContent));
