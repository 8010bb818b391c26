#include "assay/custom.h"

#include <algorithm>
#include <utility>

#include "api/core/internals.h"
#include "runtime/ir/call.h"
#include "runtime/ops/table.h"

namespace assay::custom {

using kernels::Expr;
using runtime::Call;
using runtime::Rounding;
using runtime::Tensors;

struct Value::State {
  Tensor tensor;
  std::optional<Expr> formula;
};

struct Access {
  static Value Wrap(const Expr& formula) {
    Value value;
    value.state_ = std::make_shared<const Value::State>(Value::State{{}, formula});
    return value;
  }
  static Expr Formula(const Value& value) {
    ASSAY_REQUIRE(value, "a formula uses an input that is left out");
    const Value::State& state = *value.state_;
    return state.formula ? *state.formula : Expr(state.tensor);
  }
  static const Tensor& Rounded(const Value& value) {
    ASSAY_REQUIRE(!value.state_->formula, "expected a tensor, got a formula; round it first");
    return value.state_->tensor;
  }
};

namespace {

// The definition that this thread is in.
class Scope {
 public:
  explicit Scope(const Call& call) : call_(call), outer_(std::exchange(current_, this)) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { current_ = outer_; }

  // The user's code may be in another language, which passes on only an Error.
  template <class Step>
  static auto Take(const Step& step) {
    ASSAY_REQUIRE(current_ != nullptr, "this works only inside an operator's definition");
    try {
      return step(current_->call_);
    } catch (const runtime::UnknownValue&) {
      current_->met_unknown_ = true;
      Fail("the elements are not known yet");
    }
  }

  template <class Body>
  auto Enclose(const Body& body) const {
    try {
      auto result = body();
      if (!met_unknown_) return result;
    } catch (const Error&) {
      if (!met_unknown_) throw;
    }
    throw runtime::UnknownValue();
  }

