// Keeps a campaign's report up to date while its page is in view.
let shown = "";

async function refresh() {
  const [report, freshness] = ["report", "freshness"].map((id) => document.getElementById(id));
  let pause = 5000;
  try {
    if (document.hidden) return;
    const reply = await (await fetch(`${location.pathname}/report?shown=${shown}`)).json();
    if (reply.html) {
      report.querySelectorAll("[data-figure]").forEach((chart) => Plotly.purge(chart));
      report.innerHTML = reply.html; // The server has escaped it.
      shown = reply.stamp;
      drawCharts();
    }
    freshness.textContent = reply.error ?? (reply.is_busy ? "Fitting the model for the report…" : "This page keeps itself up to date.");
    pause = reply.is_busy ? 500 : pause;
  } catch {
    freshness.textContent = "The server does not answer. Trying again…";
  } finally {
    setTimeout(refresh, pause);
  }
}

refresh();
