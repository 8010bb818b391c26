#pragma once

#include <string_view>

namespace assay::fuzz {

// Hands the bytes to the reader of that name. An assay::Error is the one failure that is allowed,
// and gives false.
bool Feed(std::string_view target, std::string_view bytes);

}  // namespace assay::fuzz
