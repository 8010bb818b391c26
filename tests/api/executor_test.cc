#include <tbb/global_control.h>

#include <cfenv>
#include <cmath>
#include <thread>

#include "assay/assay.h"
#include "assay/c_api.h"
#include "assay/eigen.h"
#include "assay/gtest.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace assay {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Model ModelOf(const std::string& graph) {
  return Model::FromText("<ir_version: 8, opset_import: [\"\" : 18]> g " + graph);
}
Model Twice() {
  return ModelOf("(float[n] x) => (float[n] y) { sum = Add (x, x)  y = Identity (sum) }");
}

Model Endless() {
  return ModelOf(R"((float x) => (float y) {
    trips = Constant <value = int64 {1000000000000}> ()
    go = Constant <value = bool {1}> ()
    y = Loop (trips, go, x) <body = b (int64 i, bool c, float a) => (bool d, float e) { d = Identity (c)  e = Neg (a) }>
  })");
}

TEST(Executor, RunsOnBorrowedBuffersAndShowsEachNode) {
  const float values[] = {1, 2, 3};
  std::vector<std::string> seen;
  const TensorMap results = Executor(Twice()).Run(
      {{"x", Tensor::Borrow({3}, values)}},
      {.outputs = {"x", "sum", "y"},
       .on_node = [&](const NodeEvent& event) { seen.push_back(event.op_type); }});
  EXPECT_THAT(results.at("y"), SameBits(Tensor::From<float>({3}, {2, 4, 6})));
  EXPECT_THAT(seen, testing::ElementsAre("Add", "Identity"));
  EXPECT_NE(results.at("x").values<float>().data(), values);
  EXPECT_NE(results.at("sum").bytes(), results.at("y").bytes());
}

TEST(Executor, NamesWhatIsWrongWithAnInput) {
  const Executor executor(Twice());
  EXPECT_THAT([&] { executor.Run({}); }, ThrowsMessage<Error>(HasSubstr("'x'")));
  EXPECT_THAT(
      [&] {
        executor.Run({{"x", Tensor::From<double>({1}, {1})}});
      },
      ThrowsMessage<Error>(HasSubstr("got float64 1")));
  EXPECT_THAT([&] { executor.Run({{"x", Tensor()}}); }, ThrowsMessage<Error>(HasSubstr("absent")));
}

TEST(Executor, TakesAndGivesSequences) {
  const Executor executor(ModelOf(
      "(seq(float[]) s, optional(float[]) o, float[1] x) => (seq(float[]) t, optional(float[]) p) "
      "{ t = SequenceInsert (s, x)  p = Identity (o) }"));
  const Tensor x = Tensor::From<float>({1}, {2});
  const Tensor first = Tensor::From<float>({2}, {0, 1});
  const TensorMap results =
      executor.Run({{"s", Tensor::Sequence(DataType::kFloat32, {first})}, {"x", x}});
  const Tensor& t = results.at("t");
  ASSERT_EQ(t.items().size(), 2U);
  EXPECT_THAT(t.items()[0], SameBits(first));
  EXPECT_THAT(t.items()[1], SameBits(x));
  EXPECT_TRUE(results.at("p").is_none());
  // None of these may take it for an empty array.
  EXPECT_THROW(Compare(t, t), Error);
  EXPECT_THROW(Sha256(t), Error);
  EXPECT_THROW(t.values<float>(), Error);
  assay_tensor* handle = nullptr;
  EXPECT_EQ(assay_run_operator("SequenceEmpty", "", nullptr, 0, &handle), ASSAY_ERROR);
  EXPECT_THAT(assay_last_error(), HasSubstr("a sequence of 0"));
}

TEST(Executor, CanBeSharedByThreads) {
  const Executor executor(ModelOf("(float[n] x) => (float[n] y) { e = Erf (x)  y = Softmax (e) }"));
  const TensorMap inputs = {{"x", RandomInput(DataType::kFloat32, {100000}, 1)}};
  const Tensor alone = executor.Run(inputs).at("y");
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] { EXPECT_THAT(executor.Run(inputs).at("y"), SameBits(alone)); });
}

