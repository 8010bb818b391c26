// `assay manual`: the command reference, made from the table of commands.

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "cli/program.h"
#include "formats/json.h"

namespace assay::cli {
namespace {

constexpr std::string_view kPreface = R"(# Commands

`assay manual` writes this page, and `assay COMMAND --help` prints one command's part of it. The
[glossary](glossary.md) explains the terms. The exit status is 0 for success or a match, 1 for a mismatch and 2 for
anything else. A flag that ends in `...` takes several values. Every command takes `--json`, which makes it print one
JSON value and nothing else. The flags that several commands share are listed at the end.

)";

using FlagList = std::vector<Field>;

struct CommandHelp {
  std::string name;  // As it is typed, from the program's name on.
  std::string summary;
  FlagList flags;
};

using CommandList = std::vector<CommandHelp>;

bool Has(const FlagList& flags, const Field& flag) {
  return std::ranges::any_of(flags, [&](const Field& other) {
    return other.names == flag.names && other.help == flag.help;
  });
}

// "MODEL", "[DIR]", "DIR..." or "-o, --output FILE".
std::string Usage(const Field& flag) {
  if (!flag.IsArgument())
    return std::string(Trimmed(Join(Split(flag.names, ","), ", ") + ' ' + flag.placeholder));
  return flag.placeholder.starts_with('[') ? flag.placeholder : flag.names + flag.placeholder;
}

std::string FlagTable(const FlagList& flags) {
  std::string text = flags.empty() ? "" : "\n| Argument | Meaning |\n|---|---|\n";
  const auto cell = [](const std::string& words) { return Join(Split(words, "|"), "\\|"); };
  for (const Field& flag : flags)
    text += fmt::format("| `{}` | {} |\n", cell(Usage(flag)), cell(flag.help));
  return text;
}

std::string Link(const std::string& heading) {
  return fmt::format("[{}](#{})", heading, Join(Split(Lowercase(heading), " "), "-"));
}

// Of each section, the flags that are the same in every command that has it.
std::map<std::string, FlagList> SharedFlags(const CommandList& commands) {
  std::map<std::string, FlagList> shared;
  for (const CommandHelp& command : commands) {
    std::map<std::string, FlagList> own;
    for (const Field& flag : command.flags) own[flag.section].push_back(flag);
    for (const auto& [section, flags] : own) {
      std::erase_if(shared.emplace(section, flags).first->second,
                    [&list = flags](const Field& flag) { return !Has(list, flag); });
    }
  }
  shared.erase("");
  return shared;
}

std::string CommandPart(const CommandHelp& command, const std::map<std::string, FlagList>& shared) {
  std::string usage = command.name;
  FlagList own;
  std::vector<std::string> links;
  for (const Field& flag : command.flags) {
    if (flag.IsArgument()) usage += ' ' + Usage(flag);
    if (!shared.contains(flag.section) || !Has(shared.at(flag.section), flag)) {
      own.push_back(flag);
    } else if (!std::ranges::count(links, Link(Lowercase(flag.section)))) {
      links.push_back(Link(Lowercase(flag.section)));
    }
  }
  return fmt::format(
      "\n## {}\n\n`{}`: {}.\n{}{}", command.name, usage, command.summary, FlagTable(own),
      links.empty() ? "" : fmt::format("\nIt also takes these: {}.\n", Join(links, ", ")));
}

std::string Page() {
  CommandList commands;
  for (const Command& command : ProgramCommands()) {
    if (command.prepare == nullptr) continue;
    FlagList flags = command.prepare().fields;
    std::erase_if(flags, [](const Field& field) { return field.names.empty(); });
    commands.push_back({"assay " + command.name, command.summary, flags});
  }
  const std::map<std::string, FlagList> shared = SharedFlags(commands);
  std::string index = "| Command | Purpose |\n|---|---|\n";
  std::string parts;
  for (const CommandHelp& command : commands) {
    index += fmt::format("| {} | {} |\n", Link(command.name), command.summary);
    parts += CommandPart(command, shared);
  }
  for (const auto& [section, flags] : shared)
    parts += fmt::format("\n## {}\n{}", section, FlagTable(flags));
  return std::string(kPreface) + index + parts;
}

// scripts/generate writes the Python functions from each command's "python".
formats::Json JsonOf(const Command& command) {
  using formats::Json;
  Json arguments = Json::array();
  Json python = {{"functions", Json::array()}, {"keywords", Json::object()}};
  for (const Field& field : command.prepare().fields) {
    python["keywords"][field.keyword] = field.python_type;
    if (field.names.empty()) continue;
    arguments.push_back(
        {{"names", Split(field.names, ",")}, {"value", field.placeholder}, {"help", field.help}});
  }
  arguments.push_back({{"names", Json::array({"--json"})}, {"value", ""}, {"help", kJsonHelp}});
  for (const auto& [name, positional, result] : command.functions)
    python["functions"].push_back({{"name", name}, {"positional", positional}, {"result", result}});
  return {{"name", "assay " + command.name},
          {"summary", command.summary},
          {"arguments", arguments},
          {"python", python}};
}

Report Manual(const commands::Monitor& /*monitor*/) {
  formats::Json list = formats::Json::array();
  for (const Command& command : ProgramCommands()) {
    if (command.prepare != nullptr) list.push_back(JsonOf(command));
  }
  return {.passed = true, .text = Page(), .json = formats::JsonText({{"commands", list}})};
}

}  // namespace

Invocation PrepareManual() { return {.execute = Manual}; }

}  // namespace assay::cli
