#pragma once

#include "formats/stored_tensor.h"

namespace assay::formats {

struct Dataset {
  int64_t size = 0;
  std::function<Sample(int64_t)> at;
  std::vector<std::string> output_names;  // Tensors that it asks to keep.
  bool casts = false;                     // Its files need not have the model's types.
  std::vector<std::string> labels;        // Of all samples, if they are known without opening any.
};

using FileOpener = std::vector<StoredTensor> (*)(const fs::path& path);

// A folder with a file per sample, which `open` reads; a CIFAR-10 batch (*.bin); MNIST images
// (*idx3*, gzipped or not); or tensors whose first axis counts the samples.
Dataset OpenDataset(const fs::path& path, FileOpener open);

}  // namespace assay::formats
