#include "workflows/sdk/exposure.h"

#include "base/bisect.h"
#include "base/text.h"
#include "base/types.h"
#include "runtime/ir/index.h"

namespace assay::workflows {
namespace {

using analysis::Diagnosis;
using analysis::Verdict;
using runtime::Node;
using Names = std::vector<std::string>;
using NodeSpan = std::span<const Node* const>;

// An SDK holds all of its outputs in memory at once.
constexpr int64_t kMostElements = int64_t{1} << 27;
// The runs that may be spent on an SDK which refuses to expose some tensors.
constexpr int64_t kMostRefusals = 12;

class Exposer {
 public:
  Exposer(const Exposure& exposure, const analysis::DiagnosisRequest& request)
      : in_(exposure),
        request_(request),
        index_(exposure.executor.model().graph),
        nodes_(NodesOf(exposure.executor, true)) {}

  // Every SDK folds a BatchNormalization into the product before it, unless the tensor between
  // them is exposed. False if the failed diagnosis blames no such node; otherwise the next look
  // leaves those tensors alone, so that it judges the kernels which the model really gets.
  bool LetFold(const Diagnosis& failed) {
    bool is_blamed = false;
    for (const Node* node : nodes_) {
      const Node* product =
          node->op_type == "BatchNormalization" ? index_.ProducerOf(node->inputs[0]) : nullptr;
      if (product == nullptr || !Is(*product, runtime::kMultiplies) ||
          index_.OnlyReaderOf(node->inputs[0]) != node)
        continue;
      folded_.insert(node->inputs[0]);
      is_blamed |=
          std::ranges::count(failed.findings, node->outputs[0], &analysis::Finding::tensor) > 0;
    }
    if (!is_blamed) return false;
    inside_.reset();
    exposed_.clear();
    return true;
  }

  // Nothing if the model has no inner tensors, or if the SDK shows none.
  std::optional<Diagnosis> LookInside() {
    const int64_t first_effort = in_.backend.effort();
    int64_t needed = 0;
    // Each range of nodes is judged from one run, which shows all that they read and write.
    for (std::vector<NodeSpan> open = {nodes_}; !open.empty() && (!inside_ || inside_->Passed());) {
      const NodeSpan nodes = open.back();
      open.pop_back();
      const Names names = TensorsOf(nodes);
      if (names.empty()) continue;
      const bool is_small = ElementsOf(names) <= kMostElements || nodes.size() == 1;
      if (is_small && in_.backend.effort() - first_effort - needed >= kMostRefusals) break;
      if (is_small && Judge(nodes, names)) {
        ++needed;
      } else if (is_small && !is_picky_ &&
                 std::ranges::any_of(names, [&](auto& name) { return IsUnusual(name); })) {
        is_picky_ = true;
        open.push_back(nodes);
      } else if (nodes.size() > 1) {
        open.push_back(nodes.subspan(nodes.size() / 2));
        open.push_back(nodes.first(nodes.size() / 2));
      }
    }
    if (in_.backend.effort() - first_effort > needed)
      in_.remarks.emplace_back("The SDK did not run the model with all of its tensors exposed.");
    if (inside_)
      in_.remarks.push_back(
          fmt::format("The SDK ran again with {} tensors exposed.", exposed_.size()));
    return inside_;
  }

  // For a model without inner tensors. Nothing if the SDK does not run it.
  std::optional<Diagnosis> LookAgain() {
    if (TensorsOf(nodes_).empty()) Judge(nodes_, {});
    return inside_;
  }

  // The last of the fewest first tensors whose exposure takes the outputs above `cured`.
  std::string Hider(double cured) {
    const size_t enough = Bisect(exposed_.size(), [&](size_t count) {
      analysis::DiagnosisRequest request = request_;
      request.only_measures = true;
      const auto diagnosis =
          Run({exposed_.begin(), exposed_.begin() + static_cast<int64_t>(count)}, request);
      return diagnosis && diagnosis->WorstScore() > cured;
    });
    return exposed_[enough - 1];
  }

