// Reading a FlatBuffer without generated code. Each access fetches its bytes and is verified as it
// is made, and throws `InvalidArgument` if it would leave the buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "formats/model_bytes.h"

namespace tenon {

/// A scalar field of a table: its id, and the value that its absence stands for.
template <class T>
struct Field {
  int id = 0;
  T fallback{};
};

/// The place of a field that `FlatTable::Unpack` passes over.
struct Unread {};

/// A table, or an absent one, in which every field is absent. Copies share one buffer's verifier.
class FlatTable {
 public:
  FlatTable() = default;
  /// `buffer` must be aligned to 8 bytes, and outlive the tables.
  static FlatTable Root(const ModelBytes& buffer);

  /// One more than the highest id that may be present.
  int FieldCount() const;
  bool Has(int id) const;

  template <class T>
  T Get(Field<T> field) const {
    const std::byte* stored = FindScalar(field.id, sizeof(T));
    if (stored == nullptr) {
      return field.fallback;
    }
    if constexpr (std::is_same_v<T, bool>) {
      return *stored != std::byte{0};
    } else {
      T value;
      std::memcpy(&value, stored, sizeof(T));
      return value;
    }
  }

  /// A copy of a vector of numbers. Here and below, an absent vector is empty.
  template <class T>
  std::vector<T> List(int id) const {
    const std::span<const std::byte> bytes = CountedVector(id, sizeof(T));
    std::vector<T> list(bytes.size() / sizeof(T));
    if (!list.empty()) {
      std::memcpy(list.data(), bytes.data(), bytes.size());
    }
    return list;
  }

  /// A vector of `T`, widened.
  template <class T>
  std::vector<int64_t> Integers(int id) const {
    const std::vector<T> list = List<T>(id);
    return {list.begin(), list.end()};
  }

  /// Where a vector of numbers lies. It is not fetched.
  std::span<const std::byte> Bytes(int id, size_t element_size = 1) const;
  std::string_view String(int id) const;
  FlatTable Table(int id) const;
  std::vector<FlatTable> Tables(int id) const;

  /// Reads field k into argument k, whose type must be the schema's. An absent scalar leaves its
  /// argument as it was.
  void Unpack(auto&&... fields) const {
    int id = 0;
    (Read(id++, fields), ...);
  }
  /// The first fields, where an absent scalar is zero.
  template <class... Types>
  std::tuple<Types...> Fields() const {
    std::tuple<Types...> fields;
    std::apply([this](Types&... each) { Unpack(each...); }, fields);
    return fields;
  }

 private:
  struct Buffer;

  FlatTable(std::shared_ptr<Buffer> buffer, const uint8_t* start);

  template <class T>
  void Read(int id, T& field) const {
    field = Get(Field{id, field});
  }
  template <class T>
  void Read(int id, std::vector<T>& field) const {
    field = List<T>(id);
  }
  void Read(int id, std::span<const std::byte>& field) const { field = Bytes(id); }
  void Read(int id, std::string_view& field) const { field = String(id); }
  void Read(int id, FlatTable& field) const { field = Table(id); }
  void Read(int id, std::vector<FlatTable>& field) const { field = Tables(id); }
  void Read(int /*id*/, Unread /*field*/) const {}

  const std::byte* FindScalar(int id, size_t size) const;
  /// What an offset field points to, or null.
  const uint8_t* FindReferent(int id) const;
  /// `Bytes`, fetched and charged to the buffer's allowance.
  std::span<const std::byte> CountedVector(int id, size_t element_size) const;

  std::shared_ptr<Buffer> buffer_;
  const uint8_t* start_ = nullptr;
};

using FlatTables = std::vector<FlatTable>;

}  // namespace tenon
