// Attention for a block of queries, one in each lane, over a run of keys at a time. A run's scores
// stay in the first-level cache, and the softmax needs nothing across lanes. It is taken online:
// when a run raises a query's largest score, what has been summed for that query is scaled down.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/products/attention_tiles.h"
#include "cpu/kernels/stops.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr int kBlockQueries = 64;
/// A multiple of every tile's height and of the lanes. A run's scores take at most 24 KiB of the
/// first-level cache.
inline constexpr int64_t kRunKeys = 96;

/// The queries of one tile's width. Each of its arrays has rows of that width.
struct QueryPanel {
  /// In the block.
  int64_t first;
  int64_t count;
  /// [depth], [width], and one row each.
  float* queries;
  float* sums;
  float* peaks;
  float* totals;
};

template <int kVectors>
class PanelAttention {
 public:
  PanelAttention(const AttentionBlock& block, const QueryPanel& panel)
      : block_(block), panel_(panel), scores_(reinterpret_cast<float*>(block.scratch)) {}

  void Start() const {
    ForEachColumn<float>(block_.queries, 0, block_.depth, panel_.queries,
                         [scale = block_.query_scale](Floats, Floats x) { return x * scale; });
    for (int v = 0; v < kVectors; ++v) {
      // Finite, so that a run of masked keys gives weights of zero, and not NaN.
      Store(panel_.peaks + v * kLanes, Splat(-__FLT_MAX__));
      Store(panel_.totals + v * kLanes, Floats{});
    }
  }

  /// `value` starts at `first_key`.
  void Add(int64_t first_key, int64_t keys, const KeyMatrix& value) const {
    const KeyMatrix& key = block_.keys;
    MultiplyQueries<kVectors>({keys, block_.depth, key.data + first_key * key.key_stride,
                               key.key_stride, key.element_stride, panel_.queries, scores_,
                               nullptr});
    Adjust(first_key, keys);
    float factors[kWidth];
    Weigh(keys, factors);
    MultiplyQueries<kVectors>({block_.width, keys, value.data, value.element_stride,
                               value.key_stride, scores_, panel_.sums,
                               first_key > 0 ? factors : nullptr});
  }

  [[gnu::flatten]] void Finish() const {
    for (int v = 0; v < kVectors; ++v) {
      const int64_t first = panel_.first + v * kLanes;
      const int64_t queries = Least(kLanes, panel_.count - v * kLanes);
      const Floats totals = Load(panel_.totals + v * kLanes);
      const Floats shares = 1.0F / totals;
      StoreUpTo(block_.totals + first, totals, queries);
      for (int64_t column = 0; column < block_.width; column += kLanes) {
        const int64_t columns = Least(kLanes, block_.width - column);
        const float* sums = panel_.sums + column * kWidth + v * kLanes;
        Transposing([&](int row) { return Load(sums + Least(row, columns - 1) * kWidth) * shares; },
                    queries,
                    [&](int row, Floats results) {
                      StoreUpTo(block_.output + (first + row) * block_.output_stride + column,
                                results, columns);
                    });
      }
    }
  }

 private:
  static constexpr int64_t kWidth = int64_t{kVectors} * kLanes;

  /// Gives `take` the first `count` columns of the square whose rows `give` returns.
  template <class Give, class Take>
  [[gnu::always_inline]] static void Transposing(const Give& give, int64_t count,
                                                 const Take& take) {
    Wrapping square[kLanes];
    TENON_UNROLL
    for (int row = 0; row < kLanes; ++row) {
      square[row] = reinterpret_cast<Wrapping>(give(row));
    }
    TransposeRegisters(square);
    TENON_UNROLL
    for (int row = 0; row < kLanes; ++row) {
      if (row < count) {
        take(row, reinterpret_cast<Floats>(square[row]));
      }
    }
  }

  static Floats LoadAsFloats(const float* source, int64_t count) { return LoadUpTo(source, count); }
  static Floats LoadAsFloats(const uint8_t* source, int64_t count) {
    return ToFloats(WidenLow(LoadUpTo(source, count)));
  }

