#pragma once

#include <nlohmann/json.hpp>

#include "formats/file.h"

namespace assay::formats {

using Json = nlohmann::ordered_json;

// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(const Json& json);

Json ReadJson(const fs::path& path);

}  // namespace assay::formats
