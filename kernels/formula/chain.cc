#include "kernels/formula/chain.h"

#include <cstring>

#include "base/memory.h"
#include "kernels/formula/evaluate.h"

namespace assay::kernels {

Chain::Input Chain::AddOperand(const Shape& shape) {
  operands_.push_back(shape);
  return {.is_link = false, .number = static_cast<int>(operands_.size()) - 1};
}

bool Chain::TryLink(Native operation, Input a, Input b) {
  const Shape& shape = whole_.shape;
  std::vector<View> views;
  for (const Input input : {a, b}) {
    const Shape& own = input.is_link ? shape : operands_[input.number];
    const auto stretches = [](int64_t from, int64_t to) { return from == 1 || from == to; };
    if (own.size() > shape.size() ||
        !std::equal(own.rbegin(), own.rend(), shape.rbegin(), stretches))
      return false;
    views.push_back(View({}, own, RowMajorStrides(own)).BroadcastTo(shape));
  }
  std::optional<RunLoop> loop =
      RunLoop::Of(operation, DataType::kFloat32, views[0], views[1], isa_);
  if (!loop) return false;
  links_.push_back({std::move(loop), a, b});
  return true;
}

bool Chain::TryLink(Curve curve, Input x, Plan exactly) {
  if (exactly_ || (!x.is_link && operands_[x.number] != whole_.shape)) return false;
  curve_ = curve;
  exactly_ = std::move(exactly);
  links_.push_back({std::nullopt, x, x});
  return true;
}

// Computes a range of elements on one thread.
class Chain::Worker {
 public:
  static constexpr int64_t kLength = 1024;
  static_assert(kLength <= kQuickRun);

  Worker(const Chain& chain, std::span<const std::byte* const> operands,
         std::vector<Tensor>& results)
      : chain_(chain), operands_(operands), results_(results), blocks_(chain.size() * kLength) {}

  void Compute(int64_t first, int64_t last, Context& context) {
    for (; first < last; first += kLength) {
      const auto count = static_cast<int>(std::min(kLength, last - first));
      Block(first, count, [&](const float* x, std::byte* to) {
        const uint64_t open = RoutinesFor<CurveRoutines>(chain_.isa_)
                                  .round(chain_.curve_, DataType::kFloat32, x, count, to);
        ForEachOpenGroup(open, first, count, [&](int64_t start, int length) {
          open_groups_.emplace_back(start, length);
          open_inputs_.insert(open_inputs_.end(), x + (start - first),
                              x + (start - first) + length);
        });
      });
    }
    if (open_groups_.empty()) return;
    // They are settled together, since setting up a formula takes longer than a group does, and
    // then go through the chain again.
    const Tensor exact =
        chain_.exactly_(Tensor::From({std::ssize(open_inputs_)}, open_inputs_), context);
    const std::byte* next = exact.bytes();
    for (const auto& [start, length] : open_groups_) {
      const size_t bytes = length * sizeof(float);
      Block(start, length,
            [&](const float* /*x*/, std::byte* to) { std::memcpy(to, next, bytes); });
      next += bytes;
    }
  }

 private:
  template <class ApplyCurve>
  void Block(int64_t first, int count, const ApplyCurve& apply_curve) {
    const auto place_of = [&](int link) {
      return results_[link] ? results_[link].mutable_bytes() + first * sizeof(float)
                            : reinterpret_cast<std::byte*>(&blocks_[link * kLength]);
    };
    const auto source_of = [&](const Input& input) {
      return input.is_link ? RunLoop::Source{place_of(input.number), first}
                           : RunLoop::Source{operands_[input.number]};
    };
    for (int i = 0; const Link& link : chain_.links_) {
      const RunLoop::Source a = source_of(link.a);
      if (link.loop) {
        link.loop->Compute(a, source_of(link.b), first, count, place_of(i++));
      } else {
        apply_curve(reinterpret_cast<const float*>(a.bytes) + (first - a.first), place_of(i++));
      }
    }
  }

  const Chain& chain_;
  std::span<const std::byte* const> operands_;
  std::vector<Tensor>& results_;
  Scratch<float> blocks_;
  std::vector<std::pair<int64_t, int>> open_groups_;
  std::vector<float> open_inputs_;
};

std::vector<Tensor> Chain::Run(std::span<const std::byte* const> operands, Context& context) const {
  std::vector<Tensor> results(links_.size());
  for (int i = 0; i < size(); ++i) {
    if (links_[i].is_kept) results[i] = Tensor(DataType::kFloat32, whole_.shape);
  }
  const auto compute = [&](int64_t first, int64_t last) {
    Worker(*this, operands, results).Compute(first, last, context);
  };
  ParallelFor(context, ElementCount(whole_.shape), (exactly_ ? 8 : 16) * Worker::kLength,
              std::cref(compute));
  return results;
}

}  // namespace assay::kernels
