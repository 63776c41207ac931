// Reshapes, and operators in which each axis of the result picks positions on one axis of the data.
#include <algorithm>

#include "gpu/common/kernels/mover.h"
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

class Reshape final : public Mover {
 public:
  using Mover::Mover;

  std::string_view Name() const override { return "reshape"; }

  void Write(Source& source, const Form& /*form*/) const override {
    WriteAccess(source);
    source.Add(kReshape);
  }

  void Plan(LaunchBuilder& builder) const override {
    builder.AddForQuads(Result()).Set("total", builder.ShapeOf(Data()).ElementCount());
  }
};

/// For an axis and a position of the result, the position in the data, or -1 for the filler.
using Rule = std::function<int64_t(int axis, int64_t position)>;

class Pick final : public Mover {
 public:
  using Mover::Mover;

  std::string_view Name() const override { return "rearrange"; }
  bool Finishes() const override { return !Is<ops::Slice>() && !Is<ops::Split>(); }

  void Write(Source& source, const Form& /*form*/) const override {
    WriteAccess(source);
    source.AddArray("offsets", "int", false);
    const Operand* filler = Is<ops::Pad>() ? GetNode().Input(2) : nullptr;
    if (filler != nullptr) {
      source.ReadElements("filler", *filler, Data().info);
    }
    const char* zero = IsFloat(Data().info.type) ? "0.0f" : "0";
    source.Add(kPick, {{"FILLER", filler != nullptr ? "At_filler(PASS 0)" : zero}});
  }

  void Plan(LaunchBuilder& builder) const override {
    const auto* split = GetNode().op.If<ops::Split>();
    if (split == nullptr) {
      AddLaunch(builder, Result(), RuleFor(builder));
      return;
    }
    const int split_axis = AxisOf(split->axis, builder.ShapeOf(Data()));
    int64_t start = 0;
    for (const Operand* part : GetNode().outputs) {
      if (builder.Find(*part).location.bytes > 0) {
        const auto rule = [&](int axis, int64_t at) {
          return at + (axis == split_axis ? start : 0);
        };
        AddLaunch(builder, *part, rule)
            .Bind("result", builder.Find(*part))
            .SkipIfInPlace(builder.Find(*part), builder.Find(Data()), split_axis, start);
      }
      start += builder.ShapeOf(*part)[split_axis];
    }
  }

 private:
  template <class Descriptor>
  bool Is() const {
    return GetNode().op.Is<Descriptor>();
  }

  /// The data's axis that an axis of the result walks. It is negative for a new one.
  int SourceAxis(int axis, int rank, int data_rank) const {
    const auto* transpose = GetNode().op.If<ops::Transpose>();
    if (transpose == nullptr) {
      return axis - (rank - data_rank);
    }
    const int given =
        transpose->permutation.empty() ? rank - 1 - axis : transpose->permutation[axis];
    return given < 0 ? given + rank : given;
  }

  Rule RuleFor(LaunchBuilder& builder) const {
    const Shape shape = builder.ShapeOf(Data());
    if (Is<ops::Slice>()) {
      return [range = ResolveSlice(builder.OperandsOf(GetNode()))](int axis, int64_t position) {
        return range.starts[axis] + position * range.steps[axis];
      };
    }
    if (const auto* pad = GetNode().op.If<ops::Pad>()) {
      return [=, amounts = ResolvePad(builder.OperandsOf(GetNode()))](int axis, int64_t position) {
        return PadSource(pad->mode, position, shape[axis], amounts.before[axis],
                         amounts.after[axis]);
      };
    }
    return [=, this, rank = builder.ShapeOf(Result()).Rank()](int axis, int64_t position) {
      const int source = SourceAxis(axis, rank, shape.Rank());
      return source < 0 ? 0 : position % shape[source];
    };
  }

  Launch& AddLaunch(LaunchBuilder& builder, const Operand& result, const Rule& rule) const {
    const Layout& data = builder.LayoutOf(Data());
    const Strides strides = data.GetStrides();
    const Shape& shape = builder.ShapeOf(result);
    std::vector<int32_t> offsets = shape.Rank() == 0 ? std::vector{1, 0} : std::vector<int32_t>();
    for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
      const int source = SourceAxis(axis, shape.Rank(), data.info.shape.Rank());
      offsets.push_back(static_cast<int32_t>(shape[axis]));
      for (int64_t position = 0; position < shape[axis]; ++position) {
        const int64_t picked = rule(axis, position);
        offsets.push_back(
            picked < 0 ? -1 : static_cast<int32_t>(source < 0 ? 0 : picked * strides[source]));
      }
    }
    return builder.AddForQuads(result)
        .Set("offset_count", std::ssize(offsets))
        .Set("is_whole", PicksWholeQuads(offsets))
        .Bind("offsets", builder.Upload(offsets));
  }

  /// Whether each quad of the result is one of the data's.
  static bool PicksWholeQuads(const std::vector<int32_t>& offsets) {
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
};

}  // namespace

std::unique_ptr<Kernel> MakeRearrangement(const Node& node) {
  std::unique_ptr<Kernel> kernel =
      MakeFor<Pick, ops::Transpose, ops::Slice, ops::Split, ops::Pad, ops::Expand, ops::Tile>(node);
  return kernel != nullptr
             ? std::move(kernel)
             : MakeFor<Reshape, ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>(node);
}

}  // namespace tenon::gpu
