// From the command line to a printed report. CLI11 parses the fields of the table of commands.

#include "cli/program.h"

#include <oneapi/tbb/global_control.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <list>

#include "base/fail.h"
#include "base/text.h"
#include "cli/console.h"
#include "runtime/exec/executor.h"

namespace assay::cli {
namespace {

// A command as CLI11 knows it.
struct Subcommand {
  const Command& command;
  CLI::App& parser;
  Invocation invocation{};
  bool json = false;

  std::vector<std::string> ValuesOf(const Field& field) const {
    return parser.get_option(Split(field.names, ",")[0])->results();
  }
};

void AddOption(CLI::App& parser, const Field& field) {
  CLI::Option* option = nullptr;
  if (field.is_switch) {
    option = parser.add_flag_callback(
        field.names, [&field] { field.parse(""); }, field.help);
  } else {
    const auto assign = [&field](const CLI::results_t& texts) {
      for (const std::string& text : texts)
        WithErrorContext(field.names, [&] { field.parse(text); });
      return true;
    };
    option = parser.add_option(field.names, assign, field.help)
                 ->option_text(field.placeholder.empty() ? " " : field.placeholder);
  }
  if (field.repeats) option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (field.placeholder.ends_with("...")) option->expected(1, -1)->allow_extra_args();
  if (field.IsArgument() && !field.placeholder.starts_with('[')) option->required();
  if (!field.section.empty()) option->group(field.section);
}

void AddCommand(CLI::App& program, const Command& command, std::list<Subcommand>& subcommands) {
  const std::vector<std::string> words = Split(command.name, " ");
  CLI::App& parent = words.size() == 1 ? program : *program.get_subcommand(words[0]);
  CLI::App& parser =
      *parent.require_subcommand(0, 1)->add_subcommand(words.back(), command.summary);
  Subcommand& own = subcommands.emplace_back(Subcommand{command, parser});
  if (command.prepare == nullptr) return;
  own.invocation = command.prepare();
  for (const Field& field : own.invocation.fields) {
    if (!field.names.empty()) AddOption(parser, field);
  }
  parser.add_flag("--json", own.json, kJsonHelp);
}

// The most that --threads asks for, which may be a list. Zero if it is not given.
int64_t ThreadsOf(const Subcommand& chosen) {
  int64_t most = 0;
  for (const Field& field : chosen.invocation.fields) {
    if (field.names != "--threads") continue;
    for (const std::string& text : field.texts())
      most = std::max(most, ParseInteger(text).value_or(0));
  }
  ASSAY_REQUIRE(most <= runtime::kMostThreads, "--threads: expected at most {} threads, got {}",
                runtime::kMostThreads, most);
  return most;
}

int RunChosen(const CLI::App& program, const std::list<Subcommand>& subcommands) {
  // An inner command follows the one that holds it.
  const auto chosen = std::find_if(subcommands.rbegin(), subcommands.rend(),
                                   [](const Subcommand& own) { return own.parser.parsed(); });
  ASSAY_REQUIRE(chosen != subcommands.rend(), "expected a command\n\n{}", program.help());
  ASSAY_REQUIRE(chosen->command.prepare != nullptr, "expected a command after {}\n\n{}",
                chosen->command.name, chosen->parser.help(program.get_name()));
  // The program may lift oneTBB's limit of one thread per core, as the library may not.
  std::optional<tbb::global_control> limit;
  if (const int64_t threads = ThreadsOf(*chosen); threads > 0)
    limit.emplace(tbb::global_control::max_allowed_parallelism, threads);
  return Present(chosen->invocation.execute, chosen->json);
}

void ReportError(const std::string& message, const std::list<Subcommand>& subcommands) {
  Note("error: " + message);
  for (const Subcommand& own : subcommands) {
    for (const Field& field : own.invocation.fields) {
      if (field.on_error == nullptr) continue;
      for (const std::string& value : own.ValuesOf(field)) field.on_error(value, message);
    }
  }
}

}  // namespace

std::vector<Command> ProgramCommands() {
  std::vector<Command> commands = AllCommands();
  commands.push_back({"ops", "List the operators", PrepareOps});
  commands.push_back({"manual", "Print the reference of every command and flag", PrepareManual});
  return commands;
}

int Main(const std::vector<std::string>& arguments) {
  const kernels::DefaultFloatingPoint modes;
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then an error like a full disk.
  CLI::App program("Correctly rounded golden outputs for ONNX models, and why a vendor's differ.",
                   "assay");
  program.set_version_flag("--version", "assay " ASSAY_VERSION);
  program.footer("Exit status: 0 success or match, 1 mismatch, 2 anything else.");
  const std::vector<Command> commands = ProgramCommands();
  std::list<Subcommand> subcommands;  // CLI11 keeps references into them.
  std::string message;
  try {
    for (const Command& command : commands) AddCommand(program, command, subcommands);
    program.parse(std::vector(arguments.rbegin(), arguments.rend()));
    return RunChosen(program, subcommands);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    message = Printable(error.what()) + "; --help lists the arguments";
  } catch (const Error& error) {
    message = error.what();
  } catch (const std::bad_alloc&) {
    message = "there is not enough memory";
  } catch (const std::exception& error) {
    message = Printable(error.what());
  }
  ReportError(message, subcommands);
  return 2;
}

}  // namespace assay::cli
