#pragma once

// Each band of a Conv's output rows widens its inputs once, with their padding. Strided rows are
// split into phases, so that every tap is a plain load.

#include "base/memory.h"
#include "kernels/conv/conv.h"
#include "kernels/conv/depthwise_routines.h"
#include "kernels/gemm/gemm_routines.h"
#include "kernels/rounding/exactness.h"

namespace assay::kernels {

bool SuitsBands(const ConvOperands& conv, DataType type);

// Whether it has two axes, each with as many taps, and neither strides nor dilations.
bool IsDenseSquare(const Window& window);

// The last two axes lie in a band. Each channel, with each tap along the others, makes a plane.
struct Bands {
  explicit Bands(const ConvOperands& conv);

  // Sets the outputs of a band.
  void Cut(int64_t band_rows, int64_t band_columns);
  // Where each of a filter's weights finds its input, from the corner of a staged window.
  Shape TapOffsets() const;

  int64_t Reach() const { return (down.taps - 1) * down.dilation; }
  int64_t Pitch() const { return across.stride * phase_pitch; }
  int64_t PlaneSize() const { return lines * Pitch(); }
  int64_t Staged() const { return plane_count * PlaneSize(); }

  Shape result;
  Window outer;
  Shape inputs;
  WindowAxis down{};
  WindowAxis across{};
  Shape planes;
  int64_t plane_count;
  Shape grid;  // [images, groups, outer outputs..., bands down, bands across]
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t lines = 0;  // A stage is [plane][line][phase][phase_pitch].
  int64_t phase_pitch = 0;
};

// The inputs of one band at a time, on one thread.
class BandStage {
 public:
  BandStage(const Bands& bands, const Tensor& x, Isa isa);

  // Of the band at a place in the grid. Returns at least the sum of the squares of its inputs.
  double Load(const Shape& at);

  const double* values() const { return staged_.data(); }
  // Where the latest band's inputs end in the tensor. The next band's usually follow.
  const std::byte* end_of_inputs() const { return end_of_inputs_; }
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  // Within a filter's result.
  int64_t first_output() const { return first_output_; }

 private:
  // One phase of one plane.
  struct Piece {
    int64_t from;  // In bytes, within a group.
    int64_t lines;
    int64_t count;
    double* to;
  };

  int64_t FirstLine(const Shape& at, const Shape& plane) const;
  void MoveTo(const Shape& at);

  const Bands& b_;
  const Tensor& x_;
  const DepthwiseRoutines& routines_;
  int64_t size_;
  int64_t group_bytes_;
  Scratch<double> staged_;
  Shape plane_;
  Shape place_;  // The latest band's, without its image and group.
  std::vector<Piece> pieces_;
  const std::byte* end_of_inputs_ = nullptr;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t first_output_ = 0;
};

// What the kernels on bands keep of a Conv's weights and bias.
struct Filters {
  Filters(const ConvOperands& conv, Context& context);

  // Padding is staged as zeros, which would add a term beside a weight that is not finite.
  bool AreFinite() const;
  // A quantum of every term, the bias included.
  double Quantum(const Tensor& x, Isa isa) const;

  Tensor weights;  // As they were given.
  Tensor biases;   // In float64, as are the norms. Never -0, and 0 where there is none.
  Tensor norms;
  int64_t depth;
  bool rectifies;
};

// What the plans of kernels on bands hold.
struct BandPlan {
  Bands bands;
  Filters filters;
  Tensor weights;  // In float64, in the kernel's own order.
  Shape offsets;
  DataType type;
};

// One run of a plan, which its threads share.
struct BandRun {
  const Tensor& x;
  LazyExactness& exactness;
  Tensor& out;
  Context& context;
};

// What each of those threads sets up.
class BandWorker {
 protected:
  BandWorker(const BandPlan& plan, const BandRun& run)
      : b_(plan.bands),
        stage_(b_, run.x, run.context.isa),
        exactness_(run.exactness),
        out_(run.out),
        context_(run.context) {}

  const Bands& b_;
  BandStage stage_;
  LazyExactness& exactness_;
  Tensor& out_;
  Context& context_;
  const GemmRoutines& sum_routines_ = RoutinesFor<GemmRoutines>(context_.isa);
  Target target_{out_.type(), ToInteger::kNearestEven};  // An integer sum is whole anyway.
  int64_t size_ = static_cast<int64_t>(SizeOf(out_.type()));
};

// Calls `compute(run, first, last)` on ranges of the grid's bands. An output position of a band
// takes about `work` multiplications.
Tensor ComputeBands(const BandPlan& plan, const Tensor& x, int64_t work, Context& context,
                    const std::function<void(const BandRun&, int64_t, int64_t)>& compute);

// Products of float32 values are exact. One meets at most an addition for each tap, one for the
// bias, and the settle test's two. The factor covers second order and the magnitude's rounding.
// Every sum is a multiple of 2^-298, so none underflows, and the bias is never -0.
inline double RelativeErrorOfWindow(int64_t taps) {
  return static_cast<double>(taps + 3) * kRoundoff * 1.001;
}

// Rounds bias + the sum of weights[t * stride] * window[offsets[t]] in the later tiers. In a flat
// part of an image one tie repeats many times, so a window like the one before takes its result.
class WindowRefiner {
 public:
  WindowRefiner(const double* weights, int64_t stride, const Shape& offsets, double bias,
                Target target, Context& context)
      : weights_(weights),
        stride_(stride),
        offsets_(offsets),
        bias_(bias),
        target_(target),
        context_(context) {}

  // The window and the result of the call before must still be in place.
  void Refine(const double* window, void* to);

 private:
  const double* weights_;
  int64_t stride_;
  const Shape& offsets_;
  double bias_;
  Target target_;
  Context& context_;
  const double* last_window_ = nullptr;
  const void* last_result_ = nullptr;
};

}  // namespace assay::kernels
