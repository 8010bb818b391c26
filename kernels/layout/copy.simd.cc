// Mostly plain loops, which the compiler vectorises for each instruction set.

#include "kernels/layout/copy_routines.h"
#include "kernels/simd/keys.h"
#include "kernels/simd/transpose.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// Through this, copying floats as integers breaks no aliasing rule.
template <class Word>
struct [[gnu::may_alias]] Element {
  Word bits;
};

// Calls `body` with a function that copies `bytes` bytes. Short copies are two pieces of a constant
// size, which may overlap, since a call of memcpy takes longer than they do.
template <int kPiece = 128, class Body>
[[gnu::always_inline]] inline void WithCopier(int64_t bytes, const Body& body) {
  if (kPiece == 128 && bytes > 2 * kPiece) {
    body([=](std::byte* to, const std::byte* from) { __builtin_memcpy(to, from, bytes); });
  } else if (kPiece <= 16 && bytes == kPiece) {
    body([](std::byte* to, const std::byte* from) { __builtin_memcpy(to, from, kPiece); });
  } else if constexpr (kPiece > 1) {
    if (bytes < kPiece) return WithCopier<kPiece / 2>(bytes, body);
    body([rest = bytes - kPiece](std::byte* to, const std::byte* from) {
      __builtin_memcpy(to, from, kPiece);
      __builtin_memcpy(to + rest, from + rest, kPiece);
    });
  }
}

void CopyRows(const std::byte* from, int64_t bytes, CopyAxis rows, std::byte* to) {
  WithCopier(bytes, [=](const auto& copy) {
    for (int64_t row = 0; row < rows.length; ++row)
      copy(to + row * rows.to_stride, from + row * rows.from_stride);
  });
}

template <class Word>
class Copier {
 public:
  using T = Element<Word>;

  static void Copy(const T* from, CopyAxis inner, CopyAxis outer, T* to) {
    if (inner.to_stride == 1 && outer.from_stride == 1 && inner.from_stride > 1 &&
        TryTranspose(from, inner, outer, to))
      return;
    if (inner.length < 8 && outer.length > inner.length) std::swap(inner, outer);
    for (int64_t row = 0; row < outer.length; ++row)
      Line(from + row * outer.from_stride, inner, to + row * outer.to_stride);
  }

 private:
  static void Line(const T* __restrict from, CopyAxis axis, T* __restrict to) {
    const int64_t count = axis.length;
    if (axis.to_stride == 1 && axis.from_stride == 0) {
      for (int64_t i = 0; i < count; ++i) to[i].bits = from->bits;
    } else if (axis.to_stride == 1 && axis.from_stride == 2) {
      for (int64_t i = 0; i < count; ++i) to[i].bits = from[2 * i].bits;
    } else if (axis.to_stride == 1 && axis.from_stride == -1) {
      for (int64_t i = 0; i < count; ++i) to[i].bits = from[-i].bits;
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i)
        to[i * axis.to_stride].bits = from[i * axis.from_stride].bits;
    }
  }

  // Between kCount planes and pixels of that many channels.
  template <int kCount>
  static bool TryPixels(const T* __restrict from, CopyAxis inner, CopyAxis outer,
                        T* __restrict to) {
    if (inner.length == kCount && outer.to_stride == kCount) {
      for (int64_t i = 0; i < outer.length; ++i) {
#pragma GCC unroll 4
        for (int c = 0; c < kCount; ++c)
          to[i * kCount + c].bits = from[c * inner.from_stride + i].bits;
      }
      return true;
    }
    if (outer.length != kCount || inner.from_stride != kCount) return false;
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < inner.length; ++i) {
#pragma GCC unroll 4
      for (int c = 0; c < kCount; ++c) to[c * outer.to_stride + i].bits = from[i * kCount + c].bits;
    }
    return true;
  }

  // The last squares overlap those before.
  template <int kSide>
  static bool TrySquares(const T* from, CopyAxis inner, CopyAxis outer, T* to) {
    if constexpr (kSide < 2) {
      return false;
    } else {
      if (inner.length < kSide || outer.length < kSide)
        return TrySquares<kSide / 2>(from, inner, outer, to);
      for (int64_t next_row = 0; next_row < outer.length; next_row += kSide) {
        const int64_t row = Least(next_row, outer.length - kSide);
        for (int64_t next = 0; next < inner.length; next += kSide) {
          const int64_t column = Least(next, inner.length - kSide);
          Square<Word, kSide> square;
          square.Load([&](int i) { return from + (column + i) * inner.from_stride + row; });
          square.StoreTransposed([&](int i) { return to + (row + i) * outer.to_stride + column; });
        }
      }
      return true;
    }
  }

  static bool TryTranspose(const T* from, CopyAxis inner, CopyAxis outer, T* to) {
    constexpr int kWidest = kVectorBytes / sizeof(Word) < 16 ? kVectorBytes / sizeof(Word) : 16;
    return TryPixels<2>(from, inner, outer, to) || TryPixels<3>(from, inner, outer, to) ||
           TryPixels<4>(from, inner, outer, to) || TrySquares<kWidest>(from, inner, outer, to);
  }
};

