// Reshapes, and operators in which each axis of the result picks positions on one axis of the data.
#include <algorithm>

#include "gpu/common/kernel.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

constexpr std::string_view kReshape = R"(
<SCALAR> Element(TAKE int at) {
  return At_elements(PASS Spread_elements(PASS min(at, $total - 1)));
}
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  int at = row * $result_last + 4 * quad;
  bool is_whole = $result_last == $data_last || (($result_last | $data_last) & 3) == 0;
  Finish(PASS row, quad, is_whole ? Load_data(PASS at / $data_last, at % $data_last >> 2)
      : <MAKE>(Element(PASS at), Element(PASS at + 1), Element(PASS at + 2), Element(PASS at + 3)));
}
)";

// From the last axis outwards, `offsets` holds an axis's size and then where each of its positions
// lies in the data, or -1 for the filler.
constexpr std::string_view kPick = R"(
<SCALAR> Element(TAKE int first, int position) {
  int offset = offsets[1 + min(position, $result_last - 1)];
  return first < 0 || offset < 0 ? <FILLER> : At_elements(PASS first + offset);
}
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  int first = 0;
  int rest = row;
  for (int at = 1 + $result_last; at < $offset_count; at += 1 + offsets[at]) {
    int offset = offsets[at + 1 + rest % offsets[at]];
    first = first < 0 || offset < 0 ? -1 : first + offset;
    rest /= offsets[at];
  }
  int at = 4 * quad;
  Finish(PASS row, quad,
         first >= 0 && $is_whole != 0 ? Load_data(PASS 0, (first + offsets[1 + at]) >> 2)
         : <MAKE>(Element(PASS first, at), Element(PASS first, at + 1), Element(PASS first, at + 2),
                  Element(PASS first, at + 3)));
}
)";

void WriteReshape(Source& source, const Node& node) {
  source.ReadToMove(node);
  source.Add(kReshape);
}

void PlanReshape(LaunchBuilder& builder, const Node& /*node*/) {
  builder.AddForQuads(builder.Result()).Set("total", builder.Data().info.shape.ElementCount());
}

void WritePick(Source& source, const Node& node) {
  source.ReadToMove(node);
  source.AddArray("offsets", "int", false);
  const Operand* filler = node.op.Is<ops::Pad>() ? node.Input(2) : nullptr;
  if (filler != nullptr) {
    source.ReadElements("filler", *filler, &node.Data());
  }
  const char* zero = IsFloat(node.Data().type) ? "0.0f" : "0";
  source.Add(kPick, {{"FILLER", filler != nullptr ? "At_filler(PASS 0)" : zero}});
}

/// The data's axis that an axis of the result walks. It is negative for a new one.
int SourceAxis(const Node& node, int axis, const Shape& result, const Shape& data) {
  const auto* transpose = node.op.If<ops::Transpose>();
  if (transpose == nullptr) {
    return axis - (result.Rank() - data.Rank());
  }
  return AxisOf(transpose->permutation.empty() ? -1 - axis : transpose->permutation[axis], data);
}

/// Whether each quad of the result is one of the data's.
bool PicksWholeQuads(const std::vector<int32_t>& offsets) {
  const int32_t last = offsets[0];
  for (int32_t position = 0; position < last; ++position) {
    const int32_t first = offsets[1 + position / 4 * 4];
    if (first % 4 != 0 || offsets[1 + position] != first + position % 4) {
      return false;
    }
  }
  for (size_t at = 1 + last; at < offsets.size(); at += 1 + offsets[at]) {
    const auto is_inside_quad = [](int32_t offset) { return offset > 0 && offset % 4 != 0; };
    if (std::ranges::any_of(std::span(offsets).subspan(at + 1, offsets[at]), is_inside_quad)) {
      return false;
    }
  }
  return true;
}

/// For an axis of the data and a position in the result, the position in the data, or -1 for the
/// filler.
using PickRule = std::function<int64_t(int axis, int64_t position)>;

Launch& AddPick(LaunchBuilder& builder, const Node& node, const Layout& result,
                const PickRule& rule) {
  const Strides strides = builder.Data().GetStrides();
  const Shape& shape = result.info.shape;
  std::vector<int32_t> offsets = shape.Rank() == 0 ? std::vector{1, 0} : std::vector<int32_t>();
  for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
    const int source = SourceAxis(node, axis, shape, builder.Data().info.shape);
    offsets.push_back(static_cast<int32_t>(shape[axis]));
    for (int64_t position = 0; position < shape[axis]; ++position) {
      const int64_t picked = source < 0 ? 0 : rule(source, position);
      offsets.push_back(static_cast<int32_t>(picked > 0 ? picked * strides[source] : picked));
    }
  }
  return builder.AddForQuads(result)
      .Set("offset_count", std::ssize(offsets))
      .Set("is_whole", PicksWholeQuads(offsets))
      .Bind("offsets", builder.Upload(offsets));
}

PickRule RuleFor(LaunchBuilder& builder, const Node& node) {
  const Shape shape = builder.Data().info.shape;
  if (node.op.Is<ops::Slice>()) {
    return [range = ResolveSlice(builder.Inputs())](int axis, int64_t position) {
      return range.starts[axis] + position * range.steps[axis];
    };
  }
  if (const auto* pad = node.op.If<ops::Pad>()) {
    return [=, amounts = ResolvePad(builder.Inputs())](int axis, int64_t position) {
      return PadSource(pad->mode, position, shape[axis], amounts.before[axis], amounts.after[axis]);
    };
  }
  return [=](int axis, int64_t position) { return position % shape[axis]; };
}

void PlanPick(LaunchBuilder& builder, const Node& node) {
  AddPick(builder, node, builder.Result(), RuleFor(builder, node));
}

void PlanSplit(LaunchBuilder& builder, const Node& node) {
  const PlacedTensor& whole = builder.Find(*node.inputs[0]);
  const int split_axis = AxisOf(node.op.As<ops::Split>().axis, whole.layout.info.shape);
  int64_t start = 0;
  const auto rule = [&](int axis, int64_t at) { return at + (axis == split_axis ? start : 0); };
  for (const Operand* output : node.outputs) {
    const PlacedTensor& part = builder.Find(*output);
    if (part.location.bytes > 0) {
      AddPick(builder, node, part.layout, rule)
          .Bind("result", part)
          .SkipIfInPlace(part, whole, split_axis, start);
    }
    start += part.layout.info.shape[split_axis];
  }
}

}  // namespace

Kernel MakeReshape(const Node& /*node*/) {
  return {"reshape", WriteReshape, PlanReshape, /*takes_epilogue=*/false};
}

Kernel MakeRearrangement(const Node& node) {
  return {"rearrange", WritePick, node.op.Is<ops::Split>() ? PlanSplit : PlanPick,
          /*takes_epilogue=*/!IsOneOf<ops::Slice, ops::Split>(node)};
}

}  // namespace tenon::gpu
