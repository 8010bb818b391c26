#include "workflows/bit_judge.h"

#include "base/attempt.h"
#include "base/text.h"

namespace assay::workflows {
namespace {

using analysis::BitCheck;
using analysis::Diagnosis;
using analysis::Finding;
using analysis::Verdict;

// 0 if the results are identical, 1 if they are the same wherever the arithmetic predicts them, and
// 2 if they differ.
int RankOf(const BitCheck& check) {
  if (check.is_identical) return 0;
  return check.first ? 2 : 1;
}

std::string ArithmeticsText(const analysis::BitMatch& match) {
  return Printable(Join(match.arithmetics, " and of "));
}

// A sort key that puts the arithmetic that fits best first.
std::pair<int, int64_t> OrderOf(const BitCheck& check) {
  // An arithmetic that predicts none of the tensors cannot be said to match.
  const bool is_silent = check.matches + check.mismatches == 0;
  return {is_silent ? 3 : RankOf(check), -check.matches};
}

}  // namespace

IntegerArithmeticPointer StatedArithmetic(const std::string& name, const runtime::Model& model) {
  if (name.empty()) return nullptr;
  IntegerArithmeticPointer arithmetic = runtime::IntegerArithmeticNamed(name);
  ASSAY_REQUIRE(IsQuantized(model),
                "--arithmetic is for a model that is already quantized, and this one has no "
                "QuantizeLinear or the like; for an SDK that quantizes it, give --mode int8");
  return arithmetic;
}

BitJudge::BitJudge(const runtime::Executor& executor, const IntegerArithmeticPointer& stated,
                   const std::string& reported)
    : executor_(executor),
      is_stated_(stated != nullptr),
      is_expected_(is_stated_ || !reported.empty()) {
  if (!IsQuantized(executor.model())) return;
  std::vector<IntegerArithmeticPointer> arithmetics = runtime::KnownIntegerArithmetics();
  if (is_expected_) arithmetics = {is_stated_ ? stated : runtime::IntegerArithmeticNamed(reported)};
  for (const IntegerArithmeticPointer& arithmetic : arithmetics) {
    candidates_.push_back(
        {arithmetic, std::make_shared<const runtime::Executor>(
                         WithIntegerArithmetic(executor.model(), arithmetic), executor.options())});
  }
}

void BitJudge::Check(const analysis::DiagnosisRequest& request) {
  std::vector<Candidate> kept;
  for (Candidate& candidate : candidates_) {
    BitCheck check;
    // Once a sample has differed from this arithmetic, further ones would add nothing.
    if (checked_ > 0 && candidate.check.first) {
      kept.push_back(std::move(candidate));
      continue;
    }
    const auto run = [&] { check = CheckBits(*candidate.fused, request); };
    if (is_stated_) {
      run();
    } else if (!Succeeds(run)) {
      continue;  // The dump may hold only tensors that this arithmetic fuses away.
    }
    Candidate& own = kept.emplace_back(std::move(candidate));
    state_ = check.outputs;
    if (checked_ == 0 || RankOf(check) > RankOf(own.check)) {
      own.check = check;
      own.request = request;
      own.sample = checked_;
    }
  }
  candidates_ = std::move(kept);
  ++checked_;
}

void BitJudge::Check(const Samples& samples, const std::function<formats::Sample(size_t)>& vendor,
                     analysis::DiagnosisRequest request, const Monitor& monitor) {
  const auto is_open = [](const Candidate& candidate) { return !candidate.check.first; };
  for (size_t i = 0; i < samples.size() && std::ranges::any_of(candidates_, is_open); ++i) {
    ShowProgress(monitor, static_cast<int64_t>(i), static_cast<int64_t>(samples.size()),
                 "comparing the bits of " + samples.Label(i));
    request.inputs = samples.Inputs(i, state_);
    request.vendor = vendor(i);
    Check(request);
  }
}

Diagnosis BitJudge::Conclude(const std::function<Diagnosis(const runtime::Executor&)>& judge,
                             const Locate& locate) {
  const auto order = [](const Candidate& candidate) { return OrderOf(candidate.check); };
  const auto best = std::ranges::min_element(candidates_, {}, order);
  if (best == candidates_.end()) return judge(executor_);
  BitCheck& check = best->check;
  if (!is_expected_ && check.matches + check.mismatches == 0) return judge(executor_);
  analysis::BitMatch match;
  for (const Candidate& candidate : candidates_) {
    if (order(candidate) == order(*best) && !check.first)
      match.arithmetics.push_back(candidate.arithmetic->name);
  }
  if (check.is_identical) return ConcludeIdentical(*best, match, judge(*best->fused));

  if (is_expected_ && locate) locate(best->arithmetic, *best->fused, best->request.inputs, check);
  Diagnosis diagnosis = judge(executor_);
  if (check.first) {
    NoteDifference(*best, diagnosis);
    return diagnosis;
  }
  match.text = fmt::format(
      "{} tensors have the very bits of {}, and none that it predicts differs. The rest were "
      "judged by their rounding",
      check.matches, ArithmeticsText(match));
  match.text += check.doubt.empty() ? "." : ", as it does not predict " + check.doubt + '.';
  if (check.matches == 0) match.arithmetics.clear();
  diagnosis.bits = match;
  return diagnosis;
}

Diagnosis BitJudge::ConcludeIdentical(const Candidate& best, analysis::BitMatch match,
                                      Diagnosis diagnosis) const {
  // Fusing has left DequantizeLinear nodes without readers, which must not count as unchecked.
  analysis::Coverage& checked = diagnosis.checked;
  checked.nodes = std::ssize(checked.alone) + std::ssize(checked.in_stretches);
  match.decides = diagnosis.verdict == Verdict::kIdentical;
  if (match.decides) {
    diagnosis.headline =
        fmt::format("the vendor's results have the very bits of {}.", ArithmeticsText(match));
    // If nobody expected this arithmetic, the verdict is the one against the model's own goldens.
    analysis::DiagnosisRequest plain = best.request;
    plain.only_measures = true;
    if (!is_expected_) diagnosis.verdict = Diagnose(executor_, plain).verdict;
    if (!is_stated_ && match.arithmetics.size() == 1) NoteSaturation(best, diagnosis);
  }
  diagnosis.bits = match;
  return diagnosis;
}

void BitJudge::NoteDifference(const Candidate& best, Diagnosis& diagnosis) const {
  const BitCheck& check = best.check;
  const analysis::BitDifference& first = check.first.value();
  Finding finding = FindingOf(first, best.fused->model().graph, best.arithmetic->name);
  if (checked_ > 1) finding.description += fmt::format(" That is in sample {}.", best.sample);
  if (check.mismatches > 1)
    finding.description += fmt::format(" Of the {} other tensors that it predicts, {} differ too.",
                                       check.matches + check.mismatches - 1, check.mismatches - 1);
  analysis::BitMatch match{.node = finding.node};
  // Another version of a known SDK may round in another way, which moves a result by one step.
  const bool is_past_rounding =
      is_expected_ && first.suspects.empty() && first.is_integer && first.largest > 1;
  if ((is_stated_ || is_past_rounding) && diagnosis.verdict != Verdict::kHarness) {
    match.decides = true;
    ReportDeviation(finding, diagnosis);
    diagnosis.headline = fmt::format("the vendor's results do not have the bits of {}.",
                                     Printable(best.arithmetic->name));
  } else if (is_expected_) {
    match.text = finding.description;
  } else {
    match.text = "No known arithmetic has these bits.";
    if (check.matches > check.mismatches) match.text += ' ' + finding.description;
  }
  if (!is_expected_ && check.matches <= check.mismatches) match.node.clear();
  diagnosis.bits = match;
}

// Matching a known runtime is no pass if that runtime's sums saturate and ruin the result.
void BitJudge::NoteSaturation(const Candidate& best, Diagnosis& diagnosis) const {
  if (!best.arithmetic->saturates_products) return;
  analysis::DiagnosisRequest request = best.request;
  request.only_measures = true;
  const Diagnosis measured = Diagnose(executor_, request);
  if (measured.IsUsable() || measured.WorstOutput() == nullptr) return;
  const auto& [name, quality] = *measured.WorstOutput();
  Finding finding = analysis::FindingAt(
      Verdict::kDegraded, executor_.model().graph, name,
      fmt::format("The output {} has {} against the model's own goldens. Pairs of products "
                  "saturate in 16 bits on such a CPU; quantize the weights to 7 bits or to uint8.",
                  Quoted(name), quality.Text()));
  finding.mechanism = analysis::Mechanism::kOverflow;
  diagnosis.outputs = measured.outputs;
  diagnosis.Add(finding);
}

// Makes `finding` the first. Of the causes that were found before, it keeps only those that can be
// about the same node.
void BitJudge::ReportDeviation(const Finding& finding, Diagnosis& diagnosis) {
  std::vector<Finding> causes = std::exchange(diagnosis.findings, {});
  std::erase_if(causes, [&](const Finding& cause) {
    return cause.settings.empty() || (cause.op_type != finding.op_type && finding.suspects.empty());
  });
  diagnosis.Add(finding);
  diagnosis.AddAll(causes);
  diagnosis.verdict = Verdict::kDeviation;
}

}  // namespace assay::workflows