template <class Body>
void WithWord(int64_t size, const Body& body) {
  if (size == 1) return body(uint8_t{});
  if (size == 2) return body(uint16_t{});
  if (size == 4) return body(uint32_t{});
  body(uint64_t{});
}

void Copy(size_t element_size, const std::byte* from, CopyAxis inner, CopyAxis outer,
          std::byte* to) {
  const auto size = static_cast<int64_t>(element_size);
  if (inner.from_stride == 1 && inner.to_stride == 1) {
    return CopyRows(from, inner.length * size,
                    {outer.length, outer.from_stride * size, outer.to_stride * size}, to);
  }
  WithWord(size, [&]<class Word>(Word) {
    Copier<Word>::Copy(reinterpret_cast<const Element<Word>*>(from), inner, outer,
                       reinterpret_cast<Element<Word>*>(to));
  });
}

// `count` is at least a vector of sixteen bytes, and the last one overlaps the one before.
template <class Word, int... kIndex>
void DoubleRow(const std::byte* from, int64_t count, std::byte* to,
               std::integer_sequence<int, kIndex...> /*all*/) {
  constexpr int kCount = sizeof...(kIndex);
  using Words [[gnu::vector_size(16)]] = Word;
  for (int64_t next = 0; next < count; next += kCount) {
    const int64_t at = Least(next, count - kCount) * sizeof(Word);
    Words words;
    __builtin_memcpy(&words, from + at, sizeof(words));
    const auto twice =
        __builtin_shufflevector(words, words, (kIndex / 2)..., (kCount + kIndex) / 2 ...);
    __builtin_memcpy(to + 2 * at, &twice, sizeof(twice));
  }
}

#ifdef __AVX512F__

// Results that one permutation picks from neighbouring words of a row. Bytes are widened to 16 bits
// for that, since not every CPU with AVX-512 permutes them.
template <class Word>
class Permutation {
 public:
  using Lane = std::conditional_t<sizeof(Word) == 4, uint32_t, uint16_t>;
  static constexpr int kCount = 64 / sizeof(Lane);

  // Takes the row's items from `first` on, as far as they ascend and fit. Returns the next.
  int64_t Take(const RowPicking& picking, int64_t first) {
    const auto words = static_cast<int>(picking.item_bytes / sizeof(Word));
    const int64_t lowest = picking.indices[first];
    from_ = lowest * picking.item_bytes;
    to_ = first * picking.item_bytes;
    _mm512_store_si512(places_, __m512i{});
    int count = 0;
    int64_t end = 0;
    for (; first < picking.count && count + words <= kCount; ++first) {
      const int64_t place = (picking.indices[first] - lowest) * words;
      if (place + words < end || place + words > 2 * kCount) break;
      for (int word = 0; word < words; ++word) places_[count++] = static_cast<Lane>(place + word);
      end = place + words;
    }
    const uint64_t read = ~uint64_t{0} >> (64 - end);
    low_ = static_cast<uint32_t>(read);
    high_ = static_cast<uint32_t>(read >> kCount);
    written_ = ~uint32_t{0} >> (32 - count);
    return first;
  }

  // `ahead` is the row to fetch meanwhile.
  void Apply(const std::byte* row, const std::byte* ahead, std::byte* to) const {
    const std::byte* from = row + from_;
    const __m512i places = _mm512_load_si512(places_);
    __builtin_prefetch(to + to_ + 2048, 1);
    __builtin_prefetch(ahead + from_);
    if constexpr (sizeof(Word) > 1) __builtin_prefetch(ahead + from_ + 64);
    if constexpr (sizeof(Word) == 4) {
      _mm512_mask_storeu_epi32(
          to + to_, written_,
          _mm512_permutex2var_epi32(_mm512_maskz_loadu_epi32(low_, from), places,
                                    _mm512_maskz_loadu_epi32(high_, from + 64)));
    } else if constexpr (sizeof(Word) == 2) {
      _mm512_mask_storeu_epi16(
          to + to_, written_,
          _mm512_permutex2var_epi16(_mm512_maskz_loadu_epi16(low_, from), places,
                                    _mm512_maskz_loadu_epi16(high_, from + 64)));
    } else {
      const __m512i low = _mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8(low_, from));
      const __m512i high = _mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8(high_, from + 32));
      _mm256_mask_storeu_epi8(to + to_, written_,
                              _mm512_cvtepi16_epi8(_mm512_permutex2var_epi16(low, places, high)));
    }
  }

 private:
  alignas(64) Lane places_[kCount];
  int64_t from_;  // In bytes.
  int64_t to_;
  uint32_t low_;  // Masks.
  uint32_t high_;
  uint32_t written_;
};

