#pragma once

// The JSON files of Polygraphy 0.30 and later: --save-inputs and --save-outputs.

#include "formats/stored_tensor.h"

namespace assay::formats {

bool IsPolygraphy(std::string_view json_text);

// A sample per iteration. `runner` is the start of a runner's name, needed if there are several.
std::vector<Sample> ParsePolygraphy(std::string_view json_text, const std::string& origin,
                                    const std::string& runner);

std::string PolygraphyInputs(const std::vector<Sample>& samples);
std::string PolygraphyOutputs(const std::vector<Sample>& samples);

}  // namespace assay::formats
