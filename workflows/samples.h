#pragma once

// The inputs of one run, of a data set, or of a stream's frames.

#include "formats/dataset.h"
#include "workflows/workflow.h"

namespace assay::workflows {

class Samples {
 public:
  // `required` are the inputs that each sample needs. All but `options` must outlive it.
  Samples(const runtime::Graph& graph, std::vector<std::string> required,
          const commands::InputOptions& inputs, const commands::DatasetOptions& options,
          const Monitor& monitor);
  Samples(const runtime::Executor& executor, const commands::InputOptions& inputs,
          const commands::DatasetOptions& options, const Monitor& monitor);

  size_t size() const { return indices_.size(); }
  bool is_dataset() const { return dataset_.has_value(); }
  // Whether its images have blue first: by --channel-order, or as their goldens record.
  bool is_bgr() const { return is_bgr_; }
  // Empty unless it is a data set.
  std::string Label(size_t index) const;
  // Of the whole data set, whatever --limit or Subset leave out.
  std::vector<std::string> AllLabels() const;
  // Tensors that a list of inputs asks to keep.
  std::vector<std::string> NamedTensors() const;
  // The input that each output becomes in the next frame.
  const std::map<std::string, std::string>& feed() const { return feed_; }

  // A stream's state comes from `earlier`, the outputs of the frame before, if there are any.
  TensorMap Inputs(size_t index, const TensorMap& earlier = {}) const;

  // A stream starts anew at the first of them.
  Samples Subset(const std::vector<size_t>& indices) const;
  // Another data set for the same model, read with the same flags.
  Samples Other(const fs::path& path) const;

 private:
  const runtime::Graph& graph_;
  std::vector<std::string> required_;
  commands::InputOptions inputs_;
  std::optional<formats::Dataset> dataset_;
  std::vector<int64_t> indices_ = {0};  // In the data set.
  bool is_bgr_ = false;
  std::map<std::string, std::string> feed_;
  mutable Monitor unwarned_;  // Until the first sample has shown which flags have no effect.
};

// A quantizer's ranges fit the samples that it has seen, so only others show what it will do in
// use.
struct DividedSamples {
  Samples calibrating;
  Samples judging;
  bool is_held_out = false;  // Otherwise those that judge have calibrated too.
};

// All calibrate, as far as an SDK is given them, and all judge.
DividedSamples Undivided(const Samples& all);
// The data set `calibrate` calibrates. If that path is empty, half of `all` do.
DividedSamples Divide(const Samples& all, const fs::path& calibrate, const Monitor& monitor);

}  // namespace assay::workflows
