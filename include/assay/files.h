#pragma once

#include <filesystem>

#include "assay/tensor.h"

namespace assay {

/// From npy, pb, or another file that holds one tensor and its type.
ASSAY_API Tensor ReadTensor(const std::filesystem::path& path);
ASSAY_API Tensor ReadRawTensor(const std::filesystem::path& path, DataType type,
                               const Shape& shape);
/// From a golden folder, whose hashes are checked, or from npz, safetensors or a vendor's dump.
ASSAY_API TensorMap ReadTensors(const std::filesystem::path& path);

/// Writes *.npy, *.pb, or raw bytes to *.raw and *.bin. The file appears whole or not at all.
ASSAY_API void WriteTensor(const std::filesystem::path& path, const Tensor& tensor);

/// Of the elements' bytes, as in a manifest.
ASSAY_API std::string Sha256(const Tensor& tensor);

/// What `assay run --random SEED` makes for the input `name`.
ASSAY_API Tensor RandomInput(DataType type, const Shape& shape, uint64_t seed,
                             const std::string& name = "");

}  // namespace assay
