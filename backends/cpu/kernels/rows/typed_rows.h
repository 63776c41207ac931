// Elementwise kernels on integers and booleans, comparisons, selections and casts. They are plain
// loops over chunks of a fixed length, which compilers turn into vector code for any mix of widths.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector.h"

/// An output may be an input, element for element, which rules out `restrict`.
#if defined(__clang__)
#define TENON_INDEPENDENT
#else
#define TENON_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tenon::cpu::TENON_ISA {

/// A whole vector of bytes.
inline constexpr int kChunk = 4 * kLanes;

/// One row of an operand, a chunk at a time.
template <class T>
class ChunkReader {
 public:
  ChunkReader(const RowOperand& operand, int64_t row)
      : data_(static_cast<const T*>(operand.data) + row * operand.row_stride) {
    if (operand.repeats) {
      const T value = *data_;
      for (T& copy : copies_) {
        copy = value;
      }
      data_ = copies_;
      step_ = 0;
    }
  }
  ChunkReader(const ChunkReader&) = delete;
  ChunkReader& operator=(const ChunkReader&) = delete;

  const T* At(int64_t column) const { return data_ + column * step_; }

 private:
  const T* data_;
  int64_t step_ = 1;
  T copies_[kChunk];
};

template <class Output, class Function, class... Inputs>
[[gnu::always_inline]] inline void MapChunk(Output* output, int count, Function function,
                                            const Inputs*... inputs) {
  TENON_INDEPENDENT
  for (int index = 0; index < count; ++index) {
    output[index] = static_cast<Output>(function(inputs[index]...));
  }
}

template <class Output, class Function, class... Readers>
[[gnu::always_inline]] inline void MapRow(const Rows& rows, int64_t row, Function function,
                                          const Readers&... readers) {
  Output* output = static_cast<Output*>(rows.output) + row * rows.output_stride;
  const int64_t columns = rows.columns;
  int64_t column = 0;
  for (; column + kChunk <= columns; column += kChunk) {
    MapChunk(output + column, kChunk, function, readers.At(column)...);
  }
  MapChunk(output + column, static_cast<int>(columns - column), function, readers.At(column)...);
}

template <class Input, class Output, class Function>
void MapTyped(const Rows& rows, Function function) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    MapRow<Output>(rows, row, function, ChunkReader<Input>(rows.a, row));
  }
}

template <class Input, class Output, class Function>
void ZipTyped(const Rows& rows) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    MapRow<Output>(rows, row, Function{}, ChunkReader<Input>(rows.a, row),
                   ChunkReader<Input>(rows.b, row));
  }
}

template <class Input, class Output = Input, class Function>
RowKernel Zipping(Function /*function*/) {
  return ZipTyped<Input, Output, Function>;
}

template <RowKernel kKernel>
void Swapped(const Rows& rows) {
  kKernel({rows.rows, rows.columns, rows.b, rows.a, rows.output, rows.output_stride});
}

template <class T>
RowKernel FindComparisonOf(ops::Relation relation) {
  constexpr auto kLess = [](T a, T b) { return a < b; };
  constexpr auto kAtMost = [](T a, T b) { return a <= b; };
  switch (relation) {
    case ops::Relation::Equal:
      return Zipping<T, uint8_t>([](T a, T b) { return a == b; });
    case ops::Relation::NotEqual:
      return Zipping<T, uint8_t>([](T a, T b) { return a != b; });
    case ops::Relation::Less:
      return ZipTyped<T, uint8_t, decltype(kLess)>;
    case ops::Relation::LessOrEqual:
      return ZipTyped<T, uint8_t, decltype(kAtMost)>;
    case ops::Relation::Greater:
      return Swapped<ZipTyped<T, uint8_t, decltype(kLess)>>;
    case ops::Relation::GreaterOrEqual:
      return Swapped<ZipTyped<T, uint8_t, decltype(kAtMost)>>;
  }
  return nullptr;
}

/// Any byte but zero is true.
inline uint8_t Truth(uint8_t byte) {
  return byte < 1 ? byte : 1;
}

inline RowKernel FindBooleanFunction(ops::BinaryFunction function) {
  switch (function) {
    case ops::BinaryFunction::Minimum:
    case ops::BinaryFunction::BitwiseAnd:
      return Zipping<uint8_t>([](uint8_t a, uint8_t b) { return Truth(a) & Truth(b); });
    case ops::BinaryFunction::Maximum:
    case ops::BinaryFunction::BitwiseOr:
      return Zipping<uint8_t>([](uint8_t a, uint8_t b) { return Truth(a | b); });
    case ops::BinaryFunction::BitwiseXor:
      return Zipping<uint8_t>([](uint8_t a, uint8_t b) { return Truth(a) ^ Truth(b); });
    default:
      return nullptr;
  }
}

inline RowKernel FindComparison(ops::Relation relation, DataType type) {
  if (type == DataType::Bool && relation == ops::Relation::Equal) {
    return Zipping<uint8_t>([](uint8_t a, uint8_t b) { return Truth(a) ^ Truth(b) ^ 1; });
  }
  return type == DataType::Float32 ? FindComparisonOf<float>(relation)
         : type == DataType::Int32 ? FindComparisonOf<int32_t>(relation)
         : type == DataType::Int64 ? FindComparisonOf<int64_t>(relation)
                                   : nullptr;
}

/// Sums and products are unsigned, so that they wrap.
template <class Signed, class Unsigned>
RowKernel FindIntegerFunctionOf(ops::BinaryFunction function) {
  switch (function) {
    case ops::BinaryFunction::Add:
      return Zipping<Unsigned>([](Unsigned a, Unsigned b) { return a + b; });
    case ops::BinaryFunction::Subtract:
      return Zipping<Unsigned>([](Unsigned a, Unsigned b) { return a - b; });
    case ops::BinaryFunction::Multiply:
      return Zipping<Unsigned>([](Unsigned a, Unsigned b) { return a * b; });
    case ops::BinaryFunction::Minimum:
      return Zipping<Signed>([](Signed a, Signed b) { return a < b ? a : b; });
    case ops::BinaryFunction::Maximum:
      return Zipping<Signed>([](Signed a, Signed b) { return a > b ? a : b; });
    default:
      return nullptr;
  }
}

inline RowKernel FindIntegerFunction(ops::BinaryFunction function, DataType type) {
  return type == DataType::Bool    ? FindBooleanFunction(function)
         : type == DataType::Int32 ? FindIntegerFunctionOf<int32_t, uint32_t>(function)
         : type == DataType::Int64 ? FindIntegerFunctionOf<int64_t, uint64_t>(function)
                                   : nullptr;
}

/// A mask, and no branch: a condition that follows no pattern would mostly be mispredicted.
template <class T>
void SelectRows(const Rows& rows) {
  const auto select = [](uint8_t condition, T a, T b) {
    return b ^ ((a ^ b) & (T{} - Truth(condition)));
  };
  for (int64_t row = 0; row < rows.rows; ++row) {
    MapRow<T>(rows, row, select, ChunkReader<uint8_t>(rows.a, row), ChunkReader<T>(rows.b, row),
              ChunkReader<T>(rows.c, row));
  }
}

inline RowKernel FindSelection(int64_t element_size) {
  return element_size == 1   ? SelectRows<uint8_t>
         : element_size == 2 ? SelectRows<uint16_t>
         : element_size == 4 ? SelectRows<uint32_t>
                             : SelectRows<uint64_t>;
}

}  // namespace tenon::cpu::TENON_ISA
