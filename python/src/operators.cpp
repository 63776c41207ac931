// The dataclasses of tenon/ops.py as descriptors.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "arrays.h"
#include "reports.h"

namespace tenon::python {
namespace {

/// One field of a dataclass, which converts to whatever it initializes.
struct Field {
  // NOLINTBEGIN(google-explicit-constructor): converting is all that it is for
  template <class T>
    requires std::is_arithmetic_v<T>
  operator T() const {
    return Convert<T>(Get(), name);
  }
  operator DataType() const { return ToDataType(Get()); }
  // NOLINTEND(google-explicit-constructor)

  template <class T>
  std::vector<T> List() const {
    return Convert<std::vector<T>>(Get(), name);
  }

  /// The value's position among the choices of the field's `Literal`, which lists them in the order
  /// of the enumeration.
  template <class Enum>
  Enum Choice() const {
    const nb::object choices =
        owner.attr("__dataclass_fields__")[name].attr("type").attr("__args__");
    if (!nb::cast<bool>(choices.attr("__contains__")(Get()))) {
      FailArgument(std::string(name) + " cannot be " + Repr(Get()) + ", only one of " +
                   nb::repr(choices).c_str());
    }
    return static_cast<Enum>(nb::cast<int>(choices.attr("index")(Get())));
  }

  nb::object Get() const { return owner.attr(name); }

  nb::handle owner;
  const char* name;
};

struct Fields {
  Field operator[](const char* name) const { return {owner, name}; }

