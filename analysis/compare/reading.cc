#include "analysis/compare/reading.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/metrics.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/types.h"
#include "formats/layout.h"
#include "formats/name_map.h"
#include "kernels/rounding/element.h"

namespace assay::analysis {
namespace {

using enum DataType;
using formats::StoredTensor;
using vendors::Quantization;

// In dB: a reading is clearly better than another if it has half the error.
constexpr double kClearLead = 6;

Shape Squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

std::pair<std::string, Quantization> ParseQuantization(const std::string& text) {
  const size_t equals = text.rfind('=');
  const std::vector<std::string> parts = Split(text.substr(equals + 1), ",");
  const double scale = ParseDouble(parts[0]).value_or(NAN);
  const double zero_point = parts.size() == 2 ? ParseDouble(parts[1]).value_or(NAN) : NAN;
  ASSAY_REQUIRE(std::isfinite(scale + zero_point),
                "expected --dequantize [NAME=]SCALE,ZERO_POINT, got {}", Quoted(text));
  return {equals == std::string::npos ? "" : text.substr(0, equals), {{scale}, {zero_point}}};
}

// Compares only the first million elements, which is enough to tell readings apart.
Comparison Trial(const StoredTensor& golden, const Reading& reading, const Tolerance& tolerance) {
  const auto start = [](const StoredTensor& stored) {
    return StoredPart(
        stored, 0,
        {stored.type->type, {std::min<int64_t>(ElementCount(stored.type->shape), 1 << 20)}});
  };
  return CompareStored(start(reading.Aligned(golden)), start(reading.vendor), tolerance);
}

// The first reading is the default. Another is taken only if its error is smaller than the signal,
// and clearly smaller than that of every other reading.
Reading Choose(const StoredTensor& golden, std::vector<Reading> readings,
               const Tolerance& tolerance) {
  if (readings.size() == 1) return readings[0];
  std::vector<Comparison> trials;
  std::vector<double> scores;
  for (const Reading& reading : readings) {
    const Comparison& trial = trials.emplace_back(Trial(golden, reading, tolerance));
    const bool is_garbage =
        std::isnan(trial.sqnr) || 2 * (trial.nan_mismatches + trial.inf_mismatches) > trial.count;
    scores.push_back(is_garbage ? -INFINITY : trial.sqnr);
  }
  const auto best = std::ranges::max_element(scores) - scores.begin();
  const bool leads = std::ranges::count_if(scores, [&](double score) {
                       return score + kClearLead >= scores[best];
                     }) == 1;
  if (leads && (best == 0 || scores[best] > 0)) return readings[best];
  for (size_t i = 0; i < readings.size(); ++i) {
    ASSAY_REQUIRE(trials[i].passed == trials[0].passed || scores[i] + kClearLead < scores[0],
                  "{} fits two readings, and passes in only one: ({}) or ({}); choose with "
                  "--layout or --dtype",
                  readings[0].vendor.origin, Join(readings[0].notes, ", "),
                  Join(readings[i].notes, ", "));
  }
  if (!trials[0].passed)
    readings[0].notes.emplace_back("no other layout or type is clearly closer");
  return readings[0];
}

}  // namespace

DataType ParseType(const std::string& name, std::string_view flag) {
  const std::optional<DataType> type = TypeNamed(Lowercase(name));
  ASSAY_REQUIRE(type.has_value(),
                "expected {} to be a type such as float32, float16 or uint8, got {}", flag,
                Quoted(name));
  return *type;
}

StoredTensor Reading::Aligned(const StoredTensor& golden) const {
  return channels_last ? formats::ToChannelsLast(golden) : golden;
}
Tensor Reading::Load() const {
  return channels_last ? formats::FromChannelsLast(vendor.Load()) : vendor.Load();
}

VendorReader::VendorReader(const VendorOptions& options) {
  if (!options.layout.empty()) channels_last_ = formats::IsChannelsLast(options.layout, "--layout");
  if (!options.dtype.empty()) type_ = ParseType(options.dtype, "--dtype");
  if (!options.name_map.empty()) name_map_ = formats::ReadNameMap(options.name_map);
  if (!options.encodings.empty()) encodings_ = vendors::ReadEncodings(options.encodings);
  for (const std::string& text : options.dequantize) {
    const auto [name, quantization] = ParseQuantization(text);
    encodings_[name] = quantization;
  }
}

Pairing VendorReader::Pair(const std::vector<std::string>& names,
                           const std::vector<std::string>& outputs, const formats::Sample& vendor,
                           size_t optional) const {
  Pairing pairing = PairTensors(names, outputs, vendor.tensors, name_map_);
  const std::vector<std::string>& left_over = pairing.left_over;
  for (const auto& [left, right] : name_map_) {
    const bool is_reversed = std::ranges::count(names, right) > std::ranges::count(names, left) ||
                             std::ranges::count(left_over, left) > 0;
    const auto& [own, theirs] = is_reversed ? std::tie(right, left) : std::tie(left, right);
    const auto partner = pairing.partners.find(own);
    if (left_over.empty() ||
        (partner != pairing.partners.end() && partner->second.how == "the name map"))
      continue;
    ASSAY_REQUIRE(std::ranges::count(names, own) == 0,
                  "the name map pairs {} with {}, but the vendor has no such tensor{}", Quoted(own),
                  Quoted(theirs), Suggestion(theirs, left_over));
    ASSAY_REQUIRE(std::ranges::count(left_over, theirs) == 0 ||
                      pairing.partners.size() + optional >= names.size(),
                  "the name map pairs {} with {}, but the golden has no such tensor{}",
                  Quoted(theirs), Quoted(own), Suggestion(own, names));
  }
  return pairing;
}

void VendorReader::NoteLayout(const Shape& golden, const StoredTensor& vendor) {
  const Shape last = Squeezed(formats::ChannelsLast(golden));
  if (!vendor.type || golden.size() < 4 || last == Squeezed(golden)) return;
  if (Squeezed(vendor.type->shape) == last) shown_last_ = true;
}

const Quantization* VendorReader::QuantizationOf(const std::string& own,
                                                 const std::string& theirs) const {
  for (const std::string& name : {own, theirs, vendors::NameInEncodings(own), std::string()}) {
    if (const auto found = encodings_.find(name); found != encodings_.end()) return &found->second;
  }
  return nullptr;
}

std::vector<DataType> VendorReader::TypesThatFit(const TensorType& golden,
                                                 const StoredTensor& vendor,
                                                 const Quantization* quantization) const {
  if (vendor.type) return {vendor.type->type};
  std::vector<DataType> types = {golden.type, kFloat32};
  if (quantization != nullptr && IsFloat(golden.type)) {
    types = std::ranges::min(quantization->zero_points) < 0
                ? std::vector{kInt8, kInt16, kFloat32}
                : std::vector{kUint8, kUint16, kInt8, kInt16, kFloat32};
  } else if (IsFloat(golden.type)) {
    types.insert(types.end(), {kFloat16, kBfloat16, kFloat64});
  } else {
    types.insert(types.end(), {kInt32, kInt64});
  }
  if (type_) types = {*type_};
  std::vector<DataType> fitting;
  for (const DataType type : types) {
    if (vendor.Fits({type, golden.shape}) && std::ranges::count(fitting, type) == 0)
      fitting.push_back(type);
  }
  return fitting;
}

std::vector<bool> VendorReader::LayoutsThatFit(const Shape& golden,
                                               const StoredTensor& vendor) const {
  const bool has_two = golden.size() >= 3 && golden[1] > 1 &&
                       ElementCount(golden, 2, static_cast<int>(golden.size())) > 1;
  const bool is_flat = !vendor.type || (vendor.type->shape == Shape{ElementCount(golden)});
  std::vector<bool> layouts;
  for (const bool last : {false, true}) {
    const bool is_allowed = has_two ? channels_last_.value_or(last) == last : !last;
    if (is_allowed && (is_flat || Squeezed(vendor.type->shape) ==
                                      Squeezed(last ? formats::ChannelsLast(golden) : golden)))
      layouts.push_back(last);
  }
  // Both layouts fit. A file with a shape is channels-first, unless other tensors have shown the
  // opposite. That evidence counts only at rank 4, since tools may leave other ranks as they are.
  if (layouts.size() == 1) return layouts;
  if (!layouts.empty() && !is_flat && !shown_last_.value_or(false)) return {false};
  if (!layouts.empty() && shown_last_ && (golden.size() == 4 || !*shown_last_))
    return {*shown_last_};
  return layouts;
}

Reading VendorReader::Read(const StoredTensor& golden, const Partner& partner,
                           const Tolerance& tolerance) {
  const TensorType& own = golden.type.value();
  const StoredTensor stored = partner.stored.Expecting(type_.value_or(own.type));
  const Quantization* quantization = QuantizationOf(golden.name, stored.name);
  const std::vector<DataType> types = TypesThatFit(own, stored, quantization);
  const std::vector<bool> layouts = LayoutsThatFit(own.shape, stored);
  if (types.empty()) {
    Fail("{}: {}{}", stored.origin,
         formats::ByteCountProblem({type_.value_or(own.type), own.shape}, stored.byte_count),
         stored.byte_count == static_cast<uint64_t>(ElementCount(own.shape))
             ? "; give --encodings or --dequantize"
             : "");
  }
  if (layouts.empty())
    return {.problem = fmt::format("expected the shape {}, got {}", ShapeText(own.shape),
                                   ShapeText(stored.type.value().shape))};

  std::vector<Reading> readings;
  for (const DataType type : types) {
    for (const bool last : layouts) {
      Reading reading{stored.As({type, last ? formats::ChannelsLast(own.shape) : own.shape}), last};
      if (!partner.how.empty()) reading.notes.push_back(fmt::format("paired by {}", partner.how));
      if (!stored.type)
        reading.notes.push_back(fmt::format("read as {} in the golden's shape", NameOf(type)));
      if (last || layouts.size() > 1)
        reading.notes.emplace_back(last ? "read as channels-last" : "read as channels-first");
      if (stored.print_atol + stored.print_rtol > 0)
        reading.notes.emplace_back("compared to the printed digits");
      if (IsFloat(own.type) && !IsFloat(type) && quantization != nullptr) {
        reading.vendor = Dequantized(reading.vendor, *quantization, last);
        reading.step = std::ranges::max(quantization->scales);
        reading.notes.emplace_back("dequantized");
      } else if (IsFloat(own.type) && !IsFloat(type)) {
        reading.notes.emplace_back("integers with no --encodings or --dequantize");
      }
      readings.push_back(std::move(reading));
    }
  }
  Reading chosen = Choose(golden, std::move(readings), tolerance);
  // Remember the layout for the next tensors, unless both fit equally well or equally badly.
  if (layouts.size() > 1 && own.shape.size() == 4 && !shown_last_) {
    Reading other = chosen;
    other.channels_last = !chosen.channels_last;
    const double sqnr = Trial(golden, chosen, tolerance).sqnr;
    if (sqnr > kClearLead && sqnr > Trial(golden, other, tolerance).sqnr + kClearLead)
      shown_last_ = chosen.channels_last;
  }
  return chosen;
}

}  // namespace assay::analysis
