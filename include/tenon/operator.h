// What an operator is. Each one is a descriptor struct, which holds its attributes, and a
// definition, which gives its meaning. The builder, the passes and the back ends all use the same
// descriptor, and an application's own operators are written the same way as Tenon's.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/export.h"
#include "tenon/fields.h"
#include "tenon/tensor.h"

namespace tenon {

class Operator;

/// A layer's inputs, as a shape rule or a reference kernel sees them.
class TENON_API Operands {
 public:
  /// A null entry is an optional input that was left out.
  explicit Operands(std::span<const TensorView* const> views) : views_(views) {}

  int Count() const { return static_cast<int>(views_.size()); }
  bool Has(int index) const { return index >= 0 && index < Count() && Find(index) != nullptr; }
  /// Whether the input is there and its values can be read. A shape rule knows the values of
  /// shape operands at most.
  bool IsKnown(int index) const { return Has(index) && Find(index)->Data() != nullptr; }
  /// Throws if the input was left out.
  const TensorView& operator[](int index) const;

 private:
  const TensorView* Find(int index) const { return views_[static_cast<size_t>(index)]; }

  std::span<const TensorView* const> views_;
};

/// The meaning of an operator. Its functions throw `Error`: `InvalidArgument` for inputs or
/// attributes that make no sense, `Unsupported` for valid ones that are not implemented.
struct OperatorDefinition {
  static constexpr int kAnyNumber = std::numeric_limits<int>::max();

  std::string_view name;
  /// The first `required_inputs` inputs must be there; later ones may be left out.
  int required_inputs = 1;
  int max_inputs = 1;
  /// Bit k is set if the shapes of the outputs depend on the values of input k.
  uint32_t shape_operands = 0;
  /// False if the outputs depend on the inputs' shapes alone. A workload may then get handles of
  /// any factory for its inputs, and must not map them.
  bool reads_data = true;
  /// The output is input 0's bytes under another description, so it can be a view.
  bool is_reshape = false;
  /// The operator computes real numbers, so a layer may choose its first output's encoding.
  bool can_requantize = false;
  /// The outputs may differ between runs on the same inputs, so they are never computed ahead.
  bool is_random = false;

  /// Validates the layer and describes its outputs, with all that can be proved about their shapes.
  /// It is called as a layer is added, when dimensions, ranks and values may be unknown, and again
  /// for each set of input shapes, when the shapes that it returns must be known.
  std::vector<TensorInfo> (*infer)(const Operator& op, const Operands& inputs) = nullptr;
  /// The reference kernel, over dense tensors that `infer` accepted. It is not called when every
  /// output is empty.
  void (*evaluate)(const Operator& op, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) = nullptr;
  /// Optional: arithmetic operations in one run, a multiply-add counting as two. By default, one
  /// for each element of the first output.
  int64_t (*count_operations)(const Operator& op, const Operands& inputs,
                              std::span<const TensorInfo> outputs) = nullptr;
  /// Optional: a more exact name for reports, such as "Sigmoid" for a `Unary`.
  std::string (*describe)(const Operator& op) = nullptr;
  /// Its operations are multiply-adds, as those of a convolution or a matrix product are.
  bool is_product = false;
};

template <class T>
concept OperatorDescriptor = requires {
  { T::Definition() } -> std::same_as<const OperatorDefinition&>;
};

/// Any operator's descriptor. It is immutable, and copies are cheap.
class TENON_API Operator {
 public:
  template <OperatorDescriptor Descriptor>
  Operator(Descriptor descriptor)  // NOLINT(google-explicit-constructor): a descriptor is one
      : definition_(&Descriptor::Definition()),
        descriptor_(std::make_shared<const Descriptor>(std::move(descriptor))) {}

  const OperatorDefinition& GetDefinition() const { return *definition_; }
  /// The name for reports and messages.
  std::string Describe() const;

  template <OperatorDescriptor Descriptor>
  bool Is() const {
    return definition_ == &Descriptor::Definition();
  }

  /// The descriptor, or null for another operator.
  template <OperatorDescriptor Descriptor>
  const Descriptor* If() const {
    return Is<Descriptor>() ? static_cast<const Descriptor*>(descriptor_.get()) : nullptr;
  }

  /// The descriptor. Throws for another operator.
  template <OperatorDescriptor Descriptor>
  const Descriptor& As() const {
    RequireDefinition(Descriptor::Definition());
    return *static_cast<const Descriptor*>(descriptor_.get());
  }

 private:
  void RequireDefinition(const OperatorDefinition& definition) const;

  const OperatorDefinition* definition_;
  std::shared_ptr<const void> descriptor_;
};

}  // namespace tenon
