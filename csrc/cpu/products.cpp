// Compiled once for each instruction set. Both operands are packed into words, and each tile of
// the result is summed in registers. A row's result does not depend on the other rows.
#include "cpu/products.h"

#include <algorithm>
#include <chrono>
#include <type_traits>
#include <utility>

#include "cpu/formats.h"
#include "cpu/math.h"

namespace repro::cpu::REPRO_ISA {
namespace {

// A panel is so many vectors of columns. Its block of words stays in the first-level cache.
constexpr int kPanelVectors = kLanes == 16 ? 4 : 3;
constexpr int kBlockWords = 128;
constexpr int kTileRows[] = {0, kLanes == 16 ? 16 : 12, kLanes == 16 ? 12 : 6, kLanes == 16 ? 8 : 4,
                             6};

// A packed left operand is in rows of this stride, which spreads them over the cache's sets; or,
// transposed, in strips of this many columns, which every tile's height divides.
constexpr int kRowWords = kBlockWords + 16, kStrip = 48, kStripsAtOnce = 16;
constexpr int kPanelWords = kBlockWords * kPanelVectors * kLanes;
static_assert(kPanelWords + kStripsAtOnce * kStrip * kBlockWords <= kPackingWords);

struct Destination {
  const float* const* start;
  float* const* out;
  int column, columns;
  Upcoming* upcoming;
};

// Calls body(index) for each index, as a constant, so that arrays can live in registers.
template <int... kIndex, class Body>
REPRO_INLINE void unrolled(std::integer_sequence<int, kIndex...>, Body body) {
  (body(std::integral_constant<int, kIndex>{}), ...);
}

// Words are only moved, and the compiler broadcasts floats best.
template <class Format, int kRows, int kVectors, bool kTransposed>
REPRO_INLINE void tile(const float* left, const float* right, int words, int row, int rows,
                       const Destination& to) {
  constexpr auto kEachRow = std::make_integer_sequence<int, kRows>{};
  constexpr auto kEachVector = std::make_integer_sequence<int, kVectors>{};
  Vec sums[kRows][kVectors];
  unrolled(kEachRow, [&](auto r) { unrolled(kEachVector, [&](auto v) { sums[r][v] = Vec{}; }); });
  // With nothing to fetch, the same line is asked for again and again.
  const int64_t stride = to.upcoming->next < to.upcoming->end ? kLineBytes : 0;
  const char* ahead = stride ? to.upcoming->next : reinterpret_cast<const char*>(right);
  to.upcoming->next += stride * words;
  for (const float* end = right + words * kVectors * kLanes; right < end;) {
    __builtin_prefetch(ahead, 0, 2);
    Vec b[kVectors];
    unrolled(kEachVector, [&](auto v) { b[v] = load(right + v * kLanes); });
    unrolled(kEachRow, [&](auto r) {
      const Vec a = splat(left[kTransposed ? r : r * kRowWords]);
      unrolled(kEachVector,
               [&](auto v) { sums[r][v] = Format::multiply_add(sums[r][v], a, b[v]); });
    });
    ahead += stride, right += kVectors * kLanes, left += kTransposed ? kStrip : 1;
  }
  const int64_t column = to.column;
  const Lanes<false> last{(kVectors - 1) * kLanes, to.columns - (kVectors - 1) * kLanes};
  const auto each_vector = [&](auto body) {
    unrolled(kEachVector, [&](auto v) {
      const bool is_whole = v + 1 < kVectors || (kLanes < 16 && last.count == kLanes);
      is_whole ? body(v, Lanes<true>{v * kLanes}) : body(v, last);
    });
  };
  const float* const* starts = to.start + row;
  float* const* outs = to.out + row;
  const auto add_start = [&](auto r) {
    if (const float* start = row + r < rows ? starts[r] : nullptr) {
      each_vector([&](auto v, auto lanes) { sums[r][v] += lanes.load(start + column); });
    }
  };
  // Adjacent rows are quicker loaded before any is stored. Rows that may repeat cannot be.
  if constexpr (kTransposed) unrolled(kEachRow, add_start);
  unrolled(kEachRow, [&](auto r) {
    if (row + r >= rows) return;
    if constexpr (!kTransposed) add_start(r);
    each_vector([&, out = outs[r] + column](auto v, auto lanes) { lanes.store(out, sums[r][v]); });
  });
}

template <class Format, int kVectors, bool kTransposed>
__attribute__((noinline, flatten)) void panel(const float* left, const float* right, int words,
                                              int rows, Destination to) {
  constexpr int kRows = kTileRows[kVectors];
  for (int i = 0; i < rows; i += kRows) {
    const float* a =
        left + (kTransposed ? i / kStrip * kStrip * words + i % kStrip : i * kRowWords);
    if (rows - i > kRows / 2) {
      tile<Format, kRows, kVectors, kTransposed>(a, right, words, i, rows, to);
    } else {
      tile<Format, kRows / 2, kVectors, kTransposed>(a, right, words, i, rows, to);
    }
  }
}

template <class Format, bool kTransposed, int kVectors = kPanelVectors>
REPRO_INLINE void any_panel(const float* left, const float* right, int words, int rows,
                            const Destination& to) {
  if (to.columns > (kVectors - 1) * kLanes) {
    return panel<Format, kVectors, kTransposed>(left, right, words, rows, to);
  }
  if constexpr (kVectors > 1) {
    any_panel<Format, kTransposed, kVectors - 1>(left, right, words, rows, to);
  }
}

// Calls body(first column, columns) for panels of about equal width.
template <class Body>
REPRO_INLINE void for_each_panel(int columns, Body body) {
  const int vectors = groups_of(columns, kLanes), panels = groups_of(vectors, kPanelVectors);
  for (int index = 0, done = 0; index < panels; ++index) {
    const int width = (vectors - done) / (panels - index);
    body(done * kLanes, std::min(width * kLanes, columns - done * kLanes));
    done += width;
  }
}

// Two vectors, for a row that has `count` more values.
REPRO_INLINE std::pair<Lanes<false>, Lanes<false>> next_lanes(int count) {
  return {{0, std::min(count, kLanes)}, {kLanes, std::clamp(count - kLanes, 0, kLanes)}};
}

template <class Format, class T, class Lanes>
REPRO_INLINE Vec words_of(const T* row, Lanes low, Lanes high) {
  if constexpr (Format::kDepth == 2) {
    return Format::words(low.load(row), high.load(row));
  } else {
    return Format::words(low.load(row));
  }
}

template <int kFrom, size_t... kLane>
REPRO_INLINE Vec zipped(Vec a, Vec b, std::index_sequence<kLane...>) {
  return Vec{(kLane % 2 ? b : a)[kFrom + kLane / 2]...};
}

// A few columns past the last whole vector would each cost as much as that vector. Where the sum
// is deep they are taken as dot products instead, while the rows are packed.
struct Fringe {
  int first, columns;
  int64_t stride;  // in words, from one column to the next
  float* words;