TEST(Executor, CanBeCancelled) {
  int polls = 0;
  const Executor executor(Endless(), {.machine = {1}, .max_loop_iterations = 0});
  EXPECT_THROW(executor.Run({{"x", Tensor::From<float>({}, {1})}},
                            {.cancelled = [&] { return ++polls > 100; }}),
               Cancelled);
}

TEST(Executor, IgnoresAndKeepsTheHostsModes) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 3);
  const Tensor x = Tensor::From({1 << 18}, std::vector<float>(1 << 18, 0x1.8p-148F));
  const Tensor half = Tensor::From<float>({}, {0.5F});
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(FE_DOWNWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);  // Flushes subnormals to zero.
  const unsigned modes = _mm_getcsr();
#endif
  const Tensor y = RunOperator("Mul", {x, half}, {.machine = {7}})[0];
#ifdef __x86_64__
  EXPECT_EQ(_mm_getcsr(), modes);
#endif
  EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  std::fesetenv(&saved);
  EXPECT_THAT(y, SameBits(Tensor::From({1 << 18}, std::vector<float>(1 << 18, 0x1p-148F))));
  EXPECT_EQ(tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism), 3);
}

TEST(Operators, TakeOptionsByName) {
  const Tensor x = Tensor::From<float>({1, 1, 2}, {0, 4});
  const Tensor one = Tensor::From<float>({1}, {1});
  EXPECT_THAT(Resize(x, {.sizes = {4}, .mode = "linear", .axes = {2}}),
              SameBits(Tensor::From<float>({1, 1, 4}, {0, 1, 3, 4})));
  EXPECT_THAT(GridSample(x, Tensor::From<float>({1, 1, 1}, {0.5}), {.align_corners = true}),
              SameBits(Tensor::From<float>({1, 1, 1}, {3})));
  EXPECT_THAT(Conv(x, one.Reshaped({1, 1, 1}), one, {.pads = {1, 0}}),
              SameBits(Tensor::From<float>({1, 1, 3}, {1, 1, 5})));
  EXPECT_THAT(BatchNormalization(x, one, one, one, one, {.epsilon = 3}),
              SameBits(Tensor::From<float>({1, 1, 2}, {0.5, 2.5})));
  EXPECT_THAT([&] { RunOperator("Rleu", {x}); }, ThrowsMessage<Error>(HasSubstr("no operator")));
}

TEST(Matchers, ExplainAFailure) {
  const Tensor golden = Tensor::From<float>({2, 2}, {1, 2, 3, 4});
  const Tensor actual = Tensor::From<float>({2, 2}, {1, 2, 0x1.800004p1F, 4});
  EXPECT_THAT(actual, WithinUlps(golden, 2));
  EXPECT_THAT(actual, WithinTolerance(golden));
  testing::StringMatchResultListener explanation;
  EXPECT_FALSE(ExplainMatchResult(WithinUlps(golden, 1), actual, &explanation));
  EXPECT_THAT(explanation.str(),
              AllOf(HasSubstr("1 of 4"), HasSubstr("[1, 0]: expected 3, got 3.0000005")));
  EXPECT_THAT(Tensor::From<float>({1}, {-0.0F}),
              testing::Not(SameBits(Tensor::From<float>({1}, {0}))));
}

TEST(Eigen, ViewsShareTheElements) {
  Eigen::Tensor<float, 2, Eigen::RowMajor> matrix(2, 3);
  matrix.setValues({{1, 2, 3}, {4, 5, 6}});
  const Tensor tensor = FromEigen(matrix);
  EXPECT_EQ(&(AsEigen<float, 2>(tensor)(1, 0)), &matrix(1, 0));
  EXPECT_THROW((AsEigen<double, 2>(tensor)), Error);
}

