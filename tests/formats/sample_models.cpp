#include "formats/sample_models.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <map>
#include <protozero/pbf_writer.hpp>
#include <variant>
#include <vector>

namespace tenon::testing {
namespace {

template <class T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string Weights(int64_t channels) {
  return BytesOf(std::vector<float>(4 * channels, kSampleWeight));
}

/// A Protocol Buffers message, from its field numbers and values.
std::string Message(const std::vector<std::pair<int, std::variant<int64_t, std::string>>>& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const auto& [number, value] : fields) {
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      writer.add_int64(number, *integer);
    } else {
      writer.add_bytes(number, std::get<std::string>(value));
    }
  }
  return bytes;
}

class FlatWriter {
 public:
  using Object = flatbuffers::Offset<void>;

  /// A table, from its field ids and values. A scalar is written as 32 bits, of which a narrower
  /// field reads the first.
  Object Table(const std::map<int, int32_t>& scalars, const std::map<int, Object>& objects = {}) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto& [id, value] : scalars) {
      builder_.AddElement(flatbuffers::FieldIndexToOffset(id), value);
    }
    for (const auto& [id, object] : objects) {
      builder_.AddOffset(flatbuffers::FieldIndexToOffset(id), object);
    }
    return {builder_.EndTable(start)};
  }

  Object Integers(const std::vector<int32_t>& list) { return builder_.CreateVector(list).Union(); }
  Object Tables(const std::vector<Object>& list) { return builder_.CreateVector(list).Union(); }
  Object Bytes(const std::string& bytes) { return builder_.CreateString(bytes).Union(); }

  std::string Finish(Object root) {
    builder_.Finish(root, "TFL3");
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace

std::string SampleOnnx(int64_t channels, bool custom) {
  const std::string strides = Message({{1, "strides"}, {8, 1}, {8, 1}, {20, 7}});
  const std::string limit = Message({{1, "limit"}, {3, 2}, {20, 2}});
  const std::string conv =
      Message({{1, "x"}, {1, "w"}, {2, "sums"}, {3, "first"}, {4, "Conv"}, {5, strides}});
  const std::string reshape = Message({{1, "sums"}, {1, "shape"}, {2, "rows"}, {4, "Reshape"}});
  const std::string last =
      custom ? Message({{1, "rows"}, {2, "y"}, {4, "Limit"}, {5, limit}, {7, "test"}})
             : Message({{1, "rows"}, {2, "y"}, {4, "Relu"}});
  const std::string weights =
      Message({{1, channels}, {1, 1}, {1, 2}, {1, 2}, {2, 1}, {8, "w"}, {9, Weights(channels)}});
  const std::string shape = Message({{1, 2}, {2, 7}, {7, -1}, {7, channels}, {8, "shape"}});
  const auto size = [](int64_t value) { return Message({{1, value}}); };
  const std::string dimensions =
      Message({{1, Message({{2, "batch"}})}, {1, size(1)}, {1, size(2)}, {1, size(2)}});
  const std::string type = Message({{1, Message({{1, 1}, {2, dimensions}})}});
  const std::string graph = Message({{1, conv},
                                     {1, reshape},
                                     {1, last},
                                     {5, weights},
                                     {5, shape},
                                     {11, Message({{1, "x"}, {2, type}})},
                                     {12, Message({{1, "y"}})}});
  return Message({{1, 8}, {7, graph}, {8, Message({{2, 17}})}});
}

std::string SampleTflite(int64_t channels, bool custom) {
  FlatWriter w;
  const auto count = static_cast<int32_t>(channels);
  const auto tensor = [&](const char* name, const std::vector<int32_t>& shape,
                          const std::map<int, int32_t>& scalars = {}) {
    return w.Table(scalars, {{0, w.Integers(shape)}, {3, w.Bytes(name)}});
  };
  const auto input = w.Table(
      {}, {{0, w.Integers({1, 2, 2, 1})}, {3, w.Bytes("x")}, {7, w.Integers({-1, 2, 2, 1})}});
  const auto tensors =
      w.Tables({input, tensor("w", {count, 2, 2, 1}, {{2, 1}}), tensor("sums", {1, 1, 1, count}),
                tensor("shape", {2}, {{1, 2}, {2, 2}}), tensor("rows", {1, count}),
                tensor("y", {1, count})});
  const auto valid = w.Table({{0, 1}, {1, 1}, {2, 1}});
  const auto operators = w.Tables(
      {w.Table({{3, 1}}, {{1, w.Integers({0, 1})}, {2, w.Integers({2})}, {4, valid}}),
       w.Table({{0, 1}}, {{1, w.Integers({2, 3})}, {2, w.Integers({4})}}),
       w.Table({{0, 2}}, {{1, w.Integers({4})}, {2, w.Integers({5})}, {5, w.Bytes("\x02")}})});
  const auto subgraph =
      w.Table({}, {{0, tensors}, {1, w.Integers({0})}, {2, w.Integers({5})}, {3, operators}});
  const auto last = custom ? w.Table({{3, 32}}, {{1, w.Bytes("test.Limit")}}) : w.Table({{3, 19}});
  const auto codes = w.Tables({w.Table({{3, 3}}), w.Table({{3, 22}}), last});
  const auto buffers = w.Tables({w.Table({}), w.Table({}, {{0, w.Bytes(Weights(channels))}}),
                                 w.Table({}, {{0, w.Bytes(BytesOf<int32_t>({-1, count}))}})});
  return w.Finish(w.Table({{0, 3}}, {{1, codes}, {2, w.Tables({subgraph})}, {4, buffers}}));
}

}  // namespace tenon::testing
