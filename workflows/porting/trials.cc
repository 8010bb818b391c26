#include "workflows/porting/trials.h"

#include <algorithm>

#include "formats/sha256.h"
#include "runtime/ir/export.h"

namespace assay::workflows {
namespace {

// JSON has no infinity, and this is beyond any finite SQNR.
constexpr double kInfiniteDecibels = 1e4;

double Bounded(double decibels) {
  return std::isnan(decibels) ? -kInfiniteDecibels
                              : std::clamp(decibels, -kInfiniteDecibels, kInfiniteDecibels);
}

// With those of operands whose channels the SDK has evened out itself, which only its recipes tell.
analysis::Encodings EncodingsOf(const vendors::Outcome& outcome) {
  analysis::Encodings encodings = outcome.ranges;
  for (const auto& [result, recipe] : outcome.recipes) {
    for (const auto& [name, levels] : recipe.inputs) {
      if (encodings.contains(name) || levels.step.size() != 1 || !levels.lowest ||
          !levels.highest || levels.lowest.size() != 1 || levels.highest.size() != 1)
        continue;
      for (const float step : levels.step[0].values<float>())
        encodings[name].push_back(
            {step * levels.lowest.values<float>()[0], step * levels.highest.values<float>()[0]});
    }
  }
  return encodings;
}

}  // namespace

std::set<std::string> IgnoredBy(const Conversion& conversion, const Recipe& recipe) {
  std::set<std::string> ignored;
  for (const auto& [part, outcome] : conversion.outcomes) {
    if (!outcome.wide) continue;
    const vendors::Plan own = recipe.plan.Within(recipe.parts[part].model.graph);
    for (const std::string& name : own.keep()) {
      if (std::ranges::count(*outcome.wide, name) == 0) ignored.insert(name);
    }
  }
  return ignored;
}

Trials::Trials(vendors::Backend& backend, const Recipe& recipe, const DividedSamples& samples,
               const Aim& aim, Journal& journal, const runtime::ExecutorOptions& options,
               const Monitor& monitor)
    : backend_(backend),
      converter_(backend, recipe, samples, options, monitor),
      aim_(aim),
      journal_(journal),
      monitor_(monitor) {}

std::string Trials::KeyOf(const Recipe& recipe) const {
  formats::Sha256 hash;
  for (const Part& part : recipe.parts) {
    const runtime::ExportedModel exported = Export(part.model, "weights");
    hash.Add(exported.bytes);
    for (const Tensor& tensor : exported.external) hash.Add(formats::BytesOf(tensor));
  }
  hash.Add(formats::JsonText({converter_.hash(), recipe.settings, recipe.plan.ToJson()}));
  return hash.Finish();
}

Tried Trials::Try(const Recipe& recipe, const std::string& what) {
  const Json entry = journal_.Remembered(KeyOf(recipe), [&] {
    ShowProgress(monitor_, 0, 0, fmt::format("try {} on {}: {}", ++count_, backend_.name(), what));
    const Conversion conversion = converter_.Run(recipe, /*keeps_files=*/false);
    const analysis::Standing standing =
        conversion.outputs ? aim_.Read(conversion.outputs) : analysis::Standing();
    Json made = {{"margin", Bounded(standing.margin)},
                 {"sqnr", Bounded(standing.sqnr)},
                 {"reserve", standing.reserve},
                 {"failure", conversion.failure},
                 {"ignored", IgnoredBy(conversion, recipe)},
                 {"ranges", Json::array()}};
    for (const auto& [part, outcome] : conversion.outcomes) {
      made["is_unchecked"] = outcome.kind == vendors::Outcome::Kind::kConverted;
      for (const auto& [name, ranges] : EncodingsOf(outcome)) {
        for (const runtime::Range& range : ranges)
          made["ranges"].push_back({name, range.low, range.high});
      }
    }
    return made;
  });
  return formats::InterpretJson("the folder .assay-progress", "what assay wrote; remove it", [&] {
    Tried tried{.standing = {entry.at("margin"), entry.at("sqnr"), entry.at("reserve")},
                .failure = entry.at("failure"),
                .is_unchecked = entry.at("is_unchecked"),
                .ignored = entry.at("ignored")};
    for (const Json& range : entry.at("ranges"))
      tried.encodings[range.at(0)].push_back({range.at(1), range.at(2)});
    return tried;
  });
}

Conversion Trials::Convert(const Recipe& recipe) const {
  Conversion conversion = converter_.Run(recipe, /*keeps_files=*/false);
  ASSAY_REQUIRE(conversion.failure.empty(), "{}", conversion.failure);
  return conversion;
}

}  // namespace assay::workflows
