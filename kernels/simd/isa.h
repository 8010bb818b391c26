#pragma once

#include <string_view>
#include <vector>

namespace assay::kernels {

enum class Isa { kPortable, kNeon, kAvx2, kAvx512 };

std::string_view IsaName(Isa isa);

// The instruction sets that this build holds and this CPU runs, the fastest first.
const std::vector<Isa>& UsableIsas();

// Fails unless the name is that of a usable instruction set. An empty name picks the fastest.
Isa IsaNamed(std::string_view name);

// A family of kernels reaches its vector code through a struct of function pointers. The family's
// *.simd.cc file, compiled once per instruction set, instantiates `Routines::For`.
template <class Routines>
const Routines& RoutinesFor([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512) return Routines::template For<Isa::kAvx512>();
  if (isa == Isa::kAvx2) return Routines::template For<Isa::kAvx2>();
#elif defined(__aarch64__)
  if (isa == Isa::kNeon) return Routines::template For<Isa::kNeon>();
#endif
  return Routines::template For<Isa::kPortable>();
}

// The widest vector, in float64 lanes.
constexpr int kMaxLanes = 8;

}  // namespace assay::kernels
