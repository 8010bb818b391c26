// The model's graph, from left to right. A node's column is its depth.

const NODE = { width: 124, height: 34, across: 144, down: 44, margin: 18 };

// Each node takes the free lane nearest to the node before it, so that chains run straight.
function layOut(nodes) {
  const producers = new Map(), taken = new Set();
  for (const node of nodes) {
    node.parents = [...new Set(node.inputs.map(name => producers.get(name)).filter(Boolean))];
    const last = node.parents.reduce((a, b) => b.column > a.column ? b : a, { column: -1, lane: 0 });
    node.column = last.column + 1;
    node.lane = node.parents.reduce((lane, parent) => Math.min(lane, parent.lane), last.lane);
    while (taken.has(`${node.column} ${node.lane}`)) ++node.lane;
    taken.add(`${node.column} ${node.lane}`);
    node.x = NODE.margin + node.column * NODE.across;
    node.y = NODE.margin + node.lane * NODE.down;
    for (const name of node.outputs) if (name) producers.set(name, node);
  }
}

// An edge that skips columns runs between the lanes.
function edgeOf(from, to) {
  const x0 = from.x + NODE.width, y0 = from.y + NODE.height / 2, x1 = to.x, y1 = to.y + NODE.height / 2;
  const gap = NODE.across - NODE.width;
  const bend = (x, a, b) => `C${x + gap / 2},${a} ${x + gap / 2},${b} ${x + gap},${b}`;
  const between = from.y - (NODE.down - NODE.height) / 2;
  if (to.column === from.column + 1) return `M${x0},${y0}` + bend(x0, y0, y1);
  return `M${x0},${y0}` + bend(x0, y0, between) + `H${x1 - gap}` + bend(x1 - gap, between, y1);
}

// The bands are those of honest float32, of 16 bits, of 8 bits, and beyond.
const ERROR_BANDS = [[1e-5, "#e3f1e7"], [1e-3, "#fff3c4"], [1e-2, "#ffd58a"], [1e-1, "#ffa06b"], [Infinity, "#f0635a"]];
const colourOf = error => error === undefined ? "#fff" : (ERROR_BANDS.find(([limit]) => number(error) < limit) ?? ERROR_BANDS.at(-1))[1];

function showNode(node) {
  byId("graph").querySelector(".chosen")?.classList.remove("chosen");
  if (!node) return;
  node.element.classList.add("chosen");
  const pane = byId("graph-pane");
  pane.scrollTo(node.x + (NODE.width - pane.clientWidth) / 2, node.y + (NODE.height - pane.clientHeight) / 2);
}

// A graph wider than its pane gets a map of the whole, on which a frame marks what is shown.
function drawOverview(nodes, width, height) {
  const svg = byId("overview"), pane = byId("graph-pane");
  if (width <= pane.clientWidth) return svg.remove();
  const across = 1160 / width, down = Math.min(48 / height, 0.25);
  svg.setAttribute("viewBox", `0 0 1160 ${height * down}`);
  // The largest errors go last and are drawn wider, so that a thousand neighbours do not hide one.
  const bandOf = node => ERROR_BANDS.findIndex(([, colour]) => colour === colourOf(node.new_error));
  for (const node of [...nodes].sort((a, b) => a.found - b.found || bandOf(a) - bandOf(b))) {
    const band = bandOf(node), least = node.found || band > 2 ? 4 : 1;
    add(svg, "rect", "", { x: node.x * across, y: node.y * down, width: Math.max(least, NODE.width * across), height: Math.max(least, NODE.height * down),
      fill: node.found ? RED : band < 0 ? "#d5d9de" : band ? ERROR_BANDS[band][1] : "#a9d3b5" });
  }
  const frame = add(svg, "rect", "", { y: 0.5, height: height * down - 1, fill: "none", stroke: "#1c2024" });
  pane.onscroll = () => {
    frame.setAttribute("x", pane.scrollLeft * across);
    frame.setAttribute("width", pane.clientWidth * across);
  };
  pane.onscroll();
  svg.onclick = event => {
    const box = svg.getBoundingClientRect();
    pane.scrollTo((event.clientX - box.left) / box.width * width - pane.clientWidth / 2, (event.clientY - box.top) / box.height * height - pane.clientHeight / 2);
  };
}

function drawGraph(nodes, pick) {
  byId("network").hidden = false;
  layOut(nodes);
  const svg = byId("graph"), far = key => nodes.reduce((most, node) => Math.max(most, node[key]), 0);
  const width = far("x") + NODE.width + NODE.margin, height = far("y") + NODE.height + NODE.margin;
  Object.assign(svg.style, { width: width + "px", height: height + "px" });
  drawOverview(nodes, width, height);
  for (const node of nodes) {
    if (node.parents.length) add(svg, "path", "", { d: node.parents.map(parent => edgeOf(parent, node)).join("") });
  }
  for (const node of nodes) {
    node.element = add(svg, "g", "", { transform: `translate(${node.x},${node.y})`, class: node.found ? "pick found" : "pick" });
    add(node.element, "title", `${node.name}: ` + (node.alone ? "checked alone" : "not checked alone") + (node.new_error === undefined ? "" : ", new error " + short(node.new_error)));
    add(node.element, "rect", "", { width: NODE.width, height: NODE.height, rx: 4, fill: colourOf(node.new_error), "stroke-dasharray": node.alone ? "none" : "4 3" });
    add(node.element, "text", node.type.length > 14 ? node.type.slice(0, 13) + "…" : node.type, { x: 6, y: 14, "font-weight": 600 });
    add(node.element, "text", clipped(node.name, 18), { x: 6, y: 28 });
    node.element.onclick = () => pick(node);
  }
  const key = byId("graph-key");
  for (const [limit, colour] of ERROR_BANDS) addKey(key, colour, limit < Infinity ? "below " + limit.toExponential() : "more");
  if (nodes.some(node => node.new_error === undefined)) addKey(key, "#fff", "not dumped: its error shows at the next node that is");
  const alone = nodes.filter(node => node.alone).length;
  add(key, "div", `${alone} of ${nodes.length} nodes were checked alone` + (alone < nodes.length ? "; the others have a dashed border" : ""));

  const ranked = nodes.filter(node => node.found || number(node.new_error) > 0)
    .sort((a, b) => b.found - a.found || (number(b.new_error) || 0) - (number(a.new_error) || 0)).slice(0, 6);
  if (ranked.length) byId("suspects").append("The largest:");
  for (const node of ranked) add(byId("suspects"), "button", clipped(node.name, 40) + (node.new_error === undefined ? "" : ` (${short(node.new_error)})`), { class: "link" }).onclick = () => pick(node);

  // Enter goes on to the next match.
  const search = byId("find-node");
  let skipped = 0;
  const find = () => {
    const text = search.value.toLowerCase();
    const matches = nodes.filter(node => [node.name, node.type, ...node.outputs].some(name => name.toLowerCase().includes(text)));
    if (text && matches.length) pick(matches[skipped % matches.length]);
  };
  search.oninput = () => { skipped = 0; find(); };
  search.onkeydown = event => { if (event.key === "Enter") { ++skipped; find(); } };
}
