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

int64_t IntegerOf(const Json& json) {
  const bool fits =
      json.is_number_unsigned() ? json.get<uint64_t>() <= INT64_MAX : json.is_number_integer();
  ASSAY_REQUIRE(fits, "expected a whole number below 2^63, found {}",
                Printable(json.dump().substr(0, 40)));
  return json.get<int64_t>();
}

std::vector<int64_t> IntegersOf(const Json& json) {
  std::vector<int64_t> integers;
  for (const Json& item : json.get_ref<const Json::array_t&>()) integers.push_back(IntegerOf(item));
  return integers;
}

}  // namespace assay::formats
