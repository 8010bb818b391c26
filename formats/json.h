#pragma once

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "formats/file.h"

namespace assay::formats {

using Json = nlohmann::ordered_json;

// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(const Json& json);

Json ParseJson(std::string_view text);
Json ReadJson(const fs::path& path);

// The library would truncate or wrap any other number.
int64_t IntegerOf(const Json& json);
std::vector<int64_t> IntegersOf(const Json& json);

// Runs `body`, which picks a JSON document apart. A missing key or a wrong type is an Error.
template <class Body>
auto InterpretJson(const std::string& origin, std::string_view expected, const Body& body) {
  return WithErrorContext(origin, [&] {
    try {
      return body();
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();
      Fail("expected {}: {}", expected, Printable(message.substr(message.find(' ') + 1)));
    }
  });
}

}  // namespace assay::formats