 private:
  static inline thread_local Scope* current_ = nullptr;
  const Call& call_;
  Scope* outer_;
  bool met_unknown_ = false;
};

Attributes AttributesOf(const Call& call, const Signature& signature) {
  Attributes all = signature.attributes;
  for (auto& [name, value] : all) {
    const std::string& key = name;
    if (!call.HasAttribute(key) && std::ranges::count(signature.required, key) == 0) continue;
    std::visit(
        [&]<class T>(T& held) {
          held = call.Get<std::conditional_t<std::is_same_v<T, double>, float, T>>(key);
        },
        value);
  }
  return all;
}

void Define(const std::string& name, Signature signature, Rounding rounding,
            std::function<Tensors(const Call&, const Attributes&)> body) {
  ASSAY_REQUIRE(signature.inputs >= 0, "expected no negative number of inputs, got {}",
                signature.inputs);
  for (const std::string& key : signature.required)
    ASSAY_REQUIRE(signature.attributes.contains(key), "{} is required, but is no attribute",
                  Quoted(key));
  // A default is a float32 value, as the model's own would be.
  for (auto& [key, value] : signature.attributes) {
    if (auto* number = std::get_if<double>(&value)) *number = static_cast<float>(*number);
  }
  std::string letters(signature.inputs, 't');
  for (int i = 0; i < signature.optional_inputs; ++i) letters += "t?";
  if (signature.optional_inputs < 0) letters += "t?*";
  // The schema only points to its texts, so the definition keeps them.
  const auto kept = std::make_shared<const std::pair<Signature, std::string>>(signature, letters);
  runtime::AttributeSpecs specs;
  for (const auto& [key, value] : kept->first.attributes)
    specs.push_back(runtime::spec::Of(runtime::KindOf(AttributeOf(value)), key));
  const runtime::Definition definition([kept, body = std::move(body)](const Call& call) {
    return body(call, AttributesOf(call, kept->first));
  });
  runtime::AddOperator({name,
                        1,
                        rounding,
                        {kept->second, ""},
                        definition,
                        runtime::kUsersOwn,
                        specs,
                        "Defined by the user."});
}

template <class Definition>
auto Symbolically(const Definition& definition, const Call& call, const Attributes& attributes) {
  Scope scope(call);
  return scope.Enclose([&] {
    return definition({call.inputs().begin(), call.inputs().end()}, attributes);
  });
}

Tensors TensorsOf(const std::vector<Value>& values) {
  Tensors tensors;
  for (const Value& value : values) tensors.push_back(Access::Rounded(value));
  return tensors;
}

}  // namespace

Value::Value() : Value(Tensor()) {}
Value::Value(const Tensor& constant) : state_(std::make_shared<const State>(State{constant, {}})) {}
Value::Value(double constant) : Value(Access::Wrap(constant)) {}
Value::operator bool() const { return state_->tensor || state_->formula; }
const Shape& Value::shape() const {
  const std::optional<Expr>& formula = state_->formula;
  return formula ? formula->shape() : state_->tensor.shape();
}
DataType Value::type() const { return Access::Rounded(*this).type(); }

Value Apply(const std::string& function, const std::vector<Value>& operands) {
  using namespace kernels;  // NOLINT(google-build-using-namespace)
  static const std::map<std::string, Expr (*)(const Expr&)> kOfOne = {{"neg", kernels::operator- },
                                                                       {"abs", Abs},
                                                                       {"sqrt", Sqrt},
                                                                       {"exp", Exp},
                                                                       {"expm1", Expm1},
                                                                       {"log", Log},
                                                                       {"log1p", Log1p},
                                                                       {"sigmoid", Sigmoid},
                                                                       {"tanh", Tanh},
                                                                       {"erf", Erf},
                                                                       {"erfc", Erfc},
                                                                       {"sin", Sin},
                                                                       {"cos", Cos},
                                                                       {"atan", Atan}};
  static const std::map<std::string, Expr (*)(const Expr&, const Expr&)> kOfTwo = {
      {"add", kernels::operator+ },
       {"sub", kernels::operator- },
        {"mul", kernels::operator* },
         {"div", kernels::operator/ }, {"pow", Pow}, {"max", Max}, {"min", Min}};
  const auto x = [&](size_t index) { return Access::Formula(operands[index]); };
  const size_t count = operands.size();
  if (count == 0 && function == "pi") return Access::Wrap(Pi());
  if (count == 1 && kOfOne.contains(function)) return Access::Wrap(kOfOne.at(function)(x(0)));
  if (count == 2 && kOfTwo.contains(function)) return Access::Wrap(kOfTwo.at(function)(x(0), x(1)));
  ASSAY_REQUIRE(count == 4 && function == "if_less", "formulas have no function {} of {} operands",
                Quoted(function), count);
  return Access::Wrap(IfLess(x(0), x(1), x(2), x(3)));
}

Value Reduce(const std::string& function, const Value& terms, const Shape& axes) {
  static const std::map<std::string, Expr (*)(const Expr&, const Shape&)> kReductions = {
      {"sum", kernels::Sum}, {"product", kernels::Product}, {"mean", kernels::Mean}};
  ASSAY_REQUIRE(kReductions.contains(function), "expected sum, product or mean, got {}",
                Quoted(function));
  const int rank = static_cast<int>(terms.shape().size());
  return Access::Wrap(
      kReductions.at(function)(Access::Formula(terms), runtime::NormalizedAxes(axes, rank)));
}

std::vector<Value> Run(const std::string& name, const std::vector<Value>& inputs,
                       const Attributes& attributes, int outputs) {
  const runtime::Node node = NodeOf(name, {attributes, outputs});
  ASSAY_REQUIRE(runtime::RequireOperator(name).rounding != Rounding::kInexact,
                "{} is a callback, so it cannot be a step of an exact operator", Quoted(name));
  const Tensors results = Scope::Take([&](const Call& call) {
    return call.RunAll(name, outputs, TensorsOf(inputs), node.attributes);
  });
  return {results.begin(), results.end()};
}

Value Round(const Value& formula, DataType type) {
  return Scope::Take(
      [&](const Call& call) { return call.Round(Access::Formula(formula), {type}); });
}

void DefineFormula(const std::string& name, const Signature& signature,
                   std::function<Value(const std::vector<Value>&, const Attributes&)> definition) {
  ASSAY_REQUIRE(signature.inputs > 0, "a formula needs an input, to give it a type");
  Define(name, signature, Rounding::kOnce,
         [definition = std::move(definition)](const Call& call, const Attributes& attributes) {
           return Tensors{call.Round(Access::Formula(Symbolically(definition, call, attributes)))};
         });
}

void DefineComposed(
    const std::string& name, const Signature& signature,
    std::function<std::vector<Value>(const std::vector<Value>&, const Attributes&)> definition) {
  Define(name, signature, Rounding::kComposed,
         [definition = std::move(definition)](const Call& call, const Attributes& attributes) {
           return TensorsOf(Symbolically(definition, call, attributes));
         });
}

void DefineCallback(
    const std::string& name, const Signature& signature,
    std::function<std::vector<Tensor>(const std::vector<Tensor>&, const Attributes&)> definition) {
  Define(name, signature, Rounding::kInexact,
         [definition = std::move(definition)](const Call& call, const Attributes& attributes) {
           if (call.environment().infers_shapes) throw runtime::UnknownValue();
           Tensors outputs = definition(call.inputs(), attributes);
           // The callback may write to the same buffer next time.
           for (Tensor& output : outputs) output = output ? output.Clone() : output;
           return outputs;
         });
}

}  // namespace assay::custom
