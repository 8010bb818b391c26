#include "kernels/elementwise/runs.h"

#include "base/memory.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"

namespace assay::kernels {

std::optional<RunLoop> RunLoop::Of(Native operation, DataType type, const View& a, const View& b,
                                   Isa isa) {
  constexpr int64_t kShortestRun = 8;
  const BinaryLoop loop = RoutinesFor<RunRoutines>(isa).binary(operation, type);
  if (loop == nullptr) return {};
  Walk<2> walk({&a, &b});
  const int64_t steps[] = {walk.stride(0), walk.stride(1)};
  const bool are_dense = std::ranges::min(steps) >= 0 && std::ranges::max(steps) == 1;
  if (ElementCount(a.shape) > 1 &&
      (!are_dense || (walk.length() < kShortestRun && !walk.IsOneRun())))
    return {};
  return RunLoop(loop, std::move(walk), static_cast<int64_t>(SizeOf(type)),
                 static_cast<int64_t>(SizeOf(ResultTypeOf(operation, type))));
}

void RunLoop::Compute(Source a, Source b, int64_t first, int64_t count, std::byte* to) const {
  walk_.Runs(first, count, [&](const Walk<2>::Offsets& at, int64_t length, int64_t done) {
    loop_({a.bytes + (at[0] - a.first) * size_, walk_.stride(0) == 0},
          {b.bytes + (at[1] - b.first) * size_, walk_.stride(1) == 0}, static_cast<int>(length),
          to + done * result_size_);
  });
}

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
  if (loop) links_.push_back({*std::move(loop), a, b});
  return loop.has_value();
}

std::vector<Tensor> Chain::Run(std::span<const std::byte* const> operands, Context& context) const {
  constexpr int64_t kBlockLength = 1024;
  std::vector<Tensor> results(links_.size());
  for (int i = 0; i < size(); ++i) {
    if (links_[i].is_kept) results[i] = Tensor(DataType::kFloat32, whole_.shape);
  }
  const auto compute = [&](int64_t first, int64_t last) {
    const Scratch<float> blocks(size() * kBlockLength);
    for (; first < last; first += kBlockLength) {
      const auto place_of = [&](int link) {
        return results[link] ? results[link].mutable_bytes() + first * sizeof(float)
                             : reinterpret_cast<std::byte*>(&blocks[link * kBlockLength]);
      };
      const auto source_of = [&](const Input& input) {
        return input.is_link ? RunLoop::Source{place_of(input.number), first}
                             : RunLoop::Source{operands[input.number]};
      };
      for (int i = 0; const auto& [loop, a, b, is_kept] : links_) {
        loop.Compute(source_of(a), source_of(b), first, std::min(kBlockLength, last - first),
                     place_of(i++));
      }
    }
  };
  ParallelFor(context, ElementCount(whole_.shape), 16 * kBlockLength, std::cref(compute));
  return results;
}

}  // namespace assay::kernels
