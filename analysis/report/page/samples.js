// A data set's summary, and its worst samples on their input images.

const KEPT = "#19c25a", CHANGED = "#ff2d2d";

function backdropOf(image, width, height) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 560 });
  canvas.height = Math.round(Math.max(60, Math.min(840, 560 * height / width)));
  const context = canvas.getContext("2d");
  context.fillStyle = "#30343a";
  context.fillRect(0, 0, canvas.width, canvas.height);
  if (!image) return canvas;
  const bytes = bytesOf(image.pixels);
  context.drawImage(paint(image.width, image.height, i => bytes.subarray(3 * i, 3 * i + 3)), 0, 0, canvas.width, canvas.height);
  return canvas;
}

// Boxes count in shares of the image, or in its pixels. Others get a frame that holds them all.
function frameOf(sample) {
  const reach = axis => sample.golden.concat(sample.golden.length ? [] : sample.vendor)
    .reduce((most, box) => Math.max(most, box.corners[axis], box.corners[axis + 2]), 0);
  const [width, height] = [reach(0), reach(1)], image = sample.image;
  if (Math.max(width, height) <= 2) return { width: 1, height: 1, image };
  if (image && width <= 1.5 * image.full_width && height <= 1.5 * image.full_height)
    return { width: image.full_width, height: image.full_height, image };
  return { width: 1.05 * width || 1, height: 1.05 * height || 1 };
}

function drawBoxes(sample, side) {
  const frame = frameOf(sample), image = frame.image;
  const canvas = backdropOf(image, image?.full_width ?? frame.width, image?.full_height ?? frame.height);
  const context = canvas.getContext("2d"), across = canvas.width / frame.width, down = canvas.height / frame.height;
  context.font = "bold 20px sans-serif";
  context.lineWidth = 3;
  for (const box of [...sample[side]].sort((a, b) => b.matched - a.matched)) {
    const [x0, y0, x1, y1] = box.corners, text = `${box.label}: ${box.score.toFixed(2)}`;
    context.strokeStyle = context.fillStyle = box.matched ? KEPT : CHANGED;
    context.strokeRect(x0 * across, y0 * down, (x1 - x0) * across, (y1 - y0) * down);
    if (box.matched && sample[side].length > 12) continue;
    const width = context.measureText(text).width + 6;
    const x = Math.max(0, Math.min(x0 * across, canvas.width - width)), y = Math.max(0, y0 * down - 24);
    context.fillRect(x, y, width, 24);
    context.fillStyle = "#fff";
    context.fillText(text, x + 3, y + 19);
  }
  return canvas;
}

function drawMask(sample, side) {
  const { masks, image } = sample, classes = bytesOf(masks.pixels), offset = side === "vendor" ? 1 : 0;
  // A volume's slice, or a map of other proportions, is not a map of this image.
  const fits = image && Math.abs(Math.log(image.full_width / image.full_height * masks.full_height / masks.full_width)) < 0.2;
  const canvas = backdropOf(fits && image, masks.full_width, masks.full_height), context = canvas.getContext("2d");
  const colours = [[0, 0, 0], [25, 194, 90], [60, 140, 255], [255, 214, 0], [0, 220, 220], [190, 120, 255], [255, 255, 255], [150, 170, 60], [40, 70, 190]];
  const colour = label => colours[label && 1 + (label - 1) % (colours.length - 1)];
  const isChanged = i => offset && classes[2 * i] !== classes[2 * i + 1];
  context.imageSmoothingEnabled = false;
  context.globalAlpha = fits ? 0.6 : 1;
  context.drawImage(paint(masks.width, masks.height, i => isChanged(i) ? [255, 0, 0] : colour(classes[2 * i + offset])), 0, 0, canvas.width, canvas.height);
  return canvas;
}

