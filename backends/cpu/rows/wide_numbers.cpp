#include "cpu/rows/wide_numbers.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/check.h"
#include "base/float16.h"
#include "base/integer_types.h"
#include "base/interruption.h"
#include "cpu/encodings.h"
#include "graph/evaluation.h"
#include "ops/elements.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

template <class Stored, class Wide, class Convert>
void Load(const void* tensor, ElementRun run, Wide* wide, const Convert& convert) {
  CountWork(16 + 8 * run.count);
  const Stored* elements = static_cast<const Stored*>(tensor) + run.first;
  for (int64_t index = 0; index < run.count; ++index) {
    wide[index] = convert(elements[index * run.stride]);
  }
}

template <class Stored, class Wide, class Convert>
void Store(const Wide* wide, void* tensor, ElementRun run, const Convert& convert) {
  Stored* elements = static_cast<Stored*>(tensor) + run.first;
  for (int64_t index = 0; index < run.count; ++index) {
    elements[index * run.stride] = static_cast<Stored>(convert(wide[index]));
  }
}

/// Calls `visit(Stored{}, to_real)` if the type is a float, and returns whether it is.
template <class Visit>
bool WithFloat(DataType type, const Visit& visit) {
  if (type == DataType::Float32) {
    visit(float{}, [](float x) -> double { return x; });
  } else if (type == DataType::Float64) {
    visit(double{}, [](double x) { return x; });
  } else if (type == DataType::Float16) {
    visit(uint16_t{}, [](uint16_t x) -> double { return Float16ToFloat(x); });
  } else if (type == DataType::BFloat16) {
    visit(uint16_t{}, [](uint16_t x) -> double { return BFloat16ToFloat(x); });
  } else {
    return false;
  }
  return true;
}

int64_t RankOf(double real) {
  const auto bits = std::bit_cast<int64_t>(real);
  const int64_t size = bits & INT64_MAX;
  return std::isnan(real) ? INT64_MAX : bits < 0 ? -size : size;
}

}  // namespace

bool HasWideForm(const TensorInfo& info) {
  return info.type <= DataType::Bool && info.quantization.Count() <= 1;
}

Support SupportWide(const Layer& layer) {
  const TensorInfo& output = layer.Output()->Info();
  for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
    const Value* input = layer.Input(slot);
    if (input != nullptr && !IsShapeOperand(layer.Op(), slot) &&
        !(HasWideForm(input->Info()) && HasWideForm(output))) {
      return RefuseEncodings(input->Info(), output);
    }
  }
  return Support::Yes();
}

RunReader::RunReader(const TensorInfo& info) : type_(info.type), quantization_(info.quantization) {}

void RunReader::Read(const void* tensor, ElementRun run, double* reals) const {
  if (WithFloat(type_, [&]<class T>(T, auto to_real) { Load<T>(tensor, run, reals, to_real); })) {
    return;
  }
  if (type_ == DataType::Bool) {
    return Load<uint8_t>(tensor, run, reals, [](uint8_t x) { return x != 0 ? 1.0 : 0.0; });
  }
  const float scale = quantization_.Scale();
  const int32_t zero_point = quantization_.ZeroPoint();
  WithIntegerType(type_, [&]<class T>(T) {
    if (quantization_) {
      Load<T>(tensor, run, reals, [=](T x) {
        return quantized::Dequantize(WrappingSubtract(static_cast<int64_t>(x), zero_point), scale);
      });
    } else {
      Load<T>(tensor, run, reals, [](T x) { return static_cast<double>(x); });
    }
  });
}

void RunReader::Read(const void* tensor, ElementRun run, int64_t* centered) const {
  if (type_ == DataType::Bool) {
    return Load<uint8_t>(tensor, run, centered, [](uint8_t x) { return x != 0 ? 1 : 0; });
  }
  const int32_t zero_point = quantization_.ZeroPoint();
  WithIntegerType(type_, [&]<class T>(T) {
    Load<T>(tensor, run, centered,
            [=](T x) { return WrappingSubtract(static_cast<int64_t>(x), zero_point); });
  });
}

void RunReader::ReadRanks(const void* tensor, ElementRun run, int64_t* ranks) const {
  if (WithFloat(type_, [&]<class T>(T, auto to_real) {
        Load<T>(tensor, run, ranks, [=](T x) { return RankOf(to_real(x)); });
      })) {
    return;
  }
  if (SizeOf(type_) < sizeof(int64_t)) {
    return Read(tensor, run, ranks);
  }
  const int64_t flip = type_ == DataType::UInt64 ? INT64_MIN : 0;
  Load<int64_t>(tensor, run, ranks, [=](int64_t x) { return x ^ flip; });
}

RunWriter::RunWriter(const TensorInfo& info) : type_(info.type), quantization_(info.quantization) {}

void RunWriter::Write(const double* reals, void* tensor, ElementRun run) const {
  switch (type_) {
    case DataType::Float32:
      return Store<float>(reals, tensor, run, [](double x) { return x; });
    case DataType::Float64:
      return Store<double>(reals, tensor, run, [](double x) { return x; });
    case DataType::Float16:
      return Store<uint16_t>(reals, tensor, run,
                             [](double x) { return FloatToFloat16(NarrowToOdd(x)); });
    case DataType::BFloat16:
      return Store<uint16_t>(reals, tensor, run,
                             [](double x) { return FloatToBFloat16(NarrowToOdd(x)); });
    case DataType::Bool:
      return Store<uint8_t>(reals, tensor, run, [](double x) { return x != 0; });
    default:
      break;
  }
  const float scale = quantization_.Scale();
  const int32_t zero_point = quantization_.ZeroPoint();
  WithIntegerType(type_, [&]<class T>(T) {
    if (quantization_) {
      Store<T>(reals, tensor, run, [=](double x) {
        const float steps = quantized::QuantizeSteps(static_cast<float>(x), scale);
        return Saturate<T>(quantized::RoundSteps(steps, zero_point));
      });
    } else {
      Store<T>(reals, tensor, run, [](double x) { return Saturate<T>(x); });
    }
  });
}

void RunWriter::Write(const int64_t* centered, void* tensor, ElementRun run) const {
  if (type_ == DataType::Bool) {
    return Store<uint8_t>(centered, tensor, run, [](int64_t x) { return x != 0; });
  }
  const int32_t zero_point = quantization_.ZeroPoint();
  WithIntegerType(type_, [&]<class T>(T) {
    Store<T>(centered, tensor, run, [=](int64_t x) { return WrappingAdd(x, zero_point); });
  });
}

void RunWriter::Write(const float* steps, void* tensor, ElementRun run) const {
  const int32_t zero_point = quantization_.ZeroPoint();
  WithIntegerType(type_, [&]<class T>(T) {
    Store<T>(steps, tensor, run,
             [=](float x) { return Saturate<T>(quantized::RoundSteps(x, zero_point)); });
  });
}

}  // namespace tenon::cpu
