#include "bench/baselines.h"

#include <benchmark/benchmark.h>

#include <Eigen/Core>

namespace assay::bench {
namespace {

void SetRate(benchmark::State& state, const char* name, double amount) {
  state.counters[name] = benchmark::Counter(amount, benchmark::Counter::kIsIterationInvariantRate);
}

void PointwiseConv(benchmark::State& state) {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Random(52 * 52, 256);
  const Eigen::MatrixXf weights = Eigen::MatrixXf::Random(256, 256);
  for ([[maybe_unused]] auto round : state) {
    const Eigen::MatrixXf y = x * weights;
    benchmark::DoNotOptimize(y.data());
  }
  SetRate(state, "flop/s", 2.0 * static_cast<double>(x.size()) * 256);
}

void BatchNormalization(benchmark::State& state) {
  const Eigen::ArrayXXf x = Eigen::ArrayXXf::Random(16 * 56 * 56, 64);
  const Eigen::Array<float, 1, Eigen::Dynamic> slope = Eigen::ArrayXf::Random(64);
  Eigen::ArrayXXf y = x;
  for ([[maybe_unused]] auto round : state) {
    y = (x.rowwise() * slope).rowwise() + slope;
    benchmark::DoNotOptimize(y.data());
  }
  SetRate(state, "elements/s", static_cast<double>(x.size()));
}

}  // namespace

void RegisterBaselines() {
  benchmark::RegisterBenchmark("Conv/1x1/eigen_float32", PointwiseConv)
      ->Unit(benchmark::kMillisecond);
  benchmark::RegisterBenchmark("BatchNormalization/eigen_float32", BatchNormalization)
      ->Unit(benchmark::kMillisecond);
}

}  // namespace assay::bench
