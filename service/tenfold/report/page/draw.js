const INK = "#1f2937"; // as the figures have it, for the light theme
const PRINT_WIDTH = 640;
const touch = matchMedia("(pointer: coarse)");

// Plotly's own list of buttons has one that uploads the chart.
const config = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "resetScale2d"]],
  toImageButtonOptions: { format: "svg", filename: "tenfold-chart" },
};

function themed() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const axis = {
    automargin: true,
    gridcolor: colour("grid"),
    minexponent: 6,
    separatethousands: true,
    zeroline: false,
    zerolinecolor: colour("soft"),
    title: { standoff: 8, font: { size: 12, color: colour("soft") } },
  };
  const layout = {
    font: { family: style.fontFamily, size: 12, color: colour("ink") },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    margin: { l: 10, r: 14, t: 10, b: 10 },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", font: { size: 11 } },
    hoverlabel: { namelength: -1 },
    hovermode: "closest",
    xaxis: axis,
    yaxis: { ...axis, ticklabelstandoff: 4 },
  };
  return { template: { layout }, ink: colour("ink") };
}

function draw(place, width) {
  const { template, ink } = themed();
  const recolour = (key, value) => (key === "color" && value === INK ? ink : value);
  const { data, layout } = JSON.parse(place.nextElementSibling.textContent, recolour);
  if ((width ?? place.clientWidth) < 420) {
    for (const axis of [layout.xaxis, layout.yaxis]) axis.ticktext = axis.narrow_ticktext ?? axis.ticktext;
  }
  const dragmode = touch.matches ? false : "zoom"; // A swipe must scroll the page.
  const size = width ? { width, height: parseInt(place.style.height) } : {};
  return Plotly.newPlot(place, data, { template, dragmode, ...size, ...layout }, config);
}

function markClippedTables() {
  for (const box of document.querySelectorAll(".scroll")) {
    box.classList.toggle("clipped", box.scrollWidth > box.clientWidth + 1);
  }
}

let printing = false;

async function drawAll() {
  markClippedTables();
  for (const place of document.querySelectorAll(".chart")) {
    if (printing) return;
    await draw(place);
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
  document.body.dataset.drawn = "all";
}

// Printing does not wait, so every chart is drawn at once.
addEventListener("beforeprint", () => {
  printing = true;
  document.documentElement.classList.add("light");
  for (const place of document.querySelectorAll(".chart")) draw(place, PRINT_WIDTH);
});
addEventListener("afterprint", () => {
  printing = false;
  document.documentElement.classList.remove("light");
  drawAll();
});
addEventListener("resize", markClippedTables);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