function drawTask(task) {
  byId("task").hidden = task.worst.length === 0;
  const differing = task.worst.filter(sample => sample.agreement < 1), key = byId("task-key");
  byId("task-title").textContent = differing.length ? "The worst samples" : "The first samples";
  const hasPairs = task.name === "detect" || task.name === "segment";
  if (hasPairs) add(key, "span", "The golden is on the left, and the vendor's on the right.");
  if (task.name === "detect") addKey(key, KEPT, "matched");
  if (hasPairs) addKey(key, CHANGED, task.name === "detect" ? "lost on the left, gained on the right" : "another class than the golden's");
  for (const sample of differing.length ? differing : task.worst.slice(0, 2)) {
    const draw = sample.masks ? drawMask : sample.golden ? drawBoxes : null;
    const figure = add(byId("task-samples"), "figure", "", { class: draw ? "sample" : "sample single" });
    if (draw) figure.append(draw(sample, "golden"), draw(sample, "vendor"));
    if (!draw && sample.image) figure.append(backdropOf(sample.image, sample.image.full_width, sample.image.full_height));
    const [own, theirs] = sample.classes ?? [];
    const outcome = draw || task.name === "embed" || task.name === "metric" ? `${percent(sample.agreement)} agree`
      : !sample.classes ? "no usable result" : own === theirs ? `class ${own} on both sides` : `class ${own} became ${theirs < 0 ? "none" : theirs}`;
    add(figure, "figcaption", (sample.sample ? sample.sample + ": " : "") + outcome);
  }
}

function drawDataset(dataset, task, pick) {
  byId("samples").hidden = false;
  byId("samples-title").textContent = dataset.stream ? "Error by frame" : "Error by sample";
  const lines = dataset.outputs.map(output => output.measure === "sqnr"
    ? { name: output.name, errors: output.by_sample.map(errorOf), joined: dataset.stream }
    : { name: output.name + " (the share that differs)", errors: output.by_sample.map(share => 1 - number(share)), joined: dataset.stream });
  drawLines(lines, dataset.pairs.map(pair => pair.source), i => pick(dataset.pairs[i].source));
  if (task?.name === "detect") add(byId("outputs"), "p", "From here on rows are compared in place, so boxes that only changed places count as errors.", { class: "note" });
  const table = add(byId("outputs"), "table");
  addRow(table, "th", ["output", "median", "worst", "within tolerance", "worst sample"]);
  for (const output of dataset.outputs) {
    const text = figure => figure === "inf" ? "identical" : figure === "-inf" ? "unusable" : output.measure === "sqnr" ? figure.toFixed(1) + " dB" : percent(figure) + " equal";
    addRow(table, "td", [output.name, text(output.median), text(output.worst), percent(output.passed_share), output.worst_sample]);
  }
  for (const [heading, names] of [["Samples without a result", dataset.missing], ["Files that were not used", dataset.strays]]) {
    if (names.length) add(byId("pairing"), "p", `${heading}: ${names.slice(0, 50).join(", ")}${names.length > 50 ? " and more" : ""}`);
  }
  const pairs = add(byId("pairing"), "details", "", { class: "note" });
  add(pairs, "summary", `Results were paired by ${dataset.paired_by}`);
  add(pairs, "p", dataset.pairs.map(pair => `${pair.source}: ${pair.result || "none"}`).join("\n"), { class: "scroll" });
}

function drawSurvey(samples) {
  const isStream = "step_sqnr" in samples[0];
  byId("samples").hidden = false;
  byId("samples-title").textContent = isStream ? "Error by frame" : "Error by sample";
  const line = (name, key) => ({ name, errors: samples.map(sample => errorOf(sample[key])), joined: isStream });
  const lines = [line("the worst output, against the goldens", "sqnr")];
  if (isStream && samples.every(sample => sample.step_sqnr !== "nan")) lines.push(line("each step alone, replayed from the vendor's own state", "step_sqnr"));
  drawLines(lines, samples.map(sample => sample.source));
}
