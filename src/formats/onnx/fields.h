// The Protocol Buffers wire format. proto.cpp has ONNX's messages.
#pragma once

#include <cstdint>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "base/check.h"

namespace tenon::onnx {

/// Room for this many spares most lists their first steps of growth.
inline constexpr size_t kUsualLength = 4;

void ForEachVarint(std::string_view bytes, const auto& visit) {
  const char* end = bytes.data() + bytes.size();
  for (const char* next = end - bytes.size(); next != end;) {
    visit(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  }
}

/// Walks a message's fields. It checks each wire type, on which protozero would only assert, and
/// skips the fields that are not read.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool Next() {
    if (unread_) {
      reader_.skip();
    }
    unread_ = reader_.next();
    return unread_;
  }

  template <class Field>
  Field Id() const {
    return static_cast<Field>(reader_.tag());
  }

  int64_t Integer() { return Take(WireType::varint).get_int64(); }

  std::string_view Bytes() {
    const protozero::data_view view = Take(WireType::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  /// The bytes of one or more integers, as a repeated field may be packed or not.
  std::string_view Varints() {
    if (IsPacked()) {
      return Bytes();
    }
    const char* start = reader_.data().data();
    Integer();
    return {start, reader_.data().data()};
  }

  void AppendIntegers(std::vector<int64_t>& list) {
    list.reserve(kUsualLength);
    ForEachVarint(Varints(), [&](int64_t integer) { list.push_back(integer); });
  }

  /// The bytes of one or more floats or doubles, each `width` wide.
  std::string_view FixedWidth(size_t width) {
    if (IsPacked()) {
      const std::string_view packed = Bytes();
      Require(packed.size() % width == 0, "a list of numbers is damaged");
      return packed;
    }
    const char* start = reader_.data().data();
    Take(width == sizeof(float) ? WireType::fixed32 : WireType::fixed64).skip();
    return {start, width};
  }

  void AppendFloats(std::vector<float>& list) {
    const std::string_view bytes = FixedWidth(sizeof(float));
    for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
      std::memcpy(&list.emplace_back(), &bytes[offset], sizeof(float));
    }
  }

 private:
  using WireType = protozero::pbf_wire_type;

  bool IsPacked() const { return reader_.wire_type() == WireType::length_delimited; }

  protozero::pbf_reader& Take(WireType type) {
    Require(reader_.wire_type() == type, "field {} of a message is damaged", reader_.tag());
    unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

/// Calls `read(bytes)`, and turns protozero's exceptions into errors.
template <class Read>
auto Parse(const Read& read, std::string_view bytes) {
  try {
    return read(bytes);
  } catch (const protozero::end_of_buffer_exception&) {
    Fail(ErrorCode::InvalidArgument, "it is truncated: a field runs past the end");
  } catch (const protozero::exception&) {
    Fail(ErrorCode::InvalidArgument, "its encoding is damaged");
  }
}

/// The string in field `id` of a message.
inline std::string_view FindBytes(std::string_view message, uint32_t id) {
  std::string_view found;
  for (Fields fields(message); fields.Next();) {
    if (fields.Id<uint32_t>() == id) {
      found = fields.Bytes();
    }
  }
  return found;
}

}  // namespace tenon::onnx
