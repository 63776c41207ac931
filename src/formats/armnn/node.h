// An Arm NN layer as its translation sees it, and the tables of translations.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "formats/armnn/schema.h"
#include "lowering/lowering.h"

namespace tenon::armnn {

// The words of the translations' formulas.
using enum ops::BinaryFunction;
using enum ops::Relation;
using enum ops::UnaryFunction;

/// A value, and what the file says of it, if anything.
struct Operand {
  const Value* value = nullptr;
  std::optional<TensorEntry> declared{};
};

/// What all the layers of a file share.
struct Reading {
  const ModelBytes& bytes;
  const Model& model;
  /// The caller has replaced shapes of inputs, so those that the file declares no longer hold.
  bool is_reshaped = false;
};

/// Where the channels of an image are, by the numbers of the schema's 2D layouts.
enum class Layout : uint8_t { ChannelsLast, ChannelsFirst };

Term ToChannelsLast(const Term& x, Layout layout);
Term FromChannelsLast(const Term& x, Layout layout);

/// The same real numbers in another encoding.
Term Convert(const Term& x, const Encoding& encoding);
/// The real numbers, as float32.
Term Real(const Term& x);
/// The same bytes in an encoding of the same type.
Term Relabel(const Term& x, const Encoding& encoding);
/// A scalar as the vector that Arm NN takes it for, and anything else as it is.
Term AtLeastVector(const Term& x);
/// Arm NN reads an integer bias by its own scales, and Tenon adds it in the units of the sums.
Term InUnitsOfSums(const Term& bias, const std::vector<float>& scales, const Quantization& data,
                   const Quantization& weights);

class Node : public Lowering {
 public:
  Node(Graph& graph, const Reading& reading, const LayerEntry& entry, std::vector<Operand> inputs);

  const Reading& GetReading() const { return reading_; }

  int InputCount() const { return static_cast<int>(inputs_.size()); }
  const Operand& InputOperand(int slot);
  Term Input(int slot) { return {*this, InputOperand(slot).value}; }
  /// `Input`, which must have this rank.
  Term Input(int slot, int rank) { return Input(slot).OfRank(rank, Format("{}", slot)); }
  /// The shape that an input has unless the caller replaces shapes. It may be unknown.
  Shape WrittenShape(int slot);

  int OutputCount() const { return static_cast<int>(outputs_.size()); }
  const std::optional<TensorEntry>& Output(int slot = 0) const;
  /// As the file declares it. It may be unknown.
  Shape OutputShape() const;
  /// As the file declares it, or else that of input `like`.
  Encoding OutputEncoding(int slot = 0, int like = 0);

  /// The layer's own table, which holds its base, then any descriptor, and then any constants.
  const FlatTable& Table() const { return entry_.table; }
  FlatTable Descriptor() const { return entry_.table.Table(1); }
  /// A table of the schema's `ConstTensor`, and its values alone.
  Operand Stored(const FlatTable& table);
  Term StoredValues(const FlatTable& table) { return {*this, Stored(table).value}; }
  /// The same without their quantization.
  Term Plain(const ConstantEntry& constant);

  // The descriptor's fields, by id.
  bool Flag(int id, bool fallback = false) const { return Descriptor().Get(Field{id, fallback}); }
  float Number(int id, float fallback = 0) const { return Descriptor().Get(Field{id, fallback}); }
  int Signed(int id, int32_t fallback = 0) const { return Descriptor().Get(Field{id, fallback}); }
  int64_t Size(int id, uint32_t fallback = 0) const {
    return Descriptor().Get(Field{id, fallback});
  }
  std::vector<int64_t> Sizes(int id) const { return Descriptor().Integers<uint32_t>(id); }
  std::vector<int64_t> SignedList(int id) const { return Descriptor().Integers<int32_t>(id); }
  /// An enumerator, of which `count` are known. `what` names it in the refusal of another.
  int Choice(int id, size_t count, std::string_view what, uint8_t fallback = 0) const;
  /// The entry that an enumerator numbers.
  template <class T, size_t kCount>
  T Choice(int id, const T (&entries)[kCount], std::string_view what) const {
    return entries[Choice(id, kCount, what)];
  }
  Layout ReadLayout(int id, Layout fallback = Layout::ChannelsLast) const;

  /// Adds a layer that computes real numbers, with its result in the output's encoding.
  Term Compute(const Operator& op, Values inputs);
  /// `x` in the output's encoding.
  Term Encoded(const Term& x) { return Convert(x, OutputEncoding()); }
  /// For the layers that copy bytes, and never rescale them, whatever their output declares.
  Term Copied(const Term& x) { return Relabel(x, OutputEncoding()); }

  /// Refuses the inputs that were not read, and the descriptor's fields past the first `fields`.
  void RequireAllRead(int fields) const;

 private:
  const Reading& reading_;
  const LayerEntry& entry_;
  std::vector<Operand> inputs_;
  std::vector<bool> inputs_read_;
  std::vector<std::optional<TensorEntry>> outputs_;
};

struct Translation {
  std::string_view type;
  /// Returns the outputs. The reader checks their shapes, and converts them to the declared
  /// encodings.
  Values (*translate)(Node& node);
  /// How many fields of its descriptor are understood. Zero if it has none.
  int fields = 0;
};

using Translations = std::span<const Translation>;

// One table for each family, in the file of that name.
extern const Translations kElementwiseLayers;
extern const Translations kImageLayers;
extern const Translations kLstmLayers;
extern const Translations kMovementLayers;
extern const Translations kReductionLayers;
extern const Translations kWeightedLayers;

}  // namespace tenon::armnn
