#include "inputs/inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "inputs/conversion.h"
#include "inputs/files.h"
#include "inputs/image.h"
#include "inputs/image_input.h"
#include "inputs/input_budget.h"
#include "inputs/npy.h"
#include "inputs/sound_input.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

std::string ListPorts(const std::vector<Port>& ports) {
  std::vector<std::string> descriptions;
  descriptions.reserve(ports.size());
  for (const Port& port : ports) {
    descriptions.push_back(Format("'{}' ({})", port.name, ToString(port.info)));
  }
  return ports.empty() ? "none" : Join(descriptions);
}

/// For each port, the index of the argument that is meant for it. Named arguments take their
/// ports, and those with an empty name fill the remaining ones in order.
std::vector<std::optional<size_t>> Assign(const std::vector<Port>& ports,
                                          const std::vector<std::string>& names,
                                          std::string_view option) {
  std::vector<std::optional<size_t>> assigned(ports.size());
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index].empty()) {
      continue;
    }
    const auto port = std::ranges::find(ports, names[index], &Port::name);
    if (port == ports.end()) {
      Fail("the model has no input named '{}'; its inputs are: {}", names[index], ListPorts(ports));
    }
    if (std::exchange(assigned[port - ports.begin()], index)) {
      Fail("{} names '{}' twice; give each input once", option, names[index]);
    }
  }
  for (size_t index = 0; index < names.size(); ++index) {
    if (!names[index].empty()) {
      continue;
    }
    const auto slot = std::ranges::find_if(assigned, [](const auto& taken) { return !taken; });
    if (slot == assigned.end()) {
      Fail("{} has {}, too many for the model; its inputs are: {}", option,
           Counted(names.size(), "value"), ListPorts(ports));
    }
    *slot = index;
  }
  return assigned;
}

/// The NAME of "NAME=FILE", or nothing if the argument is just a file.
std::string NameIn(const std::string& argument, const std::vector<Port>& ports) {
  std::string name;
  for (const Port& port : ports) {
    if (port.name.size() > name.size() && argument.starts_with(port.name + "=")) {
      name = port.name;
    }
  }
  const size_t equals = argument.find('=');
  std::error_code ignored;
  if (!name.empty() || equals == std::string::npos || std::filesystem::exists(argument, ignored)) {
    return name;
  }
  return argument.substr(0, equals);
}

std::vector<std::optional<std::filesystem::path>> AssignFiles(
    const std::vector<Port>& ports, const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  names.reserve(arguments.size());
  for (const std::string& argument : arguments) {
    names.push_back(NameIn(argument, ports));
  }
  std::vector<std::optional<std::filesystem::path>> files;
  for (const std::optional<size_t> index : Assign(ports, names, "--input")) {
    files.emplace_back();
    if (index) {
      files.back() = arguments[*index].substr(names[*index].empty() ? 0 : names[*index].size() + 1);
    }
  }
  return files;
}

bool Accepts(const Shape& declared, const Shape& given) {
  return !declared.HasRank() || std::ranges::equal(declared, given, [](int64_t want, int64_t have) {
    return want == Shape::kUnknown || want == have;
  });
}

/// The ports, with the shapes that --shape gives them.
std::vector<Port> ApplyShapes(std::vector<Port> ports, const std::vector<ShapeArgument>& shapes) {
  std::vector<std::string> names;
  names.reserve(shapes.size());
  for (const ShapeArgument& shape : shapes) {
    names.push_back(shape.name);
  }
  const auto assigned = Assign(ports, names, "--shape");
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!assigned[index]) {
      continue;
    }
    Port& port = ports[index];
    const Shape& shape = shapes[*assigned[index]].shape;
    if (!Accepts(port.info.shape, shape)) {
      Fail("input '{}' has the shape {}, not {}; --shape can only fill in unknown dimensions",
           port.name, ToString(port.info.shape), ToString(shape));
    }
    port.info.shape = shape;
  }
  return ports;
}

Shape WithBatchOfOne(const Shape& shape) {
  Shape batched = shape;
  if (shape.Rank() > 0 && shape[0] == Shape::kUnknown) {
    batched[0] = 1;
  }
  return batched.IsKnown() ? batched : shape;
}

/// NumPy makes float64 unless told otherwise, so it is accepted for any float input.
Tensor Narrow(const Tensor& array, const Port& port) {
  Tensor narrow = Cast(array.View(), port.info.type);
  const std::span<const double> before = array.As<double>();
  const std::vector<double> after = RealValues(narrow.View());
  for (size_t index = 0; index < after.size(); ++index) {
    if (std::isinf(after[index]) && !std::isinf(before[index])) {
      Fail("the value {} is too large for input '{}', which is {}; scale the array", before[index],
           port.name, ToString(port.info.type));
    }
  }
  return narrow;
}

