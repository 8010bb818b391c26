#pragma once

// What a search steers by: how far outputs are from --task or --sqnr, with a reserve, since the
// result must also hold on samples that the search has not seen.

#include "analysis/plan/search.h"
#include "workflows/score.h"

namespace assay::workflows {

using OutputsBySample = std::function<TensorMap(size_t)>;

class Aim {
 public:
  // Whether these samples give the verdict too, or others will.
  enum class Role { kJudges, kOnlySteers };

  // The executor must outlive it. Fails on goldens that any result would match.
  Aim(const runtime::Executor& executor, const Samples& samples, const commands::TaskOptions& task,
      double sqnr, Role role, const Monitor& monitor);

  const commands::TaskOptions& task() const { return task_; }
  // False for a task that sets all the channels of its output against each other.
  bool WeighsParts() const { return !IsAmong(task_.name, "classify segment embed"); }
  bool TellsDecisions() const { return task_.name == "detect"; }
  // As in HarmRequest.
  double ChanceOfClipping() const;
  // The most of a ladder's cost that is spent on the reserve.
  double WorthOfReserve() const;
  const Scorer& scorer() const { return scorer_; }
  analysis::Standing Read(const OutputsBySample& read) const;

 private:
  double MarginOf(const Score& score, const OutputsBySample& outputs) const;
  double ReserveFor(const Score& score) const;
  double DecibelsOf(double ratio) const;
  double ExpectedDisagreement(const analysis::TaskResult& task,
                              const OutputsBySample& outputs) const;

  Scorer scorer_;
  commands::TaskOptions task_;
  double sqnr_;
  Role role_;
};

constexpr size_t kSteeringSamples = 32;

// Up to `most` of the samples steer a search, and all but a third of those calibrate its tries. The
// third shows what clipping does to samples that the quantizer has not seen.
DividedSamples ForSearch(const Samples& samples, size_t most);
// The numbers of that third. With few samples there are none.
std::vector<size_t> WithheldAmong(const Samples& samples, size_t most);

// `sqnr` is the one that was needed.
std::string ScoreText(const Score& score, double sqnr);
Json ScoreJson(const Score& score);

}  // namespace assay::workflows
