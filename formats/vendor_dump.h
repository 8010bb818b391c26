#pragma once

#include "formats/stored_tensor.h"

namespace assay::formats {

// Whatever a vendor's tool left: a file, a folder of files, a tree of Result_N folders, or goldens.
// Names are still mangled. `runner` picks one of several in a Polygraphy file.
std::vector<Sample> OpenVendorDump(const fs::path& path, const std::string& runner);

}  // namespace assay::formats
