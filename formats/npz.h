#pragma once

#include "formats/stored_tensor.h"

namespace assay::formats {

std::vector<StoredTensor> OpenNpz(const fs::path& path);

struct NpzMember {
  std::string key;
  fs::path npy_file;
};

void WriteNpz(const fs::path& path, const std::vector<NpzMember>& members);

}  // namespace assay::formats
