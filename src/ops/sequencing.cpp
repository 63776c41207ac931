#include "tenon/ops/sequencing.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/axes.h"
#include "ops/best_items.h"
#include "ops/generic_kernel.h"
#include "ops/validation.h"

namespace tenon {
namespace {

int64_t RangeLength(const Operands& inputs) {
  const ElementReader start(inputs[0]);
  const ElementReader limit(inputs[1]);
  const ElementReader step(inputs[2]);
  Require(step.Real(0) != 0, "its step is zero");
  double length = std::ceil((limit.Real(0) - start.Real(0)) / step.Real(0));
  if (inputs[0].Type() == DataType::Float32) {
    // As other runtimes do: in double, a range from 0 to 0.3F by 0.1F would have four elements.
    length =
        std::ceil(static_cast<float>(limit.Real(0) - start.Real(0)) / inputs[2].As<float>()[0]);
  }
  constexpr double kLongest = 0x1p52;
  Require(length < kLongest, "it would have {} elements", length);
  if (!IsExact(inputs[0].Info())) {
    return static_cast<int64_t>(std::max(length, 0.0));
  }
  // A double cannot tell large integers apart, so these are counted exactly.
  const bool rises = step.Real(0) > 0;
  const int64_t low = (rises ? start : limit).Integer(0);
  const int64_t high = (rises ? limit : start).Integer(0);
  const auto stride = static_cast<uint64_t>(step.Integer(0));
  const auto distance = static_cast<uint64_t>(WrappingSubtract(high, low));
  return start.IsLess(low, high)
             ? static_cast<int64_t>(DivideRoundingUp(distance, rises ? stride : -stride))
             : 0;
}

std::vector<TensorInfo> InferRange(const Operator& /*op*/, const Operands& inputs) {
  bool is_known = true;
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    const TensorInfo& info = inputs[slot].Info();
    RequireNumbers(info);
    RequireOneEncoding(inputs[0].Info(), info);
    RequireSupported(!info.quantization, "a range of quantized numbers is not supported");
    Require(!info.shape.IsKnown() || info.shape.ElementCount() == 1,
            "input {} must have one element, and is {}", slot, info);
    is_known = is_known && inputs.IsKnown(slot);
  }
  return {{inputs[0].Type(), {is_known ? RangeLength(inputs) : Shape::kUnknown}}};
}

void EvaluateRange(const Operator& /*op*/, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  const ElementReader start(inputs[0]);
  const ElementReader step(inputs[2]);
  const RunWriter writer(outputs[0].Info());
  const auto write = [&](const auto& element) {
    ForEachRun(writer, {0, outputs[0].GetShape()[0]}, [&](ElementRun run, int64_t done) {
      RunBuffer<decltype(element(0))> values;
      for (int64_t i = 0; i < run.count; ++i) {
        values[i] = element(done + i);
      }
      writer.Write(values.data(), outputs[0].MutableData(), run);
    });
  };
  if (writer.IsExact()) {
    write([first = start.Integer(0), stride = step.Integer(0)](int64_t i) {
      return WrappingAdd(first, WrappingMultiply(i, stride));
    });
  } else {
    write([first = start.Real(0), stride = step.Real(0)](int64_t i) {
      return first + static_cast<double>(i) * stride;
    });
  }
}

std::vector<TensorInfo> InferTopK(const Operator& op, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  RequireNumbers(data);
  RequireWholeTensorScale(data);
  const int64_t k = OneSize(inputs[1], "k");
  Shape shape = data.shape;
  if (shape.HasRank()) {
    int64_t& size = shape[NormalizeAxis(op.As<ops::TopK>().axis, shape.Rank())];
    Require(size == Shape::kUnknown || k <= size, "k is {}, and the axis has {} elements", k, size);
    size = k;
  }
  return {WithShape(data, shape), {DataType::Int64, shape}};
}

/// Most elements cost one comparison, with the k-th best so far.
class TopKKernel final : public GenericKernel {
 public:
  explicit TopKKernel(const KernelSetup& setup)
      : from_(SplitAtAxis(setup.inputs[0].GetShape(), setup.op.As<ops::TopK>().axis)),
        to_(SplitAtAxis(setup.output.shape, setup.op.As<ops::TopK>().axis)),
        invert_(setup.op.As<ops::TopK>().smallest ? -1 : 0),
        capacity_(std::min(from_.length + 1, 2 * to_.length + kLeastRoom)),
        threads_(setup.threads),
        reader_(setup.inputs[0].Info()) {}

  size_t ScratchBytes() const override {
    return CheckedMultiply(capacity_ * sizeof(Candidate), threads_);
  }

