// The task `embed`: whether the vendor's vectors point the same way as the golden's. The agreement
// is their mean cosine.

#include "analysis/measure/elements.h"
#include "analysis/task/kinds.h"
#include "base/fail.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

// The axis along which the vectors lie: the channels of a feature map, or else the last axis that
// is longer than 1.
int VectorAxis(const Shape& shape) {
  if (shape.size() > 3 && shape[1] > 1 && shape[1] != shape[2]) return 1;
  auto axis = static_cast<int>(shape.size()) - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis;
}

bool HoldsVectors(const Tensor& x) {
  return !HoldsLabels(x.type()) && x.rank() > 0 && x.shape()[VectorAxis(x.shape())] > 1;
}

class Embedder : public Task {
 public:
  Embedder(const commands::TaskOptions& options, Goldens goldens) {
    const NamedTensors& outputs = goldens[0];
    const std::optional<size_t> stated = RoleOf(options, "embedding", outputs);
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (stated.value_or(k) != k || !HoldsVectors(outputs[k].second)) continue;
      outputs_.push_back(k);
      names_.push_back(outputs[k].first);
    }
    ASSAY_REQUIRE(!outputs_.empty(), "--task embed needs an output that holds vectors, and {}",
                  stated ? Quoted(outputs[*stated].first) + " holds none" : "there is none");
  }

  std::vector<size_t> Reads() const override { return outputs_; }

  // A good output must not make up for a bad one, so the worst counts.
  Sample Add(const NamedTensors& golden, const NamedTensors& vendor) override {
    std::optional<double> worst;
    for (const size_t k : outputs_) {
      if (const std::optional<double> cosine = MeanCosine(golden[k].second, vendor[k].second))
        worst = std::min(worst.value_or(1), *cosine);
    }
    if (!worst) return {};
    return {{.count = 1, .agreeing = std::max(*worst, 0.0)}};
  }

  int64_t AddLost(const NamedTensors& /*golden*/) override { return 1; }

  std::string Summarize(formats::Json& figures) const override {
    figures.update({{"vectors", vectors_},
                    {"lowest_cosine", lowest_},
                    {"largest_length_change", length_change_}});
    const double percent = 100 * length_change_;
    const std::string change =
        percent < 10 ? fmt::format("{:.2g}", percent) : fmt::format("{:.0f}", percent);
    return fmt::format(
        "That is the mean cosine of {}{}. The lowest of {} vectors has {:.4f}, and a length "
        "changed by at most {}%.",
        names_.size() > 1 ? "each sample's worst output among " : "", QuotedList(names_), vectors_,
        lowest_, change);
  }

 private:
  // Nothing if no vector has a direction.
  std::optional<double> MeanCosine(const Tensor& golden, const Tensor& vendor) {
    const int axis = VectorAxis(golden.shape());
    const int64_t length = golden.shape()[axis];
    const int64_t stride = ElementCount(golden.shape(), axis + 1, golden.rank());
    const Elements own(golden);
    const Elements theirs(vendor);
    double sum = 0;
    int64_t count = 0;
    for (int64_t vector = 0; vector * length < golden.size(); ++vector) {
      const int64_t first = vector / stride * length * stride + vector % stride;
      double product = 0;
      double own_squares = 0;
      double their_squares = 0;
      for (int64_t i = first; i < first + length * stride; i += stride) {
        product += own[i] * theirs[i];
        own_squares += own[i] * own[i];
        their_squares += theirs[i] * theirs[i];
      }
      // Padding is zero on both sides.
      if (!std::isfinite(own_squares) || own_squares + their_squares == 0) continue;
      const double quotient = product / std::sqrt(own_squares * their_squares);
      const double cosine = std::isfinite(quotient) ? std::min(quotient, 1.0) : 0;
      sum += cosine;
      ++count;
      lowest_ = std::min(lowest_, cosine);
      if (own_squares > 0)
        length_change_ =
            std::max(length_change_, std::abs(std::sqrt(their_squares / own_squares) - 1));
    }
    vectors_ += count;
    return count > 0 ? std::optional(sum / static_cast<double>(count)) : std::nullopt;
  }

  std::vector<size_t> outputs_;
  std::vector<std::string> names_;
  int64_t vectors_ = 0;
  double lowest_ = 1;
  double length_change_ = 0;
};

}  // namespace

std::shared_ptr<Task> Embedding(const commands::TaskOptions& options, Goldens goldens,
                                const FirstInputs& /*inputs*/) {
  return std::make_shared<Embedder>(options, goldens);
}

}  // namespace assay::analysis
