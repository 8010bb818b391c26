#include "formats/polygraphy.h"

#include "formats/json.h"
#include "formats/npy.h"
#include "formats/sha256.h"
#include "formats/text_file.h"

namespace assay::formats {
namespace {

constexpr const char* kClass = "polygraphy_class";

Sample SampleFrom(const Json& arrays, const std::string& origin, size_t iteration) {
  Sample sample{fmt::format("iteration {}", iteration)};
  for (const auto& [name, value] : arrays.items()) {
    const Json& leaf = value.contains("values") ? value.at("values") : value;
    ASSAY_REQUIRE(!leaf.contains("tensor"),
                  "{} is a PyTorch tensor; have Polygraphy save NumPy arrays", Quoted(name));
    sample.tensors.push_back(OpenNpy(
        StoredBytes(name, origin, DecodeBase64(leaf.at("array").get_ref<const std::string&>()))));
  }
  return sample;
}

const Json& IterationsOf(const Json& runners, const std::string& wanted) {
  std::vector<std::string> names;
  std::vector<const Json*> matches;
  for (const Json& runner : runners) {
    names.push_back(runner.at(0));
    if (names.back().starts_with(wanted)) matches.push_back(&runner.at(1));
  }
  ASSAY_REQUIRE(matches.size() == 1, "it holds the runners {}; pick one with --runner NAME",
                QuotedList(names));
  return *matches[0];
}

Json ArrayOf(const StoredTensor& stored) {
  const Tensor tensor = stored.Load();
  return {{"array", EncodeBase64(NpyHeader(TypeOf(tensor)).append(BytesOf(tensor)))},
          {kClass, "ndarray"}};
}

}  // namespace

bool IsPolygraphy(std::string_view json_text) {
  return json_text.find("polygraphy_") != std::string_view::npos;
}

std::vector<Sample> ParsePolygraphy(std::string_view json_text, const std::string& origin,
                                    const std::string& runner) {
  return InterpretJson(origin, "Polygraphy's inputs or outputs", [&] {
    ASSAY_REQUIRE(json_text.find("__polygraphy_encoded") == std::string_view::npos,
                  "it is from a Polygraphy older than 0.30; save it with a newer one");
    const Json json = ParseJson(json_text);
    std::vector<Sample> samples;
    for (const Json& iteration : json.is_array() ? json : IterationsOf(json.at("lst"), runner)) {
      samples.push_back(SampleFrom(json.is_array() ? iteration : iteration.at("outputs"), origin,
                                   samples.size()));
    }
    return samples;
  });
}

std::string PolygraphyInputs(const std::vector<Sample>& samples) {
  Json iterations = Json::array();
  for (const Sample& sample : samples) {
    Json& arrays = iterations.emplace_back(Json::object());
    for (const StoredTensor& stored : sample.tensors) arrays[stored.name] = ArrayOf(stored);
  }
  return JsonText(iterations);
}

std::string PolygraphyOutputs(const std::vector<Sample>& samples) {
  Json iterations = Json::array();
  for (const Sample& sample : samples) {
    Json arrays = Json::object();
    // Old and new versions both know this class.
    for (const StoredTensor& stored : sample.tensors)
      arrays[stored.name] = {{"values", ArrayOf(stored)}, {kClass, "LazyNumpyArray"}};
    iterations.push_back({{"outputs", arrays},
                          {"runtime", 0.0},
                          {"runner_name", "assay"},
                          {kClass, "IterationResult"}});
  }
  return JsonText(
      {{"lst", Json::array({Json::array({"assay", iterations})})}, {kClass, "RunResults"}});
}

}  // namespace assay::formats
