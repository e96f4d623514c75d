// Keeps a dashboard page current. All HTML that it inserts was escaped by the server's templates.
"use strict";

const POLL_MILLISECONDS = 2000;

async function get(url, headers = {}) {
  const response = await fetch(url, { headers });
  if (response.status >= 400) throw new Error(await response.text());
  return response;
}

async function poll(refresh) {
  const problem = document.getElementById("problem");
  for (;;) {
    try {
      if (!document.hidden) await refresh();
      problem.hidden = true;
    } catch (error) {
      problem.textContent = `This page is not up to date: ${error.message}`;
      problem.hidden = false;
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

async function refreshList() {
  const page = new DOMParser().parseFromString(await (await get("/")).text(), "text/html");
  const [current, fresh] = [document, page].map((each) => each.getElementById("sweeps"));
  if (!current.isEqualNode(fresh)) current.replaceWith(fresh);
}

let version = "";

async function refreshSweep() {
  if (document.getElementById("log").open) return refreshLog();
  const response = await get("view", { "If-None-Match": version });
  if (response.status === 304) return;
  const view = await response.json();
  document.getElementById("summary").innerHTML = view.summary;
  await showDetails(view);
  version = response.headers.get("ETag");
}

async function refreshLog() {
  const [title, output] = document.querySelectorAll("#log h2, #log pre");
  const trial = title.textContent;
  const text = await get(`logs/${encodeURIComponent(trial)}`).then((response) => response.text(), (error) => error.message);
  if (trial !== title.textContent || text === output.textContent) return;
  const isAtEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 4;
  output.textContent = text;
  if (isAtEnd) output.scrollTop = output.scrollHeight;
}

if (document.getElementById("sweeps")) {
  poll(refreshList);
} else {
  const dialog = document.getElementById("log");
  dialog.querySelector("button").onclick = () => dialog.close();
  table.onTrialClick = (trial) => {
    dialog.querySelector("h2").textContent = trial;
    dialog.querySelector("pre").textContent = "";
    dialog.showModal();
    refreshLog();
  };
  poll(refreshSweep);
}