  template <class Format>
  static Fringe of(const Operand& operand) {
    const int64_t words = groups_of(operand.depth, Format::kDepth);
    const int rest = operand.columns % kLanes;
    const int columns = kLanes >= 8 && words >= 4 * kLanes && rest <= kLanes / 4 ? rest : 0;
    const int first = operand.columns - columns;
    return {first, columns, round_up(words, kLanes), operand.data + first * words};
  }

  int padded() const { return round_up(columns, 2); }
};

// The totals of 2 or 4 vectors, in the first lanes.
template <int kCount>
REPRO_INLINE Vec totals_of(const Vec (&sums)[kCount]) {
  const auto halved = [](Vec a, Vec b) {
    constexpr auto kAll = std::make_index_sequence<kLanes>{};
    return zipped<0>(a, b, kAll) + zipped<kLanes / 2>(a, b, kAll);
  };
  if constexpr (kCount == 2) {
    return Math::total<2>(halved(sums[0], sums[1]));
  } else {
    return Math::total<4>(halved(halved(sums[0], sums[2]), halved(sums[1], sums[3])));
  }
}

// Calls finish(row, its products with kDots columns of the fringe).
template <class Format, int kDots, class RowAt, class Finish>
REPRO_INLINE void pack_along(RowAt row_at, int rows, int depth, float* packing, const float* fringe,
                             int64_t stride, Finish finish) {
  constexpr int kStep = kLanes * Format::kDepth;
  const int whole = depth / kStep * kStep;
  const auto each_row = [&](auto end_of) {
    for (int i = 0; i < rows; ++i) {
      const auto* row = row_at(i);
      Vec dots[kDots ? kDots : 1] = {};
      int word = 0;
      const auto put = [&, to = packing + i * kRowWords](Vec words) {
        store(to + word, words);
        for (int c = 0; c < kDots; ++c) {
          dots[c] = Format::multiply_add(dots[c], words, load(fringe + c * stride + word));
        }
        word += kLanes;
      };
      for (int k = 0; k < whole; k += kStep) {
        put(words_of<Format>(row + k, Lanes<true>{0}, Lanes<true>{kLanes}));
      }
      end_of(row + whole, put);
      if constexpr (kDots > 0) finish(i, totals_of(dots));
    }
  };
  const int rest = depth - whole;
  if (rest == 0) return each_row([](auto, auto) {});
  each_row([ends = next_lanes(rest)](auto row, auto put) {
    put(words_of<Format>(row, ends.first, ends.second));
  });
}

// Packs up to kVectors of columns from `depth` rows, into rows of words that are `width` apart.
template <class Format, int kVectors, class RowAt>
REPRO_INLINE void pack_across(RowAt row_at, int depth, int columns, float* to, int64_t width) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes) {
      return pack_across<Format, kVectors - 1>(row_at, depth, columns, to, width);
    }
  }
  const Lanes<false> last{(kVectors - 1) * kLanes, columns - (kVectors - 1) * kLanes};
  const auto pack_row = [&](auto words_at) {
    for (int v = 0; v < kVectors - 1; ++v)
      store(to + v * kLanes, words_at(Lanes<true>{v * kLanes}));
    store(to + last.column, words_at(last));
  };
  int64_t k = 0;
  for (; k + Format::kDepth <= depth; k += Format::kDepth, to += width) {
    const auto *first = row_at(k), *second = row_at(k + Format::kDepth - 1);
    pack_row([=](auto lanes) { return Format::woven(lanes.load(first), lanes.load(second)); });
  }
  if (k < depth) pack_row([&](auto lanes) { return Format::woven(lanes.load(row_at(k)), Vec{}); });
}

