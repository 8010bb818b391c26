#include "kernels/simd/isa.h"

#include "base/fail.h"
#include "base/text.h"

namespace assay::kernels {

std::string_view IsaName(Isa isa) {
  constexpr std::string_view kNames[] = {"portable", "neon", "avx2", "avx512"};
  return kNames[static_cast<int>(isa)];
}

const std::vector<Isa>& UsableIsas() {
  static const std::vector<Isa> kUsable = [] {
    std::vector<Isa> usable;
#if defined(__x86_64__)
    // Every CPU with AVX2 has F16C, which not every compiler can ask for.
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      usable.push_back(Isa::kAvx512);
    }
    if (avx2) usable.push_back(Isa::kAvx2);
#elif defined(__aarch64__)
    usable.push_back(Isa::kNeon);
#endif
    usable.push_back(Isa::kPortable);
    return usable;
  }();
  return kUsable;
}

Isa IsaNamed(std::string_view name) {
  if (name.empty()) return UsableIsas().front();
  std::vector<std::string> names;
  for (const Isa isa : UsableIsas()) {
    if (IsaName(isa) == Lowercase(name)) return isa;
    names.emplace_back(IsaName(isa));
  }
  Fail("this CPU has no instruction set {}; --isa takes {} here", Quoted(name), QuotedList(names));
}

}  // namespace assay::kernels
