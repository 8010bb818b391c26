#include "runtime/passes/rewrites/ban.h"

#include "base/text.h"
#include "runtime/ops/family.h"
#include "runtime/passes/rewrites/facts.h"
#include "runtime/passes/rewrites/limits.h"

namespace assay::runtime::rewrites {
namespace {

constexpr std::string_view kOperandWords = "absent computed constant given";

const Operator& OperatorNamed(const std::string& name) {
  if (const Operator* op = FindOperator(name)) return *op;
  for (const bool with_domain : {true, false}) {
    for (const Operator* op : AllOperators()) {
      const std::string own = with_domain ? op->name : NodeOfType(op->name).op_type;
      if (Lowercase(own) == Lowercase(name)) return *op;
    }
  }
  return RequireOperator(name);
}

// Upsample is a Resize, and the plugins that sample are GridSamples.
bool IsOfType(const Node& node, const std::string& op_type) {
  return op_type == node.op_type || op_type == node.QualifiedType() ||
         (op_type == "Resize" && Is(node, kResizes)) ||
         (op_type == "GridSample" && Is(node, kSamples));
}

// From 3, 3,3, 3x3 or [3, 3]. Empty unless all are numbers.
std::vector<double> NumbersIn(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& item : Split(text, ",x[] ")) {
    if (item.empty()) continue;
    const std::optional<double> number = ParseDouble(item);
    if (!number || std::isnan(*number)) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::string TypeCalled(const std::string& text) {
  const std::string word = Lowercase(text);
  const std::optional<DataType> type =
      TypeNamed(Renamed(word, {{"float", "float32"}, {"double", "float64"}}));
  ASSAY_REQUIRE(type.has_value(), "there is no type {}", Quoted(text));
  return std::string(NameOf(*type));
}

// Returns `text`, or fails if it is not the number or list that the condition needs.
std::string CheckedNumbers(const Condition& condition, const std::string& text, bool is_whole,
                           bool is_list) {
  const bool compares = !IsAmong(condition.relation, "= !=");
  if (IsAmong(text, "even odd") && is_whole && !compares) return text;
  const std::vector<double> numbers = NumbersIn(text);
  const auto fits = [&](double number) { return !is_whole || number == std::floor(number); };
  ASSAY_REQUIRE(!numbers.empty() && std::ranges::all_of(numbers, fits) &&
                    (numbers.size() == 1 || (is_list && !compares)),
                "expected {} for {}, got {}", is_whole ? "a whole number" : "a number",
                condition.fact, Quoted(text));
  return text;
}

// Fails unless some node of the operator could have this value. Returns it as FactOf spells it.
std::string CheckedValue(const Operator& op, const Condition& condition, const std::string& text) {
  const std::string& fact = condition.fact;
  const std::string op_type = NodeOfType(op.name).op_type;
  const auto word = [&](std::string spelling) {
    ASSAY_REQUIRE(IsAmong(condition.relation, "= !="),
                  "{} is no number, so it takes = or !=", Quoted(text));
    return spelling;
  };
  if (fact == "type") return word(TypeCalled(text));
  if (const std::optional<size_t> operand = OperandNamed(op_type, fact)) {
    const auto most =
        std::ranges::count_if(op.inputs.letters, [](char c) { return std::isalpha(c) != 0; });
    ASSAY_REQUIRE(op.inputs.letters.ends_with('*') || static_cast<int64_t>(*operand) < most,
                  "{} has no {}; its {} operands count from input0", op.name, fact, most);
    if (IsAmong(Lowercase(text), kOperandWords)) return word(Lowercase(text));
    ASSAY_REQUIRE(!NumbersIn(text).empty() || IsAmong(text, "even odd"),
                  "{} is given, absent, constant, computed or a number, got {}", fact,
                  Quoted(text));
    return CheckedNumbers(condition, text, IsAmong(text, "even odd"), /*is_list=*/true);
  }
  if (fact == "in_gelu" && op.name == "Erf")
    return CheckedNumbers(condition, text, /*is_whole=*/true, /*is_list=*/false);
  if (IsAmong(fact, "rank shape") || (fact == "resized_axes" && (op.traits & kResizes) != 0))
    return CheckedNumbers(condition, text, /*is_whole=*/true, fact != "rank");
  if (op.Find(fact) == nullptr) {
    std::vector<std::string> names = OperandsOf(op_type);
    for (const AttributeSpec& spec : op.attributes) names.emplace_back(spec.name);
    names.insert(names.end(), {"rank", "type", "shape"});
    Fail("a condition on {} cannot name {}; it can name {}", op.name, Quoted(fact),
         Join(names, ", "));
  }
  const AttributeSpec& spec = *op.Find(fact);
  if (spec.is_type && !ParseInteger(text))
    return word(std::to_string(static_cast<int>(TypeNamed(TypeCalled(text)).value())));
  if (spec.kind == Kind::kString || spec.kind == Kind::kStrings) {
    spec.Check(ParseAttribute(spec.kind, text));
    return word(LatestSpelling(text));
  }
  ASSAY_REQUIRE(spec.kind < Kind::kTensor, "{} is {}, which no condition can name", fact,
                NameOf(spec.kind));
  ASSAY_REQUIRE(spec.words.empty() || condition.relation != "=" || IsAmong(text, spec.words),
                "{} is one of {}, got {}", fact, Join(Split(spec.words, " "), ", "), Quoted(text));
  return CheckedNumbers(condition, text, spec.kind == Kind::kInt || spec.kind == Kind::kInts,
                        spec.kind == Kind::kInts || spec.kind == Kind::kFloats);
}

Condition ParseCondition(const Operator& op, const std::string& text) {
  const size_t first = text.find_first_of("=!<>");
  const size_t last = text.find_first_not_of("=!<>", first);
  ASSAY_REQUIRE(
      last != std::string::npos && IsAmong(text.substr(first, last - first), "= == != < <= > >="),
      "expected a condition such as {}:rank=5, got {}", op.name, Quoted(text));
  Condition condition{std::string(Trimmed(text.substr(0, first))),
                      text.substr(first, last - first)};
  if (condition.relation == "==") condition.relation = "=";
  for (const std::string& value : Split(text.substr(last), "|"))
    condition.values.push_back(CheckedValue(op, condition, std::string(Trimmed(value))));
  return condition;
}

// Attributes are float32, so a user's 0.1 means the float32 that is nearest to it.
bool AreEqual(double a, double b) {
  return a == b || (b != std::floor(b) && static_cast<float>(a) == static_cast<float>(b));
}

bool Compares(double own, const std::string& relation, const std::string& value, int rank) {
  if (IsAmong(value, "even odd")) return (std::fmod(own, 2) == 0) == (value == "even");
  const std::vector<double> numbers = NumbersIn(value);
  if (numbers.size() != 1) return false;
  const double other = numbers[0] < 0 ? numbers[0] + rank : numbers[0];
  if (AreEqual(own, other)) return relation.ends_with('=');
  return relation.starts_with(own < other ? '<' : '>');
}

bool IsNumeric(const std::string& value) {
  return !NumbersIn(value).empty() || IsAmong(value, "even odd");
}

Match MatchWords(const Fact& fact, const Condition& condition) {
  if (fact.words.empty()) return fact.is_open ? Match::kMaybe : Match::kNo;
  const bool is_among =
      std::ranges::find_first_of(fact.words, condition.values) != fact.words.end();
  return is_among != (condition.relation == "!=") ? Match::kYes : Match::kNo;
}

// Where the fact is a list, a single number matches if any item does, as in kernel_shape>8. A list
// of numbers must match the whole.
Match MatchCondition(const Site& site, const Condition& condition) {
  const Fact fact = FactOf(site, condition.fact);
  const bool is_negated = condition.relation == "!=";
  const auto any_value = [&](const auto& holds) {
    return std::ranges::any_of(condition.values, holds);
  };
  if (!any_value(IsNumeric) || (fact.numbers.empty() && !fact.is_open))
    return MatchWords(fact, condition);
  if (fact.is_open) return Match::kMaybe;
  // An axis may be named from either end, so without the rank it may be any.
  int rank = 0;
  if (IsAmong(condition.fact, "axis axes resized_axes")) {
    const Known* ranked = TensorThatAxesCount(site);
    if (ranked == nullptr || !ranked->fixed_axes) return Match::kMaybe;
    rank = ranked->example.rank();
  }
  const bool is_whole_list = any_value([&](const std::string& value) {
    std::vector<double> list = NumbersIn(value);
    for (double& item : list) item += item < 0 ? rank : 0;
    return std::ranges::equal(fact.numbers, list, AreEqual) ||
           std::ranges::count(fact.words, value) > 0;
  });
  if (is_whole_list && IsAmong(condition.relation, "= !="))
    return is_negated ? Match::kNo : Match::kYes;
  const auto holds = [&](double own) {
    return is_negated != any_value([&](const std::string& value) {
             return Compares(own, is_negated ? "=" : condition.relation, value, rank);
           });
  };
  return std::ranges::any_of(fact.numbers, holds) ? Match::kYes : Match::kNo;
}

std::vector<std::string> Texts(const std::vector<Condition>& conditions) {
  std::vector<std::string> texts;
  for (const auto& [fact, relation, values] : conditions)
    texts.push_back(fact + relation + Join(values, "|"));
  return texts;
}

}  // namespace

std::string Ban::Text() const {
  return Printable(when.empty() ? op_type : op_type + " with " + Join(Texts(when), ", "));
}

std::string Ban::Flag() const {
  return when.empty() ? op_type : op_type + ':' + Join(Texts(when), ":");
}

Match Ban::Matches(const Site& site) const {
  Match match = IsOfType(site.node, op_type) ? Match::kYes : Match::kNo;
  for (const Condition& condition : when) {
    if (match != Match::kNo) match = std::min(match, MatchCondition(site, condition));
  }
  return match;
}

Ban ParseBan(const std::string& text, const std::string& origin) {
  const std::vector<std::string> parts = Split(text, ":");
  const std::string name(Trimmed(parts[0]));
  const Operator& op = OperatorNamed(name);
  const bool has_domain = name.find('.') != std::string::npos;
  Ban ban{.op_type = has_domain ? op.name : NodeOfType(op.name).op_type, .origin = origin};
  for (const std::string& condition : std::span(parts).subspan(1))
    ban.when.push_back(ParseCondition(op, condition));
  return ban;
}

Ban ExactBan(const Site& site) {
  Ban ban{.op_type = site.node.QualifiedType()};
  std::vector<std::string> names = {"shapes", "type"};
  if (Is(site.node, kResizes)) names.emplace_back("sizes");
  for (const AttributeSpec& spec : SchemaOf(site.node)->attributes) {
    if (spec.kind < Kind::kTensor && spec.origin <= Origin::kBorrowed && spec.until > kOldestOpset)
      names.emplace_back(spec.name);
  }
  for (const std::string& name : names) {
    const Fact fact = FactOf(site, name);
    std::vector<std::string> numbers;
    for (const double number : fact.numbers) numbers.push_back(fmt::format("{}", number));
    // For `sizes`, it only matters whether they are given. The ban's `shapes` has their values.
    if (name == "sizes" || (numbers.empty() && !fact.words.empty())) {
      ban.when.push_back({name, "=", {fact.words.back()}});
    } else if (!numbers.empty() && !fact.is_open) {
      ban.when.push_back({name, "=", {Join(numbers, ",")}});
    }
  }
  return ban;
}

}  // namespace assay::runtime::rewrites
