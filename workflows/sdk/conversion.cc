#include "workflows/sdk/conversion.h"

namespace assay::workflows {

SavedSamples::SavedSamples(vendors::Backend& backend, const runtime::Executor& executor,
                           const Samples& samples, const Monitor& monitor)
    : feed_(samples.feed()) {
  TensorMap state;
  for (size_t i = 0; i < samples.size(); ++i) {
    ShowProgress(monitor, static_cast<int64_t>(i), static_cast<int64_t>(samples.size()),
                 "reading the inputs");
    const TensorMap inputs = samples.Inputs(i, state);
    files_.push_back(backend.Save(WithUnreadInputs(executor.model().graph, inputs)));
    // A stream's frames are saved with the goldens' states, to calibrate on.
    if (!feed_.empty())
      state = executor.Run(
          {.inputs = inputs, .wanted = executor.OutputNames(), .cancelled = monitor.cancelled});
  }
}

SavedSamples::~SavedSamples() {
  std::error_code ignored;
  for (const fs::path& file : files_) fs::remove(file, ignored);
}

vendors::Outcome Convert(vendors::Backend& backend, const Trial& trial,
                         const SavedSamples& calibrating, const SavedSamples& judging,
                         const ConversionOptions& options) {
  return backend.Run({.model = trial.model,
                      .samples = judging.files(),
                      .calibration = calibrating.files(),
                      .shapes = trial.shapes,
                      .feed = judging.feed(),
                      .is_as_saved = options.is_as_saved,
                      .wants_encodings = options.keeps_files,
                      .keeps_files = options.keeps_files});
}

TensorMap OutputsOf(const vendors::Outcome& outcome, size_t sample, const Trial* trial) {
  const formats::ReadLog unnoted;
  TensorMap outputs;
  for (formats::StoredTensor& stored : outcome.Result(sample).tensors) {
    if (trial != nullptr && trial->shapes.contains(stored.name) && stored.type) {
      const Shape& shape = trial->shapes.at(stored.name);
      if (shape.size() != stored.type->shape.size() &&
          ElementCount(shape) == ElementCount(stored.type->shape))
        stored.type->shape = shape;
    }
    outputs[stored.name] = stored.Load();
  }
  return outputs;
}

}  // namespace assay::workflows
