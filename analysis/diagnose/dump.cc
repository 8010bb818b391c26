#include "analysis/diagnose/dump.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnose/fusion.h"
#include "runtime/ir/verify.h"
#include "runtime/ops/family.h"
#include "runtime/passes/cut.h"

namespace assay::analysis {

using runtime::Precision;

Dump::Dump(const runtime::Executor& executor, const DiagnosisRequest& request)
    : executor_(executor),
      request_(request),
      index_(executor.model().graph),
      may_be_integer_(!request.only_measures && (!request.mode || IsInteger(*request.mode))),
      reader_(request.reading) {
  for (const auto& [name, step] : request.steps) quantizers[name] = {step, /*is_certain=*/true};
  for (const auto& [name, ends] : request.ranges) quantizers[name].ends = ends;
  Pair();
  RunGoldens();
  ASSAY_REQUIRE(!names.empty(),
                "none of the vendor's tensors ({}) is one that the model computes, such as {}; "
                "pair them with --name-map",
                QuotedList(pairing_.left_over), QuotedList(outputs_));
  if (request.only_measures) return;
  SettleDoubtfulGrids();
  // A tensor that was exposed as an output holds what its name says, so it needs no search for
  // fusions. The exception is a quantizer that gives it the range of a later Relu.
  if (!request.is_exposed || (may_be_integer_ && request.ranges.empty())) RenameFused();
}

void Dump::Pair() {
  const runtime::Model& model = executor_.model();
  std::vector<std::string> own = DataTensors(executor_);
  for (const runtime::ValueInfo& output : model.graph.outputs) {
    if (request_.inputs.contains(output.name)) continue;
    outputs_.push_back(output.name);
    if (std::ranges::count(own, output.name) == 0) own.push_back(output.name);
  }
  std::set<std::string> others(executor_.program().names().begin(),
                               executor_.program().names().end());
  for (const auto& [name, tensor] : request_.inputs) {
    if (tensor.is_array()) own.push_back(name);
  }
  for (const std::string& name : own) others.erase(name);
  formats::Sample sample = request_.vendor;
  std::erase_if(sample.tensors,
                [&](const formats::StoredTensor& stored) { return others.contains(stored.name); });
  pairing_ = reader_.Pair(own, outputs_, sample, request_.inputs.size());
  comparison.left_over = pairing_.left_over;
  for (const auto& [name, partner] : pairing_.partners) {
    if (const auto known = model.values.find(name); known != model.values.end())
      reader_.NoteLayout(known->second.shape(), partner.stored);
  }
}

void Dump::RunGoldens() {
  for (const auto& [name, tensor] : request_.inputs) {
    if (may_be_integer_) quantizers[name].golden.Include(tensor);
    if (!pairing_.partners.contains(name)) continue;
    Read(name, tensor, true);
    inputs.insert(names.extract(name));
  }
  runtime::RunRequest run{
      .inputs = request_.inputs, .wanted = outputs_, .cancelled = request_.cancelled};
  for (const auto& [name, partner] : pairing_.partners) run.observed.push_back(name);
  run.on_node = [&](const runtime::NodeRun& node) {
    NoteRowCount(node, counts);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.node.outputs[i];
      if (may_be_integer_) {
        runtime::Range& range = quantizers[name].golden;
        range.Include(node.outputs[i]);
        // SDKs give these a fixed scale, whatever the calibration has seen.
        if (IsAmong(node.node.op_type, "Sigmoid Softmax Tanh")) range.high = 1;
        if (node.node.op_type == "Tanh") range.low = -1;
      }
      if (pairing_.partners.contains(name) && node.outputs[i].is_array() &&
          !request_.inputs.contains(name))
        Read(name, node.outputs[i], std::ranges::count(outputs_, name) > 0);
    }
  };
  goldens = executor_.Run(run);
  std::erase_if(goldens, [](const auto& entry) { return !entry.second.is_array(); });
  for (const auto& [name, golden] : goldens) {
    if (pairing_.partners.contains(name) && !entries_.contains(name)) Read(name, golden, true);
  }
}

