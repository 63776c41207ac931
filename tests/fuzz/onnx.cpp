// Fuzzes ONNX models as trees of Protocol Buffers fields. It needs no schema: whatever parses as a
// message is taken for one, and fields with the same path from the root are of one kind.
#include <iterator>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <vector>

#include "fuzz/dice.h"
#include "fuzz/model_trial.h"

namespace tenon::fuzz {
namespace {

using WireType = protozero::pbf_wire_type;

constexpr int kDeepest = 12;
constexpr uint32_t kLargestTag = 26;

struct Field {
  uint32_t tag = 0;
  WireType type = WireType::varint;
  int64_t number = 0;
  /// A length-delimited field has one of these, and a fixed-width one has bytes.
  std::string bytes{};
  std::vector<Field> fields{};
};
using Message = std::vector<Field>;

/// Empty if the bytes are no message.
Message Parse(std::string_view bytes, int depth = 0) try {
  Message message;
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    if (reader.tag() > kLargestTag || depth > kDeepest) {
      return {};
    }
    Field& field = message.emplace_back(Field{reader.tag(), reader.wire_type()});
    if (field.type == WireType::varint) {
      field.number = reader.get_int64();
    } else if (field.type == WireType::length_delimited) {
      field.bytes = reader.get_bytes();
      field.fields = Parse(field.bytes, depth + 1);
    } else {
      const char* start = reader.data().data();
      reader.skip();
      field.bytes.assign(start, reader.data().data());
    }
  }
  return message;
} catch (const protozero::exception&) {
  return {};
}

std::string Write(const Message& message) {
  std::string bytes;
  for (const Field& field : message) {
    protozero::add_varint_to_buffer(&bytes, field.tag << 3 | static_cast<uint32_t>(field.type));
    const std::string body = field.fields.empty() ? field.bytes : Write(field.fields);
    if (field.type == WireType::varint) {
      protozero::add_varint_to_buffer(&bytes, field.number);
    } else if (field.type == WireType::length_delimited) {
      protozero::add_varint_to_buffer(&bytes, body.size());
    }
    bytes += body;
  }
  return bytes;
}

struct Place {
  Message* message;
  size_t index;
  /// The tags that lead to it.
  std::string path;

  Field& Get() const { return (*message)[index]; }
};

void ListPlaces(Message& message, const std::string& path, std::vector<Place>& places) {
  for (size_t index = 0; index < message.size(); ++index) {
    const std::string own = path + static_cast<char>(message[index].tag);
    places.push_back({&message, index, own});
    ListPlaces(message[index].fields, own, places);
  }
}

std::vector<Place> PlacesOf(Message& message) {
  std::vector<Place> places;
  ListPlaces(message, "", places);
  return places;
}

/// A name becomes another of the model's, which rewires the graph. An array changes an element.
void ChangeBytes(Field& field, const std::vector<Place>& places, Dice& dice) {
  const auto is_name = [](const Field& other) {
    return other.type == WireType::length_delimited &&
           std::ranges::all_of(other.bytes, [](char letter) { return letter >= ' '; });
  };
  field.fields.clear();
  if (!is_name(field)) {
    const bool may_be_wide = field.bytes.size() % sizeof(int64_t) == 0;
    dice.ChangeElement(field.bytes, may_be_wide && dice.OneIn(2) ? 8 : dice.OneIn(4) ? 1 : 4);
    return;
  }
  for (int attempt = 0; attempt < 8; ++attempt) {
    if (const Field& other = dice.Pick(places).Get(); is_name(other)) {
      field.bytes = other.bytes;
      return;
    }
  }
}

void Mutate(Message& model, Dice& dice) {
  const std::vector<Place> places = PlacesOf(model);
  const Place& place = dice.Pick(places);
  Field& field = place.Get();
  const auto position = place.message->begin() + static_cast<ptrdiff_t>(place.index);
  const bool is_branch = !field.fields.empty();
  if (dice.OneIn(is_branch ? 4 : 12)) {
    place.message->erase(position);
  } else if (dice.OneIn(is_branch ? 3 : 12)) {
    place.message->insert(position, Field(field));
  } else if (field.type == WireType::varint) {
    // Often in every shape and attribute at once, so that they still agree.
    const int64_t before = field.number;
    field.number = dice.Integer(before);
    for (const Place& other : dice.OneIn(3) ? places : std::vector<Place>()) {
      if (other.Get().type == WireType::varint && other.Get().number == before &&
          (before > 1 || other.path == place.path)) {
        other.Get().number = field.number;
      }
    }
  } else if (!is_branch) {
    ChangeBytes(field, places, dice);
  }
}

/// Takes a node, an attribute, an operator's name or any other field from `donor`.
void Graft(Message& model, Message& donor, Dice& dice) {
  const std::vector<Place> gifts = PlacesOf(donor);
  const Place& gift = dice.Pick(gifts);
  std::vector<Place> kin;
  std::vector<Place> parents;
  for (const Place& place : PlacesOf(model)) {
    if (place.path == gift.path) {
      kin.push_back(place);
    } else if (place.path + gift.path.back() == gift.path) {
      parents.push_back(place);
    }
  }
  if (!kin.empty() && dice.OneIn(2)) {
    dice.Pick(kin).Get() = gift.Get();
  } else if (!parents.empty()) {
    dice.Pick(parents).Get().fields.push_back(gift.Get());
  }
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Dice dice(seed);
  Message model = Parse(AsText(data, size));
  if (model.empty() || dice.OneIn(10)) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  do {
    Mutate(model, dice);
  } while (!model.empty() && dice.OneIn(4));
  return Deliver(Write(model), data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size,
                                            uint8_t* result, size_t max_size, unsigned seed) {
  Dice dice(seed);
  Message model = Parse(AsText(first, first_size));
  Message donor = Parse(AsText(second, second_size));
  if (model.empty() || donor.empty()) {
    return 0;
  }
  Graft(model, donor, dice);
  return Deliver(Write(model), result, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  TryModel(AsText(data, size));
  return 0;
}
