#pragma once

// The folder that `port` writes. docs/port.md describes it.

#include "workflows/port.h"
#include "workflows/porting/recipe.h"

namespace assay::workflows {

class Delivery {
 public:
  // Fails at once if the folder has a file in the way that no port wrote.
  Delivery(const fs::path& path, formats::Outputs& outputs);

  // The parts, the SDK's files and the plan. It tells the report their names.
  void AddConversion(const Recipe& recipe, const Conversion& conversion, bool is_quantized,
                     PortReport& report);
  // The first samples' inputs and goldens, and what the SDK gave for them.
  void AddGoldens(const commands::Port& request, const Samples& samples, const Scorer& scorer,
                  const Conversion& conversion, const Monitor& monitor);
  // Adds the report, after which the outputs can be committed. A port that has no file of the SDK
  // leaves an earlier one as it is.
  void Prepare(const PortReport& report);

 private:
  void Write(const std::string& name, const std::vector<std::string_view>& parts);

  formats::Outputs& outputs_;
  formats::FolderWriter& folder_;
  Json hashes_ = Json::object();
};

}  // namespace assay::workflows
