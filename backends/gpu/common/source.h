// Builds a kernel's text. The language is what GLSL ES and OpenCL C have in common, with GLSL's
// names for types, and these from each API's preamble:
//
//   TAKE, PASS                start the parameters and arguments of a function that uses arrays
//                             or `$` names, since OpenCL has no globals
//   V4, I4, U4, U2            make vectors; FLOAT, INT, UINT, VEC4 and IVEC4 convert
//   AsFloat, AsInt, AsVec4    reinterpret bits
//   Abs, RoundEven, WidenHalves
//
// `$name` is an integer and `$$name` a float that each launch sets. Sizes are always such names, so
// a new shape needs no new program.
//
// A tensor's elements are floats, or integers less their zero point.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gpu/common/device.h"
#include "gpu/common/expansion.h"
#include "gpu/common/node.h"

namespace tenon::gpu {

/// What tuning may change in a kernel.
struct Form {
  /// Invocations in a work group.
  int group = 64;
  /// An invocation's tile.
  int rows = 1;
  int quads = 1;
  /// How many invocations in a row share their rows.
  int span = 1;
};

/// Bytes that are made once for the engine. Those with one identity and name are shared.
struct Resident {
  const void* identity;
  std::string name;
  size_t bytes;
  std::function<std::vector<std::byte>()> make;
};

/// What fills one of a kernel's arrays: an operand, a resident, or else what each launch binds.
struct ArraySource {
  const Operand* operand = nullptr;
  /// If the operand is read by the rows and quads of this one.
  const Operand* broadcast_to = nullptr;
  std::optional<Resident> resident{};
};

/// A finished source, and what its launches start from.
struct Recipe {
  Form form;
  KernelText text;
  std::vector<ArraySource> arrays;
  /// The places of the `$` names among the parameters, and the values that never change.
  std::map<std::string, int, std::less<>> places;
  std::map<std::string, int32_t, std::less<>> fixed;
};

/// int8 or uint8.
bool IsByte(DataType type);
bool IsQuantizedByte(const TensorInfo& info);
/// Refuses an encoding that kernels cannot read and write.
void RequireStorable(const TensorInfo& info);
/// "float" or "int", and "vec4" or "ivec4".
std::string ScalarOf(const TensorInfo& info);
std::string VectorOf(const TensorInfo& info);

class Source {
 public:
  Source(const Form& form, bool float16_storage);

  const Form& GetForm() const { return recipe_.form; }
  /// `CompileOptions::float16_storage`.
  bool StoresFloat16() const { return float16_storage_; }

  /// Sets a variable of the templates that follow.
  void Define(const std::string& name, std::string value) { variables_[name] = std::move(value); }
  void Define(const std::string& name, int value) { Define(name, std::to_string(value)); }
  /// Defines <VALUE> and <SCALAR> as the tensor's types, and <MAKE> and <ZERO> for its vectors.
  void DefineTypes(const TensorInfo& info);
  /// Appends a template, with some variables of its own.
  void Add(std::string_view text, const Variables& own = {});

  /// These give a `$` name for a number, so that layers that differ in it share a program.
  std::string Integer(int32_t value);
  std::string Real(float value);

  void AddArray(const std::string& name, const std::string& type, bool is_written,
                ArraySource source = {});

  /// These add an array, and a function for it. Launches set `$name_stride` and `$name_last`.
  /// `Load_name(row, quad)`, of an array that holds `encoding`.
  void ReadQuads(const std::string& name, const TensorInfo& encoding, ArraySource source);
  void ReadQuads(const std::string& name, const Operand& operand);
  /// `Broadcast_name(row, quad)`, by the rows and quads of `target`.
  void ReadBroadcast(const std::string& name, const Operand& operand, const Operand& target);
  /// `At_name(index)`, where the index counts the padding too, and `Spread_name(index)`, which
  /// turns one that does not into one that does.
  void ReadElements(const std::string& name, const Operand& operand,
                    const TensorInfo* read_as = nullptr);
  /// For a kernel that moves elements as they are: defines their types, and reads the node's data
  /// both as the quads of `data` and as `elements`.
  void ReadToMove(const Node& node);
  /// `Store_name(row, quad, value)`, and `Load_name`.
  void Write(const std::string& name, const Operand& operand);

  /// `name(position)`, for a `RowMap` of a tensor of `shape`.
  void AddRowMap(const std::string& name, const Shape& shape);
  /// `name(a, b, ...)`, which applies an expression of scalars with those names to each lane.
  void AddLanewise(const std::string& name, const TensorInfo& result,
                   const std::vector<TensorInfo>& arguments, const std::string& expression);
  /// An expression that looks `index` up among `entries`. A kernel's tables share one array.
  std::string LookUp(const std::vector<int32_t>& entries, const std::string& index);

  Recipe Finish() &&;

 private:
  Variables AccessTo(const std::string& name, const TensorInfo& encoding);

  bool float16_storage_;
  Recipe recipe_;
  Variables variables_;
  std::vector<int32_t> tables_;
};

/// The axes that a kernel provides for in a tensor of this shape, apart from the last.
int OuterAxesFor(const Shape& shape);

}  // namespace tenon::gpu
