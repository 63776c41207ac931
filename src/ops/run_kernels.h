// Elementwise operators are written once, on runs. Their reference kernels walk whole tensors with
// that, and `cpu` walks its rows with it in the encodings that it has no vector kernel for.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>

#include "base/interruption.h"
#include "ops/runs.h"
#include "ops/stored_numbers.h"
#include "tenon/operator.h"

namespace tenon {

/// The same stretch of an elementwise layer's operands and result. The result may overwrite them.
struct Runs {
  struct Input {
    const RunReader& reader;
    const void* tensor;
    ElementRun run;

    /// As `RunReader::Read`, with `Number` a double or an int64.
    template <class Number>
    RunBuffer<Number> Read() const {
      RunBuffer<Number> values;
      reader.Read(tensor, run, values.data());
      return values;
    }
    /// The run as dense floats, at any alignment: where it lies, or else read into `spare`.
    const void* Floats(RunBuffer<float>& spare) const {
      if (reader.Type() == DataType::Float32 && run.stride == 1) {
        return static_cast<const std::byte*>(tensor) + run.first * sizeof(float);
      }
      reader.Read(tensor, run, spare.data());
      return spare.data();
    }
    float Scale() const { return reader.Scale(run.first); }
  };

  /// A layer with one operand has it as both.
  Input a;
  Input b;
  const RunWriter& writer;
  void* output;
  ElementRun run;

  bool AreExact() const { return a.reader.IsExact() && writer.IsExact(); }
  float OutputScale() const { return writer.Scale(run.first); }

  /// Writes what `function` makes of each element, or pair of them, as `RunWriter::Write` does.
  template <class Number, class Function>
  void Map(const Function& function) const {
    const RunBuffer<Number> x = a.Read<Number>();
    if constexpr (std::is_invocable_v<Function, Number>) {
      RunBuffer<std::invoke_result_t<Function, Number>> results;
      std::transform(x.begin(), x.begin() + run.count, results.begin(), function);
      writer.Write(results.data(), output, run);
    } else {
      const RunBuffer<Number> y = b.Read<Number>();
      RunBuffer<std::invoke_result_t<Function, Number, Number>> results;
      std::transform(x.begin(), x.begin() + run.count, y.begin(), results.begin(), function);
      writer.Write(results.data(), output, run);
    }
  }

  /// Whether the operands fit floats, and the result is a dense run of a float `type`.
  bool SuitFloatsTo(DataType type) const {
    return writer.Type() == type && run.stride == 1 && a.reader.FitsFloat() && b.reader.FitsFloat();
  }

  /// For such runs: stores what `function` makes of each float, or pair of them. Weights are folded
  /// here, in one loop that becomes vector code if the function is simple.
  template <class Function>
  void MapFloats(const Function function) const {
    constexpr bool kIsUnary = std::is_invocable_v<Function, float>;
    RunBuffer<float> spare[2];
    const void* x = a.Floats(spare[0]);
    const void* y = kIsUnary ? x : b.Floats(spare[1]);
    void* const results = output;
    const auto [first, count, stride] = run;
    CountWork(8 * count);
    for (int64_t index = 0; index < count; ++index) {
      if constexpr (kIsUnary) {
        StoreElement(results, first + index, function(LoadElement<float>(x, index)));
      } else {
        StoreElement(results, first + index,
                     function(LoadElement<float>(x, index), LoadElement<float>(y, index)));
      }
    }
  }
};

using RunKernel = void (*)(const Operator& op, const Runs& runs);

void ComputeUnary(const Operator& op, const Runs& runs);
void ComputeClamp(const Operator& op, const Runs& runs);
void ComputeBinary(const Operator& op, const Runs& runs);
void ComputeCompare(const Operator& op, const Runs& runs);
/// `Quantize` and `Dequantize`.
void ComputeConversion(const Operator& op, const Runs& runs);
/// Its reader must have no quantization, as it takes the stored values.
void ComputeCast(const Operator& op, const Runs& runs);

void EvaluateInRuns(RunKernel kernel, const Operator& op, const Operands& inputs,
                    const MutableTensorView& output);

/// A definition's `evaluate`.
template <RunKernel Kernel>
void EvaluateInRuns(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  EvaluateInRuns(Kernel, op, inputs, outputs[0]);
}

}  // namespace tenon
