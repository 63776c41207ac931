// Writes FlatBuffer tables from lists of values, in the encodings of an .armnn file.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <tuple>
#include <type_traits>
#include <vector>

#include "armnn/Descriptors.hpp"

namespace armnn::detail {

using TableOffset = flatbuffers::Offset<void>;

class TableWriter {
 public:
  /// A file's defaults are not always a descriptor's, so every field is written.
  TableWriter() { builder_.ForceDefaults(true); }

  flatbuffers::FlatBufferBuilder& Builder() { return builder_; }

  /// Field k is value k. A null offset leaves its field out.
  template <class... Values>
  TableOffset Table(const Values&... values) {
    return TableOfFirst(sizeof...(values), values...);
  }

  /// The same, without the fields from `count` on.
  template <class... Values>
  TableOffset TableOfFirst(size_t count, const Values&... values) {
    // What a table points to must be written before the table is started.
    const std::tuple encoded{Encode(values)...};
    const flatbuffers::uoffset_t start = builder_.StartTable();
    flatbuffers::voffset_t field = 0;
    const auto add = [&](const auto& value) {
      if (field < count) {
        Add(flatbuffers::FieldIndexToOffset(field++), value);
      }
    };
    std::apply([&](const auto&... each) { (add(each), ...); }, encoded);
    return builder_.EndTable(start);
  }

  /// A table whose fields are all offsets.
  TableOffset TableOf(const std::vector<TableOffset>& fields);

  template <class Value>
  auto Encode(const Value& value) {
    if constexpr (std::is_enum_v<Value> || std::is_same_v<Value, bool>) {
      return static_cast<uint8_t>(value);
    } else if constexpr (requires { value.Fields(); }) {
      return std::apply([&](const auto&... fields) { return Table(fields...); }, value.Fields());
    } else if constexpr (requires { value.size(); }) {
      return builder_.CreateVector(value).Union();
    } else {
      return value;
    }
  }
  static uint8_t Encode(DataLayout layout);
  static uint8_t Encode(DataType type);
  static uint8_t Encode(ResizeMethod method);
  static uint8_t Encode(UnaryOperation operation);
  TableOffset Encode(const std::string& text) { return builder_.CreateString(text).Union(); }
  TableOffset Encode(const TensorShape& shape);
  TableOffset Encode(const TensorInfo& info);
  TableOffset Encode(const PermutationVector& permutation);
  TableOffset Encode(const PairList& pairs);
  TableOffset Encode(const std::vector<std::vector<uint32_t>>& lists);

  /// A struct, which lies in its table.
  struct Connection {
    uint32_t layer;
    uint32_t slot;
  };

 private:
  template <class Value>
  void Add(flatbuffers::voffset_t field, const Value& value) {
    if constexpr (std::is_same_v<Value, TableOffset>) {
      builder_.AddOffset(field, value);
    } else if constexpr (std::is_same_v<Value, Connection>) {
      builder_.AddStruct(field, &value);
    } else {
      builder_.AddElement<Value>(field, value, 0);
    }
  }

  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace armnn::detail