void Dump::Read(const std::string& name, const Tensor& golden, bool is_output) {
  const Partner& partner = pairing_.partners.at(name);
  const char* role = is_output ? "output" : "intermediate";
  if (request_.inputs.contains(name)) role = "input";
  TensorReport report{"", {formats::StoredInMemory(name, "", golden), role}};
  report.vendor_name = partner.stored.name;
  report.reading = reader_.Read(report.golden.stored, partner, {});
  // The tensor is loaded once for all the steps below, and dropped again at the end.
  const formats::StoredTensor on_disk = report.reading->vendor;
  const bool needs_grid = IsFloat(golden.type()) && !request_.only_measures &&
                          (may_be_integer_ || report.reading->step > 0);
  const bool is_loaded = needs_grid && report.reading->problem.empty();
  if (is_loaded) report.reading->vendor.open = formats::StoredInMemory("", "", on_disk.Load()).open;
  // The nodes' own bounds decide the verdict. An infinite tolerance spares Measure its second pass.
  Measure(report, {.atol = INFINITY});
  const Comparison& measured = report.comparison;
  // A text file may hold fewer digits than the SDK computed, which does not count as a difference.
  const bool is_printed = partner.stored.print_atol + partner.stored.print_rtol > 0;
  if (measured.identical && is_printed) {
    report.reading->vendor = report.golden.stored;
    report.reading->channels_last = false;
  }
  if (measured.nan_mismatches > 0) with_nan.insert(name);
  if (measured.inf_mismatches > 0) with_infinity.insert(name);
  report.comparison.passed = true;
  if (!is_output && !request_.keeps_goldens) report.golden.stored.open = nullptr;
  const double step = report.reading->step;
  if (may_be_integer_) quantizers[name].inherited = measured.rms / std::pow(10, measured.sqnr / 20);
  const bool differs = !measured.identical;
  names.insert(name);
  entries_[name] = {comparison.tensors.size(), partner.stored};
  comparison.tensors.push_back(std::move(report));
  if (needs_grid && differs) ReadGrid(name, golden, step);
  if (is_loaded && !(is_printed && !differs))
    comparison.tensors.back().reading.value().vendor = on_disk;
}

// `step` is that of the tensor's encoding, if it has one.
void Dump::ReadGrid(const std::string& name, const Tensor& golden, double step) {
  const Tensor vendor = Load(name);
  Quantizer& quantizer = quantizers[name];
  if (step == 0 && quantizer.is_certain) {
    // The SDK has told of a quantizer, but may have dumped what goes into it.
    if (!LiesOnGrid(vendor, quantizer.step)) return;
    step = quantizer.step;
  }
  const std::optional<Grid> grid = GridOf(vendor, golden, step);
  if (grid && !grid->is_conclusive) {
    if (grid->step > 0) doubtful_[name] = *grid;
    return;
  }
  // The values cannot overrule a stated mode. Only an encoding can.
  if (!request_.mode || (step > 0 && !IsInteger(*request_.mode)))
    precisions[name] = grid ? grid->precision : Precision::kFloat32;
  if (!grid || grid->step == 0) return;
  quantizer.step = grid->step;
  quantizer.is_applied = true;
}

// Integers whose scale is a power of two are also valid float16 values. They count as integers
// unless other tensors show that the SDK computes in 16-bit floats.
void Dump::SettleDoubtfulGrids() {
  const bool has_halves = std::ranges::any_of(precisions, [](const auto& entry) {
    return entry.second == Precision::kFloat16 || entry.second == Precision::kBfloat16;
  });
  if (has_halves) return;
  for (const auto& [name, grid] : doubtful_) {
    if (!request_.mode) precisions[name] = grid.precision;
    quantizers[name].step = grid.step;
    quantizers[name].is_applied = true;
  }
}

void Dump::RenameFused() {
  const auto load = [&](const std::string& name) { return Load(name); };
  for (const auto& [holder, held] :
       FindFusions(executor_, request_.inputs, names, load, request_.cancelled)) {
    TensorReport& report = comparison.tensors[entries_.at(holder).report];
    report.reading.value().notes.emplace_back("dumped with the nodes after it fused in");
    names.erase(holder);
    Quantizer& quantizer = quantizers[holder];
    if (entries_.emplace(held, entries_.at(holder)).second) {
      names.insert(held);
      const runtime::Range golden = quantizers[held].golden;
      quantizers[held] = quantizer;
      quantizers[held].golden = golden;
      if (precisions.contains(holder)) precisions[held] = precisions.at(holder);
    }
    quantizer = {.golden = quantizer.golden};
    if (with_nan.erase(holder) > 0) with_nan.insert(held);
    if (with_infinity.erase(holder) > 0) with_infinity.insert(held);
  }
}

