// The task that --metric defines: the user's function scores each sample, and the agreement is the
// mean.

#include <numeric>

#include "analysis/task/kinds.h"
#include "base/fail.h"

namespace assay::analysis {
namespace {

class OwnMetric : public Task {
 public:
  OwnMetric(Metric metric, size_t outputs) : metric_(std::move(metric)), places_(outputs) {
    std::iota(places_.begin(), places_.end(), 0);
  }

  std::vector<size_t> Reads() const override { return places_; }

  // A detector may give another number of rows, which is for the function to judge.
  bool Fits(size_t /*output*/, const Tensor& golden, const Tensor& vendor) const override {
    return golden.rank() == vendor.rank();
  }

  Sample Add(const NamedTensors& golden, const NamedTensors& vendor) override {
    // A cosine of equal vectors in float32 can come out a few steps above 1.
    constexpr double kRounding = 1e-5;
    const double agreement = metric_(golden, vendor);
    ASSAY_REQUIRE(agreement >= 0 && agreement <= 1 + kRounding,
                  "expected the metric to give a number from 0 to 1, got {}", agreement);
    lowest_ = std::min(lowest_, agreement);
    ++samples_;
    return {{.count = 1, .agreeing = std::min(agreement, 1.0)}};
  }

  int64_t AddLost(const NamedTensors& /*golden*/) override { return 1; }

  std::string Summarize(formats::Json& figures) const override {
    if (samples_ == 0) return "";
    figures.update({{"count", samples_}, {"lowest", lowest_}});
    return fmt::format("That is the mean of your function over {} sample{}; the lowest is {:.4f}.",
                       samples_, samples_ == 1 ? "" : "s", lowest_);
  }

 private:
  Metric metric_;
  std::vector<size_t> places_;
  int64_t samples_ = 0;
  double lowest_ = 1;
};

}  // namespace

std::shared_ptr<Task> ByMetric(Metric metric, Goldens goldens) {
  return std::make_shared<OwnMetric>(std::move(metric), goldens[0].size());
}

}  // namespace assay::analysis
