#include "formats/onnx/structure.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "formats/onnx/proto.h"

namespace tenon::onnx {
namespace {

enum class Part { Model, Function, Graph, Node, Attribute, Sparse, Tensor, Values };

struct Way {
  Part from;
  uint32_t field;
  Part to;
};

/// The fields that lead to tensors' values. Any other is fetched whole.
constexpr auto kWays = std::to_array<Way>({
    {Part::Model, 7, Part::Graph},
    {Part::Model, 25, Part::Function},
    {Part::Function, 7, Part::Node},
    {Part::Graph, 1, Part::Node},
    {Part::Graph, 5, Part::Tensor},
    {Part::Graph, 15, Part::Sparse},
    {Part::Node, 5, Part::Attribute},
    {Part::Attribute, 5, Part::Tensor},
    {Part::Attribute, 6, Part::Graph},
    {Part::Attribute, 22, Part::Sparse},
    {Part::Sparse, 1, Part::Tensor},
    {Part::Sparse, 2, Part::Tensor},
    {Part::Tensor, static_cast<uint32_t>(Storage::Int32s), Part::Values},
    {Part::Tensor, static_cast<uint32_t>(Storage::Int64s), Part::Values},
    {Part::Tensor, static_cast<uint32_t>(Storage::UInt64s), Part::Values},
    {Part::Tensor, static_cast<uint32_t>(Storage::Raw), Part::Values},
    {Part::Tensor, static_cast<uint32_t>(Storage::Floats), Part::Values},
    {Part::Tensor, static_cast<uint32_t>(Storage::Doubles), Part::Values},
});

/// A tag, and then a number or a length.
constexpr size_t kLongestHead = size_t{2} * protozero::max_varint_length;
/// Looking into a shorter field would save nothing.
constexpr size_t kLeastSkippedBytes = 4096;

struct Message {
  Part part;
  protozero::data_view bytes;
};

/// Fetches the message but for its large fields that may hold values, which it adds to `pending`.
void FetchFields(const ModelBytes& model, const Message& message, std::vector<Message>& pending) {
  protozero::pbf_reader fields(message.bytes);
  while (model.Fetch(fields.data().data(), kLongestHead), fields.next()) {
    if (fields.wire_type() != protozero::pbf_wire_type::length_delimited) {
      fields.skip();
      continue;
    }
    const auto* way = std::ranges::find_if(kWays, [&](const Way& any) {
      return any.from == message.part && any.field == fields.tag();
    });
    const protozero::data_view bytes = fields.get_view();
    if (way == kWays.end() || bytes.size() < kLeastSkippedBytes) {
      model.Fetch(bytes.data(), bytes.size());
    } else if (way->to != Part::Values) {
      pending.push_back({way->to, bytes});
    }
  }
}

}  // namespace

void FetchStructure(const ModelBytes& model) {
  if (model.IsInMemory()) {
    return;
  }
  std::vector<Message> pending = {{Part::Model, {model.Text().data(), model.Text().size()}}};
  while (!pending.empty()) {
    const Message message = pending.back();
    pending.pop_back();
    try {
      FetchFields(model, message, pending);
    } catch (const protozero::exception&) {
      continue;  // The parser will stop at the same place in this message.
    }
  }
}

}  // namespace tenon::onnx
