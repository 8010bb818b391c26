#pragma once

#include "api/tools/table.h"

namespace assay::cli {

// Every command of the program takes --json.
constexpr const char* kJsonHelp = "Print one JSON value and nothing else";

// The table's commands, and the two that only the program has.
std::vector<Command> ProgramCommands();
Invocation PrepareOps();
Invocation PrepareManual();

// The whole program. `arguments` do not include its name. Returns the exit status.
int Main(const std::vector<std::string>& arguments);

}  // namespace assay::cli
