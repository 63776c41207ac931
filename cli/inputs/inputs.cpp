#include "inputs/inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "inputs/assignment.h"
#include "inputs/conversion.h"
#include "inputs/files.h"
#include "inputs/image.h"
#include "inputs/image_input.h"
#include "inputs/input_budget.h"
#include "inputs/literal.h"
#include "inputs/npy.h"
#include "inputs/shapes.h"
#include "inputs/sound_input.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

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

/// What an --input says, without the input's name.
struct InputSource {
  std::string text;
  bool is_literal = false;
};

bool IsFile(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) && !std::filesystem::is_directory(path, ignored);
}

std::vector<std::optional<InputSource>> AssignSources(const std::vector<Port>& ports,
                                                      const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  names.reserve(arguments.size());
  for (const std::string& argument : arguments) {
    names.push_back(NameIn(argument, ports));
  }
  const auto assigned = Assign(ports, names, "--input");
  std::vector<std::optional<InputSource>> sources(ports.size());
  for (size_t port = 0; port < ports.size(); ++port) {
    if (const std::optional<size_t> index = assigned[port]) {
      const std::string& name = names[*index];
      const std::string text = arguments[*index].substr(name.empty() ? 0 : name.size() + 1);
      sources[port] = {text, IsLiteral(text) && !IsFile(text)};
      // CLI11 splits an argument that is all in brackets. Its parts must not feed several inputs.
      if (sources[port]->is_literal && name.empty()) {
        Fail("there is no file '{}', and values need their input's name: --input {}=VALUES", text,
             ports[port].name);
      }
    }
  }
  return sources;
}

Tensor LiteralToInput(std::string_view text, const Port& port) {
  Tensor tensor = LiteralToTensor(text, port);
  if (!Accepts(port.info.shape, tensor.Info().shape)) {
    Fail("the values have the shape {}, but input '{}' takes {}", ToString(tensor.Info().shape),
         port.name, ToString(port.info));
  }
  return tensor;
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

Network LoadModel(const Arguments& arguments) {
  Network network = Network::Load(arguments.model, arguments.load);
  LoadOptions options = arguments.load;
  for (const Port& port : network.OverridableInputs()) {
    const auto names_port = [&](const std::string& source) {
      return source.starts_with(port.name + "=");
    };
    if (std::ranges::any_of(arguments.inputs.sources, names_port)) {
      options.input_shapes[port.name] = port.info.shape;
    }
  }
  if (options.input_shapes != arguments.load.input_shapes) {
    network = Network::Load(arguments.model, options);
  }
  return network;
}

std::vector<Tensor> LoadInputs(const Network& network, const Arguments& arguments,
                               MissingInputs missing) {
  const InputArguments& given = arguments.inputs;
  const std::vector<Port> ports = network.Inputs();
  const std::map<std::string, std::string> model_metadata = network.Metadata();
  const std::vector<Port> shaped = ApplyShapes(ports, given.shapes);
  const auto sources = AssignSources(shaped, given.sources);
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
                            given.sample_rate ? *given.sample_rate : metadata.sample_rate, budget);
      }
      if (!IsImage(bytes)) {
        Fail("this is not a .npy, PNG, JPEG, BMP or WAV file; convert it to one of those");
      }
      has_image = true;
      return ImageToInput(bytes, port, metadata, given.scaling, budget);
    };
    const std::optional<InputSource>& source = sources[index];
    if (!source && missing == MissingInputs::Refuse) {
      Fail("input '{}' has no file or values; give an --input for each of: {}", port.name,
           ListPorts(ports));
    }
    tensors.push_back(!source              ? Generate(port, budget)
                      : source->is_literal ? LiteralToInput(source->text, port)
                                           : ParseFile(source->text, parse));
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
  for (const auto& source : AssignSources(network.Inputs(), arguments.inputs.sources)) {
    if (source && !source->is_literal) {
      files.emplace_back(source->text);
    }
  }
  if (arguments.labels) {
    files.push_back(*arguments.labels);
  }
  return files;
}

void SetInputs(Context& context, const std::vector<Tensor>& inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    context.SetInput(index, inputs[index].View());
  }
}

Context FirstRun(const Engine& engine, const std::vector<Tensor>& inputs,
                 const Arguments& arguments) {
  Context context = engine.CreateContext();
  SetInputs(context, inputs);
  context.Run(arguments.NextRun());
  return context;
}

}  // namespace tenon::cli
