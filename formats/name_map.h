#pragma once

#include <map>

#include "formats/file.h"

namespace assay::formats {

// The vendor's name for each of the model's. The file has a pair per line, separated by spaces, a
// tab, a comma or '=', and '#' starts a comment line; or it is a JSON object.
std::map<std::string, std::string> ReadNameMap(const fs::path& path);

}  // namespace assay::formats
