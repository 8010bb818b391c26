#pragma once

// From files and flags to a model's inputs.

#include "formats/stored_tensor.h"
#include "runtime/inputs/declared.h"
#include "runtime/inputs/image.h"

namespace assay::runtime {

struct InputOptions {
  std::vector<std::string> files;   // NAME=FILE, FILE, or a golden folder.
  std::vector<std::string> shapes;  // NAME=1x3x8x8.
  std::optional<uint64_t> seed;     // For the inputs that no file gives.
  std::vector<std::string> ranges;  // NAME=LOW:HIGH.
  std::string file_layout;          // "nhwc" if tensor files hold channels-last data.
  bool casts = false;               // Converts tensor files to the model's types.
  ImageOptions image;
};

// `required` must all get a value. `sample` is a data set's share of the inputs; its unnamed
// tensors go, in order, to the inputs that are still open.
TensorMap BindInputs(const Graph& graph, const std::vector<std::string>& required,
                     const InputOptions& options,
                     const std::vector<formats::StoredTensor>& sample = {});

}  // namespace assay::runtime
