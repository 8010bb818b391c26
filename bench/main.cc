// The four main kernels on one thread, on each instruction set. Each row gives its share of a limit
// that is measured in the same run: the float64 FMA peak for Conv, and else a float32 copy.

#include <benchmark/benchmark.h>

#include <cstring>

#include "analysis/probes/probes.h"
#include "analysis/sweep.h"
#include "base/text.h"
#include "bench/baselines.h"
#include "bench/calls.h"
#include "bench/limits.h"
#include "runtime/exec/executor.h"
#include "runtime/exec/random.h"
#include "runtime/ir/schema.h"

namespace assay::bench {
namespace {

using kernels::Isa;

Tensor Random(const Shape& shape, std::string_view name, double low = -1) {
  return runtime::RandomTensor({DataType::kFloat32, shape}, 1, name, {{low, 1}});
}

double PeakFlops(Isa isa) {
  double operations = 0;
  double result = 0;
  const auto run = [&] {
    operations = kernels::RoutinesFor<kernels::LimitRoutines>(isa).multiply_add(1 << 18, &result);
  };
  const double seconds = analysis::Time(run, 0.05).best;
  return operations / seconds;
}

// Reading and writing `bytes` in all.
double CopySeconds(size_t bytes) {
  std::vector<char> from(bytes / 2, 1);
  std::vector<char> to(bytes / 2);
  return analysis::Time(
             [&] { benchmark::DoNotOptimize(std::memcpy(to.data(), from.data(), to.size())); },
             0.05)
      .best;
}

void Measure(benchmark::State& state, const runtime::Node& node, const TensorMap& inputs,
             const TensorMap& constants, Isa isa) {
  using benchmark::Counter;
  const runtime::Executor executor(analysis::ModelOf(node, inputs, constants), {1, isa});
  double elements = 0;
  const auto observe = [&](const runtime::NodeRun& run) {
    elements = static_cast<double>(run.outputs[0].size());
    state.counters["refined_ppm"] =
        1e6 * static_cast<double>(run.counters.second_tier + run.counters.exact_tier) / elements;
  };
  size_t bytes =
      executor.Run({.inputs = inputs, .wanted = {"y"}, .on_node = observe}).at("y").byte_size();
  for ([[maybe_unused]] auto round : state) executor.Run({inputs, {"y"}});
  const double seconds = analysis::Time([&] { executor.Run({inputs, {"y"}}); }, 0).best;
  if (node.op_type == "Conv") {
    // Those of the direct algorithm, so that Winograd's may pass the peak.
    const Tensor& weights = constants.at("w");
    const double flops =
        2 * elements * static_cast<double>(ElementCount(weights.shape(), 1, weights.rank()));
    state.counters["flop/s"] = Counter(flops, Counter::kIsIterationInvariantRate);
    state.counters["of_peak"] = flops / seconds / PeakFlops(isa);
    return;
  }
  for (const auto& input : inputs) bytes += input.second.byte_size();
  state.counters["elements/s"] = Counter(elements, Counter::kIsIterationInvariantRate);
  state.counters["of_copy"] = CopySeconds(bytes) / seconds;
}

void Register(const std::string& op_type, const std::string& name, const std::string& attributes,
              const std::string& operands, const TensorMap& inputs, const TensorMap& constants) {
  const runtime::Node node{.op_type = op_type,
                           .inputs = Split(operands, ","),
                           .outputs = {"y"},
                           .attributes = runtime::ParseAttributes(op_type, attributes)};
  for (const Isa isa : kernels::UsableIsas()) {
    benchmark::RegisterBenchmark(fmt::format("{}/{}/{}", op_type, name, IsaName(isa)).c_str(),
                                 Measure, node, inputs, constants, isa)
        ->Unit(benchmark::kMillisecond);
  }
}

void RegisterResizes() {
  const TensorMap image = {{"x", Random({1, 64, 128, 128}, "x")}};
  const auto add = [&](const std::string& name, const std::string& attributes, int64_t length) {
    Register("Resize", name, attributes, "x,roi,,sizes", image,
             {{"sizes", runtime::ListTensor({1, 64, length, length})},
              {"roi", Tensor::From<float>({8}, {0, 0, 0.1F, 0.1F, 1, 1, 0.9F, 0.9F})}});
  };
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const char* coordinates :
         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
          "tf_half_pixel_for_nn", "tf_crop_and_resize"}) {
      add(fmt::format("{}/{}", mode, coordinates),
          fmt::format("mode={} coordinate_transformation_mode={}", mode, coordinates), 256);
    }
    add(fmt::format("{}/shrink", mode), fmt::format("mode={}", mode), 48);
  }
  for (const char* mode : {"linear", "cubic"})
    add(fmt::format("{}/antialias", mode), fmt::format("antialias=1 mode={}", mode), 48);
}

void RegisterGridSamples() {
  for (const Shape& size : {Shape{256, 256}, Shape{16, 64, 64}}) {
    const TensorMap inputs = {{"x", Random(Joined({1, 32}, size), "x")},
                              {"grid", analysis::WarpGrid(1, size, 0.03)}};
    for (const char* mode : {"nearest", "linear", "cubic"}) {
      for (const char* padding : {"zeros", "border", "reflection"}) {
        for (const int aligns : {0, 1}) {
          Register("GridSample",
                   fmt::format("{}d/{}/{}/align_corners={}", size.size(), mode, padding, aligns),
                   fmt::format("mode={} padding_mode={} align_corners={}", mode, padding, aligns),
                   "x,grid", inputs, {});
        }
      }
    }
  }
}

void RegisterConv(const std::string& name, const Shape& shape, const Shape& weights,
                  const std::string& attributes = "") {
  Register("Conv", name, "auto_pad=SAME_UPPER " + attributes, "x,w", {{"x", Random(shape, "x")}},
           {{"w", Random(weights, "w")}});
}

void RegisterAll() {
  RegisterResizes();
  RegisterGridSamples();
  RegisterConv("3x3x3", {1, 64, 8, 56, 56}, {64, 64, 3, 3, 3});
  RegisterConv("1x3x3", {1, 64, 8, 56, 56}, {144, 64, 1, 3, 3});
  RegisterConv("3x1x1", {1, 144, 8, 56, 56}, {64, 144, 3, 1, 1});
  RegisterConv("3x3", {1, 128, 52, 52}, {128, 128, 3, 3});
  RegisterConv("3x3_stride_2", {1, 128, 104, 104}, {128, 128, 3, 3}, "strides=2,2");
  RegisterConv("1x1", {1, 256, 52, 52}, {256, 256, 1, 1});
  RegisterConv("depthwise", {1, 96, 112, 112}, {96, 1, 3, 3}, "group=96");
  Register("BatchNormalization", "3d", "", "x,scale,bias,mean,var",
           {{"x", Random({1, 64, 16, 56, 56}, "x")}},
           {{"scale", Random({64}, "scale")},
            {"bias", Random({64}, "bias")},
            {"mean", Random({64}, "mean")},
            {"var", Random({64}, "var", 0.1)}});
  RegisterBaselines();
  RegisterCalls();
}

}  // namespace
}  // namespace assay::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  assay::bench::RegisterAll();
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}
