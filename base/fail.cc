#include "base/fail.h"

#include <fmt/format.h>

namespace assay {

void ThrowError(fmt::string_view format, fmt::format_args args) {
  throw Error(fmt::vformat(format, args));
}

}  // namespace assay
