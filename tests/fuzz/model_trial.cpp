#include "fuzz/model_trial.h"

#include <cstdlib>
#include <functional>

#include "fuzz/dice.h"
#include "tenon/tenon.h"

namespace tenon::fuzz {
namespace {

// These keep one trial to milliseconds.
constexpr size_t kMemoryBytes = size_t{2} << 20;
constexpr int64_t kMostInputElements = 1 << 16;
constexpr int64_t kMostMultiplyAdds = 1 << 22;
constexpr std::chrono::milliseconds kPatience{50};

/// Unknown dimensions are mostly `usual`, since they often have to agree.
Shape ChooseShape(const Shape& declared, int64_t usual, Dice& dice) {
  Shape shape = declared.HasRank() ? declared : Shape::OfRank(static_cast<int>(dice.Below(5)));
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    if (shape[axis] == Shape::kUnknown) {
      shape[axis] = dice.OneIn(8) ? dice.Between(0, 9) : usual;
    }
  }
  return shape;
}

void Fill(const MutableTensorView& tensor, bool is_hostile, Dice& dice) {
  const size_t width = SizeOf(tensor.Type());
  const std::span bytes(static_cast<char*>(tensor.MutableData()), tensor.Info().ByteSize());
  for (size_t at = 0; at < bytes.size(); at += width) {
    const int64_t integer = is_hostile && dice.OneIn(2) ? dice.Integer(0) : dice.Between(0, 2);
    const float real = is_hostile ? dice.Real() : static_cast<float>(dice.Below(16)) / 8;
    const double wide = real;
    const void* value = &integer;
    if (tensor.Type() == DataType::Float32) {
      value = &real;
    } else if (tensor.Type() == DataType::Float64) {
      value = &wide;
    }
    std::memcpy(&bytes[at], value, width);
  }
}

void Run(Context& context, const std::vector<Port>& ports, bool is_hostile, Dice& dice) {
  const int64_t usual = dice.Between(1, 5);
  std::vector<Shape> shapes;
  std::vector<Tensor> inputs;
  for (const Port& port : ports) {
    TensorInfo info = port.info;
    info.shape = shapes.emplace_back(ChooseShape(info.shape, usual, dice));
    if (info.shape.ElementCount() > kMostInputElements) {
      return;
    }
    Fill(inputs.emplace_back(info).MutableView(), is_hostile, dice);
    context.SetInput(inputs.size() - 1, inputs.back().View());
  }
  context.Prepare(shapes);
  for (const auto& [backend, count] : context.CountMultiplyAdds()) {
    if (count > kMostMultiplyAdds) {
      return;
    }
  }
  context.Run({.deadline = std::chrono::steady_clock::now() + kPatience});
}

/// Any other exception is a finding.
void AllowRefusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void TryEngine(const Network& network, CompileOptions options, Dice& dice) {
  options.threads = 1;
  options.max_memory_bytes = kMemoryBytes;
  const Engine engine = Compile(network, options);
  Context context = engine.CreateContext();
  for (const bool is_hostile : {false, true}) {
    AllowRefusal([&] { Run(context, engine.Inputs(), is_hostile, dice); });
  }
  for (const Signature& signature : engine.Signatures()) {
    context.SelectSignature(signature.name);
    AllowRefusal([&] { Run(context, signature.input_ports, false, dice); });
  }
}

}  // namespace

void TryModel(std::string_view model) {
  static const std::vector<CpuPeak> kInstructionSets = MeasureCpuPeaks();
  Dice dice(std::hash<std::string_view>()(model));
  setenv("TENON_CPU_ISA", dice.Pick(kInstructionSets).instruction_set.c_str(), 1);
  AllowRefusal([&] {
    const Network network = Network::Load(std::as_bytes(std::span(model)));
    AllowRefusal([&] {
      TryEngine(network, {.prefer_memory = dice.OneIn(8), .float16_storage = dice.OneIn(8)}, dice);
    });
    TryEngine(network, {.backends = {"reference"}, .optimize = false}, dice);
  });
}

}  // namespace tenon::fuzz
