#pragma once

// Tensors that a vendor's tool has printed. They come back as float64, or int64 if that is exact
// and float64 is not.

#include "formats/stored_tensor.h"

namespace assay::formats {

// trtexec --exportOutput, which is not always valid JSON.
std::vector<StoredTensor> ParseTrtexecJson(std::string_view text, const std::string& origin);

// A log of trtexec --dumpOutput, or a bare list of numbers, as RKNN writes.
std::vector<StoredTensor> OpenTextDump(const fs::path& path);

}  // namespace assay::formats
