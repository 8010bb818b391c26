#pragma once

// Tensor files of any format, told apart by their extension in either letter case.

#include "formats/stored_tensor.h"

namespace assay::formats {

// ".npy", in lower case.
std::string ExtensionOf(const fs::path& path);

// A file with an unknown extension is raw.
std::vector<StoredTensor> OpenTensorFile(const fs::path& path);

// Writes npy, pb or, for any other extension, raw bytes.
void WriteTensorFile(const fs::path& path, const std::string& name, const Tensor& tensor);

}  // namespace assay::formats
