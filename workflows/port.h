#pragma once

// `assay port`: takes a float model to an SDK's file that has passed on held-out samples. It
// rewrites, cures, tunes and plans in turn, with the helpers in porting/. docs/port.md describes
// the steps.

#include "vendors/backends/plan.h"
#include "workflows/score.h"

namespace assay::workflows {

struct PortReport {
  // Something that was tried on the SDK.
  struct Step {
    std::string name;
    std::string description;
    std::optional<double> sqnr;  // The mean over the samples that steered.
    bool is_kept;
  };

  struct Part {
    std::string file;  // In ONNX: what the host runs, or what the SDK was given.
    bool is_on_host;
    std::string artifact;  // Empty on the host, and if the SDK has handed back nothing.
    Json load_with;
  };

  fs::path folder;
  Json backend;  // Its name, version, mode and options, and whether it is a simulator.
  std::vector<Step> steps;
  vendors::Plan plan;
  double wide_share = 0;
  std::vector<Part> parts;
  Json changed_ends;
  std::vector<std::string> fallbacks;
  std::string failure;  // Why there is no score, if there is none.
  std::optional<Score> score;
  double sqnr = 0;                       // That which was needed.
  std::vector<std::string> calibrating;  // The samples' labels.
  std::vector<std::string> judging;
  bool is_held_out = false;  // Those that judged have neither calibrated nor steered.
  int64_t conversions = 0;
  int64_t resumed = 0;  // Tries whose results came from a run that was stopped.

  // The first that the device loads.
  std::string Artifact() const;
  bool Passed() const { return score && score->passed && is_held_out && !Artifact().empty(); }
};

PortReport Perform(const commands::Port& request, const Monitor& monitor);
std::string ToText(const PortReport& report);
Json ToJson(const PortReport& report);

}  // namespace assay::workflows