Tensor Dump::Load(const std::string& name) const {
  constexpr size_t kRecent = 3;
  const auto kept = std::ranges::find(recent_, name, &std::pair<std::string, Tensor>::first);
  if (kept != recent_.end()) return kept->second;
  if (recent_.size() == kRecent) recent_.pop_front();
  const Entry& entry = entries_.at(name);
  const TensorReport& report = comparison.tensors[entry.report];
  kernels::Context context;
  const Tensor read =
      report.reading.value().problem.empty() ? report.reading.value().Load() : entry.raw.Load();
  return recent_.emplace_back(name, Cast(read, report.golden.stored.type.value().type, context))
      .second;
}

int64_t Dump::SizeOf(const StretchOutline& outline) const {
  return comparison.tensors[entries_.at(outline.outputs[0]).report].comparison.count;
}

Stretch Dump::StretchOf(const StretchOutline& outline) const {
  const auto is_start = [&](const std::string& name) {
    return request_.inputs.contains(name) ||
           (names.contains(name) && std::ranges::count(outline.outputs, name) == 0);
  };
  Stretch stretch{Cut(executor_.model(), index_, is_start, outline.outputs)};
  for (const runtime::ValueInfo& input : stretch.model.graph.inputs) {
    const std::string& name = input.name;
    const auto given = request_.inputs.find(name);
    if (given == request_.inputs.end()) {
      if (names.contains(name)) stretch.inputs[name] = Load(name);
    } else if (inputs.contains(name) && Load(name).shape() == given->second.shape()) {
      stretch.inputs[name] = Load(name);  // What the SDK really got.
    } else {
      stretch.inputs[name] = given->second;
      if (given->second.is_array()) stretch.fed.insert(name);
    }
    stretch.reads_infinity |= with_infinity.contains(name);
  }
  Complete(stretch, outline.outputs);
  return stretch;
}

Stretch Dump::StretchOfInput(const std::string& name) const {
  const std::string dumped = name + "~dumped";
  Stretch stretch{.inputs = {{name, request_.inputs.at(name)}}, .fed = {name}};
  runtime::Graph& graph = stretch.model.graph;
  graph = {.inputs = {{name}}, .outputs = {{dumped}}};
  graph.nodes.push_back({.op_type = "Identity", .inputs = {name}, .outputs = {dumped}});
  stretch.model.opsets = {{"", runtime::kLatestOpset}};
  Verify(stretch.model);
  Complete(stretch, {name});
  stretch.quantizers[dumped] = stretch.quantizers[name];
  return stretch;
}

void Dump::Complete(Stretch& stretch, const std::vector<std::string>& outputs) const {
  for (const std::string& name : outputs) {
    const Entry& entry = entries_.at(name);
    const double rms = comparison.tensors[entry.report].comparison.rms;
    stretch.vendor.push_back(Load(name));
    stretch.resolutions.push_back(2 * (entry.raw.print_atol + entry.raw.print_rtol * rms));
  }
  for (const auto& [name, input] : stretch.inputs) stretch.data.insert(name);
  const runtime::Program program(stretch.model.graph);
  const std::function<void(const runtime::Graph&)> note_data = [&](const runtime::Graph& graph) {
    for (const runtime::Step& step : program.StepsOf(graph)) {
      if (step.reads_data)
        stretch.data.insert(step.node->outputs.begin(), step.node->outputs.end());
      for (const runtime::Graph* subgraph : step.node->Subgraphs()) {
        for (const runtime::ValueInfo& input : subgraph->inputs) stretch.data.insert(input.name);
        note_data(*subgraph);
      }
    }
  };
  note_data(stretch.model.graph);
  for (const std::string& name : stretch.data) {
    if (quantizers.contains(name)) stretch.quantizers[name] = quantizers.at(name);
    if (request_.recipes.contains(name)) stretch.recipes[name] = request_.recipes.at(name);
  }
  stretch.is_calibrated_here = request_.is_calibrated_here;
  stretch.options = executor_.options();
  stretch.cancelled = request_.cancelled;
}

}  // namespace assay::analysis
