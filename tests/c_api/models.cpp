#include "c_api/models.h"

#include <flatbuffers/flatbuffers.h>

#include <filesystem>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>

namespace tenon::testing {
namespace {

using protozero::pbf_writer;

void AddValueInfo(pbf_writer& graph, int field, const char* name, int type,
                  const std::optional<std::vector<int64_t>>& shape) {
  pbf_writer value(graph, field);
  value.add_string(1, name);
  pbf_writer value_type(value, 2);
  pbf_writer tensor_type(value_type, 1);
  tensor_type.add_int32(1, type);
  if (shape) {
    std::string dimensions;
    pbf_writer list(dimensions);
    for (const int64_t size : *shape) {
      pbf_writer dimension(list, 1);
      size < 0 ? dimension.add_string(2, "n") : dimension.add_int64(1, size);
    }
    tensor_type.add_message(2, dimensions);
  }
}

void Check(tenon_status status) {
  if (status != TENON_OK) {
    throw std::runtime_error(tenon_last_error());
  }
}

}  // namespace

std::string OnnxChain(const std::vector<std::string>& operators,
                      const std::optional<std::vector<int64_t>>& shape, int type) {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 8);  // The version of the format.
  {
    pbf_writer graph(model, 7);
    std::string tensor = "x";
    for (size_t index = 0; index < operators.size(); ++index) {
      const std::string name = "layer" + std::to_string(index);
      pbf_writer node(graph, 1);
      node.add_string(1, tensor);
      tensor = index + 1 == operators.size() ? "y" : name;
      node.add_string(2, tensor);
      node.add_string(3, name);
      node.add_string(4, operators[index]);
    }
    AddValueInfo(graph, 11, "x", type, shape);
    AddValueInfo(graph, 12, "y", type, shape);
  }
  pbf_writer(model, 8).add_int64(2, 17);  // The version of the operator set.
  return bytes;
}

std::string QuantizedTflite() {
  using Table = flatbuffers::Offset<flatbuffers::Table>;
  const auto field = flatbuffers::FieldIndexToOffset;
  flatbuffers::FlatBufferBuilder builder;
  const auto scales = builder.CreateVector<float>({0.5F, 0.25F});
  const auto zero_points = builder.CreateVector<int64_t>({3, -4});
  const auto shape = builder.CreateVector<int32_t>({1, 2});
  const auto ports = builder.CreateVector<int32_t>({0});
  const auto name = builder.CreateString("x");
  const auto buffers = builder.CreateVector<Table>({Table(builder.EndTable(builder.StartTable()))});

  auto start = builder.StartTable();
  builder.AddOffset(field(2), scales);
  builder.AddOffset(field(3), zero_points);
  builder.AddElement<int32_t>(field(6), 1, 0);  // The axis.
  const Table quantization(builder.EndTable(start));

  start = builder.StartTable();
  builder.AddOffset(field(0), shape);
  builder.AddElement<int8_t>(field(1), 9, 0);  // int8
  builder.AddOffset(field(3), name);
  builder.AddOffset(field(4), quantization);
  const auto tensors = builder.CreateVector<Table>({Table(builder.EndTable(start))});

  start = builder.StartTable();
  builder.AddOffset(field(0), tensors);
  builder.AddOffset(field(1), ports);
  builder.AddOffset(field(2), ports);
  const auto subgraphs = builder.CreateVector<Table>({Table(builder.EndTable(start))});

  start = builder.StartTable();
  builder.AddElement<uint32_t>(field(0), 3, 0);  // The version of the schema.
  builder.AddOffset(field(2), subgraphs);
  builder.AddOffset(field(4), buffers);
  builder.Finish(Table(builder.EndTable(start)), "TFL3");
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

std::string TestPlugins() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
         "test-backends";
}

Owned<tenon_network> LoadInC(const std::string& model) {
  tenon_network* network = nullptr;
  Check(tenon_network_load_bytes(model.data(), model.size(), nullptr, &network));
  return {network, tenon_network_destroy};
}

Owned<tenon_engine> CompileInC(const std::string& model, const tenon_compile_options* options) {
  tenon_engine* engine = nullptr;
  Check(tenon_compile(LoadInC(model).get(), options, &engine));
  return {engine, tenon_engine_destroy};
}

Owned<tenon_context> ContextInC(const std::string& model) {
  tenon_context* context = nullptr;
  Check(tenon_context_create(CompileInC(model).get(), &context));
  return {context, tenon_context_destroy};
}

::testing::AssertionResult Succeeded(tenon_status status) {
  return status == TENON_OK ? ::testing::AssertionSuccess()
                            : ::testing::AssertionFailure() << tenon_last_error();
}

::testing::AssertionResult FailedWith(tenon_status status, tenon_status expected,
                                      std::string_view words) {
  const std::string_view message = tenon_last_error();
  if (status == expected && message.find(words) != std::string_view::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "status " << status << ", last error: " << message;
}

}  // namespace tenon::testing
