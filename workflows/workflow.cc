#include "workflows/workflow.h"

#include "base/attempt.h"
#include "runtime/exec/handles.h"
#include "runtime/ir/load.h"
#include "runtime/passes/settings.h"
#include "vendors/sdk.h"

namespace assay::workflows {

runtime::Model Load(const commands::ModelOptions& options, runtime::Precision precision) {
  if (!options.loaded) {
    return runtime::Edited(runtime::LoadModel(options.path), options.conventions, options.set,
                           precision);
  }
  ASSAY_REQUIRE(options.path.empty(), "expected a model in memory or the path {}, not both",
                PathText(options.path));
  const runtime::Model& model = Internals::Of(*options.loaded);
  // Opening the files that it came from keeps the command from replacing them.
  for (const fs::path& file : model.files) Succeeds([&] { const formats::InputFile opened(file); });
  return runtime::Edited(model, options.conventions, options.set, precision);
}

bool CanCompute(const runtime::Executor& executor, const std::string& tensor) {
  return Succeeds([&] { executor.RequiredInputs({.wanted = {tensor}}); });
}

void ShowProgress(const Monitor& monitor, int64_t done, int64_t total, const std::string& what) {
  if (monitor.on_progress) monitor.on_progress(done, total, what);
}

void WarnIfIdle(const Monitor& monitor, bool is_idle, std::string_view flag,
                std::string_view reason) {
  if (is_idle && monitor.on_warning)
    monitor.on_warning(fmt::format("{} has no effect {}", flag, reason));
}

void WarnOfIdleFlags(const Monitor& monitor, const commands::TaskOptions& task) {
  for (const auto& [flag, is_given] :
       {std::pair{"--agree", task.agree.has_value()}, {"--role", !task.roles.empty()}})
    WarnIfIdle(monitor, is_given && !task.IsGiven(), flag, "without --task");
  WarnIfIdle(monitor, !task.labels.empty() && task.name != "classify", "--labels",
             "without --task classify");
  WarnIfIdle(monitor, !task.metric_python.empty() && task.metric.empty(), "--metric-python",
             "without --metric");
  for (const auto& [flag, is_given] : {std::pair{"--iou", task.iou.has_value()},
                                       {"--min-score", task.min_score.has_value()},
                                       {"--box-form", !task.box_form.empty()},
                                       {"--head", !task.head.empty()},
                                       {"--anchors", !task.anchors.empty()}})
    WarnIfIdle(monitor, is_given && task.name != "detect", flag, "without --task detect");
}

void WarnOfIdleFlags(const Monitor& monitor, const commands::BackendOptions& backend) {
  if (!backend.name.empty() && vendors::BackendNamed(backend.name).driver.is_untried)
    Warnings{monitor}(fmt::format(
        "the backend {} has never been run on the real SDK, only on a stand-in", backend.name));
  WarnIfIdle(monitor, !backend.python.empty() && backend.name.empty(), "--python",
             "without --backend");
  for (const auto& [flag, is_given] :
       {std::pair{"--mode", !backend.mode.empty()},
        {"--backend-option", !backend.settings.empty()},
        {"--plan", !backend.plan.empty()},
        {"--allow-fallback", backend.allow_fallback},
        {"--timeout", backend.timeout != commands::BackendOptions().timeout}})
    WarnIfIdle(monitor, is_given && !backend.IsGiven(), flag, "without a backend");
}

commands::TaskOptions WithPythonOf(commands::TaskOptions task,
                                   const commands::BackendOptions& backend) {
  if (task.metric_python.empty()) task.metric_python = backend.python;
  return task;
}

void Warnings::operator()(const std::string& warning) {
  if (!seen_.insert(warning).second) return;
  all_.push_back(warning);
  if (listener_) listener_(warning);
}

}  // namespace assay::workflows
