// The page of `assay bench`: each variant's time, against its distance from the first variant.

const BEST = "#1b6e3c", OTHER = "#8a96a3";

// The time runs along a log scale. Closer results lie higher, and identical ones have a row at the top.
function drawTradeoff(variants) {
  const left = 100, right = 1120, identical = 20, top = 60, bottom = 360, steps = 5;
  const svg = byId("variants-chart"), timed = variants.filter(variant => variant.seconds !== null);
  if (!timed.length) return svg.remove();
  const timeOf = variant => Math.max(1e3 * variant.seconds, 1e-6);
  const fastest = Math.min(...timed.map(timeOf)) / 1.2, slowest = Math.max(...timed.map(timeOf)) * 1.2;
  const tens = timed.map(variant => number(variant.sqnr) / 10).filter(Number.isFinite);
  const lowest = 10 * Math.floor(Math.min(0, ...tens)), highest = 10 * Math.ceil(Math.max(1, ...tens));
  const x = time => left + (right - left) * Math.log(time / fastest) / Math.log(slowest / fastest);
  const y = sqnr => {
    if (Number.isFinite(sqnr)) return bottom - (bottom - top) * (sqnr - lowest) / (highest - lowest);
    return sqnr > 0 ? identical : bottom;
  };

  svg.setAttribute("viewBox", `0 0 1160 ${bottom + 30}`);
  const addLevel = (height, name) => {
    add(svg, "line", "", { x1: left, x2: right, y1: height, y2: height, stroke: "#d5d9de" });
    add(svg, "text", name, { x: left - 8, y: height + 4, "text-anchor": "end" });
  };
  addLevel(identical, "the same");
  for (let i = 0; i <= steps; ++i) {
    const sqnr = lowest + (highest - lowest) * i / steps, time = fastest * (slowest / fastest) ** (i / steps);
    addLevel(y(sqnr), `${short(sqnr)} dB`);
    add(svg, "text", `${short(time)} ms`, { x: x(time), y: bottom + 24, "text-anchor": "middle" });
  }

  // The numbers of points that lie close together go one below the other.
  const neighbours = new Map();
  for (const variant of timed) {
    const cx = x(timeOf(variant)), cy = y(number(variant.sqnr)), cell = `${Math.round(cx / 24)} ${Math.round(cy / 24)}`;
    const earlier = neighbours.get(cell) ?? 0;
    neighbours.set(cell, earlier + 1);
    add(add(svg, "circle", "", { cx, cy, r: 6, fill: variant.best ? BEST : OTHER, "fill-opacity": 0.8 }), "title", variant.variant);
    add(svg, "text", variants.indexOf(variant) + 1, { x: cx + 8, y: cy - 4 + 12 * earlier });
  }
}

function drawVariants(variants) {
  byId("variants").hidden = false;
  add(byId("variants-key"), "span", "Left is faster, and up is closer.");
  addKey(byId("variants-key"), BEST, "no other is both faster and as close");
  drawTradeoff(variants);
  const table = byId("variants-table");
  addRow(table, "th", ["#", "variant", "ms", "SQNR in dB", "remark"]);
  variants.forEach(({ variant, seconds, sqnr, problem, best }, i) => {
    const row = addRow(table, "td", [i + 1, variant, seconds === null ? "" : (1e3 * seconds).toFixed(3), short(sqnr), problem]);
    row.className = best ? "best" : "";
  });
}