Tensor ArrayToInput(Tensor array, const Port& port) {
  const TensorInfo given = array.Info();
  if (!Accepts(port.info.shape, given.shape)) {
    Fail("the array is {}, but input '{}' takes {}; save an array of that shape", ToString(given),
         port.name, ToString(port.info));
  }
  if (given.type == DataType::Float64 && IsFloat(port.info.type)) {
    array = Narrow(array, port);
  } else if (given.type != port.info.type) {
    const std::string remedy =
        port.info.quantization && IsFloat(given.type)
            ? Format("quantize it ({})", ToString(port.info.quantization))
            : Format("convert it with astype('{}')", ToString(port.info.type));
    Fail("the array is {}, but input '{}' takes {}; {} and save it again", ToString(given),
         port.name, ToString(port.info), remedy);
  }
  return array.WithInfo({port.info.type, given.shape, port.info.quantization});
}

/// The same values each time. Wide integers are zeros, since they are likely to be indices.
Tensor Generate(const Port& port, InputBudget& budget) {
  const TensorInfo info{port.info.type, WithBatchOfOne(port.info.shape), port.info.quantization};
  if (!info.shape.IsKnown()) {
    Fail("{}, or values with --input", AskForShape(port));
  }
  budget.Take(port, info.shape);
  Tensor tensor(info);
  const bool is_byte = IsInteger(info.type) && SizeOf(info.type) == 1;
  if (!IsFloat(info.type) && !is_byte) {
    return tensor;
  }
  const double range = is_byte ? 256 : 1;
  const double lowest = info.type == DataType::Int8 ? -128 : 0;
  auto* target = static_cast<std::byte*>(tensor.MutableView().MutableData());
  std::array<unsigned short, 3> state = {1, 2, 3};
  ForEachPiece(info.shape, [&](Piece piece) {
    std::vector<float> values(piece.count);
    for (float& value : values) {
      value = static_cast<float>(lowest + range * erand48(state.data()));
    }
    const Tensor stored = Cast(TensorView(values.data(), {piece.count}), info.type);
    std::memcpy(target + piece.first * SizeOf(info.type), stored.Data(), stored.Info().ByteSize());
  });
  return tensor;
}

}  // namespace

std::vector<Tensor> LoadInputs(const Network& network, const Arguments& arguments,
                               MissingInputs missing) {
  const InputArguments& given = arguments.inputs;
  const std::vector<Port> ports = network.Inputs();
  const std::map<std::string, std::string> model_metadata = network.Metadata();
  const std::vector<Port> shaped = ApplyShapes(ports, given.shapes);
  const auto files = AssignFiles(shaped, given.files);
  std::vector<Tensor> tensors;
  InputBudget budget(arguments.compile.max_memory_bytes);
  bool has_image = false;
  bool has_sound = false;
  for (size_t index = 0; index < shaped.size(); ++index) {
    const Port& port = shaped[index];
    const InputMetadata metadata = MetadataOfInput(model_metadata, index);
    const auto parse = [&](std::string_view bytes) {
      if (IsNpy(bytes)) {
        return ArrayToInput(DecodeNpy(bytes, port.info.type), port);
      }
      if (IsWav(bytes)) {
        has_sound = true;
        return SoundToInput(DecodeWav(bytes), port,
                            given.sample_rate ? given.sample_rate : metadata.sample_rate, budget);
      }
      if (!IsImage(bytes)) {
        Fail("this is not a .npy, PNG, JPEG, BMP or WAV file; convert it to one of those");
      }
      has_image = true;
      return ImageToInput(bytes, port, metadata, given.scaling, budget);
    };
    if (!files[index] && missing == MissingInputs::Refuse) {
      Fail("input '{}' has no file; give an --input for each of: {}", port.name, ListPorts(ports));
    }
    tensors.push_back(files[index] ? ParseFile(*files[index], parse) : Generate(port, budget));
  }
  if (!has_image && given.scaling.IsGiven()) {
    Fail(
        "--pixel-range, --mean and --std apply to images, and no input is one; scale the arrays "
        "themselves");
  }
  if (!has_sound && given.sample_rate) {
    Fail("--sample-rate applies to WAV files, and no input is one");
  }
  return tensors;
}

Paths SourceFiles(const Network& network, const Arguments& arguments) {
  Paths files = ModelFiles(arguments.model, network);
  for (const auto& file : AssignFiles(network.Inputs(), arguments.inputs.files)) {
    if (file) {
      files.push_back(*file);
    }
  }
  if (arguments.labels) {
    files.push_back(*arguments.labels);
  }
  return files;
}

std::vector<Shape> InputShapes(const std::vector<Port>& ports, const InputArguments& arguments) {
  std::vector<Shape> shapes;
  for (const Port& port : ApplyShapes(ports, arguments.shapes)) {
    shapes.push_back(WithBatchOfOne(port.info.shape));
  }
  return shapes;
}

std::string AskForShape(const Port& port) {
  std::vector<std::string> sizes;
  for (const int64_t size : port.info.shape) {
    sizes.push_back(size == Shape::kUnknown ? "N" : std::to_string(size));
  }
  return Format("input '{}' is {}: give its shape with --shape {}={}", port.name,
                ToString(port.info), port.name, sizes.empty() ? "NxN" : Join(sizes, "x"));
}

void SetInputs(Context& context, const std::vector<Tensor>& inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    context.SetInput(index, inputs[index].View());
  }
}

}  // namespace tenon::cli
