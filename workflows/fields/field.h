#pragma once

// A field of a command is declared once, and is then a flag of the program, a keyword in Python, a
// row of the manual, and a word of the commands that reports suggest.

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "assay/commands.h"

namespace assay::workflows {

// It refers to a member of one request, which must outlive it.
struct Field {
  using Parser = std::function<void(const std::string& text)>;
  // Where to put a value that a caller has in memory, and that no text could stand for.
  using Object = std::variant<std::monostate, std::optional<Model>*, TensorMap*,
                              std::map<std::string, Tolerance>*,
                              decltype(commands::TaskOptions::metric_function)*>;

  // "-o,--output" for a flag, "MODEL" for an argument, or nothing for a keyword of Python alone.
  std::string names;
  // What the help shows for the value; a switch has none. If it ends in "...", the flag takes
  // several values at once. An argument is required unless this is in brackets.
  std::string placeholder;
  std::string help;
  std::string section;  // Empty for a command's own field.
  std::string keyword;
  // The annotation in Python, by which python/assay/_keywords.py turns a value into text.
  std::string python_type;
  bool is_switch = false;
  bool repeats = false;
  Parser parse;
  // The texts that `parse` would need to give the member its present value.
  std::function<std::vector<std::string>()> texts;
  Object object;
  // Gets the flag's value and the message of any error, even one in the other arguments.
  void (*on_error)(const std::filesystem::path& value, const std::string& message) = nullptr;

  bool IsArgument() const { return !names.empty() && !names.starts_with('-'); }

  // These replace what Fields derives from the flag's name and the member's type.
  Field& Keyword(std::string name);
  Field& InPython(std::string type, Object target = {});
  Field& ParsedBy(Parser parser);
};

void Assign(const std::string& text, std::string& value);
void Assign(const std::string& text, std::filesystem::path& value);
void Assign(const std::string& text, int& value);
void Assign(const std::string& text, int64_t& value);
void Assign(const std::string& text, uint64_t& value);
void Assign(const std::string& text, double& value);

template <class T>
void Assign(const std::string& text, std::optional<T>& value) {
  Assign(text, value.emplace());
}

template <class T>
void Assign(const std::string& text, std::vector<T>& values) {
  Assign(text, values.emplace_back());
}

std::string ShortestText(double number);

template <class T>
std::vector<std::string> TextsOf(const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    return {ShortestText(value)};
  } else if constexpr (std::is_integral_v<T>) {
    return {std::to_string(value)};
  } else {
    return {std::string(value)};
  }
}

template <class T>
std::vector<std::string> TextsOf(const std::optional<T>& value) {
  return value ? TextsOf(*value) : std::vector<std::string>();
}

template <class T>
std::vector<std::string> TextsOf(const std::vector<T>& values) {
  std::vector<std::string> texts;
  for (const T& value : values) texts.push_back(TextsOf(value)[0]);
  return texts;
}

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

template <class T>
std::string PythonTypeOf(const std::string& placeholder) {
  if constexpr (std::is_integral_v<T>) {
    return "int";
  } else if constexpr (std::is_floating_point_v<T>) {
    return "float";
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    return "Path";
  } else if constexpr (std::is_same_v<T, std::string>) {
    return placeholder.ends_with("FILE") ? "Path" : "str";
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    return placeholder.find('=') != std::string::npos ? "Pairs" : "Names";
  } else if constexpr (std::is_same_v<T, std::vector<std::filesystem::path>>) {
    return "Paths";
  } else {
    return PythonTypeOf<typename T::value_type>(placeholder);  // That of its items.
  }
}

// Appends fields to a list. Each reference that it returns lasts until the next field is added.
class Fields {
 public:
  explicit Fields(std::vector<Field>& list, std::string section = {})
      : list_(list), section_(std::move(section)) {}

  // Adds to the same list, under a heading in the help and in the manual.
  Fields Section(const std::string& heading) const { return Fields(list_, heading); }

  // A list takes another value each time that its flag is given.
  template <class T>
  Field& Add(const std::string& names, const std::string& placeholder, T& member,
             const std::string& help) {
    Field& field = Append(names, placeholder, help);
    field.python_type = PythonTypeOf<T>(placeholder);
    field.repeats = kIsList<T>;
    field.parse = [&member](const std::string& text) { Assign(text, member); };
    field.texts = [&member] { return TextsOf(member); };
    return field;
  }
  Field& Switch(const std::string& names, bool& member, const std::string& help);
  // A field that is tied to no member yet.
  Field& Append(const std::string& names, const std::string& placeholder, const std::string& help);

 private:
  std::vector<Field>& list_;
  std::string section_;
};

}  // namespace assay::workflows