TEST(CApi, ReturnsAStatusForEachMisuse) {
  const float values[] = {-1, 2};
  const int64_t length = 2;
  assay_tensor* x = nullptr;
  assay_tensor* y = nullptr;
  EXPECT_EQ(assay_tensor_borrow(ASSAY_FLOAT32, &length, 1, values, 4, &x), ASSAY_ERROR);
  EXPECT_THAT(assay_last_error(), HasSubstr("expected 8 bytes"));
  EXPECT_EQ(assay_tensor_borrow(99, &length, 1, values, 8, &x), ASSAY_ERROR);
  EXPECT_EQ(assay_tensor_borrow(ASSAY_FLOAT32, nullptr, 1, values, 8, &x), ASSAY_ERROR);
  EXPECT_EQ(assay_executor_run(nullptr, nullptr, nullptr, 0, nullptr, &y, 1), ASSAY_ERROR);
  EXPECT_EQ(assay_executor_load("missing.onnx", 0, nullptr), ASSAY_ERROR);
  ASSERT_EQ(assay_tensor_borrow(ASSAY_FLOAT32, &length, 1, values, 8, &x), ASSAY_OK);
  ASSERT_EQ(assay_run_operator("LeakyRelu", "alpha=0.25", &x, 1, &y), ASSAY_OK);
  EXPECT_EQ(*static_cast<const float*>(assay_tensor_data(y)), -0.25F);
  EXPECT_EQ(assay_tensor_compare(x, y, 0.1, 0), ASSAY_ERROR);
  assay_tensor_free(x);
  assay_tensor_free(y);
}

TEST(Commands, RunReportsItsProgressAndCanBeCancelled) {
  const commands::Run request{.model = {ASSAY_SOURCE_DIR "/examples/demo/model.onnxtxt"},
                              .inputs = {.random = 1}};
  int64_t nodes_left = -1;
  const auto on_progress = [&](int64_t done, int64_t total, const std::string& /*what*/) {
    nodes_left = total - done;
  };
  const Report report = Execute(request, {.on_progress = on_progress});
  EXPECT_TRUE(report.passed);
  EXPECT_THAT(report.json, HasSubstr("\"warped\""));
  EXPECT_EQ(nodes_left, 0);
  EXPECT_THROW(Execute(request, {.cancelled = [] { return true; }}), Cancelled);
}

TEST(Commands, ResultsAreTyped) {
  const Model model = ModelOf("(float[4] x) => (float[4] y) { y = LeakyRelu (x) }");
  const std::vector<float> x = {-4, -2, 1, 3};
  const std::vector<float> right = {-4 * 0.01F, -2 * 0.01F, 1, 3};
  const std::vector<float> wrong = {-4 * 0.2F, -2 * 0.2F, 1, 3};
  commands::Diagnose request{.model = {.loaded = model},
                             .inputs = {.tensors = {{"x", Tensor::Borrow({4}, x.data())}}},
                             .vendor_tensors = {{"y", Tensor::Borrow({4}, right.data())}}};
  results::Diagnosis diagnosis = Execute(request);
  EXPECT_EQ(diagnosis.verdict, results::Verdict::kIdentical);
  EXPECT_EQ(diagnosis.outputs.at(0).sqnr, INFINITY);
  EXPECT_FALSE(diagnosis.task.has_value());

  request.vendor_tensors["y"] = Tensor::Borrow({4}, wrong.data());
  diagnosis = Execute(request);
  EXPECT_FALSE(diagnosis.passed);
  EXPECT_EQ(NameOf(diagnosis.verdict), "deviation");
  EXPECT_EQ(diagnosis.findings.at(0).op_type, "LeakyRelu");
  EXPECT_EQ(diagnosis.findings.at(0).slip, results::Slip::kNone);
  EXPECT_NEAR(std::stod(diagnosis.findings.at(0).cause.at("alpha").text), 0.2, 1e-3);

  const results::Goldens goldens = Execute(commands::Run{request.model, request.inputs});
  EXPECT_TRUE(goldens.tensors.back().predicted);
  EXPECT_EQ(goldens.tensors.back().max, 3);
  const results::Inspection inspection = Execute(commands::Inspect{request.model});
  EXPECT_EQ(std::get<int64_t>(inspection.inputs.at(0).shape.value().at(0)), 4);
  EXPECT_EQ(inspection.operators.at("LeakyRelu"), 1);
}

}  // namespace
}  // namespace assay