  /// `matrix` has a row for each query. Its columns from `first` on are combined into the rows of
  /// `target`. Lanes past the last query repeat it.
  template <class Element, class Combine>
  [[gnu::noinline, gnu::flatten]] void ForEachColumn(const RowOperand matrix, int64_t first,
                                                     int64_t count, float* target,
                                                     const Combine combine) const {
    const auto* data = static_cast<const Element*>(matrix.data) + panel_.first * matrix.row_stride;
    const int64_t last_query = panel_.count - 1;
    const auto update = [&](int64_t column, int v, Floats x) {
      float* at = target + column * kWidth + v * kLanes;
      Store(at, combine(Load(at), x));
    };
    if (matrix.row_stride == 0) {
      for (int64_t column = 0; column < count; ++column) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          update(column, v, Splat(data[matrix.repeats ? 0 : first + column]));
        }
      }
      return;
    }
    for (int v = 0; v < kVectors; ++v) {
      for (int64_t column = 0; column < count; column += kLanes) {
        Transposing(
            [&](int lane) {
              const Element* row = data + Least(v * kLanes + lane, last_query) * matrix.row_stride;
              return matrix.repeats ? Splat(*row)
                                    : LoadAsFloats(row + first + column, count - column);
            },
            count - column, [&](int row, Floats x) { update(column + row, v, x); });
      }
    }
  }

  template <class Change>
  void ChangeScores(int64_t keys, const Change change) const {
    for (int64_t at = 0; at < keys * kWidth; at += kLanes) {
      Store(scores_ + at, change(Load(scores_ + at)));
    }
  }

  void Adjust(int64_t first_key, int64_t keys) const {
    const float scale = block_.score_scale;
    if (const float cap = block_.soft_cap; cap != 0) {
      ChangeScores(keys, [cap, factor = scale / cap](Floats x) { return Tanh(x * factor) * cap; });
    } else if (scale != 1) {
      ChangeScores(keys, [scale](Floats x) { return x * scale; });
    }
    if (block_.condition.data != nullptr) {
      const Ints keeps = SplatInts(block_.fills_where ? -1 : 0);
      ForEachColumn<uint8_t>(block_.condition, first_key, keys, scores_,
                             [keeps, fill = Splat(block_.fill)](Floats x, Floats condition) {
                               return (condition == 0.0F) == keeps ? x : fill;
                             });
    }
    if (block_.bias.data != nullptr) {
      ForEachColumn<float>(block_.bias, first_key, keys, scores_,
                           [](Floats x, Floats bias) { return x + bias; });
    }
    const int64_t seen_by_all = block_.diagonal + panel_.first - first_key;
    for (int64_t key = Most(seen_by_all, 0); key < keys; ++key) {
      const auto last_blind = static_cast<int32_t>(Least(key - seen_by_all, kWidth));
      for (int v = 0; v < kVectors; ++v) {
        float* at = scores_ + key * kWidth + v * kLanes;
        Store(at, LaneNumbers() + v * kLanes > last_blind ? Load(at) : Splat(-kInfinity));
      }
    }
  }

  /// Turns the scores into weights, and gives the factors that earlier ones need to match them. A
  /// NaN may be missed among the peaks, and spoils the total.
  [[gnu::noinline]] void Weigh(int64_t keys, float* factors) const {
    float* scores = scores_;
    Floats peaks[kVectors];
    Floats decays[kVectors];
    LoadVectors(panel_.peaks, peaks);
    for (int64_t key = 0; key < keys; ++key) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        peaks[v] = Max(Load(scores + key * kWidth + v * kLanes), peaks[v]);
      }
    }
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      decays[v] = peaks[v] - Load(panel_.peaks + v * kLanes);
      Store(panel_.peaks + v * kLanes, peaks[v]);
    }
    AddExpOfNegated(0, decays);
    // With a total of at most 1, the weights' product with the values cannot overflow.
    const auto halvings = static_cast<float>(64 - __builtin_clzll(block_.key_count));
    Floats totals[kVectors] = {};
    const auto weigh = [&]<int kKeys>(float* first) __attribute__((always_inline)) {
      Floats x[kKeys * kVectors];
      TENON_UNROLL
      for (int i = 0; i < kKeys * kVectors; ++i) {
        x[i] = peaks[i % kVectors] - Load(first + i * kLanes);
      }
      AddExpOfNegated(0, x, halvings);
      TENON_UNROLL
      for (int i = 0; i < kKeys * kVectors; ++i) {
        Store(first + i * kLanes, x[i]);
        totals[i % kVectors] += x[i];
      }
    };
    constexpr int kTogether = DivideRoundingUp(4, kVectors);
    int64_t key = 0;
    for (; key + kTogether <= keys; key += kTogether) {
      weigh.template operator()<kTogether>(scores + key * kWidth);
    }
    for (; key < keys; ++key) {
      weigh.template operator()<1>(scores + key * kWidth);
    }
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      float* total = panel_.totals + v * kLanes;
      Store(total, MultiplyAdd(Load(total), decays[v], totals[v]));
      Store(factors + v * kLanes, decays[v]);
    }
  }

  const AttentionBlock& block_;
  const QueryPanel& panel_;
  float* scores_;
};

