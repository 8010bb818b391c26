#include "tests/support/everywhere.h"

#include <cmath>

#include "kernels/memo.h"
#include "runtime/ir/call.h"

namespace assay::test {

double Random::Value(DataType type, Values kind) {
  const double normal = Uniform(-1, 1) + Uniform(-1, 1) + Uniform(-1, 1);
  const int reach = type == kFloat16 ? 14 : type == kFloat64 ? 1000 : 126;
  switch (type == kUint8 ? Values::kPixels : kind) {
    case Values::kPixels:
      return static_cast<double>(Between(0, 255));
    case Values::kCancelling:
      return Between(0, 2) == 0 ? std::ldexp(normal, -reach / 2)
                                : OneOf({-1, 1}) * std::ldexp(OneOf({1.0, 3.0}), reach / 3);
    case Values::kWide:
      return std::ldexp(normal, static_cast<int>(Between(-reach - 24, reach)));
    case Values::kSparse:
      return Between(0, 4) == 0 ? normal : OneOf({0.0, -0.0});
    case Values::kSpecial:
      return Between(0, 40) == 0 ? OneOf<double>({INFINITY, -INFINITY, NAN}) : normal;
    case Values::kConstant:
      return 0.447;
    default:
      return normal;
  }
}

Tensor Random::Make(DataType type, const Shape& shape, Values kind) {
  std::vector<double> values(oracle::Count(shape));
  for (double& value : values) {
    value = Value(type, kind);
    if (value != 0) value = oracle::Round(value, type);
  }
  return oracle::TensorOf(type, shape, values);
}

void ExpectEverywhere(const std::string& op_type, const std::string& attributes,
                      const runtime::Tensors& inputs, const Tensor& expected, Tiers& tiers) {
  const runtime::Node node{.op_type = op_type,
                           .outputs = {"y"},
                           .attributes = runtime::ParseAttributes(op_type, attributes)};
  const auto expect = [&](kernels::Isa isa, kernels::Memo* memo) {
    runtime::Environment environment;
    environment.context.isa = isa;
    environment.context.memo = memo;
    EXPECT_THAT(Invoke(*runtime::FindOperator(op_type), node, inputs, environment)[0],
                SameBits(expected))
        << op_type << ' ' << attributes << " of " << testing::PrintToString(inputs) << " on "
        << IsaName(isa);
    tiers.second += environment.context.counters.second_tier;
    tiers.exact += environment.context.counters.exact_tier;
    tiers.assumed_ties += environment.context.counters.assumed_ties;
    tiers.winograd_blocks += environment.context.counters.winograd_blocks;
    tiers.depthwise_bands += environment.context.counters.depthwise_bands;
  };
  for (const kernels::Isa isa : kernels::UsableIsas()) {
    expect(isa, nullptr);
    if (op_type != "Conv" && op_type != "MatMul" && op_type != "Gemm") continue;
    // Weights that are known to be constant may take another kernel.
    int64_t room = INT64_MAX;
    kernels::Memo memo;
    memo.Reset({inputs[1].bytes()}, room);
    expect(isa, &memo);
    tiers.kept_bytes += INT64_MAX - room;
  }
}

}  // namespace assay::test
