// STRIDED_SLICE, whose entries are the subscripts of a NumPy expression.
#include <algorithm>
#include <bit>
#include <optional>

#include "base/arithmetic.h"
#include "formats/tflite/node.h"
#include "tenon/ops/movement.h"

namespace tenon::tflite {
namespace {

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
  const Term given = node.Input(slot, 1, "begin, end or strides");
  Require(node.InputSize(slot, 0) == count, "begin, end and strides differ in length");
  if (given->GetConstant() == nullptr) {
    return std::vector<std::optional<int64_t>>(count);
  }
  const std::vector<int64_t> entries = ConstantIntegers(given, "begin, end or strides");
  return {entries.begin(), entries.end()};
}

std::vector<Subscript> ReadSubscripts(Node& node) {
  const auto [open_starts, open_ends, ellipses, new_axes, indices, is_offset] =
      node.Options<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, bool>();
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
    return Range{start, start == -1 ? kToEnd : CheckedAdd(start, 1)};
  }
  // Going backwards from before the start gives nothing, where `ops::Slice` would clamp.
  if (step < 0 && start < -1) {
    return std::nullopt;
  }
  if (subscript.has_open_end) {
    return Range{start, step > 0 ? kToEnd : -kToEnd, step};
  }
  return subscript.end && !subscript.is_offset ? std::optional(Range{start, *subscript.end, step})
                                               : std::nullopt;
}

/// Any other subscript. An index keeps its axis.
Term ApplyComputed(Node& node, const Term& x, int axis, const Subscript& subscript) {
  const auto entry = [&](int slot) {
    return node.IntegerInput(slot).Slice(0, subscript.entry, subscript.entry + 1);
  };
  const Term zero = node.Integers({0});
  const Term step = entry(kSteps);
  if (subscript.is_index) {
    // As data and not as a shape, an index that changes from run to run needs no new plan.
    const Term index = (subscript.has_open_start ? zero : entry(kStarts))
                           .Checked(step.Is(Greater, zero),
                                    "an axis is shrunk with a stride that is not positive");
    return x.Gather(axis, index);
  }
  const Term size = x.Size(axis);
  const Term is_backward = step.Is(Less, zero);
  // Positions lie in [0, size] going forwards, and in [-1, size - 1] going backwards.
  const Term lowest = is_backward.Select(node.Integers({-1}), zero);
  const Term highest = size + lowest;
  const auto resolved = [&](Term position) {
    position = position.Is(Less, zero).Select(position + size, position);
    return position.AtLeast(lowest).AtMost(highest);
  };
  const Term start =
      subscript.has_open_start ? is_backward.Select(highest, lowest) : resolved(entry(kStarts));
  Term end = subscript.is_offset ? start + entry(kEnds) : entry(kEnds);
  end = subscript.has_open_end ? is_backward.Select(lowest, highest) : resolved(end);
  end = end.Is(Less, zero).Select(node.Integers({-kToEnd}), end);
  end = start.Is(Less, zero).Select(zero, end);
  return node.Add(ops::Slice{}, {x, start.AtLeast(zero), end, node.Integers({axis}), step});
}

Values ReadStridedSlice(Node& node) {
  Term x = node.StoredInput(0);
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
  return {x.Squeeze(removed).Unsqueeze(added)};
}

constexpr Translation kStridedSliceTable[] = {
    {"STRIDED_SLICE", ReadStridedSlice, OptionsTag{32}},
};

}  // namespace

constexpr Translations kStridedSliceOperators = kStridedSliceTable;

}  // namespace tenon::tflite
