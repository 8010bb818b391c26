// Draws a section for each part that the report has. Choosing a tensor or a node in one section
// shows it in the others too.

function drawLead(report) {
  const [, verdict, reason] = report.summary.match(/^(.*?(?:\.(?=\s)|\n|$))\s*(.*)$/s);
  document.title = `${report.title}: ${verdict}`;
  byId("lead").className = report.passed ? "passed" : "";
  byId("model").textContent = report.title;
  byId("subtitle").textContent = report.subtitle ?? "";
  byId("verdict").textContent = verdict;
  byId("reason").textContent = reason;
  byId("next").hidden = !report.next;
  // The next step is a sentence, or a whole command line.
  if (report.next?.startsWith("assay ")) add(byId("next"), "code", report.next);
  else addProse(byId("next"), report.next ?? "");
  // The first few findings, which are numbered, are shown. The others and the method are folded away.
  // A line that starts with bar characters is a plot for the terminal, which the page does not need.
  const details = (report.details ?? []).map(text => text.replace(/^[▁-█].*\n?/gm, ""));
  const found = details.findLastIndex(text => /^\d+\. /.test(text)) + 1;
  const open = Math.min(4, found || details.length);
  for (const text of details.slice(0, open)) addProse(add(byId("details"), "p"), text);
  if (open === details.length) return;
  const rest = add(byId("details"), "details");
  add(rest, "summary", found > open ? "More findings, and the method" : "How this was found", { class: "note" });
  for (const text of details.slice(open)) addProse(add(rest, "p"), text);
}

function messageOf(tensor, isDiagnosis) {
  if (!("message" in tensor)) return "The vendor has no such tensor.";
  const parts = [isDiagnosis && tensor.worst && !tensor.identical && !holdsLabels(tensor)
    ? `${tensor.dtype} ${tensor.shape.join("x")}, with an SQNR of ${short(tensor.sqnr)} dB; the worst element is at [${tensor.worst.index.join(", ")}]: ${expectedAndGot(tensor.worst)}`
    : tensor.message, ...tensor.inferences];
  if (tensor.count && !tensor.picture) parts.push("only the worst tensors have pictures");
  return parts.join("; ");
}

function drawComparison(report) {
  const nodes = report.graph ?? [], isDiagnosis = "graph" in report;
  const tensors = report.tensors.map((tensor, order) => ({ ...tensor, order }));
  const producers = new Map(nodes.flatMap(node => node.outputs.map(name => [name, node])));
  for (const tensor of tensors) {
    tensor.node = producers.get(tensor.name);
    // Only a plain comparison passes or fails tensor by tensor.
    const differs = isDiagnosis ? tensor.status === "passed" : report.task && tensor.status === "failed";
    if (differs) tensor.status = "differs";
    if (tensor.node && (!tensor.node.tensor || fails(tensor))) tensor.node.tensor = tensor;
  }
  let chosen, markRows;
  const choose = tensor => {
    chosen = tensor;
    drawTensor(label(tensor), messageOf(tensor, isDiagnosis), tensor, report.lowest_decade);
    drawDepth(tensors.filter(other => other.sample === tensor.sample), tensor, choose);
    showNode(tensor.node);
    markRows();
  };
  const chooseNode = node => {
    if (node.tensor) return choose(node.tensor);
    drawTensor(node.name, `The result of this ${node.type} node is not in the dump.`);
    showNode(node);
  };
  const noisiest = some => some.filter(tensor => tensor.picture && !holdsLabels(tensor)).sort((a, b) => number(a.sqnr) - number(b.sqnr))[0];
  const worstOf = some => some.find(fails) ?? noisiest(some.filter(tensor => tensor.role === "output")) ?? some.at(-1);
  const chooseSample = source => choose(worstOf(tensors.filter(tensor => tensor.source === source)));

  if (report.task) drawTask(report.task);
  if (report.dataset) drawDataset(report.dataset, report.task, chooseSample);
  if (report.samples?.length) drawSurvey(report.samples);
  if (nodes.length) drawGraph(nodes, chooseNode);
  if (report.unpaired_vendor_tensors.length) byId("unpaired").textContent = "The vendor's, without a partner: " + report.unpaired_vendor_tensors.join(", ");
  if (tensors.length) {
    markRows = drawTable(tensors, isDiagnosis, tensor => tensor === chosen, choose);
    const pictured = tensors.filter(tensor => tensor.picture && tensor.source === report.dataset?.worst_samples[0]);
    choose(worstOf(report.dataset && pictured.length ? pictured : tensors));
  }
  const suspect = nodes.find(node => node.found);
  if (suspect) showNode(suspect);
}

addEventListener("DOMContentLoaded", () => {
  const report = JSON.parse(byId("data").textContent);
  drawLead(report);
  if (report.variants) drawVariants(report.variants);
  if (report.tensors) drawComparison(report);
});
