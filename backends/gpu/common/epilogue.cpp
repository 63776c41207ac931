#include "gpu/common/epilogue.h"

#include <algorithm>

#include "gpu/common/expressions.h"
#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

/// A known size other than 1 can only be matched, and a size of 1 never stretches another.
bool NeverStretches(const Shape& other, const Shape& shape) {
  if (!other.HasRank() || other.Rank() > shape.Rank()) {
    return false;
  }
  for (int back = 1; back <= other.Rank(); ++back) {
    const int64_t size = shape[shape.Rank() - back];
    if (other[other.Rank() - back] != 1 && (size == 1 || size == Shape::kUnknown)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool CanFollow(const Operand& carried, const Node& next) {
  return IsElementwise(next) && std::ranges::count(next.inputs, &carried) > 0 &&
         std::ranges::all_of(next.inputs, [&](const Operand* input) {
           return input == &carried || NeverStretches(input->info.shape, carried.info.shape);
         });
}

std::string WriteElementwise(Source& source, const Node& node, const std::string& name,
                             const Operand& result, const Operand* carried,
                             const std::string& variable) {
  std::vector<TensorInfo> infos;
  std::string arguments;
  for (const Operand* input : node.inputs) {
    const std::string array = Format("{}_{}", name, infos.size());
    if (input != carried) {
      source.ReadBroadcast(array, *input, result);
    }
    arguments += infos.empty() ? "" : ", ";
    arguments += input == carried ? variable : Format("Broadcast_{}(PASS row, quad)", array);
    infos.push_back(input->info);
  }
  source.AddLanewise(name, node.Result(), infos, ExpressionOf(node, source));
  return Format("{}(PASS {})", name, arguments);
}

void WriteFinish(Source& source, const Operand& first, std::span<const Node* const> epilogue) {
  const Operand& result = epilogue.empty() ? first : *epilogue.back()->outputs[0];
  source.Write("result", result);
  std::string body;
  const Operand* carried = &first;
  for (size_t link = 0; link < epilogue.size(); ++link) {
    const Node& node = *epilogue[link];
    // It must be what it would have been in memory.
    if (carried->info.type == DataType::Float16) {
      source.AddLanewise(Format("Round{}", link), carried->info, {carried->info},
                         "FromHalf(ToHalf(a))");
      body += Format("v{0} = Round{0}(PASS v{0}); ", link);
    }
    body += Format("{} v{} = {}; ", VectorOf(node.Result()), link + 1,
                   WriteElementwise(source, node, Format("Link{}", link), result, carried,
                                    Format("v{}", link)));
    carried = node.outputs[0];
  }
  source.Add(
      R"(
void Finish(TAKE int row, int quad, <FIRST> v0) {
  <BODY>
  Store_result(PASS row, quad, v<LAST>);
}
)",
      {{"FIRST", VectorOf(first.info)}, {"BODY", body}, {"LAST", std::to_string(epilogue.size())}});
}

}  // namespace tenon::gpu
