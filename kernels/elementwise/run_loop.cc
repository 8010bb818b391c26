#include "kernels/elementwise/run_loop.h"

#include "base/shape.h"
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

}  // namespace assay::kernels
