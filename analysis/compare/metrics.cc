#include "analysis/compare/metrics.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "analysis/measure/moments.h"
#include "base/fail.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/types.h"
#include "kernels/context.h"
#include "kernels/difference/difference.h"
#include "kernels/rounding/rows.h"

namespace assay::analysis {
namespace {

using formats::StoredTensor;
using kernels::DifferenceRule;
using kernels::DifferenceSums;

constexpr int kBlock = 1024;
constexpr int64_t kChunk = int64_t{32} * kBlock;
constexpr double kDefaultRtol = 1e-3;
constexpr double kDefaultShareOfRms = 1e-4;

bool HasElementRule(const Tolerance& tolerance) {
  return tolerance.atol || tolerance.rtol || tolerance.ulp || tolerance.same_bits;
}

DifferenceRule RuleFor(DataType type, const StoredTensor& actual, const Tolerance& tolerance) {
  for (const std::optional<double>& limit : {tolerance.atol, tolerance.rtol, tolerance.ulp}) {
    ASSAY_REQUIRE(limit.value_or(0) >= 0, "expected a tolerance of 0 or more, got {}",
                  limit.value());
  }
  ASSAY_REQUIRE(std::abs(tolerance.cosine.value_or(0)) <= 1,
                "expected a cosine from -1 to 1, such as 0.99 for 99%, got {}",
                tolerance.cosine.value());
  ASSAY_REQUIRE(!std::isnan(tolerance.sqnr.value_or(0)), "expected an SQNR in dB, got nan");
  DifferenceRule rule{
      tolerance.atol.value_or(HasElementRule(tolerance) || IsDefault(tolerance) ? 0 : INFINITY),
      tolerance.rtol.value_or(0), tolerance.ulp.value_or(-1)};
  if (!IsFloat(type)) return rule;
  if (IsDefault(tolerance)) rule.rtol = kDefaultRtol;
  // A value may lie exactly half a printed unit away.
  constexpr double kMargin = 1 + 1e-6;
  rule.print_atol = actual.print_atol * kMargin;
  rule.print_rtol = actual.print_rtol * kMargin;
  rule.smallest_normal = std::ldexp(1.0, InfoOf(type).lowest_exponent);
  rule.ulps_per_binade = std::ldexp(1.0, InfoOf(type).precision - 1);
  return rule;
}

std::string Describe(const Tolerance& tolerance, DataType type) {
  if (tolerance.same_bits) return "the same bits";
  if (IsDefault(tolerance))
    return IsFloat(type) ? "the default: 1e-3 of the golden value plus 1e-4 of the tensor's RMS"
                         : "the default: equal integers";
  std::vector<std::string> parts;
  for (const auto& [name, limit] : {std::pair{"atol", tolerance.atol},
                                    {"rtol", tolerance.rtol},
                                    {"ulp", tolerance.ulp},
                                    {"cosine", tolerance.cosine},
                                    {"sqnr", tolerance.sqnr}}) {
    if (limit) parts.push_back(fmt::format("{} {}", name, *limit));
  }
  return Join(parts, ", ");
}

bool IsPrinted(const StoredTensor& stored) { return stored.print_atol + stored.print_rtol > 0; }

// For --exact. Numbers in a text file have no type, so only integers up to int64 can be the same
// bits.
std::string WhyBitsCannotMatch(const StoredTensor& golden, const StoredTensor& actual) {
  const DataType type = golden.type.value().type;
  if (type == actual.type.value().type) return "";
  if (!IsPrinted(golden) && !IsPrinted(actual))
    return fmt::format("expected {}, got {}", NameOf(type), NameOf(actual.type.value().type));
  const DataType known = IsPrinted(actual) ? type : actual.type.value().type;
  if (!IsFloat(known) && known != DataType::kUint64) return "";
  return fmt::format(
      "printed digits do not show the bits of {}; compare a raw dump, or use --ulp 0",
      NameOf(known));
}

// Makes one pass over two tensors, and keeps the sums and the worst elements.
class Tally {
 public:
  Tally(const StoredTensor& golden, const StoredTensor& actual, const DifferenceRule& rule,
        bool same_bits)
      : type_(golden.type.value().type),
        same_type_(type_ == actual.type.value().type),
        same_bits_(same_bits),
        rule_(rule) {
    ForEachBlock(golden, actual, [&](const BlockPair& block) { Add(block); });
  }

  const DifferenceSums& sums() const { return sums_; }
  double Rms() const {
    return std::sqrt(sums_.expected_squares / static_cast<double>(std::max<int64_t>(finite_, 1)));
  }

