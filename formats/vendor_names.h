#pragma once

// How vendors' tools turn a tensor's name into a file's.

#include <string>

namespace assay::formats {

std::string QnnName(const std::string& name);
std::string TrtexecName(const std::string& name);
std::string RknnName(const std::string& name);
// SNPE makes folders of slashes, so a leading one is lost.
std::string SnpeName(const std::string& name);
// Letters and digits alone, with '_' between their runs: what every mangling keeps.
std::string BareName(const std::string& name);

}  // namespace assay::formats
