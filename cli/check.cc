#include "analysis/check.h"

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/shared_flags.h"
#include "formats/json.h"

namespace assay::cli {
namespace {

struct Arguments {
  std::vector<std::string> folders;
  MachineFlags machine;
  bool exact = false;
  bool json = false;

  void Declare(Flags& flags) {
    flags.Add("DIR", "...", folders, "Searched for folders with model.onnx and test_data_set_N");
    flags.Switch("--exact", exact, "Compare bits, instead of using ONNX's tolerance");
    machine.Declare(flags);
    DeclareJson(flags, json);
  }
};

int Check(const Arguments& arguments) {
  const runtime::ExecutorOptions options = arguments.machine.Options();
  std::vector<std::filesystem::path> folders;
  for (const std::string& root : arguments.folders) {
    const std::vector<std::filesystem::path> found = analysis::FindCases(root);
    ASSAY_REQUIRE(!found.empty(), "{} holds no case: no folder in it has a model.onnx",
                  formats::PathText(root));
    folders.insert(folders.end(), found.begin(), found.end());
  }
  formats::Json cases = formats::Json::array();
  int64_t failed = 0;
  Progress progress;
  for (const std::filesystem::path& folder : folders) {
    progress.Show(std::ssize(cases), std::ssize(folders), folder.filename().string());
    const std::string message = analysis::CheckCase(folder, arguments.exact, options);
    cases.push_back({{"name", folder.string()},
                     {"status", message.empty() ? "passed" : "failed"},
                     {"message", message}});
    failed += message.empty() ? 0 : 1;
    if (!message.empty() && !arguments.json)
      Print(fmt::format("FAILED {}: {}\n", Printable(folder.string()), message));
  }
  const int64_t passed = std::ssize(folders) - failed;
  Print(arguments.json
            ? formats::JsonText({{"passed", passed}, {"failed", failed}, {"cases", cases}})
            : fmt::format("{} passed, {} failed\n", passed, failed));
  return failed == 0 ? 0 : 1;
}

}  // namespace

Action DeclareCheck(Flags& flags) { return ActionOn(flags, Check); }

}  // namespace assay::cli
