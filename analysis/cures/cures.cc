#include "analysis/cures/cures.h"

#include "analysis/measure/quality.h"
#include "base/attempt.h"
#include "runtime/ops/family.h"
#include "runtime/passes/tidy.h"

namespace assay::analysis {
namespace {

constexpr Cure kCures[] = {
    {"scale_norms", "float16", ScaleNorms},
    {"even_out_channels", "int8 int16", EvenOutChannels},
    {"part_concats", "int8 int16", PartConcats},
};

// A float32 rounding leaves 144 dB. This allows for later nodes that amplify it a thousand times.
constexpr double kEqualSqnr = 84;
constexpr size_t kCheckedSamples = 2;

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

std::map<std::string, std::vector<runtime::Range>> Patient::RangesOf(
    const std::map<std::string, int>& axes) const {
  std::map<std::string, std::vector<runtime::Range>> all;
  const auto note = [&](const std::string& name, const Tensor& x) {
    if (!axes.contains(name)) return;
    const int axis = axes.at(name);
    std::vector<runtime::Range>& ranges = all[name];
    ranges.resize(axis < 0 ? 1 : x.shape()[axis]);
    if (axis < 0) return ranges[0].Include(x);
    kernels::Context context;
    const Tensor rows = x.Reshaped(runtime::AroundAxis(x.shape(), axis));
    const Tensor lows = Fold(kernels::Native::kMin, rows, {0, 2}, context);
    const Tensor highs = Fold(kernels::Native::kMax, rows, {0, 2}, context);
    for (size_t c = 0; c < ranges.size(); ++c) {
      ranges[c].low = std::min<double>(ranges[c].low, lows.values<float>()[c]);
      ranges[c].high = std::max<double>(ranges[c].high, highs.values<float>()[c]);
    }
  };
  runtime::RunRequest request{.cancelled = cancelled};
  for (const auto& [name, axis] : axes) request.observed.push_back(name);
  request.on_node = [&](const runtime::NodeRun& run) {
    for (size_t i = 0; i < std::min(run.outputs.size(), run.node.outputs.size()); ++i)
      note(run.node.outputs[i], run.outputs[i]);
  };
  for (size_t i = 0; i < samples.size() && !axes.empty(); ++i) {
    for (const auto& [name, tensor] : samples[i]) note(name, tensor);
    request.inputs = samples[i];
    executor.Run(request);
  }
  return all;
}

std::span<const Cure> AllCures() { return kCures; }

std::optional<Cured> ApplyChecked(const Cure& cure, const Patient& patient) {
  std::optional<Cured> cured = cure.apply(patient);
  if (!cured) return std::nullopt;
  runtime::DropUnused(cured->model.graph);
  const runtime::Executor executor(cured->model, patient.executor.options());
  std::vector<TensorMap> checked = {Exaggerated(patient.samples.at(0))};
  for (size_t i = 0; i < std::min(kCheckedSamples, patient.samples.size()); ++i)
    checked.push_back(patient.samples[i]);
  for (const TensorMap& inputs : checked) {
    const runtime::RunRequest request{
        .inputs = inputs, .wanted = executor.OutputNames(), .cancelled = patient.cancelled};
    TensorMap before;
    if (!Succeeds([&] { before = patient.executor.Run(request); })) continue;
    for (const auto& [name, after] : executor.Run(request)) {
      if (after.is_array() && Gauge().Measure(before.at(name), after).whole < kEqualSqnr)
        return std::nullopt;
    }
  }
  return cured;
}

}  // namespace assay::analysis