 private:
  // NPUs' converters often take only floats of 1 to 4 axes as outputs, merge two outputs that
  // are the same tensor, and drop one that lies between two reshapes.
  bool IsUnusual(const std::string& name) const {
    const auto& shapes = in_.trial.shapes;
    const auto changes_nothing = [&](const Node* node) {
      const auto from = shapes.find(node->inputs.empty() ? "" : node->inputs[0]);
      return IsAmong(node->op_type, "Identity Dropout Reshape Expand Cast") &&
             from != shapes.end() && from->second == shapes.at(node->outputs[0]);
    };
    const auto makes_output = [&](const Node* reader) {
      return index_.IsOutput(reader->outputs.at(0)) && changes_nothing(reader);
    };
    const auto only_reshapes = [&](const Node* node) {
      if (node->op_type != "Transpose" || !shapes.contains(node->inputs[0]))
        return Is(*node, runtime::kReshapes);
      // One that moves only axes of length 1 leaves the elements in their order.
      Shape from = shapes.at(node->inputs[0]);
      Shape to = shapes.at(node->outputs[0]);
      std::erase(from, 1);
      std::erase(to, 1);
      return from == to;
    };
    const bool may_cancel = only_reshapes(index_.ProducerOf(name)) &&
                            std::ranges::any_of(index_.ReadersOf(name), only_reshapes);
    const size_t rank = shapes.at(name).size();
    return in_.trial.types.at(name) != DataType::kFloat32 || rank == 0 || rank > 4 || may_cancel ||
           changes_nothing(index_.ProducerOf(name)) ||
           std::ranges::any_of(index_.ReadersOf(name), makes_output);
  }

  int64_t ElementsOf(const Names& names) const {
    int64_t count = 0;
    for (const std::string& name : names) count += ElementCount(in_.trial.shapes.at(name));
    return count;
  }

  // What the nodes read and write, in the graph's order, apart from inputs, outputs and constants.
  Names TensorsOf(NodeSpan nodes) const {
    std::set<std::string> touched;
    for (const Node* node : nodes) {
      touched.insert(node->outputs.begin(), node->outputs.end());
      for (const std::string& name : node->Reads()) touched.insert(name);
    }
    for (const runtime::ValueInfo& output : in_.trial.model.graph.outputs)
      touched.erase(output.name);
    for (const std::string& name : folded_) touched.erase(name);
    Names names;
    for (const std::string& name : analysis::DataTensors(in_.executor)) {
      const auto shape = in_.trial.shapes.find(name);
      if (touched.contains(name) && shape != in_.trial.shapes.end() &&
          ElementCount(shape->second) > 0 && !(is_picky_ && IsUnusual(name)))
        names.push_back(name);
    }
    return names;
  }

  std::optional<Diagnosis> Run(const Names& names, analysis::DiagnosisRequest request) const {
    ShowProgress(in_.monitor, in_.backend.runs(), in_.backend.runs() + 1,
                 fmt::format("running with {} tensors exposed", names.size()));
    const vendors::Outcome outcome = RunOn(in_.backend, WithOutputs(in_.trial, names),
                                           {.calibration = in_.calibration,
                                            .wants_encodings = true,
                                            .clips_nothing = in_.clips_nothing});
    if (outcome.kind != vendors::Outcome::Kind::kRan) return std::nullopt;
    request.vendor = outcome.Result(0);
    request.is_exposed = true;
    NoteArithmetic(in_.backend, outcome, request);
    Diagnosis diagnosis = Diagnose(in_.executor, request);
    diagnosis.storage = {outcome.folder};
    return diagnosis;
  }

  // False if the SDK does not run the model so.
  bool Judge(NodeSpan nodes, const Names& names) {
    analysis::DiagnosisRequest request = request_;
    std::set<std::string>& only = request.only.emplace();
    for (const Node* node : nodes) only.insert(node->outputs.begin(), node->outputs.end());
    std::optional<Diagnosis> own = Run(names, request);
    if (!own) return false;
    for (const std::string& name : names) {
      if (std::ranges::count(exposed_, name) == 0) exposed_.push_back(name);
    }
    if (inside_) {
      own->checked.Merge(inside_->checked);
      own->new_errors.merge(inside_->new_errors);
      own->stretches += inside_->stretches;
    }
    inside_ = std::move(own);
    return true;
  }