/// The scratch starts with the scores of one panel and one run.
inline constexpr int64_t kScoreFloats = (kRunKeys + kSpareTileRows) * kQueryVectors * kLanes;

inline int64_t PanelRows(int64_t depth, int64_t width) {
  return depth + width + kSpareTileRows + 2;
}

inline int64_t FloatsBeforeValues(int64_t queries, int64_t depth, int64_t width) {
  return kScoreFloats + DivideRoundingUp(queries, kLanes) * kLanes * PanelRows(depth, width);
}

inline size_t AttentionScratchBytes(int64_t queries, int64_t depth, int64_t width) {
  const int64_t values = queries > kQueryVectors * kLanes ? kRunKeys * width + kLanes : 0;
  return (FloatsBeforeValues(queries, depth, width) + values) * sizeof(float);
}

/// The values of a run. Every tile of every panel reads all their rows, so rows that would evict
/// one another from the first-level cache are first brought together in the scratch.
inline KeyMatrix ValuesOfRun(const AttentionBlock& block, int64_t first_key, int64_t keys) {
  // Rows that lie a multiple of this apart share two of the cache's sets at most.
  constexpr int64_t kCrowdedStride = 2048 / sizeof(float);
  const KeyMatrix& all = block.values;
  const float* rows = all.data + first_key * all.key_stride;
  const int64_t width = block.width;
  if (block.query_count <= kQueryVectors * kLanes || all.element_stride != 1 ||
      all.key_stride % kCrowdedStride != 0) {
    return {rows, all.key_stride, all.element_stride};
  }
  float* room = reinterpret_cast<float*>(block.scratch) +
                FloatsBeforeValues(block.query_count, block.depth, width);
  for (int64_t key = 0; key < keys; ++key) {
    for (int64_t at = 0; at < width; at += kLanes) {
      Store(room + key * width + at, LoadUpTo(rows + key * all.key_stride + at, width - at));
    }
  }
  return {room, width, 1};
}

template <int kVectors = kQueryVectors, class Visit>
void VisitPanel(const AttentionBlock& block, const QueryPanel& panel, const Visit& visit) {
  if (panel.count > (kVectors - 1) * kLanes) {
    visit(PanelAttention<kVectors>(block, panel));
  } else if constexpr (kVectors > 1) {
    VisitPanel<kVectors - 1>(block, panel, visit);
  }
}

template <class Visit>
void ForEachPanel(const AttentionBlock& block, const Visit& visit) {
  constexpr int64_t kMost = int64_t{kQueryVectors} * kLanes;
  for (int64_t first = 0; first < block.query_count; first += kMost) {
    const int64_t count = Least(kMost, block.query_count - first);
    const int64_t lanes = DivideRoundingUp(count, kLanes) * kLanes;
    float* own = reinterpret_cast<float*>(block.scratch) + kScoreFloats +
                 first * PanelRows(block.depth, block.width);
    VisitPanel(block,
               {first, count, own + 2 * lanes, own + (2 + block.depth) * lanes, own, own + lanes},
               visit);
  }
}

/// There is at least one key.
inline void Attend(const AttentionBlock& block) {
  ForEachPanel(block, [](const auto& panel) { panel.Start(); });
  for (int64_t key = 0; key < block.key_count; key += kRunKeys) {
    AllowStopAtPart(key / kRunKeys, kRunKeys * (block.depth + block.width + kLanes));
    const int64_t keys = Least(kRunKeys, block.key_count - key);
    const KeyMatrix values = ValuesOfRun(block, key, keys);
    ForEachPanel(block, [&](const auto& panel) { panel.Add(key, keys, values); });
  }
  ForEachPanel(block, [](const auto& panel) { panel.Finish(); });
}

inline constexpr AttentionKernel kAttentionKernel{kLanes, kBlockQueries, AttentionScratchBytes,
                                                  Attend};

}  // namespace tenon::cpu::TENON_ISA
