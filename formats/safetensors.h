#pragma once

#include "formats/stored_tensor.h"

namespace assay::formats {

std::vector<StoredTensor> OpenSafetensors(const fs::path& path);

}  // namespace assay::formats