  nb::object owner;
};

using namespace ops;

Window ToWindow(const Fields& f) {
  return {f["strides"].List<int64_t>(), f["dilations"].List<int64_t>(),
          f["padding"].Choice<Padding>(), f["pads_before"].List<int64_t>(),
          f["pads_after"].List<int64_t>()};
}

Pooling ToPooling(const Fields& f) {
  return {f["function"].Choice<PoolingFunction>(), f["kernel"].List<int64_t>(),
          ToWindow({f["window"].Get()}), f["ceil_mode"], f["count_padding"]};
}

Encoding ToEncoding(const Fields& f) {
  return {f["dtype"], ToQuantization(f["quantization"].Get())};
}

Operator ToResize(const Fields& f) {
  return Resize{f["axes"].List<int>(),
                f["interpolation"].Choice<Interpolation>(),
                f["mapping"].Choice<CoordinateMapping>(),
                f["rounding"].Choice<NearestRounding>(),
                f["aspect_ratio"].Choice<AspectRatio>(),
                f["antialias"],
                f["exclude_outside"],
                f["cubic_coefficient"],
                f["extrapolation"],
                f["float32_positions"]};
}

Operator ToDetectionPostProcess(const Fields& f) {
  return DetectionPostProcess{f["classes"],
                              f["max_detections"],
                              f["per_class"],
                              f["classes_per_detection"],
                              f["detections_per_class"],
                              f["score_threshold"],
                              f["overlap_threshold"],
                              f["y_scale"],
                              f["x_scale"],
                              f["height_scale"],
                              f["width_scale"]};
}

Network ToNetwork(const Field& field) {
  if (!nb::isinstance(field.Get(), nb::module_::import_("tenon").attr("Network"))) {
    FailArgument(std::string(field.name) + " must be a Network, and is " + Repr(field.Get()));
  }
  return nb::cast<const Network&>(field.Get().attr("_native"));
}

Recurrence ToRecurrence(const Field& field) {
  const Fields f{field.Get()};
  return {f["reverse"], f["batch_major"], f["clip"]};
}

GateActivation ToGateActivation(const Field& field) {
  const Fields f{field.Get()};
  return {f["function"].Choice<GateFunction>(), f["alpha"], f["beta"]};
}

Operator ToRnn(const Fields& f) {
  return Rnn{ToRecurrence(f["recurrence"]), ToGateActivation(f["activation"])};
}

Operator ToGru(const Fields& f) {
  return Gru{ToRecurrence(f["recurrence"]), ToGateActivation(f["gate"]),
             ToGateActivation(f["candidate"]), f["reset_after"]};
}

Operator ToLstm(const Fields& f) {
  const auto bounds = [](const Fields& clamp) { return Clamp{clamp["lowest"], clamp["highest"]}; };
  return Lstm{ToRecurrence(f["recurrence"]),          ToGateActivation(f["gate"]),
              ToGateActivation(f["candidate"]),       ToGateActivation(f["output"]),
              f["coupling"].Choice<GateCoupling>(),   bounds({f["cell_bounds"].Get()}),
              bounds({f["projection_bounds"].Get()}), f["gate_scales"].List<float>(),
              ToQuantization(f["cell_output"].Get())};
}

Operator ToRandom(const Fields& f) {
  Random random{f["distribution"].Choice<Distribution>(), f["dtype"]};
  if (!f["seed"].Get().is_none()) {
    random.seed = static_cast<int64_t>(f["seed"]);
  }
  return random;
}

using F = const Fields&;

constexpr auto kOperators = std::to_array<std::pair<std::string_view, Operator (*)(F)>>({
    {"Convolution", [](F f) -> Operator { return Convolution{ToWindow({f["window"].Get()}), f["groups"]}; }},
    {"If", [](F f) -> Operator { return If{ToNetwork(f["then_branch"]), ToNetwork(f["else_branch"])}; }},
    {"Loop", [](F f) -> Operator { return Loop{ToNetwork(f["body"]), f["carried"]}; }},
    {"Pooling", [](F f) -> Operator { return ToPooling(f); }},
    {"MaxPoolingIndices", [](F f) -> Operator { return MaxPoolingIndices{ToPooling({f["pooling"].Get()}), f["column_major"]}; }},
    {"MatMul", [](F f) -> Operator { return MatMul{f["transpose_a"], f["transpose_b"]}; }},
    {"Unary", [](F f) -> Operator { return Unary{f["function"].Choice<UnaryFunction>(), f["alpha"], f["beta"]}; }},
    {"Clamp", [](F f) -> Operator { return Clamp{f["lowest"], f["highest"]}; }},
    {"Binary", [](F f) -> Operator { return Binary{f["function"].Choice<BinaryFunction>()}; }},
    {"Cast", [](F f) -> Operator { return Cast{f["dtype"], f["saturate"], f["rounding"].Choice<ExponentRounding>()}; }},
    {"Quantize", [](F f) -> Operator { return Quantize{ToEncoding(f)}; }},
    {"Dequantize", [](F f) -> Operator { return Dequantize{f["dtype"]}; }},
    {"QuantizeLinear", [](F f) -> Operator { return QuantizeLinear{f["dtype"], f["axis"], f["block_size"], f["saturate"]}; }},
    {"DequantizeLinear", [](F f) -> Operator { return DequantizeLinear{f["dtype"], f["axis"], f["block_size"]}; }},
    {"PackCodes", [](F f) -> Operator { return PackCodes{f["radix"], f["group_size"], f["axis"], f["dtype"]}; }},
    {"UnpackCodes", [](F f) -> Operator { return UnpackCodes{f["radix"], f["group_size"], f["axis"]}; }},
    {"DequantizePacked", [](F f) -> Operator { return DequantizePacked{FromText(f["format"].Get())}; }},
    {"Reinterpret", [](F f) -> Operator { return Reinterpret{ToEncoding(f)}; }},
    {"Reshape", [](F f) -> Operator { return Reshape{f["zero_copies_dimension"]}; }},
    {"Flatten", [](F f) -> Operator { return Flatten{f["axis"]}; }},
    {"Squeeze", [](F /*f*/) -> Operator { return Squeeze{}; }},
    {"Unsqueeze", [](F /*f*/) -> Operator { return Unsqueeze{}; }},
    {"Shape", [](F f) -> Operator { return ops::Shape{f["begin"], f["end"], f["dtype"]}; }},
    {"Rank", [](F f) -> Operator { return Rank{f["dtype"]}; }},
    {"Transpose", [](F f) -> Operator { return Transpose{f["permutation"].List<int>()}; }},
    {"Concat", [](F f) -> Operator { return Concat{f["axis"]}; }},
    {"Split", [](F f) -> Operator { return Split{f["axis"], f["count"]}; }},
    {"Slice", [](F /*f*/) -> Operator { return Slice{}; }},
    {"Pad", [](F f) -> Operator { return Pad{f["mode"].Choice<PadMode>()}; }},
    {"Gather", [](F f) -> Operator { return Gather{f["axis"], f["batch_axes"]}; }},
    {"Expand", [](F /*f*/) -> Operator { return Expand{}; }},
    {"Reduce", [](F f) -> Operator { return Reduce{f["function"].Choice<ReduceFunction>(), f["keep_axes"], f["empty_means_all"]}; }},
    {"ArgReduce", [](F f) -> Operator { return ArgReduce{f["smallest"], f["axis"], f["keep_axis"], f["last_of_ties"], f["dtype"]}; }},
    {"Softmax", [](F f) -> Operator { return Softmax{f["axis"], f["beta"], f["logarithm"]}; }},
    {"Resize", ToResize},
    {"Rnn", ToRnn},
    {"Gru", ToGru},
    {"Lstm", ToLstm},
    {"TransposedConvolution", [](F f) -> Operator { return TransposedConvolution{ToWindow({f["window"].Get()}), f["groups"], f["output_padding"].List<int64_t>(), f["output_size"].List<int64_t>()}; }},
    {"Compare", [](F f) -> Operator { return Compare{f["relation"].Choice<Relation>()}; }},
    {"Select", [](F /*f*/) -> Operator { return Select{}; }},
    {"Tile", [](F /*f*/) -> Operator { return Tile{}; }},
    {"GatherElements", [](F f) -> Operator { return GatherElements{f["axis"]}; }},
    {"GatherNd", [](F f) -> Operator { return GatherNd{f["batch_axes"]}; }},
    {"ScatterElements", [](F f) -> Operator { return ScatterElements{f["axis"], f["function"].Choice<ScatterFunction>()}; }},
    {"ScatterNd", [](F f) -> Operator { return ScatterNd{f["function"].Choice<ScatterFunction>()}; }},
    {"Assert", [](F f) -> Operator { return Assert{Convert<std::string>(f["message"].Get(), "message")}; }},
    {"Bitcast", [](F f) -> Operator { return Bitcast{f["dtype"]}; }},
    {"RandomBits", [](F f) -> Operator { return RandomBits{f["generator"].Choice<BitGenerator>()}; }},
    {"DetectionPostProcess", ToDetectionPostProcess},
    {"Range", [](F /*f*/) -> Operator { return Range{}; }},
    {"CumulativeSum", [](F f) -> Operator { return CumulativeSum{f["exclusive"], f["reverse"]}; }},
    {"TopK", [](F f) -> Operator { return TopK{f["axis"], f["smallest"]}; }},
    {"NonZero", [](F /*f*/) -> Operator { return NonZero{}; }},
    {"CumulativeReduce", [](F f) -> Operator { return CumulativeReduce{f["function"].Choice<CumulativeFunction>(), f["exclusive"], f["reverse"]}; }},
    {"NonMaxSuppression", [](F f) -> Operator { return NonMaxSuppression{f["centered_boxes"], f["drop_at_limit"]}; }},
    {"Unique", [](F f) -> Operator { return Unique{f["axis"], f["sorted"]}; }},
    {"FourierTransform", [](F f) -> Operator { return FourierTransform{f["inverse"], f["one_sided"]}; }},
    {"Random", ToRandom},
    {"GridSample", [](F f) -> Operator { return GridSample{f["interpolation"].Choice<Interpolation>(), f["units"].Choice<GridUnits>(), f["border"].Choice<GridBorder>()}; }},
    {"RegionPooling", [](F f) -> Operator { return RegionPooling{f["function"].Choice<RegionFunction>(), f["height"], f["width"], f["scale"], f["samples"], f["half_pixel"]}; }},
    {"Determinant", [](F /*f*/) -> Operator { return Determinant{}; }},
    {"LinearAttention", [](F f) -> Operator { return LinearAttention{f["all_states"]}; }},
});

}  // namespace

Operator ToOperator(nb::handle op) {
  const nb::module_ classes = nb::module_::import_("tenon.ops");
  for (const auto& [name, convert] : kOperators) {
    if (nb::isinstance(op, classes.attr(ToText(name)))) {
      return convert({nb::borrow(op)});
    }
  }
  FailArgument(Repr(op) + " is not an instance of an operator in tenon.ops");
}

}  // namespace tenon::python