// Declines, perhaps after some work, where a permutation would take few items.
template <class Word>
bool TryPermuting(const std::byte* from, const int64_t* offsets, int64_t rows,
                  const RowPicking& picking, std::byte* to) {
  constexpr int kMost = 96;
  constexpr int kFewestItems = 4;
  if (picking.item_bytes * kFewestItems > Permutation<Word>::kCount * int{sizeof(Word)})
    return false;
  Permutation<Word> steps[kMost];
  const int64_t row_bytes = picking.count * picking.item_bytes;
  for (int64_t item = 0; item < picking.count;) {
    const int64_t first = item;
    int count = 0;
    for (; count < kMost && item < picking.count; ++count) {
      if (item - first < (count - 1) * kFewestItems) return false;
      item = steps[count].Take(picking, item);
    }
    for (int64_t row = 0; row < rows; ++row) {
      if (count > 8 && row > 0 && offsets[row] == offsets[row - 1]) {
        std::byte* const part = to + row * row_bytes + first * picking.item_bytes;
        __builtin_memcpy(part, part - row_bytes, (item - first) * picking.item_bytes);
        continue;
      }
      const std::byte* source = from + offsets[row];
      const std::byte* ahead = from + offsets[Least(row + 4, rows - 1)];
      for (int i = 0; i < count; ++i) steps[i].Apply(source, ahead, to + row * row_bytes);
    }
  }
  return true;
}

#endif

void Pick(const std::byte* from, const int64_t* offsets, int64_t rows, const RowPicking& given,
          std::byte* to) {
  const RowPicking p = given;
  const int64_t size = p.item_bytes;
  const int64_t row_bytes = p.count * size;
  const auto each_row = [&](const auto& pick) {
    for (int64_t row = 0; row < rows; ++row, to += row_bytes) {
      if (row_bytes >= 128 && row > 0 && offsets[row] == offsets[row - 1]) {
        __builtin_memcpy(to, to - row_bytes, row_bytes);
      } else {
        pick(from + offsets[row], to);
      }
    }
  };
  if (p.doubles && row_bytes >= 32 && size <= 8 && (size & (size - 1)) == 0) {
    return WithWord(size, [&]<class Word>(Word) {
      each_row([&](const std::byte* source, std::byte* target) {
        DoubleRow<Word>(source, p.count / 2, target,
                        std::make_integer_sequence<int, 16 / sizeof(Word)>());
      });
    });
  }
#ifdef __AVX512F__
  // Working the permutations out takes as long as a few rows do.
  if (rows >= 8 && p.fill == nullptr && p.run_first == p.count) {
    const auto permute = size % 4 == 0   ? TryPermuting<uint32_t>
                         : size % 2 == 0 ? TryPermuting<uint16_t>
                                         : TryPermuting<uint8_t>;
    if (permute(from, offsets, rows, p, to)) return;
  }
#endif
  WithCopier(size, [&](const auto& copy) {
    each_row([&](const std::byte* source, std::byte* target) {
      const auto pick = [&](int64_t first, int64_t last) {
        if (p.fill != nullptr) {
          for (int64_t i = first; i < last; ++i)
            copy(target + i * size, p.indices[i] < 0 ? p.fill : source + p.indices[i] * size);
          return;
        }
#pragma GCC unroll 4
        for (int64_t i = first; i < last; ++i)
          copy(target + i * size, source + p.indices[i] * size);
      };
      pick(0, p.run_first);
      if (p.run_first == p.count) return;
      __builtin_memcpy(target + p.run_first * size, source + p.indices[p.run_first] * size,
                       (p.run_last - p.run_first) * size);
      pick(p.run_last, p.count);
    });
  });
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const CopyRoutines& CopyRoutines::For() {
  static constexpr CopyRoutines kRoutines = {ASSAY_ISA::Copy, ASSAY_ISA::Pick};
  return kRoutines;
}
template const CopyRoutines& CopyRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
