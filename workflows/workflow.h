#pragma once

// What the workflows share. Each has Perform, from a request to a report; and a report has
// Passed, ToText and ToJson.

#include <set>

#include "assay/commands.h"
#include "formats/json.h"
#include "runtime/exec/machine.h"

namespace assay::workflows {

namespace fs = std::filesystem;
using commands::Monitor;
using formats::Json;
using formats::PathText;

// For the report of a command that succeeds or throws.
struct Success {
  static bool Passed() { return true; }
};

runtime::Model Load(const commands::ModelOptions& options,
                    runtime::Precision precision = runtime::Precision::kFloat32);

// For the commands that a report suggests. A model in memory has to be saved first, as MODEL.onnx.
inline fs::path NameOfFile(const commands::ModelOptions& options) {
  return options.loaded ? "MODEL.onnx" : options.path;
}

// Whether computing the tensor needs only parts that assay supports.
bool CanCompute(const runtime::Executor& executor, const std::string& tensor);

void ShowProgress(const Monitor& monitor, int64_t done, int64_t total, const std::string& what);

// "`flag` has no effect `reason`".
void WarnIfIdle(const Monitor& monitor, bool is_idle, std::string_view flag,
                std::string_view reason);
void WarnOfIdleFlags(const Monitor& monitor, const commands::TaskOptions& task);
void WarnOfIdleFlags(const Monitor& monitor, const commands::BackendOptions& backend);

// --metric runs under the SDK's interpreter, unless it has its own.
commands::TaskOptions WithPythonOf(commands::TaskOptions task,
                                   const commands::BackendOptions& backend);

// Keeps each distinct warning, and passes it on.
class Warnings {
 public:
  enum class About { kRequest, kModel };

  explicit Warnings(const Monitor& monitor, About about = About::kRequest)
      : listener_(about == About::kModel && monitor.on_model_warning ? monitor.on_model_warning
                                                                     : monitor.on_warning) {}

  void operator()(const std::string& warning);
  const std::vector<std::string>& all() const { return all_; }

 private:
  const std::function<void(const std::string&)>& listener_;
  std::set<std::string> seen_;
  std::vector<std::string> all_;
};

}  // namespace assay::workflows