// Zipping the two halves of the rows, once for each bit of a lane's number, transposes them.
REPRO_INLINE void transpose(Vec (&square)[kLanes]) {
  constexpr auto kAll = std::make_index_sequence<kLanes>{};
#pragma GCC unroll 4
  for (int bit = 1; bit < kLanes; bit *= 2) {
    Vec next[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = zipped<0>(square[i], square[i + kLanes / 2], kAll);
      next[2 * i + 1] = zipped<kLanes / 2>(square[i], square[i + kLanes / 2], kAll);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

// A prepared operand is its panels end to end, each as [words, vectors]; then its fringe.
template <class Format>
void prepare(const Operand& operand, const float* values, bool transposed) {
  const int64_t depth = operand.depth, words = groups_of(depth, Format::kDepth);
  const Fringe fringe = Fringe::of<Format>(operand);
  for (int c = 0; c < fringe.padded(); ++c) {
    const int64_t column = fringe.first + std::min(c, fringe.columns - 1);
    for (int64_t word = 0; word < words; word += kLanes) {
      float terms[kLanes * Format::kDepth] = {};
      for (int64_t j = 0, k = word * Format::kDepth; j < kLanes * Format::kDepth && k < depth;
           ++j, ++k) {
        terms[j] = values[transposed ? column * depth + k : k * operand.columns + column];
      }
      store(fringe.words + c * fringe.stride + word,
            words_of<Format>(terms, Lanes<true>{0}, Lanes<true>{kLanes}));
    }
  }
  for_each_panel(fringe.first, [&](int64_t first, int columns) {
    float* packed = operand.data + first * words;
    const int64_t width = round_up(columns, kLanes);
    if (!transposed) {
      const ConstMatrix rows{values + first, operand.columns};
      return pack_across<Format, kPanelVectors>(rows, depth, columns, packed, width);
    }
    for (int column = 0; column < columns; column += kLanes) {
      for (int64_t word = 0; word < words; word += kLanes) {
        const int64_t k = word * Format::kDepth;
        const auto [low, high] = next_lanes(depth - k);
        Vec square[kLanes];
        for (int i = 0; i < kLanes; ++i) {
          const float* row = values + (first + std::min(column + i, columns - 1)) * depth;
          square[i] = words_of<Format>(row + k, low, high);
        }
        transpose(square);
        for (int i = 0; i < kLanes && word + i < words; ++i) {
          store(packed + (word + i) * width + column, square[i]);
        }
      }
    }
  });
}

// Bytes are exact in bfloat16, so rounding them by hand would be wasted.
template <class Format, class T>
using FormatOf = std::conditional_t<sizeof(T) == 1 && Format::kDepth == 1, Exact, Format>;

template <class Format, class T>
void multiply(int rows, const T* const* left, const Operand& right, const float* const* start,
              float* const* out, Aids& aids) {
  float* packing = aids.packing;
  const int64_t all_words = groups_of(right.depth, Format::kDepth);
  const Fringe fringe = Fringe::of<Format>(right);
  const int at_once = round_up(groups_of(all_words, groups_of(all_words, kBlockWords)), kLanes);
  for (int64_t done = 0; done < all_words; done += at_once, start = out) {
    const int words = lesser(at_once, all_words - done), from = done * Format::kDepth;
    const int depth = std::min(words * Format::kDepth, right.depth - from);
    const auto pack = [&](auto dots) {
      pack_along<FormatOf<Format, T>, dots>(
          [=](int i) { return left[i] + from; }, rows, depth, packing, fringe.words + done,
          fringe.stride,
          [=, lanes = Lanes<false>{fringe.first, fringe.columns}](int i, Vec products) {
            lanes.store(out[i], start[i] ? products + lanes.load(start[i]) : products);
          });
    };
    fringe.columns == 0   ? pack(std::integral_constant<int, 0>{})
    : fringe.columns <= 2 ? pack(std::integral_constant<int, 2>{})
                          : pack(std::integral_constant<int, 4>{});
    for_each_panel(fringe.first, [&](int first, int columns) {
      const float* packed = right.data + first * all_words + done * round_up(columns, kLanes);
      any_panel<Format, false>(packing, packed, words, rows,
                               {start, out, first, columns, &aids.upcoming});
    });
  }
}

template <class Format, class T>
void accumulate(int depth, const T* const* left, int m, const float* const* right, int n,
                float* out, Aids& aids) {
  float* packing = aids.packing;
  const int words = groups_of(depth, Format::kDepth);
  float *strips = packing + kPanelWords, *out_rows[kStripsAtOnce * kStrip];
  for (int done = 0; done < m; done += kStripsAtOnce * kStrip) {
    const int rows = std::min(kStripsAtOnce * kStrip, m - done);
    for (int i = 0; i < rows; ++i) out_rows[i] = out + int64_t{done + i} * n;
    for (int i = 0; i < rows; i += kStrip) {
      pack_across<FormatOf<Format, T>, kStrip / kLanes>(
          [=](int64_t k) { return left[k] + done + i; }, depth, std::min(kStrip, rows - i),
          strips + i * words, kStrip);
    }
    for_each_panel(n, [&](int first, int columns) {
      const int width = round_up(columns, kLanes);
      pack_across<Format, kPanelVectors>([=](int64_t k) { return right[k] + first; }, depth,
                                         columns, packing, width);
      any_panel<Format, true>(strips, packing, words, rows,
                              {out_rows, out_rows, first, columns, &aids.upcoming});
    });
  }
}

template <class Format>
double peak_flops() {
  constexpr int kChains = 14, kRounds = 2'000'000;  // enough chains to hide the latency
  volatile float opaque = 0.5f;
  const Vec tiny = splat(opaque * 0x1p-40f);
  Vec chains[kChains];
  for (Vec& chain : chains) chain = splat(opaque);
  const auto started = std::chrono::steady_clock::now();
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 14
    for (Vec& chain : chains) chain = Format::multiply_add(chain, chain, tiny);
  }
#pragma GCC unroll 14
  for (const Vec& chain : chains) opaque = chain[0] + chain[kLanes - 1];
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;
  return 2.0 * kLanes * Format::kDepth * kChains * kRounds / seconds.count();
}

template <class Format>
constexpr Products kProductsIn{prepare<Format>,
                               {multiply<Format, float>, accumulate<Format, float>},
                               {multiply<Format, uint8_t>, accumulate<Format, uint8_t>},
                               peak_flops<Format>};

}  // namespace

// A build with bfloat16 instructions has nothing else that is new.
#ifndef __AVX512BF16__
extern const Products kExact = kProductsIn<Exact>;
#endif
extern const Products kRounded = kProductsIn<Bfloat16>;

}  // namespace repro::cpu::REPRO_ISA
