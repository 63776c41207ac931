#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/arg_search.h"

namespace tenon::cpu {
namespace {

class ArgReduce final : public Routine {
 public:
  explicit ArgReduce(const Request& request)
      : Routine("arg_reduce", request),
        search_(request.layer.Op().As<ops::ArgReduce>(), request.inputs[0].info),
        type_(request.inputs[0].info.type) {}

  void Run(const Addresses& addresses) const override {
    const double cycles = 10 + static_cast<double>(split_.length) / 2;
    RunRanges(Pool(), split_.outer * split_.inner, cycles, [&](int64_t begin, int64_t end) {
      search_.Run(addresses.outputs[0], begin, end, [&](ElementRun starts, int64_t* positions) {
        Find(addresses.inputs[0], starts, positions);
      });
    });
  }

 private:
  /// What 32 bits can number beside a byte.
  static constexpr int64_t kMostPositions = 1 << 24;

  void Find(const std::byte* input, ElementRun starts, int64_t* positions) const {
    if (split_.inner == 1 && IsByte(type_)) {
      Kernels().find_largest_bytes(reinterpret_cast<const uint8_t*>(input) + starts.first,
                                   starts.count, split_.length, ByteOrder(), reduce_.last_of_ties,
                                   positions);
    } else if (type_ == DataType::Float32 && split_.length <= INT32_MAX) {
      Kernels().find_extreme_floats({reinterpret_cast<const float*>(input) + starts.first,
                                     split_.length, split_.inner, starts.count, reduce_.smallest,
                                     reduce_.last_of_ties, positions});
    } else if (IsByte(type_) && split_.length <= kMostPositions) {
      FindBytesSideBySide(reinterpret_cast<const uint8_t*>(input), starts, positions);
    } else {
      search_.Find(input, starts, positions);
    }
  }

  /// Xored with this, the wanted byte is the largest.
  uint8_t ByteOrder() const {
    return (reduce_.smallest ? 0xFF : 0) ^ (type_ == DataType::Int8 ? 0x80 : 0);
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
        keys[line] = std::max(keys[line], uint32_t{bytes[line]} << 24 ^ flip);
      }
    }
    std::transform(keys.begin(), keys.begin() + starts.count, positions,
                   [=](uint32_t key) { return (key ^ reverse) % kMostPositions; });
  }

  ArgSearch search_;
  const ops::ArgReduce& reduce_ = search_.Op();
  const AxisSplit& split_ = search_.Split();
  DataType type_;
};

}  // namespace

const Implementation kArgReduce{SupportGeneric, Plan<ArgReduce>};

}  // namespace tenon::cpu
