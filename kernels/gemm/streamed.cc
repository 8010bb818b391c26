// A product of constant weights with few lines of data, as in a small feature map or a short
// sequence. Each weight is used only a few times, so reading the weights takes much of the time.
// They are therefore packed once, stay in float32, and fill the lanes, which no data would.
// A "line" is a row of the left operand or a column of the right one.

#include <cmath>

#include "base/memory.h"
#include "base/shape.h"
#include "kernels/gemm/finisher.h"
#include "kernels/gemm/panels.h"
#include "kernels/memo.h"

namespace assay::kernels {
namespace {

constexpr int64_t kMostDataElements = 96 << 10;  // They stay in a small L2 cache.
constexpr int64_t kMostDataLines = 256;
// Of a block. With fewer, the weights' traffic is the limit.
constexpr int64_t kFewestDataLines = 16;
constexpr int64_t kPanelsInResultRow = 8;  // If weights are columns. Long rows finish quicker.

// One operand's lines, in one item of the batch.
class OperandLines {
 public:
  OperandLines(const Terms& terms, bool is_left, Isa isa)
      : terms_(terms), is_left_(is_left), routines_(RoutinesFor<GemmRoutines>(isa)) {
    if (is_left) left_offsets_ = Iota(0, terms.depth);
    for (int64_t& offset : left_offsets_) offset *= terms.left_depth_stride;
  }

  // Widens up to kMostDataLines of them as [panel][depth][width], and gives their norms. The last
  // line fills up the last panel.
  void Pack(int64_t batch, int64_t first, int64_t count, int width, double* panels,
            double* norms) const {
    const Terms::Item item = terms_.ItemAt(batch);
    const auto padded = static_cast<int>(RoundUp(count, width));
    int64_t offsets[kMostDataLines];
    if (!is_left_) terms_.ColumnOffsets(first, count, offsets);
    for (int64_t i = 0; is_left_ && i < count; ++i)
      offsets[i] = (first + i) * terms_.left_row_stride;
    std::fill(offsets + count, offsets + padded, offsets[count - 1]);
    std::fill_n(norms, padded, 0.0);
    const Tensor& operand = (is_left_ ? terms_.c.left : terms_.c.right).tensor;
    routines_.pack_panels(operand.values<float>().data() + (is_left_ ? item.left : item.right),
                          is_left_ ? left_offsets_.data() : terms_.depth_offsets.data(),
                          static_cast<int>(terms_.depth), offsets, padded, width, panels, norms);
    routines_.square_roots(norms, padded);
  }

 private:
  const Terms& terms_;
  bool is_left_;
  const GemmRoutines& routines_;
  Shape left_offsets_;
};

// How the work is divided.
struct Streaming {
  Streaming(const Terms& terms, bool has_left_weights, const GemmRoutines& routines)
      : are_weights_left(has_left_weights),
        weight_lines(has_left_weights ? terms.rows : terms.columns),
        data_lines(has_left_weights ? terms.columns : terms.rows),
        width(routines.streamed_columns),
        panels(CeilDiv(weight_lines, width)),
        panel_size((terms.depth + 1) * width) {
    const int64_t most =
        std::clamp(kMostDataElements / terms.depth, kFewestDataLines, kMostDataLines);
    block = RoundUp(CeilDiv(data_lines, CeilDiv(data_lines, most)), kMaxLanes);
  }

  bool are_weights_left;
  int64_t weight_lines;
  int64_t data_lines;
  int width;
  int64_t panels;
  int64_t panel_size;  // A panel is [depth][width], and then the norms, rounded up.
  int64_t block;       // Lines of data that are packed at a time.
};

Tensor PackedWeights(const Terms& terms, const Streaming& s, Context& context) {
  Tensor packed(DataType::kFloat32, {s.panels, s.panel_size});
  const OperandLines lines(terms, s.are_weights_left, context.isa);
  ParallelFor(context, s.panels, (1 << 16) / s.panel_size, [&](int64_t first, int64_t last) {
    const Scratch<double> wide(s.panel_size);
    const int64_t norms = terms.depth * s.width;
    for (int64_t line = first * s.width; first < last; ++first, line += s.width) {
      lines.Pack(0, line, std::min<int64_t>(s.width, s.weight_lines - line), s.width, wide.data(),
                 &wide[norms]);
      float* to = &packed.mutable_values<float>()[first * s.panel_size];
      std::copy_n(wide.data(), s.panel_size, to);
      for (int64_t i = norms; i < s.panel_size; ++i) {
        if (to[i] < wide[i]) to[i] = std::nextafter(to[i], INFINITY);
      }
    }
  });
  return packed;
}

// Multiplies blocks of data by panels of weights, on one thread.
class StreamWorker {
 public:
  StreamWorker(const Terms& terms, const Streaming& streaming, const Tensor& weights,
               LazyExactness& exactness, Tensor& out, Isa isa)
      : terms_(terms),
        s_(streaming),
        weights_(weights.values<float>().data()),
        routines_(RoutinesFor<GemmRoutines>(isa)),
        lines_(terms, !s_.are_weights_left, isa),
        finisher_(terms, AdditionsInBlocks(terms.depth, kDepthBlock), exactness, out, isa) {}