  // With `ignores_mismatches`, no finite element is a mismatch.
  Comparison Result(const Shape& shape, bool ignores_mismatches) const {
    Comparison result = counts_;
    result.count = ElementCount(shape);
    result.mismatches += ignores_mismatches ? 0 : static_cast<int64_t>(sums_.mismatches);
    result.identical =
        same_type_ ? !bytes_differ_ : result.mismatches == 0 && sums_.largest_error == 0;
    result.max_abs_error = sums_.largest_error;
    result.mean_abs_error = sums_.error / static_cast<double>(std::max<int64_t>(finite_, 1));
    result.max_rel_error = sums_.largest_relative_error;
    result.mean_rel_error = sums_.relative_error / std::max(sums_.nonzero, 1.0);
    result.max_ulps = std::ceil(sums_.largest_ulps);
    result.rms = Rms();
    result.sqnr = Sqnr(sums_.expected_squares, sums_.error_squares);
    // By the law of cosines, which keeps the digits of a cosine near 1.
    const double a = std::sqrt(sums_.expected_squares);
    const double b = std::sqrt(sums_.actual_squares);
    if (sums_.error_squares == 0) {
      result.cosine = 1;
    } else {
      result.cosine =
          a * b == 0 ? 0
                     : std::min(1.0, 1 - (sums_.error_squares - (a - b) * (a - b)) / (2 * a * b));
    }
    // The sums leave out what is not finite, and must not pass for a perfect match.
    const bool is_all_special = finite_ == 0 && result.count > 0;
    const bool specials_differ = result.nan_mismatches + result.inf_mismatches > 0;
    if (is_all_special || specials_differ) result.cosine = NAN;
    if (is_all_special && specials_differ) result.sqnr = -INFINITY;
    // A NaN or infinity on one side is the worst. With --exact, a difference in value goes first.
    Element worst = mismatch_ && !ignores_mismatches ? *mismatch_ : largest_;
    if (special_ && (!same_bits_ || !mismatch_)) worst = *special_;
    if (result.count > 0) result.worst_index = Unravel(worst.index, shape);
    result.worst_golden = worst.golden;
    result.worst_actual = worst.actual;
    return result;
  }

 private:
  struct Element {
    int64_t index = 0;
    double golden = 0;
    double actual = 0;
  };

  static Element At(const BlockPair& block, int64_t i) {
    return {block.first + i, block.golden[i], block.actual[i]};
  }

  void Add(const BlockPair& block) {
    const auto measure = [&] {
      return kernels::RoutinesFor<kernels::DifferenceRoutines>(isa_).measure(
          rule_, block.golden, block.actual, block.count, scores_);
    };
    if (block.first == 0) largest_ = At(block, 0);
    const bool differ = same_type_ && std::memcmp(block.golden_bytes, block.actual_bytes,
                                                  block.count * SizeOf(type_)) != 0;
    bytes_differ_ |= differ;
    DifferenceSums own = measure();
    if (!std::isfinite(own.error + own.expected_squares) ||
        (differ && (same_bits_ || InfoOf(type_).precision > 53))) {
      SetAsideSpecialValues(block);
      own = measure();
    }
    finite_ += block.count;
    const auto find = [&](double score) {
      return At(block, std::find(scores_, scores_ + block.count, score) - scores_);
    };
    if (own.largest_mismatch > sums_.largest_mismatch) mismatch_ = find(own.largest_mismatch);
    if (own.largest_error > sums_.largest_error)
      largest_ = own.largest_mismatch == own.largest_error ? find(own.largest_error)
                                                           : find(-own.largest_error);
    for (const auto sum :
         {&DifferenceSums::error, &DifferenceSums::relative_error, &DifferenceSums::nonzero,
          &DifferenceSums::error_squares, &DifferenceSums::expected_squares,
          &DifferenceSums::actual_squares, &DifferenceSums::mismatches}) {
      sums_.*sum += own.*sum;
    }
    for (const auto peak : {&DifferenceSums::largest_error, &DifferenceSums::largest_mismatch,
                            &DifferenceSums::largest_relative_error, &DifferenceSums::largest_ulps,
                            &DifferenceSums::largest_excess}) {
      sums_.*peak = std::max(sums_.*peak, own.*peak);
    }
  }

  // Counts the mismatches that arithmetic in float64 cannot find, and zeroes the values that are
  // not finite. Those are a NaN or infinity on one side, and values with different bits that are
  // equal as float64, such as large 64-bit integers.
  void SetAsideSpecialValues(const BlockPair& block) {
    const size_t size = SizeOf(type_);
    for (int i = 0; i < block.count; ++i) {
      const double want = block.golden[i];
      const double got = block.actual[i];
      const bool is_finite = std::isfinite(want) && std::isfinite(got);
      const bool equal = want == got || (std::isnan(want) && std::isnan(got));
      const bool bits_differ =
          same_type_ && (same_bits_ || !IsFloat(type_)) &&
          std::memcmp(block.golden_bytes + i * size, block.actual_bytes + i * size, size) != 0;
      if (equal ? bits_differ : !is_finite) {
        ++counts_.mismatches;
        const bool has_nan = std::isnan(want) || std::isnan(got);
        if (!equal && has_nan) ++counts_.nan_mismatches;
        if (!equal && !has_nan) ++counts_.inf_mismatches;
        if (!special_) special_ = At(block, i);
      }
      if (is_finite) continue;
      block.golden[i] = block.actual[i] = 0;
      --finite_;
    }
  }

