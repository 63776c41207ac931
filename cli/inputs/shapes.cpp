#include "inputs/shapes.h"

#include <algorithm>
#include <set>

#include "inputs/assignment.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

/// Whether the argument is for a dimension. A name that is an input's too is that input's, if the
/// shape suits it.
bool NamesDimension(const ShapeArgument& argument, const std::vector<Port>& ports) {
  std::set<std::string> names;
  for (const Port& port : ports) {
    names.insert(port.dimension_names.begin(), port.dimension_names.end());
  }
  names.erase("");
  const auto input = std::ranges::find(ports, argument.name, &Port::name);
  if (input != ports.end()) {
    return names.contains(argument.name) && !Accepts(input->info.shape, argument.shape);
  }
  if (!argument.name.empty() && !names.contains(argument.name)) {
    Fail(
        "the model has no input named '{}', and no such dimension; its inputs are: {}; its "
        "named dimensions are: {}",
        argument.name, ListPorts(ports),
        names.empty() ? "none" : "'" + Join({names.begin(), names.end()}, "', '") + "'");
  }
  return !argument.name.empty();
}

void SetDimension(const ShapeArgument& dimension, Port& port) {
  for (int axis = 0; axis < port.info.shape.Rank(); ++axis) {
    if (DimensionName(port, axis) != dimension.name) {
      continue;
    }
    int64_t& size = port.info.shape[axis];
    if (size != Shape::kUnknown && size != dimension.shape[0]) {
      Fail("'{}' cannot be {}, as input '{}' has the shape {}", dimension.name, dimension.shape[0],
           port.name, ToString(port.info.shape));
    }
    size = dimension.shape[0];
  }
}

void SetShape(const Shape& shape, Port& port) {
  if (!Accepts(port.info.shape, shape)) {
    Fail("input '{}' has the shape {}, not {}; --shape can only fill in unknown dimensions",
         port.name, ToString(port.info.shape), ToString(shape));
  }
  port.info.shape = shape;
}

}  // namespace

bool Accepts(const Shape& declared, const Shape& given) {
  return !declared.HasRank() || std::ranges::equal(declared, given, [](int64_t want, int64_t have) {
    return want == Shape::kUnknown || want == have;
  });
}

std::vector<Port> ApplyShapes(std::vector<Port> ports, const std::vector<ShapeArgument>& shapes) {
  std::vector<std::string> names;
  std::vector<Shape> whole_shapes;
  std::vector<ShapeArgument> dimensions;
  for (const ShapeArgument& argument : shapes) {
    if (!NamesDimension(argument, ports)) {
      names.push_back(argument.name);
      whole_shapes.push_back(argument.shape);
    } else if (argument.shape.Rank() == 1) {
      dimensions.push_back(argument);
    } else {
      Fail("'{0}' is a dimension, and takes one size, as in --shape {0}=128", argument.name);
    }
  }
  const auto assigned = Assign(ports, names, "--shape");
  for (size_t index = 0; index < ports.size(); ++index) {
    if (assigned[index]) {
      SetShape(whole_shapes[*assigned[index]], ports[index]);
    }
    for (const ShapeArgument& dimension : dimensions) {
      SetDimension(dimension, ports[index]);
    }
  }
  return ports;
}

Shape WithBatchOfOne(const Shape& shape) {
  Shape batched = shape;
  if (shape.Rank() > 0 && shape[0] == Shape::kUnknown) {
    batched[0] = 1;
  }
  return batched.IsKnown() ? batched : shape;
}

std::string DimensionName(const Port& port, int axis) {
  return axis < std::ssize(port.dimension_names) ? port.dimension_names[axis] : "";
}

std::string AskForShape(const Port& port) {
  const Shape& shape = port.info.shape;
  std::vector<std::string> sizes;
  std::vector<std::string> by_name;
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    const bool is_unknown = shape[axis] == Shape::kUnknown;
    sizes.push_back(is_unknown ? "N" : std::to_string(shape[axis]));
    if (const std::string name = DimensionName(port, axis); is_unknown && !name.empty()) {
      by_name.push_back(
          Format("--shape {0}{1}=N{0}", name.find(' ') == std::string::npos ? "" : "'", name));
    }
  }
  const bool all_are_named =
      !by_name.empty() && std::ssize(by_name) == std::ranges::count(sizes, "N");
  return Format("input '{}' is {}: give its shape with --shape {}={}{}", port.name,
                ToString(port.info), port.name, sizes.empty() ? "NxN" : Join(sizes, "x"),
                all_are_named ? " or " + Join(by_name, " ") : "");
}

}  // namespace tenon::cli