  void Compute(int64_t batch, int64_t first_line, int64_t first_panel, int64_t last_panel) {
    const auto count = static_cast<int>(std::min(s_.block, s_.data_lines - first_line));
    lines_.Pack(batch, first_line, count, routines_.streamed_rows, data_.data(), data_norms_);
    if (s_.are_weights_left) finisher_.Start(batch, first_line, count, data_norms_);
    for (int64_t panel = first_panel; panel < last_panel; panel += together_) {
      terms_.ThrowIfCancelled();
      const int64_t first = panel * s_.width;
      const auto width = static_cast<int>(
          std::min(std::min(panel + together_, last_panel) * s_.width, s_.weight_lines) - first);
      for (int done = 0; done < width; done += s_.width) {
        const float* weights = weights_ + (first + done) / s_.width * s_.panel_size;
        routines_.multiply_streamed(data_.data(), count, weights, std::min(s_.width, width - done),
                                    terms_.depth, &sums_[done], pitch_);
        std::copy_n(weights + terms_.depth * s_.width, s_.width, weight_norms_ + done);
      }
      if (s_.are_weights_left) {
        finisher_.FinishRows(first, width, sums_.data(), pitch_, /*is_transposed=*/true,
                             weight_norms_);
      } else {
        finisher_.Start(batch, first, width, weight_norms_);
        finisher_.FinishRows(first_line, count, sums_.data(), pitch_, /*is_transposed=*/false,
                             data_norms_);
      }
    }
  }

 private:
  alignas(64) double data_norms_[kMostDataLines];
  alignas(64) double weight_norms_[kPanelsInResultRow * kWidestPanel];

  const Terms& terms_;
  const Streaming& s_;
  const float* weights_;
  const GemmRoutines& routines_;
  OperandLines lines_;
  RowFinisher finisher_;
  int64_t together_ = s_.are_weights_left ? 1 : kPanelsInResultRow;
  int64_t pitch_ = together_ * s_.width + (s_.are_weights_left ? 0 : kMaxLanes);
  Scratch<double> data_{s_.block * terms_.depth};
  Scratch<double> sums_{s_.block * pitch_};
};

// Whether one matrix serves the whole batch, and stays the same from run to run.
bool IsWeights(const View& operand, const Terms& terms, const Context& context) {
  for (size_t a = 0; a < terms.batch_shape.size(); ++a) {
    if (operand.shape[a] > 1 && operand.strides[a] != 0) return false;
  }
  return context.memo != nullptr && context.memo->IsConstant(operand.tensor);
}

// With many lines of data, or a shallow product, TryPanels is as quick and needs no second copy of
// the weights. For one or two columns, TryDots is.
bool Pays(const Terms& terms, const Streaming& s) {
  const bool is_large = !s.are_weights_left || s.panels * s.panel_size >= 128 << 10;
  return terms.depth >= 32 && s.weight_lines >= 16 && s.data_lines <= (is_large ? 512 : 240) &&
         (s.data_lines > 2 || !s.are_weights_left);
}

}  // namespace

bool TryStreamed(const Terms& terms, Tensor& out, Context& context) {
  const bool are_weights_left = IsWeights(terms.c.left, terms, context);
  if (terms.depth == 0 || terms.depth > kMostDataElements ||
      are_weights_left == IsWeights(terms.c.right, terms, context))
    return false;
  const Streaming s(terms, are_weights_left, RoutinesFor<GemmRoutines>(context.isa));
  if (!Pays(terms, s)) return false;
  // Packing pays only if it is kept.
  const Tensor weights =
      context.memo->GetIfKept("streamed", are_weights_left ? terms.c.left : terms.c.right,
                              s.panels * s.panel_size * int64_t{sizeof(float)},
                              [&] { return PackedWeights(terms, s, context); });
  if (!weights) return false;

  // With few blocks, the threads share out the weights, and each packs the data for itself.
  const int64_t blocks = CeilDiv(s.data_lines, s.block);
  const int64_t all_blocks = ElementCount(terms.batch_shape) * blocks;
  const int64_t work = (s.block + 4) * s.weight_lines * (terms.depth + 16);
  const int64_t shares = all_blocks % ThreadCount() == 0 || all_blocks >= 8 * ThreadCount()
                             ? 1
                             : std::min<int64_t>({ThreadCount(), s.panels, 1 + (work >> 19)});
  LazyExactness exactness([&] { return terms.Quantum(); });
  ParallelFor(context, all_blocks * shares, (1 << 18) * shares / work,
              [&](int64_t first, int64_t last) {
                StreamWorker worker(terms, s, weights, exactness, out, context.isa);
                for (int64_t task = first; task < last; ++task) {
                  const int64_t block = task % all_blocks;
                  const int64_t share = task / all_blocks;
                  worker.Compute(block / blocks, block % blocks * s.block,
                                 share * s.panels / shares, (share + 1) * s.panels / shares);
                }
              });
  return true;
}

}  // namespace assay::kernels
