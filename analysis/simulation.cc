#include "analysis/simulation.h"

#include <Eigen/Core>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>

#include "analysis/measure/elements.h"
#include "base/attempt.h"
#include "base/text.h"
#include "runtime/ir/schema.h"
#include "runtime/passes/settings.h"

namespace assay::analysis {
namespace {

using runtime::Node;
using runtime::Precision;
using runtime::Range;

bool AreSame(const Tensor& a, const Tensor& b) {
  if (!a.is_array() || !b.is_array() || TypeOf(a) != TypeOf(b)) return false;
  return a.bytes() == b.bytes() || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

// The values that the integers of a range stand for.
class EvenLevels {
 public:
  EvenLevels(const Range& range, Precision precision)
      : step_(static_cast<float>(range.Step(precision))),
        inverse_(1 / step_),
        lowest_(static_cast<float>(std::rint(range.low / step_))),
        highest_(lowest_ + static_cast<float>(std::rint((range.high - range.low) / step_))) {}

  void Round(const float* from, int64_t count, float* to) const {
    // Adding and taking away this much rounds to an integer.
    constexpr float kShifter = 0x1.8p23F;
    const auto values = Eigen::ArrayXf::Map(from, count);
    if (std::isnormal(step_)) {
      Eigen::ArrayXf::Map(to, count) =
          ((values * inverse_).max(lowest_).min(highest_) + kShifter - kShifter) * step_;
    } else {
      Eigen::ArrayXf::Map(to, count) = values;
    }
  }

 private:
  float step_;
  float inverse_;
  float lowest_;
  float highest_;
};

// SDKs name what they make by adding to a tensor's name, as in "y_int8".
Encodings ByOwnNames(const Encodings& reported, const std::set<std::string>& tensors) {
  Encodings own;
  for (const auto& [name, ranges] : reported) {
    for (size_t length = name.size(); length > 0; --length) {
      const bool ends_word =
          length == name.size() || std::isalnum(static_cast<unsigned char>(name[length])) == 0;
      if (!ends_word || !tensors.contains(name.substr(0, length))) continue;
      // A name sorts before those that add to it, so its own entry is never replaced.
      own.try_emplace(name.substr(0, length), ranges);
      break;
    }
  }
  return own;
}

}  // namespace

Tensor WithErrorTimes(float factor, const Tensor& exact, const Tensor& rounded) {
  Tensor moved(DataType::kFloat32, exact.shape());
  std::ranges::transform(exact.values<float>(), rounded.values<float>(),
                         moved.mutable_values<float>().begin(), [=](float x, float y) {
                           // An infinity on both sides is no error.
                           return y == x ? y : x + factor * (y - x);
                         });
  return moved;
}

bool KeepsScale(const Node& node) {
  return Is(node, runtime::kCopies) || Is(node, runtime::kResizes) ||
         IsAmong(node.op_type, "MaxPool Split");
}

bool IsInsideLayer(const std::string& tensor, const runtime::Graph& graph,
                   const runtime::GraphIndex& index) {
  const Node* maker = index.ProducerOf(tensor);
  const Node* reader = index.OnlyReaderOf(tensor);
  if (maker == nullptr || reader == nullptr) return false;
  if (IsAmong(reader->op_type, "Relu Clip"))
    return Is(*maker, runtime::kMultiplies) || IsAmong(maker->op_type, "Add BatchNormalization");
  const auto is_constant = [&](const std::string& name) {
    return graph.initializers.contains(name) ||
           (index.ProducerOf(name) != nullptr && index.ProducerOf(name)->op_type == "Constant");
  };
  const bool adds_bias =
      reader->op_type == "Add" && std::ranges::any_of(reader->inputs, is_constant);
  return (adds_bias || reader->op_type == "BatchNormalization") &&
         Is(*maker, runtime::kMultiplies) && is_constant(maker->inputs.at(1));
}

Simulation::Simulation(const runtime::Executor& executor, SimulationRequest request)
    : executor_(executor),
      index_(executor.model().graph),
      request_(std::move(request)),
      options_(executor.options()) {
  const runtime::Graph& graph = executor.model().graph;
  for (const runtime::ValueInfo& output : graph.outputs) {
    if (!output.IsPlain()) continue;
    outputs_.push_back(output.name);
    gauges_.emplace_back(executor, output.name);
  }
  std::map<const Node*, const runtime::Step*> steps;
  for (const runtime::Step& step : executor.program().StepsOf(graph)) steps[step.node] = &step;

  const auto ranges = std::make_shared<std::map<std::string, Range>>();
  std::set<std::string> data;
  std::map<const Node*, Tensors> constants;  // Of the nodes with floats.
  std::set<std::string> measured;            // In this sample.
  const auto calibrate = [&](const runtime::NodeRun& run) {
    NoteRowCount(run, counts_);
    const runtime::Step* step = steps.contains(&run.node) ? steps.at(&run.node) : nullptr;
    if (step != nullptr && !step->reads_data) return;
    const auto note = [&](const std::string& name, const Tensor& tensor) {
      if (!IsFloatArray(tensor) || name.empty()) return;
      if (step != nullptr) data.insert(name);
      // A tensor in a loop has new values in each iteration.
      if (!IsInteger(request_.precision) || (step != nullptr && !measured.insert(name).second))
        return;
      Range own;
      own.Include(tensor);
      if (step != nullptr) extremes_[name].push_back(own);
      Range& all = (*ranges)[name];
      all = {std::min(all.low, own.low), std::max(all.high, own.high)};
    };
    Tensors fixed = run.inputs;
    for (size_t i = 0; i < run.inputs.size(); ++i) {
      if (step != nullptr && !step->takes_data[i]) continue;
      note(run.node.inputs[i], run.inputs[i]);
      fixed[i] = {};
    }
    for (size_t i = 0; i < std::min(run.outputs.size(), run.node.outputs.size()); ++i)
      note(run.node.outputs[i], run.outputs[i]);
    if (step == nullptr || (std::ranges::none_of(run.inputs, IsFloatArray) &&
                            std::ranges::none_of(run.outputs, IsFloatArray)))
      return;
    // What follows from the inputs' shapes is no data, but may differ between samples.
    Tensors& known = constants.try_emplace(&run.node, fixed).first->second;
    for (size_t i = 0; i < known.size(); ++i) {
      if (!AreSame(known[i], fixed[i])) known[i] = {};
    }
  };
  TensorMap results;
  for (TensorMap& inputs : request_.samples) {
    for (const auto& [output, input] : request_.feed) {
      if (!goldens_.empty()) inputs[input] = results.at(output);
    }
    measured.clear();
    results = executor.Run({.inputs = inputs,
                            .wanted = outputs_,
                            .on_node = calibrate,
                            .cancelled = request_.cancelled});
    Tensors& golden = goldens_.emplace_back();
    for (const std::string& name : outputs_) golden.push_back(results.at(name));
  }

  options_.arithmetic = {.precision = request_.precision, .ranges = ranges};
  if (request_.weights_per_tensor)
    options_.arithmetic.weights = runtime::WeightRounding{runtime::WeightRounding::kTensor};
  ChooseGrids(data);
  for (const auto& [node, inputs] : constants) {
    nodes_.push_back(node);
    RoundConstants(*steps.at(node), inputs);
  }
}

void Simulation::ChooseGrids(const std::set<std::string>& tensors) {
  if (!IsInteger(request_.precision)) {
    for (const std::string& name : tensors) grids_[name] = {};
    return;
  }
  const Encodings reported = ByOwnNames(request_.encodings, tensors);
  const auto is_reported_upstream = [&](std::string name) {
    const Node* maker = index_.ProducerOf(name);
    for (; maker != nullptr && KeepsScale(*maker); maker = index_.ProducerOf(name)) {
      name = maker->inputs.at(0);
      if (reported.contains(name)) return true;
    }
    return false;
  };
  const auto multiplies = [](const Node* node) { return Is(*node, runtime::kMultiplies); };
  for (const std::string& name : tensors) {
    // A product's operand is quantized even if the SDK has given it another name.
    const bool is_operand =
        std::ranges::any_of(index_.ReadersOf(name), multiplies) && !is_reported_upstream(name);
    const bool is_fused = request_.fuses && IsInsideLayer(name, executor_.model().graph, index_);
    if (reported.contains(name)) {
      grids_[name] = reported.at(name);
    } else if (is_operand || (reported.empty() && !is_fused)) {
      grids_[name] = {options_.arithmetic.ranges->at(name)};
    }
  }
}

void Simulation::RoundConstants(const runtime::Step& step, Tensors inputs) {
  std::map<size_t, Tensor>& rounded = constants_.emplace_back();
  Node node = *step.node;
  node.precision = request_.precision;
  // A bias inside a layer keeps its bits.
  const bool is_inside =
      std::ranges::none_of(node.inputs, [&](const std::string& name) { return IsRounded(name); }) &&
      !Is(node, runtime::kCopies);
  const bool rounds_any = Is(node, runtime::kMultiplies) || !IsInteger(request_.precision) ||
                          (request_.rounds_results && !is_inside);
  if (!rounds_any || !node.Subgraphs().empty()) return;
  const Tensors exact = inputs;
  kernels::Context context;
  NarrowInputs(node, step.takes_data, inputs, options_.arithmetic, context);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (IsFloatArray(inputs[i]) && !AreSame(inputs[i], exact[i])) rounded[i] = inputs[i];
  }
}

std::optional<size_t> Simulation::PlaceOf(const Node* node) const {
  const auto found = std::ranges::lower_bound(nodes_, node);
  if (found == nodes_.end() || *found != node) return std::nullopt;
  return found - nodes_.begin();
}

bool Simulation::ShareGrid(const std::string& a, const std::string& b) const {
  const auto are_equal = [](const Range& x, const Range& y) {
    return x.low == y.low && x.high == y.high;
  };
  return IsRounded(a) && IsRounded(b) && std::ranges::equal(grids_.at(a), grids_.at(b), are_equal);
}

Tensor Simulation::Rounded(const std::string& name, const Tensor& value,
                           Precision precision) const {
  // In an 8-bit model, a 16-bit tensor has room to spare, and an error too small to count.
  if (precision != request_.precision || !IsRounded(name) || !IsFloatArray(value)) return value;
  kernels::Context context;
  if (!IsInteger(precision)) return Narrowed(value, precision, context);
  const std::vector<Range>& ranges = grids_.at(name);
  Tensor out(DataType::kFloat32, value.shape());
  const float* from = value.values<float>().data();
  float* to = out.mutable_values<float>().data();
  const auto is_matmul = [](const Node* node) { return node->op_type == "MatMul"; };
  const int axis = std::ranges::any_of(index_.ReadersOf(name), is_matmul) ? value.rank() - 1 : 1;
  if (ranges.size() == 1 || value.rank() < 2 || value.shape()[axis] != std::ssize(ranges)) {
    const Range& range = ranges.size() == 1 ? ranges[0] : options_.arithmetic.ranges->at(name);
    EvenLevels(range, precision).Round(from, value.size(), to);
    return out;
  }
  std::vector<EvenLevels> channels;
  for (const Range& range : ranges) channels.emplace_back(range, precision);
  const int64_t run = ElementCount(value.shape(), axis + 1, value.rank());
  for (int64_t first = 0; first < value.size();) {
    for (const EvenLevels& levels : channels) {
      levels.Round(from + first, run, to + first);
      first += run;
    }
  }
  return out;
}

Tensor Simulation::ClippedAsUnseen(const std::string& name, const Tensor& value) const {
  if (!extremes_.contains(name) || grids_.at(name).size() != 1) return {};
  std::vector<double> lows;
  std::vector<double> highs;
  for (const Range& range : extremes_.at(name)) {
    lows.push_back(-range.low);
    highs.push_back(range.high);
  }
  // A range that reaches beyond all the samples, as that of a Sigmoid may, has that much to spare.
  const auto limit = [](std::vector<double>& peaks, double end) {
    return static_cast<float>(Quantile(peaks, 0.5) + std::max(end - std::ranges::max(peaks), 0.0));
  };
  const float low = -limit(lows, -grids_.at(name)[0].low);
  const float high = limit(highs, grids_.at(name)[0].high);
  const auto values = Eigen::ArrayXf::Map(value.values<float>().data(), value.size());
  if (value.size() == 0 || (values.minCoeff() >= low && values.maxCoeff() <= high)) return {};
  Tensor clipped(DataType::kFloat32, value.shape());
  Eigen::ArrayXf::Map(clipped.mutable_values<float>().data(), value.size()) =
      values.max(low).min(high);
  return clipped;
}

// The rounded constants are initializers, so that the executor packs them only once.
runtime::Model Simulation::ModelFor(const Widths& widths) const {
  const runtime::Model& exact = executor_.model();
  runtime::Model model{exact.graph, exact.opsets};
  std::optional<runtime::Model> narrow;
  std::set<std::string> names;
  CollectNames(exact.graph, names);
  for (size_t place = 0; place < nodes_.size(); ++place) {
    if (widths[place] == Precision::kFloat32) continue;
    const auto number = nodes_[place] - exact.graph.nodes.data();
    Node& node = model.graph.nodes[number];
    if (!node.Subgraphs().empty()) {
      if (!narrow) narrow = With(exact, request_.precision);
      node.attributes = narrow->graph.nodes[number].attributes;
    }
    // With 16-bit tensors the weights still have 8 bits, but other constants have 16.
    if (widths[place] != request_.precision && !Is(node, runtime::kMultiplies)) continue;
    for (const auto& [input, value] : constants_[place]) {
      std::string name = fmt::format("rounded_{}_{}", place, input);
      while (names.contains(name)) name += '_';
      model.graph.initializers[node.inputs[input] = name] = value;
    }
  }
  return model;
}

std::optional<std::vector<TensorMap>> Simulation::Outputs(const Widths& widths) const {
  const runtime::Executor executor(ModelFor(widths), options_);
  const auto width_of = [&](const Node* original) {
    const std::optional<size_t> place = PlaceOf(original);
    return place ? widths[*place] : Precision::kFloat32;
  };
  std::map<const Node*, Precision> own_widths;
  for (size_t i = 0; const Node& node : executor.model().graph.nodes)
    own_widths[&node] = width_of(&executor_.model().graph.nodes[i++]);
  const auto round_operands = [&](const Node& node, Tensors& inputs) {
    for (size_t i = 0; i < inputs.size() && own_widths.contains(&node); ++i) {
      const Precision width = own_widths.at(&node);
      if (!request_.rounds_results || width_of(index_.ProducerOf(node.inputs[i])) != width)
        inputs[i] = Rounded(node.inputs[i], inputs[i], width);
    }
  };
  const auto round_results = [&](const runtime::NodeRun& run) {
    if (!request_.rounds_results || !own_widths.contains(&run.node)) return;
    for (size_t i = 0; i < std::min(run.outputs.size(), run.node.outputs.size()); ++i)
      run.outputs[i] = Rounded(run.node.outputs[i], run.outputs[i], own_widths.at(&run.node));
  };
  std::vector<TensorMap> results;
  const bool has_run = Succeeds([&] {
    for (TensorMap inputs : request_.samples) {
      for (const auto& [output, input] : request_.feed) {
        if (!results.empty()) inputs[input] = results.back().at(output);
      }
      results.push_back(executor.Run({.inputs = std::move(inputs),
                                      .wanted = outputs_,
                                      .before_node = round_operands,
                                      .on_node = round_results,
                                      .cancelled = request_.cancelled}));
    }
  });
  return has_run ? std::optional(std::move(results)) : std::nullopt;
}

Simulation::Result Simulation::Run(const Widths& widths, double slack) const {
  const std::optional<std::vector<TensorMap>> results = Outputs(widths);
  if (!results) return {outputs_.at(0), {-INFINITY, -INFINITY}};
  Result worst;
  for (size_t sample = 0; sample < results->size(); ++sample) {
    Tensors outputs;
    for (const std::string& name : outputs_) outputs.push_back((*results)[sample].at(name));
    const Tensors aligned = AlignRows(goldens_[sample], outputs, counts_).tensors;
    for (size_t k = 0; k < aligned.size(); ++k) {
      const Quality quality = gauges_[k].Measure(goldens_[sample][k], aligned[k]);
      if (worst.output.empty() || quality.Score(slack) < worst.quality.Score(slack))
        worst = {outputs_[k], quality};
    }
  }
  return worst;
}

Simulation::Result Simulation::Run(const std::vector<bool>& narrowed, double slack) const {
  Widths widths;
  for (const bool is_narrow : narrowed)
    widths.push_back(is_narrow ? request_.precision : Precision::kFloat32);
  return Run(widths, slack);
}

}  // namespace assay::analysis
