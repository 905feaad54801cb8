// Keeps a campaign's report up to date while its page is in view.
let shown = ""; // The version of the campaign that the report on screen is of.
let isWaiting = false; // Whether the server is making a report for this page.

async function refresh() {
  const [report, freshness] = ["report", "freshness"].map((id) => document.getElementById(id));
  let pause = 5000;
  try {
    if (document.hidden) {
      isWaiting = false;
      return;
    }
    const reply = await (await fetch(`${location.pathname}/report?shown=${shown}&is_waiting=${isWaiting}`)).json();
    if (reply.html) {
      report.querySelectorAll("[data-figure]").forEach((chart) => Plotly.purge(chart));
      report.innerHTML = reply.html; // The server has escaped it.
      shown = reply.version;
      drawCharts();
    }
    isWaiting = Boolean(reply.is_busy && !reply.html);
    freshness.textContent = reply.error ?? (reply.is_busy ? busyText(report) : "This page keeps itself up to date.");
    pause = isWaiting ? 500 : pause;
  } catch {
    freshness.textContent = "The server does not answer, so this may be out of date. Trying again…";
  } finally {
    setTimeout(refresh, pause);
  }
}

function busyText(report) {
  return report.hasChildNodes() ? "The campaign has changed since this was drawn. Updating…" : "Fitting the model for the report…";
}

refresh();
