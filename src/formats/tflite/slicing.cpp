// Operators that cut a tensor into parts.
#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "formats/tflite/node.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;

/// Past the end of any axis and, negated, before its start.
constexpr int64_t kFar = int64_t{1} << 60;

Values ReadSlice(Node& node) {
  const Value* starts = node.Cast(node.Input(1), DataType::Int64);
  const Value* sizes = node.Cast(node.Input(2), DataType::Int64);
  if (starts->GetConstant() != nullptr) {
    for (const int64_t start : ConstantIntegers(starts, "begin")) {
      Require(start >= 0, "it begins at the negative position {}", start);
    }
  }
  // A size of -1 takes the rest of the axis.
  const Value* rest =
      node.Binary(Multiply, node.Binary(Minimum, sizes, 0.0), node.Integers({-kFar}));
  const Value* ends = node.Binary(Add, starts, node.Binary(Maximum, sizes, rest));
  const Value* y = node.Add(ops::Slice{}, {node.StoredInput(0), starts, ends});
  if (sizes->GetConstant() != nullptr && ShapeOf(y).HasRank()) {
    const std::vector<int64_t> wanted = ConstantIntegers(sizes, "size");
    const auto agrees = [](int64_t a, int64_t b) { return a == b || a == -1 || b == -1; };
    Require(std::ranges::equal(wanted, ShapeOf(y), agrees), "the size [{}] does not fit in {}",
            Join(wanted), ShapeOf(node.Input(0)));
  }
  return {y};
}

/// One entry of a STRIDED_SLICE, which is one subscript of a NumPy expression.
struct Subscript {
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
  bool is_ellipsis = false;
  bool is_new_axis = false;
  /// An index and not a range, so its axis goes.
  bool is_index = false;
};

std::vector<Subscript> ReadSubscripts(Node& node) {
  const uint32_t open_starts = node.Option(Field<uint32_t>{0});
  const uint32_t open_ends = node.Option(Field<uint32_t>{1});
  const uint32_t ellipses = node.Option(Field<uint32_t>{2});
  const uint32_t new_axes = node.Option(Field<uint32_t>{3});
  const uint32_t indices = node.Option(Field<uint32_t>{4});
  const bool ends_are_lengths = node.Option(Field<bool>{5});
  const std::vector<int64_t> starts = ConstantIntegers(node.Input(1), "begin");
  const std::vector<int64_t> ends = ConstantIntegers(node.Input(2), "end");
  const std::vector<int64_t> steps = ConstantIntegers(node.Input(3), "strides");
  Require(starts.size() == ends.size() && starts.size() == steps.size() && starts.size() <= 32,
          "begin, end and strides have {}, {} and {} entries", starts.size(), ends.size(),
          steps.size());
  Require(std::popcount(ellipses) <= 1, "it has more than one ellipsis");
  RequireSupported(!ends_are_lengths || open_starts == 0,
                   "offset together with begin_mask is not supported");
  std::vector<Subscript> subscripts;
  for (size_t k = 0; k < starts.size(); ++k) {
    const auto is_set = [k](uint32_t mask) { return ((mask >> k) & 1U) != 0; };
    const int64_t last = steps[k] > 0 ? kFar : -kFar;
    const int64_t end = ends_are_lengths ? CheckedAdd(starts[k], ends[k]) : ends[k];
    const int64_t first = steps[k] > 0 ? 0 : -1;
    subscripts.push_back({.start = is_set(open_starts) ? first : starts[k],
                          .end = is_set(open_ends) ? last : end,
                          .step = steps[k],
                          .is_ellipsis = is_set(ellipses),
                          .is_new_axis = is_set(new_axes) && !is_set(ellipses),
                          .is_index = is_set(indices)});
  }
  return subscripts;
}

/// The same elements as a range that `ops::Slice` takes, on an axis of `size`.
Subscript AsRange(Subscript subscript, int64_t size) {
  if (subscript.is_index) {
    RequireSupported(subscript.step > 0, "shrinking an axis with the stride {} is not supported",
                     subscript.step);
    subscript.end = subscript.start == -1 ? kFar : CheckedAdd(subscript.start, 1);
    subscript.step = 1;
  } else if (subscript.step < 0 && subscript.start < -1) {
    // Going backwards from before the start gives nothing, where `ops::Slice` would clamp.
    RequireSupported(size != Shape::kUnknown,
                     "a negative begin and stride on an axis of unknown size are not supported");
    if (subscript.start < -size) {
      subscript.end = subscript.start = 0;
    }
  }
  return subscript;
}

