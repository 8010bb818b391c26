#pragma once

// Each gives one tensor of [1 or 3, height, width], uint8 or uint16. Alpha is dropped.

#include "formats/stored_tensor.h"

namespace assay::formats {

// PNG and JPEG.
std::vector<StoredTensor> OpenImage(const fs::path& path);
// PGM and PPM, binary or text. Values are not scaled by the file's maximum.
std::vector<StoredTensor> OpenNetpbm(const fs::path& path);

}  // namespace assay::formats
