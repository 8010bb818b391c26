#pragma once

// Fills the structs of assay/results.h from a report's JSON, so that C++, Python and the program
// cannot tell different stories.

#include <cmath>

#include "assay/results.h"
#include "formats/json.h"

namespace assay::results {
namespace reading {

using Node = formats::Json;

// Null stands for a key that is absent, and gives the type's empty value.
template <class T>
void Read(const Node& node, T& value);

inline void Read(const Node& node, double& value) {
  if (node.is_string()) {
    value = ParseDouble(node.get<std::string>()).value_or(NAN);  // "inf", "-inf" or "nan".
  } else {
    value = node.is_null() ? NAN : node.get<double>();
  }
}

inline void Read(const Node& node, Json& value) { value.text = node.dump(); }

inline void Read(const Node& node, std::variant<int64_t, std::string>& value) {
  if (node.is_string()) {
    value = node.get<std::string>();
  } else {
    value = node.get<int64_t>();
  }
}

template <class T>
void Read(const Node& node, std::vector<T>& values) {
  for (const Node& item : node) Read(item, values.emplace_back());
}

template <class T>
void Read(const Node& node, std::map<std::string, T>& values) {
  for (const auto& item : node.items()) Read(item.value(), values[item.key()]);
}

template <class T>
void Read(const Node& node, std::optional<T>& value) {
  if (!node.is_null()) Read(node, value.emplace());
}

template <class T>
void ReadKey(const Node& node, const char* key, T& value) {
  static const Node kAbsent;
  Read(node.contains(key) ? node[key] : kAbsent, value);
}

// One within another report has no text of its own.
inline void ReadMembers(const Node& node, Report& report) {
  if (!report.json.empty()) return;
  ReadKey(node, "passed", report.passed);
  report.json = formats::JsonText(node);
}

// ReadMembers for each struct, and LastOf for each enum.
#include "api/tools/typed.inc"

template <class T>
void Read(const Node& node, T& value) {
  if constexpr (std::is_enum_v<T>) {
    if (node.is_null()) return;
    for (value = T(); NameOf(value) != node.get<std::string>();) {
      ASSAY_REQUIRE(value != LastOf(value), "assay/results.h lacks the word {}", node.dump());
      value = static_cast<T>(static_cast<int>(value) + 1);
    }
  } else if constexpr (requires { ReadMembers(node, value); }) {
    ReadMembers(node, value);
  } else if (!node.is_null()) {
    node.get_to(value);
  }
}

}  // namespace reading

template <class Result>
Result Typed(Report report) {
  Result result{};
  static_cast<Report&>(result) = std::move(report);
  reading::Read(formats::Json::parse(result.json), result);
  return result;
}

}  // namespace assay::results
