#include "formats/json.h"

#include "base/fail.h"
#include "base/text.h"
#include "formats/text_file.h"

namespace assay::formats {

std::string JsonText(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json ParseJson(std::string_view text) {
  // Copying and printing a value recurse.
  static constexpr int kDeepest = 64;
  const auto check_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    ASSAY_REQUIRE(depth <= kDeepest, "the JSON is nested more than {} deep", kDeepest);
    return true;
  };
  try {
    return Json::parse(text, check_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    Fail("it is not valid JSON: {}", Printable(message.substr(message.find(' ') + 1, 300)));
  }
}

Json ReadJson(const fs::path& path) {
  const std::string text = ReadText(path);
  return WithErrorContext(PathText(path), [&] { return ParseJson(text); });
}

}  // namespace assay::formats
