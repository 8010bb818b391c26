// What all parts of the page share.

const RED = "#b3261e", BLUE = "#3b6ea5", ORANGE = "#e08a00";
const byId = id => document.getElementById(id);
const number = value => ({ inf: Infinity, "-inf": -Infinity, nan: NaN })[value] ?? value;
const label = tensor => (tensor.source ? tensor.source + ": " : "") + tensor.name;
const fails = tensor => tensor.status === "failed" || (tensor.status === "missing" && tensor.role === "output");
// Labels are either equal or not, so measures of distance mean nothing for them.
const holdsLabels = tensor => /^(bool|u?int(32|64))$/.test(tensor.dtype);
const bytesOf = text => Uint8Array.from(atob(text), character => character.charCodeAt(0));

function short(value) {
  value = number(value);
  if (typeof value !== "number") return value ?? "";
  if (Math.abs(value) === Infinity) return value < 0 ? "-∞" : "∞";
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return String(value);
  return Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toPrecision(3);
}

// With as many digits as tell the two apart.
function expectedAndGot({ golden, vendor }) {
  let texts = [golden, vendor].map(short);
  for (let digits = 4; digits <= 17 && texts[0] === texts[1]; ++digits) texts = [golden, vendor].map(value => number(value).toPrecision(digits));
  return `expected ${texts[0]}, got ${texts[1]}`;
}

// Rounded down, so that only everything is 100%.
const percent = share => (Math.floor(1000 * share + 1e-6) / 10).toFixed(1) + "%";

// Text only ever goes through textContent, so a model's names cannot become markup.
function add(parent, tag, text = "", attributes = {}) {
  const space = tag === "svg" ? byId("chart").namespaceURI : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// `tag` is "th" or "td".
function addRow(table, tag, cells) {
  const row = add(table, "tr");
  for (const cell of cells) add(row, tag, cell);
  return row;
}

// Text between backquotes is shown as code.
function addProse(parent, text) {
  const parts = text.split("`");
  if (parts.length % 2 === 0) return parent.append(text);
  parts.forEach((part, i) => i % 2 ? add(parent, "code", part) : parent.append(part));
}

function addKey(parent, colour, text) {
  add(parent, "span", "", { class: "swatch" }).style.background = colour;
  parent.append(text);
}

// `colour` gives red, green and blue for a pixel's number.
function paint(width, height, colour) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const image = new ImageData(width, height);
  for (let i = 0; i < width * height; ++i) image.data.set([...colour(i), 255], 4 * i);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
