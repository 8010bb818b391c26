#include "formats/vendor_names.h"

#include <algorithm>

#include "base/text.h"

namespace assay::formats {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Replaces all but letters, digits and `kept` with '_'.
std::string Replaced(const std::string& name, std::string_view kept, bool merges_runs) {
  std::string result;
  bool in_run = false;
  for (const char c : name) {
    const bool stays = IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                       kept.find(c) != std::string_view::npos;
    if (stays || !(merges_runs && in_run)) result += stays ? c : '_';
    in_run = !stays;
  }
  return result;
}

}  // namespace

std::string QnnName(const std::string& name) {
  return (!name.empty() && IsDigit(name[0]) ? "_" : "") + Replaced(name, "_", true);
}

std::string TrtexecName(const std::string& name) {
  constexpr size_t kLongest = 150;
  constexpr size_t kKept = 73;
  const std::string safe = Replaced(name, "._-,", false);
  return safe.size() <= kLongest ? safe
                                 : safe.substr(0, kKept) + "..." + safe.substr(safe.size() - kKept);
}

std::string RknnName(const std::string& name) { return Replaced(name, "_-", false); }

std::string SnpeName(const std::string& name) { return name.substr(name.starts_with('/') ? 1 : 0); }

std::string BareName(const std::string& name) {
  std::vector<std::string> runs = Split(Replaced(name, "", true), "_");
  std::erase(runs, "");
  return Join(runs, "_");
}

}  // namespace assay::formats
