#include "formats/json.h"

#include "base/fail.h"
#include "base/text.h"

namespace assay::formats {

std::string JsonText(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json ReadJson(const fs::path& path) {
  // Copying and printing a value recurse, so its depth is bounded here.
  const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
    ASSAY_REQUIRE(depth < 64, "{}: the JSON is nested more than 64 deep", PathText(path));
    return true;
  };
  try {
    return Json::parse(ReadFile(path), limit_depth);
  } catch (const Json::exception& error) {
    Fail("{} is not valid JSON: {}", PathText(path), Printable(error.what()));
  }
}

}  // namespace assay::formats
