#include "bench/calls.h"

#include <benchmark/benchmark.h>

#include "assay/c_api.h"
#include "assay/executor.h"

namespace assay::bench {
namespace {

constexpr int64_t kLength = 300;

Model SmallModel() {
  return Model::FromText(R"(<ir_version: 10, opset_import: ["" : 20]>
                            small (float[300] x) => (float[300] y) { y = Relu(x) })");
}

void FromCpp(benchmark::State& state) {
  const Executor executor(SmallModel(), {.machine = {.threads = 1}});
  const TensorMap inputs = {{"x", Tensor::From({kLength}, std::vector<float>(kLength, 1))}};
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(executor.Run(inputs));
}

void FromC(benchmark::State& state) {
  const std::string bytes = SmallModel().ToBytes();
  const std::vector<float> values(kLength, 1);
  assay_executor* executor = nullptr;
  assay_tensor* x = nullptr;
  bool works = assay_executor_from_bytes(bytes.data(), bytes.size(), 1, &executor) == ASSAY_OK &&
               assay_tensor_borrow(ASSAY_FLOAT32, &kLength, 1, values.data(),
                                   kLength * sizeof(float), &x) == ASSAY_OK;
  const char* input = "x";
  const char* output = "y";
  for ([[maybe_unused]] auto round : state) {
    assay_tensor* y = nullptr;
    works = works && assay_executor_run(executor, &input, &x, 1, &output, &y, 1) == ASSAY_OK;
    assay_tensor_free(y);
  }
  if (!works) state.SkipWithError(assay_last_error());
  assay_tensor_free(x);
  assay_executor_free(executor);
}

}  // namespace

void RegisterCalls() {
  benchmark::RegisterBenchmark("Call/c++", FromCpp);
  benchmark::RegisterBenchmark("Call/c", FromC);
}

}  // namespace assay::bench