Values ReadStridedSlice(Node& node) {
  const Value* x = node.StoredInput(0);
  const std::vector<Subscript> subscripts = ReadSubscripts(node);
  const int64_t spare = RankOf(x) - std::ranges::count_if(subscripts, [](const Subscript& s) {
                          return !s.is_ellipsis && !s.is_new_axis;
                        });
  Require(spare >= 0, "it has more subscripts than the shape {} has axes", ShapeOf(x));
  std::vector<int64_t> starts;
  std::vector<int64_t> ends;
  std::vector<int64_t> axes;
  std::vector<int64_t> steps;
  std::vector<int64_t> removed;
  std::vector<int64_t> added;
  int axis = 0;
  for (const Subscript& subscript : subscripts) {
    if (subscript.is_ellipsis) {
      axis += static_cast<int>(spare);
    } else if (subscript.is_new_axis) {
      added.push_back(axis - std::ssize(removed) + std::ssize(added));
    } else {
      const Subscript range = AsRange(subscript, ShapeOf(x)[axis]);
      starts.push_back(range.start);
      ends.push_back(range.end);
      steps.push_back(range.step);
      if (subscript.is_index) {
        removed.push_back(axis);
      }
      axes.push_back(axis++);
    }
  }
  if (!axes.empty()) {
    x = node.Add(ops::Slice{}, {x, node.Integers(starts), node.Integers(ends), node.Integers(axes),
                                node.Integers(steps)});
  }
  x = removed.empty() ? x : node.Add(ops::Squeeze{}, {x, node.Integers(removed)});
  return {added.empty() ? x : node.Add(ops::Unsqueeze{}, {x, node.Integers(added)})};
}

Values ReadReverse(Node& node) {
  const Value* axes = node.AsVector(node.Cast(node.Input(1), DataType::Int64));
  const Value* backwards = node.FillLike(node.Integers({-1}), axes);
  const Value* ends = node.FillLike(node.Integers({-kFar}), axes);
  return {node.Add(ops::Slice{}, {node.StoredInput(0), backwards, ends, axes, backwards})};
}

/// The split of `x` along `axis` into the node's outputs, whose number option 0 repeats.
ops::Split ReadParts(Node& node, const Value* x, int64_t axis) {
  const int32_t count = node.Option(Field<int32_t>{0});
  Require(count == node.OutputCount(), "it has {} parts and {} outputs", count, node.OutputCount());
  return {.axis = ResolveAxis(axis, RankOf(x)), .count = count};
}

Values ReadSplit(Node& node) {
  const Value* x = node.StoredInput(1);
  const ops::Split op = ReadParts(node, x, ConstantInteger(node.Input(0), "axis"));
  RequireEqualParts(x, op.axis, op.count);
  return node.AddLayer(op, {x});
}

Values ReadSplitV(Node& node) {
  const Value* x = node.StoredInput(0);
  const ops::Split op = ReadParts(node, x, ConstantInteger(node.Input(2), "axis"));
  return node.AddLayer(op, {x, node.Input(1)});
}

Values ReadUnpack(Node& node) {
  constexpr Field<int32_t> kAxis{1};
  const Value* x = node.StoredInput(0);
  const ops::Split op = ReadParts(node, x, node.Option(kAxis));
  const Value* axes = node.Integers({op.axis});
  Values parts = node.AddLayer(op, {x});
  for (const Value*& part : parts) {
    part = node.Add(ops::Squeeze{}, {part, axes});
  }
  return parts;
}

constexpr Translation kTranslations[] = {
    {"REVERSE_V2", ReadReverse},
    {"SLICE", ReadSlice},
    {"SPLIT", ReadSplit, OptionsType::Split},
    {"SPLIT_V", ReadSplitV, OptionsType::SplitV},
    {"STRIDED_SLICE", ReadStridedSlice, OptionsType::StridedSlice},
    {"UNPACK", ReadUnpack, OptionsType::Unpack},
};

}  // namespace

std::span<const Translation> SlicingOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
