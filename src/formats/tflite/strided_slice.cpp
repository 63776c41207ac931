// STRIDED_SLICE, whose entries are the subscripts of a NumPy expression.
#include <algorithm>
#include <bit>
#include <optional>

#include "base/arithmetic.h"
#include "formats/tflite/positions.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::Relation;

constexpr int kStarts = 1;
constexpr int kEnds = 2;
constexpr int kSteps = 3;

struct Subscript {
  int entry = 0;
  // Each is empty if a run computes it.
  std::optional<int64_t> start;
  std::optional<int64_t> end;
  std::optional<int64_t> step;
  bool has_open_start = false;
  bool has_open_end = false;
  bool is_ellipsis = false;
  bool is_new_axis = false;
  /// An index and not a range, so its axis goes.
  bool is_index = false;
  /// The end counts from the start.
  bool is_offset = false;
};

std::vector<std::optional<int64_t>> KnownEntries(Node& node, int slot, int64_t count) {
  RequireRank(node.Input(slot), 1, "begin, end or strides");
  Require(node.InputSize(slot, 0) == count, "begin, end and strides differ in length");
  if (node.Input(slot)->GetConstant() == nullptr) {
    return std::vector<std::optional<int64_t>>(count);
  }
  const std::vector<int64_t> entries = ConstantIntegers(node.Input(slot), "begin, end or strides");
  return {entries.begin(), entries.end()};
}

std::vector<Subscript> ReadSubscripts(Node& node) {
  const uint32_t open_starts = node.Option(Field<uint32_t>{0});
  const uint32_t open_ends = node.Option(Field<uint32_t>{1});
  const uint32_t ellipses = node.Option(Field<uint32_t>{2});
  const uint32_t new_axes = node.Option(Field<uint32_t>{3});
  const uint32_t indices = node.Option(Field<uint32_t>{4});
  const bool is_offset = node.Option(Field<bool>{5});
  const int64_t count = node.InputSize(kStarts, 0);
  Require(count >= 0 && count <= 32, "it has {} subscripts", count);
  Require(std::popcount(ellipses) <= 1, "it has more than one ellipsis");
  const auto starts = KnownEntries(node, kStarts, count);
  const auto ends = KnownEntries(node, kEnds, count);
  const auto steps = KnownEntries(node, kSteps, count);
  std::vector<Subscript> subscripts;
  for (int k = 0; k < count; ++k) {
    const auto is_set = [k](uint32_t mask) { return ((mask >> k) & 1U) != 0; };
    subscripts.push_back({k, starts[k], ends[k], steps[k], is_set(open_starts), is_set(open_ends),
                          is_set(ellipses), is_set(new_axes) && !is_set(ellipses), is_set(indices),
                          is_offset});
  }
  return subscripts;
}

struct Range {
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
};

/// The elements as `ops::Slice` takes them, if that does not depend on a run.
std::optional<Range> FixedRange(const Subscript& subscript) {
  if (!subscript.step || (!subscript.start && !subscript.has_open_start)) {
    return std::nullopt;
  }
  const int64_t step = *subscript.step;
  const int64_t start = subscript.has_open_start ? (step > 0 ? 0 : -1) : *subscript.start;
  if (subscript.is_index) {
    RequireSupported(step > 0, "shrinking an axis with the stride {} is not supported", step);
    return Range{start, start == -1 ? kFar : CheckedAdd(start, 1)};
  }
  // Going backwards from before the start gives nothing, where `ops::Slice` would clamp.
  if (step < 0 && start < -1) {
    return std::nullopt;
  }
  if (subscript.has_open_end) {
    return Range{start, step > 0 ? kFar : -kFar, step};
  }
  return subscript.end && !subscript.is_offset ? std::optional(Range{start, *subscript.end, step})
                                               : std::nullopt;
}

/// Any other subscript. An index keeps its axis.
const Value* ApplyComputed(Node& node, const Value* x, int axis, const Subscript& subscript) {
  const auto entry = [&](int slot) {
    return Entries(node, node.IntegerInput(slot), subscript.entry, subscript.entry + 1);
  };
  const Value* zero = node.Integers({0});
  const Value* step = entry(kSteps);
  if (subscript.is_index) {
    // As data and not as a shape, an index that changes from run to run needs no new plan.
    const Value* index = node.Checked(subscript.has_open_start ? zero : entry(kStarts),
                                      node.Compare(Greater, step, zero),
                                      "an axis is shrunk with a stride that is not positive");
    return node.Add(ops::Gather{axis}, {x, index});
  }
  const Value* size = node.Dimension(x, axis);
  const Value* is_backward = node.Compare(Less, step, zero);
  // Positions lie in [0, size] going forwards, and in [-1, size - 1] going backwards.
  const Value* lowest = Choose(node, is_backward, node.Integers({-1}), zero);
  const Value* highest = node.Binary(Add, size, lowest);
  const auto resolved = [&](const Value* position) {
    position = Choose(node, node.Compare(Less, position, zero), node.Binary(Add, position, size),
                      position);
    return node.Binary(Minimum, node.Binary(Maximum, position, lowest), highest);
  };
  const Value* start = subscript.has_open_start ? Choose(node, is_backward, highest, lowest)
                                                : resolved(entry(kStarts));
  const Value* end = subscript.is_offset ? node.Binary(Add, start, entry(kEnds)) : entry(kEnds);
  end = subscript.has_open_end ? Choose(node, is_backward, lowest, highest) : resolved(end);
  end = Choose(node, node.Compare(Less, end, zero), node.Integers({-kFar}), end);
  end = Choose(node, node.Compare(Less, start, zero), zero, end);
  return node.Add(ops::Slice{},
                  {x, node.Binary(Maximum, start, zero), end, node.Integers({axis}), step});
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
      continue;
    }
    if (subscript.is_new_axis) {
      added.push_back(axis - std::ssize(removed) + std::ssize(added));
      continue;
    }
    if (const std::optional<Range> range = FixedRange(subscript)) {
      starts.push_back(range->start);
      ends.push_back(range->end);
      steps.push_back(range->step);
      axes.push_back(axis);
    } else {
      x = ApplyComputed(node, x, axis, subscript);
    }
    if (subscript.is_index) {
      removed.push_back(axis);
    }
    ++axis;
  }
  if (!axes.empty()) {
    x = node.Add(ops::Slice{}, {x, node.Integers(starts), node.Integers(ends), node.Integers(axes),
                                node.Integers(steps)});
  }
  x = removed.empty() ? x : node.Add(ops::Squeeze{}, {x, node.Integers(removed)});
  return {WithAxes(node, x, added)};
}

constexpr Translation kTranslations[] = {
    {"STRIDED_SLICE", ReadStridedSlice, OptionsType::StridedSlice},
};

}  // namespace

std::span<const Translation> StridedSliceOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
