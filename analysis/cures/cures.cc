#include "analysis/cures/cures.h"

#include "analysis/measure/quality.h"
#include "base/attempt.h"
#include "runtime/passes/tidy.h"

namespace assay::analysis {
namespace {

constexpr Cure kCures[] = {
    {"scale_norms", "float16", ScaleNorms},
    {"even_out_channels", "int8 int16", EvenOutChannels},
    {"part_concats", "int8 int16", PartConcats},
    {"even_out_results", "int8", EvenOutResults, /*needs_plan=*/true},
    {"even_out_operands", "int8", EvenOutOperands, /*needs_plan=*/true},
};

// A cure rounds its weights to float32, which leaves 144 dB. On exaggerated inputs a trained model
// can amplify that some thousand times. This is still far above what 8 bits will leave.
constexpr double kEqualSqnr = 60;

// Values that the samples do not have, and that take other branches of a Relu or a Clip.
TensorMap Exaggerated(TensorMap inputs) {
  for (auto& [name, tensor] : inputs) {
    if (!tensor.is_array() || tensor.type() != DataType::kFloat32) continue;
    tensor = tensor.Clone();
    for (float& value : tensor.mutable_values<float>()) value *= -3;
  }
  return inputs;
}

}  // namespace

double Ailments::OfTensor(const std::string& name) const {
  return tensors.contains(name) ? tensors.at(name) : 0;
}

double Ailments::OfWeights(const runtime::Node& node) const {
  return weights.contains(node.Label()) ? weights.at(node.Label()) : 0;
}

const Tensor* Patient::ConstantOf(const std::string& tensor) const {
  const auto found = model().graph.initializers.find(tensor);
  const bool is_float = found != model().graph.initializers.end() && found->second.is_array() &&
                        found->second.type() == DataType::kFloat32;
  return is_float ? &found->second : nullptr;
}

const Shape* Patient::ShapeOf(const std::string& tensor) const {
  const auto found = model().values.find(tensor);
  const Tensor* value = found != model().values.end() ? &found->second : ConstantOf(tensor);
  const bool fits = value != nullptr && value->is_array() && value->type() == DataType::kFloat32 &&
                    value->size() > 0;
  return fits ? &value->shape() : nullptr;
}

void Patient::ForEachValue(const std::set<std::string>& tensors, const Visit& visit) const {
  if (tensors.empty()) return;
  for_each_sample([&](const TensorMap& sample, bool is_withheld) {
    const auto note = [&](const std::string& name, const Tensor& value) {
      if (tensors.contains(name)) visit(name, value, is_withheld);
    };
    for (const auto& [name, value] : sample) note(name, value);
    runtime::RunRequest request{.inputs = sample, .cancelled = cancelled};
    request.observed.assign(tensors.begin(), tensors.end());
    request.on_node = [&](const runtime::NodeRun& run) {
      for (size_t i = 0; i < std::min(run.outputs.size(), run.node.outputs.size()); ++i)
        note(run.node.outputs[i], run.outputs[i]);
    };
    executor.Run(request);
  });
}

std::map<std::string, double> Patient::PeaksOf(const std::set<std::string>& tensors) const {
  std::map<std::string, double> peaks;
  ForEachValue(tensors, [&](const std::string& name, const Tensor& x, bool) {
    runtime::Range range;
    range.Include(x);
    peaks[name] = std::max({peaks[name], -range.low, range.high});
  });
  return peaks;
}

std::span<const Cure> AllCures() { return kCures; }

std::optional<Cured> ApplyChecked(const Cure& cure, const Patient& patient) {
  std::optional<Cured> cured = cure.apply(patient);
  if (!cured) return std::nullopt;
  runtime::DropUnused(cured->model.graph);
  const runtime::Executor executor(cured->model, patient.executor.options());
  std::vector<TensorMap> checked = patient.checked;
  checked.push_back(Exaggerated(checked.at(0)));
  for (const TensorMap& inputs : checked) {
    const runtime::RunRequest request{
        .inputs = inputs, .wanted = executor.OutputNames(), .cancelled = patient.cancelled};
    TensorMap before;
    if (!Succeeds([&] { before = patient.executor.Run(request); })) continue;
    for (const auto& [name, after] : executor.Run(request)) {
      if (after.is_array() &&
          Gauge(patient.executor, name).Measure(before.at(name), after).whole < kEqualSqnr)
        return std::nullopt;
    }
  }
  return cured;
}

}  // namespace assay::analysis