  const Exposure& in_;
  const analysis::DiagnosisRequest& request_;
  const runtime::GraphIndex index_;
  std::vector<const Node*> nodes_;
  bool is_picky_ = false;
  std::set<std::string> folded_;
  Names exposed_;
  std::optional<Diagnosis> inside_;
};

// The look with everything exposed tells a product's fault from that of the BatchNormalization
// behind it. Only what it says of a BatchNormalization that is right when folded does not hold.
Diagnosis WithSharperFindings(Diagnosis folded, const Diagnosis& exposed) {
  std::vector<analysis::Finding> findings = exposed.findings;
  std::erase_if(findings, [&](const analysis::Finding& finding) {
    return finding.op_type == "BatchNormalization" &&
           std::ranges::count(folded.findings, finding.tensor, &analysis::Finding::tensor) == 0;
  });
  if (findings.empty()) return folded;
  folded.findings.clear();
  folded.AddAll(findings);
  return folded;
}

Diagnosis DiagnoseOnce(const Exposure& exposure, analysis::DiagnosisRequest request) {
  // Two honest runs that fuse differently lie within a few dB. This is four times the error.
  constexpr double kCure = 12;
  Exposer exposer(exposure, request);
  std::optional<Diagnosis> inside;
  const auto diagnosed = [&] {
    inside = exposer.LookInside();
    analysis::DiagnosisRequest own = request;
    own.inside_is_unclipped_twin = !inside && exposure.clips_nothing;
    if (own.inside_is_unclipped_twin) inside = exposer.LookAgain();
    own.inside = inside ? &*inside : nullptr;
    return Diagnose(exposure.executor, own);
  };
  Diagnosis diagnosis = diagnosed();
  // The same outputs would show that exposure has changed nothing.
  const auto are_same = [](const auto& a, const auto& b) {
    return Compare(a.second, b.second).identical;
  };
  if (inside && !std::ranges::equal(inside->results, diagnosis.results, are_same) &&
      exposer.LetFold(*inside)) {
    exposure.remarks.emplace_back(
        "A BatchNormalization went wrong with its input exposed, so it was left to be folded.");
    Diagnosis folded = diagnosed();
    if (inside) diagnosis = WithSharperFindings(std::move(folded), diagnosis);
  }
  const bool is_cured = inside && inside->Passed() && diagnosis.verdict == Verdict::kUnexplained &&
                        inside->WorstScore() > diagnosis.WorstScore() + kCure;
  if (!is_cured || !exposure.finds_hider) return diagnosis;

  const std::string hider = exposer.Hider(diagnosis.WorstScore() + kCure);
  const std::string text = fmt::format(
      "Exposing {} hides the fault, so the SDK goes wrong where it fuses that tensor away.",
      Quoted(hider));
  exposure.remarks.push_back(text);
  analysis::Finding finding =
      analysis::FindingAt(Verdict::kUnexplained, exposure.executor.model().graph, hider, text);
  finding.error_before = finding.error_after = diagnosis.findings[0].error_before;
  diagnosis.findings.clear();
  diagnosis.Add(finding);
  return diagnosis;
}

}  // namespace

Diagnosis DiagnoseInside(const Exposure& exposure, const analysis::DiagnosisRequest& request) {
  const size_t remarks = exposure.remarks.size();
  Diagnosis diagnosis = DiagnoseOnce(exposure, request);
  const bool may_be_clipped = request.profile != nullptr && request.profile->clips_inside &&
                              request.mode && IsInteger(*request.mode);
  if (!may_be_clipped || diagnosis.verdict <= Verdict::kDegraded) return diagnosis;
  // Clipping stops once the ranges hold this sample, and a fault does not. The results of the run
  // with the user's own calibration are judged as before.
  Exposure calibrated = exposure;
  calibrated.calibration.push_back(exposure.backend.Save(exposure.trial.inputs));
  calibrated.clips_nothing = true;
  exposure.remarks.resize(remarks);
  const auto runs = exposure.backend.runs();
  diagnosis = DiagnoseOnce(calibrated, request);
  if (exposure.backend.runs() > runs) {
    exposure.remarks.emplace_back(
        "The SDK may clip inside a node, so the run that looked inside had ranges that hold this "
        "sample.");
  }
  return diagnosis;
}

void NoteArithmetic(const vendors::Backend& backend, const vendors::Outcome& outcome,
                    analysis::DiagnosisRequest& request) {
  const vendors::Sdk* sdk =
      outcome.profile.empty() ? backend.sdk() : &vendors::BackendNamed(outcome.profile);
  request.mode = backend.mode();
  // Such a model holds its own quantizers, and the SDK runs the rest in its widest floats.
  if (outcome.is_prequantized && IsInteger(backend.mode())) {
    const bool has_float32 = sdk == nullptr || IsAmong("float32", sdk->driver.modes);
    request.mode = has_float32 ? runtime::Precision::kFloat32 : runtime::Precision::kFloat16;
  }
  request.profile = sdk != nullptr ? &sdk->profile : nullptr;
  request.steps = outcome.steps;
  request.ranges = outcome.ranges;
  request.recipes = outcome.recipes;
}

}  // namespace assay::workflows