  DataType type_;
  bool same_type_;
  bool same_bits_;
  DifferenceRule rule_;
  kernels::Isa isa_ = kernels::UsableIsas().front();
  DifferenceSums sums_;
  Comparison counts_;
  int64_t finite_ = 0;
  bool bytes_differ_ = false;
  std::optional<Element> special_;
  std::optional<Element> mismatch_;
  Element largest_;
  double scores_[kBlock] = {};
};

// Reads a tensor in chunks, and widens it in blocks.
class BlockReader {
 public:
  explicit BlockReader(const StoredTensor& stored)
      : type_(stored.type.value().type),
        read_(stored.open()),
        total_(ElementCount(stored.type.value().shape)),
        chunk_(std::min(kChunk, total_) * 8) {}

  const std::byte* Next(int64_t first, int count) {
    const size_t size = SizeOf(type_);
    if (first % kChunk == 0)
      read_(first * size, std::min(kChunk, total_ - first) * size, chunk_.data());
    const std::byte* bytes = &chunk_[static_cast<int64_t>(first % kChunk * size)];
    kernels::RoutinesFor<kernels::RowRoutines>(kernels::UsableIsas().front())
        .widen(type_, bytes, 1, count, values);
    std::fill(values + count, values + RoundUp(count, kernels::kMaxLanes), 0.0);
    return bytes;
  }

  double values[kBlock] = {};

 private:
  DataType type_;
  formats::ByteReader read_;
  int64_t total_;
  Scratch<std::byte> chunk_;
};

}  // namespace

bool IsDefault(const Tolerance& tolerance) {
  return !HasElementRule(tolerance) && !tolerance.cosine && !tolerance.sqnr;
}

void ForEachBlock(const StoredTensor& golden, const StoredTensor& actual,
                  const std::function<void(const BlockPair&)>& visit) {
  BlockReader a(golden);
  BlockReader b(actual);
  const int64_t total = ElementCount(golden.type.value().shape);
  for (int64_t first = 0; first < total; first += kBlock) {
    const auto count = static_cast<int>(std::min<int64_t>(kBlock, total - first));
    visit({first, count, a.values, b.values, a.Next(first, count), b.Next(first, count)});
  }
}

Comparison CompareStored(const StoredTensor& golden, const StoredTensor& actual,
                         const Tolerance& tolerance) {
  const kernels::DefaultFloatingPoint modes;
  const auto& [type, shape] = golden.type.value();
  DifferenceRule rule = RuleFor(type, actual, tolerance);
  const Tally tally(golden, actual, rule, tolerance.same_bits);
  // The default tolerance depends on the golden's RMS, which is known only after a pass. If no
  // error exceeds it, that pass is enough. Otherwise a second one counts the mismatches.
  const bool needs_rms = IsDefault(tolerance) && IsFloat(type);
  if (needs_rms) rule.atol = kDefaultShareOfRms * tally.Rms();
  Comparison result = needs_rms && tally.sums().largest_excess > rule.atol
                          ? Tally(golden, actual, rule, false).Result(shape, false)
                          : tally.Result(shape, needs_rms);
  result.tolerance = Describe(tolerance, type);
  if (tolerance.same_bits) result.problem = WhyBitsCannotMatch(golden, actual);
  const bool has_no_error = result.sqnr == INFINITY;  // Equal NaNs have no cosine.
  result.passed = result.problem.empty() && result.mismatches == 0 &&
                  (has_no_error || result.cosine >= tolerance.cosine.value_or(-INFINITY)) &&
                  result.sqnr >= tolerance.sqnr.value_or(-INFINITY);
  return result;
}

std::string NumberText(double value) {
  const auto narrow = static_cast<float>(value);
  return narrow == value ? fmt::format("{}", narrow) : fmt::format("{}", value);
}

}  // namespace assay::analysis

namespace assay {

std::string Comparison::Summary() const {
  if (!problem.empty()) return problem;
  if (identical) return fmt::format("all {} elements are identical", count);
  const std::string subject = !passed && mismatches == 0
                                  ? "the tensor as a whole is"
                                  : fmt::format("{} of {} elements are", mismatches, count);
  return fmt::format(
      "{} outside the tolerance ({}); the worst is at {}: expected {}, got {}; "
      "largest error {:.3g} ({:.0f} ULPs), cosine {:.7f}, SQNR {:.1f} dB",
      subject, tolerance, ListText(worst_index), analysis::NumberText(worst_golden),
      analysis::NumberText(worst_actual), max_abs_error, max_ulps, cosine, sqnr);
}

Comparison Compare(const Tensor& golden, const Tensor& actual, const Tolerance& tolerance) {
  ASSAY_REQUIRE(golden && actual, "cannot compare an absent tensor");
  ASSAY_REQUIRE(golden.is_array() && actual.is_array(),
                "cannot compare {} with {}; compare their tensors one by one", ValueText(golden),
                ValueText(actual));
  if (golden.shape() != actual.shape()) {
    return {.problem = fmt::format("expected the shape {}, got {}", ShapeText(golden.shape()),
                                   ShapeText(actual.shape()))};
  }
  return analysis::CompareStored(formats::StoredInMemory("", "", golden),
                                 formats::StoredInMemory("", "", actual), tolerance);
}

}  // namespace assay
