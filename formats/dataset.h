#pragma once

#include "formats/stored_tensor.h"

namespace assay::formats {

struct Dataset {
  int64_t size = 0;
  std::function<Sample(int64_t)> at;
  std::vector<std::string> output_names;  // From the '%' line of an input list.
  bool is_input_list = false;
};

// A folder with a file per sample, a Qualcomm input list (*.txt), Polygraphy's inputs (*.json), a
// CIFAR-10 batch (*.bin), MNIST images (*idx3*, gzipped or not), or tensors whose first axis counts
// the samples.
Dataset OpenDataset(const fs::path& path);

}  // namespace assay::formats
