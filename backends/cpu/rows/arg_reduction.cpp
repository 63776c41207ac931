#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "ops/runs.h"

namespace tenon::cpu {
namespace {

/// Finds a run of results at a time: adjacent columns of [outer, length, inner], or where the axis
/// is the last, consecutive rows.
class ArgReduce final : public Routine {
 public:
  explicit ArgReduce(const Request& request)
      : Routine("arg_reduce", request),
        reduce_(request.layer.Op().As<ops::ArgReduce>()),
        split_(SplitAtAxis(request.inputs[0].info.shape, reduce_.axis)),
        type_(request.inputs[0].info.type),
        reader_({type_}),
        writer_(request.outputs[0].info) {}

  void Run(const Addresses& addresses) const override {
    const int64_t inner = split_.inner;
    const double cycles = 10 + static_cast<double>(split_.length) / 2;
    RunRanges(Pool(), split_.outer * inner, cycles, [&](int64_t begin, int64_t end) {
      RunBuffer<int64_t> positions;
      for (int64_t count = 0; begin < end; begin += count) {
        count = std::min({kRunLength, end - begin, inner > 1 ? inner - begin % inner : kRunLength});
        Find(addresses.inputs[0], {split_.Index(begin, 0), count, inner > 1 ? 1 : split_.length},
             positions.data());
        writer_.Write(positions.data(), addresses.outputs[0], {begin, count});
      }
    });
  }

 private:
  /// Shorter rows are better searched side by side.
  static constexpr int64_t kLongRow = 8;
  /// What 32 bits can number beside a byte.
  static constexpr int64_t kMostPositions = 1 << 24;

  /// `starts` are the first elements of the lines to search.
  void Find(const std::byte* input, ElementRun starts, int64_t* positions) const {
    if (split_.inner == 1 && split_.length >= kLongRow) {
      for (int64_t row = 0; row < starts.count; ++row) {
        positions[row] = FindInRow(input, starts.first + row * starts.stride);
      }
    } else if (split_.inner > 1 && SuitsFloatKernel()) {
      Kernels().find_extreme_floats({reinterpret_cast<const float*>(input) + starts.first,
                                     split_.length, split_.inner, starts.count, reduce_.smallest,
                                     reduce_.last_of_ties, positions});
    } else if (IsByte(type_) && split_.length <= kMostPositions) {
      FindBytesSideBySide(reinterpret_cast<const uint8_t*>(input), starts, positions);
    } else {
      FindSideBySide(input, starts, positions);
    }
  }

  bool SuitsFloatKernel() const { return type_ == DataType::Float32 && split_.length <= INT32_MAX; }

  /// Xored with this, the wanted byte is the largest.
  uint8_t ByteOrder() const {
    return (reduce_.smallest ? 0xFF : 0) ^ (type_ == DataType::Int8 ? 0x80 : 0);
  }

  int64_t FindInRow(const std::byte* input, int64_t first) const {
    if (IsByte(type_)) {
      return Kernels().find_largest_byte(reinterpret_cast<const uint8_t*>(input) + first,
                                         split_.length, ByteOrder(), reduce_.last_of_ties);
    }
    int64_t position = 0;
    if (SuitsFloatKernel()) {
      Kernels().find_extreme_floats({reinterpret_cast<const float*>(input) + first, split_.length,
                                     1, 1, reduce_.smallest, reduce_.last_of_ties, &position});
      return position;
    }
    RunBuffer<int64_t> ranks;
    int64_t best = INT64_MIN;
    for (int64_t done = 0; done < split_.length; done += kRunLength) {
      const ElementRun run{first + done, std::min(kRunLength, split_.length - done)};
      ReadRanks(input, run, ranks.data());
      for (int64_t index = 0; index < run.count; ++index) {
        position = Beats(ranks[index], best) ? done + index : position;
        best = std::max(best, ranks[index]);
      }
    }
    return position;
  }

  /// A byte followed by the bits of its position makes the search a loop of maxima.
  void FindBytesSideBySide(const uint8_t* input, ElementRun starts, int64_t* positions) const {
    const uint32_t reverse = reduce_.last_of_ties ? 0 : kMostPositions - 1;
    const uint32_t order = uint32_t{ByteOrder()} << 24 | reverse;
    RunBuffer<uint32_t> keys{};
    for (int64_t position = 0; position < split_.length; ++position) {
      const uint8_t* bytes = input + starts.first + position * split_.inner;
      const uint32_t flip = order ^ static_cast<uint32_t>(position);
      for (int64_t line = 0; line < starts.count; ++line) {
        keys[line] = std::max(keys[line], uint32_t{bytes[line * starts.stride]} << 24 ^ flip);
      }
    }
    std::transform(keys.begin(), keys.begin() + starts.count, positions,
                   [=](uint32_t key) { return (key ^ reverse) % kMostPositions; });
  }

  void FindSideBySide(const std::byte* input, ElementRun run, int64_t* positions) const {
    RunBuffer<int64_t> best;
    RunBuffer<int64_t> ranks;
    ReadRanks(input, run, best.data());
    std::fill_n(positions, run.count, 0);
    for (int64_t position = 1; position < split_.length; ++position) {
      run.first += split_.inner;
      ReadRanks(input, run, ranks.data());
      for (int64_t line = 0; line < run.count; ++line) {
        // A mask, as the winner follows no pattern that a branch could predict.
        const int64_t wins = -static_cast<int64_t>(Beats(ranks[line], best[line]));
        positions[line] ^= (positions[line] ^ position) & wins;
        best[line] = std::max(best[line], ranks[line]);
      }
    }
  }

  /// The wanted element has the largest rank. NaN beats every number either way.
  void ReadRanks(const std::byte* input, ElementRun run, int64_t* ranks) const {
    reader_.ReadRanks(input, run, ranks);
    if (reduce_.smallest) {
      std::transform(ranks, ranks + run.count, ranks, [has_nan = IsFloat(type_)](int64_t rank) {
        return has_nan && rank == INT64_MAX ? rank : ~rank;
      });
    }
  }

  bool Beats(int64_t rank, int64_t best) const {
    return reduce_.last_of_ties ? rank >= best : rank > best;
  }

  ops::ArgReduce reduce_;
  AxisSplit split_;
  DataType type_;
  RunReader reader_;
  RunWriter writer_;
};

}  // namespace

const Implementation kArgReduce{SupportGeneric, Plan<ArgReduce>};

}  // namespace tenon::cpu
