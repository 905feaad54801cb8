function drawCharts() {
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    chart.style.height = `${layout.height}px`;
    chart.style.minWidth = `${chart.dataset.leastWidth}px`;
    Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false });
  }
}

drawCharts();
