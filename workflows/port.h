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

  // The judgement of each node, on the sample with the worst results.
  struct Nodes {
    int64_t count = 0;
    int64_t alone = 0;  // As in analysis::Coverage.
    int64_t in_stretches = 0;
    double could_hide = 0;
    std::vector<std::string> faults;  // The diagnosis of each part that the SDK computes wrongly,
    Json findings = Json::array();    // and what those have found.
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
  std::string
      excess;  // After a miss: what the worst sample has beyond the calibration, if anything.
  Nodes nodes;
  double sqnr = 0;                       // That which was needed.
  std::vector<std::string> calibrating;  // The samples' labels.
  std::vector<std::string> judging;
  bool is_held_out = false;  // Those that judged have neither calibrated nor steered.
  int64_t sign_offs = 0;     // How many plans they have judged.
  int64_t conversions = 0;
  int64_t resumed = 0;  // Tries whose results came from a run that was stopped.

  // The first that the device loads.
  std::string Artifact() const;
  bool Passed() const {
    return score && score->passed && nodes.faults.empty() && is_held_out && !Artifact().empty();
  }
};

PortReport Perform(const commands::Port& request, const Monitor& monitor);
std::string ToText(const PortReport& report);
Json ToJson(const PortReport& report);

}  // namespace assay::workflows