  void Run(const KernelCall& call) const override {
    call.ForEach(from_.outer * from_.inner, 6.0 * from_.length, [&](int64_t line, int thread) {
      Candidate* best = reinterpret_cast<Candidate*>(call.scratch) + thread * capacity_;
      if (capacity_ <= kMostUncounted) {
        Choose(call.input, line, best, std::less());
      } else {
        Choose(call.input, line, best, CountingComparisons(std::less()));
      }
      const WorkMeter meter;
      const size_t size = SizeOf(reader_.Type());
      const int64_t source = from_.Index(line, 0);
      for (int64_t place = 0, target = to_.Index(line, 0); place < to_.length; ++place) {
        std::copy_n(call.input + (source + best[place].index * from_.inner) * size, size,
                    call.outputs[0] + target * size);
        reinterpret_cast<int64_t*>(call.outputs[1])[target] = best[place].index;
        target += to_.inner;
        meter.Count(32);
      }
    });
  }

 private:
  static constexpr int64_t kLeastRoom = 14;
  /// Candidates that are sorted in a few milliseconds.
  static constexpr int64_t kMostUncounted = 1 << 16;

  struct Candidate {
    int64_t rank;
    int64_t index;

    /// The better one comes first.
    bool operator<(const Candidate& other) const {
      return rank != other.rank ? rank > other.rank : index < other.index;
    }
  };

  template <class Less>
  void Choose(const std::byte* input, int64_t line, Candidate* candidates, const Less& less) const {
    BestItems best(std::span(candidates, capacity_), to_.length, less);
    const int64_t start = from_.Index(line, 0);
    const int64_t invert = invert_;
    std::optional<int64_t> threshold;
    RunBuffer<int64_t> ranks;
    for (int64_t first = 0; first < from_.length; first += kRunLength) {
      const int64_t length = std::min(kRunLength, from_.length - first);
      reader_.ReadRanks(input, {start + first * from_.inner, length, from_.inner}, ranks.data());
      for (int64_t index = 0; index < length; ++index) {
        const int64_t rank = ranks[index] ^ invert;
        if (rank > threshold && best.Add({rank, first + index})) {
          threshold = best.Worst().rank;
        }
      }
    }
    best.Finish();
  }

  AxisSplit from_;
  AxisSplit to_;
  /// All ones to put the smallest first.
  int64_t invert_;
  int64_t capacity_;
  int threads_;
  RunReader reader_;
};

std::vector<TensorInfo> InferNonZero(const Operator& /*op*/, const Operands& inputs) {
  const Shape& shape = inputs[0].GetShape();
  return {{DataType::Int64,
           {OneSize(inputs[1], "the count"), shape.HasRank() ? shape.Rank() : Shape::kUnknown}}};
}

class NonZeroKernel final : public GenericKernel {
 public:
  explicit NonZeroKernel(const KernelSetup& setup)
      : shape_(setup.inputs[0].GetShape()),
        expected_(setup.output.shape[0]),
        reader_(setup.inputs[0].Info()) {}

  void Run(const KernelCall& call) const override {
    auto* positions = reinterpret_cast<int64_t*>(call.outputs[0]);
    int64_t found = 0;
    ForEachRun(reader_, {0, shape_.ElementCount()}, [&](ElementRun run, int64_t first) {
      RunBuffer<double> values;
      RunBuffer<int64_t> hits;
      reader_.Read(call.input, run, values.data());
      int64_t count = 0;
      for (int64_t index = 0; index < run.count; ++index) {
        hits[count] = first + index;
        count += values[index] != 0 ? 1 : 0;
      }
      for (int64_t hit = 0; hit < count && found + hit < expected_; ++hit) {
        WritePosition(hits[hit], positions + (found + hit) * shape_.Rank());
      }
      found += count;
    });
    Require(found == expected_, "{} elements are not zero, and the count is {}", found, expected_);
  }

 private:
  void WritePosition(int64_t element, int64_t* position) const {
    for (int axis = shape_.Rank() - 1; axis > 0; element /= shape_[axis--]) {
      position[axis] = element % shape_[axis];
    }
    position[0] = element;
  }

  Shape shape_;
  int64_t expected_;
  RunReader reader_;
};

}  // namespace

std::unique_ptr<GenericKernel> PlanTopK(const KernelSetup& setup) {
  return std::make_unique<TopKKernel>(setup);
}

std::unique_ptr<GenericKernel> PlanNonZero(const KernelSetup& setup) {
  return std::make_unique<NonZeroKernel>(setup);
}

const OperatorDefinition& ops::Range::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Range",
                                                  .required_inputs = 3,
                                                  .max_inputs = 3,
                                                  .shape_operands = 0b111,
                                                  .infer = InferRange,
                                                  .evaluate = EvaluateRange};
  return kDefinition;
}

const OperatorDefinition& ops::TopK::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "TopK",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferTopK,
                                                  .evaluate = EvaluateGeneric<PlanTopK>};
  return kDefinition;
}

const OperatorDefinition& ops::NonZero::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "NonZero",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferNonZero,
                                                  .evaluate = EvaluateGeneric<PlanNonZero>};
  return kDefinition;
}

}  // namespace tenon
