#include "commands/faulty_workload.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "commands/difference.h"
#include "inputs/conversion.h"
#include "inputs/inputs.h"
#include "reports/text.h"
#include "tenon/backend/tensor_handle.h"

namespace tenon::cli {
namespace {

using Results = std::map<Guid, std::vector<Tensor>>;

Tensor CopyOf(TensorHandle& handle) {
  Tensor copy(handle.Info());
  const Shape& shape = handle.Info().shape;
  const size_t width = SizeOf(handle.Info().type);
  const int64_t count = shape.ElementCount();
  const ScopedMap map(handle);
  auto* target = static_cast<char*>(copy.MutableView().MutableData());
  for (int64_t index = 0; index < count; ++index) {
    const Shape position = PositionOf(index, shape);
    const int64_t offset = std::inner_product(position.begin(), position.end(),
                                              handle.GetStrides().begin(), int64_t{0});
    std::memcpy(target + index * width, static_cast<char*>(map.Data()) + offset * width, width);
  }
  return copy;
}

Results RecordResults(const Engine& engine, const std::vector<Tensor>& inputs,
                      const Arguments& arguments) {
  Results results;
  Context context = engine.CreateContext();
  const size_t limit = arguments.compile.max_memory_bytes;
  size_t bytes = 0;
  context.RegisterDebugCallback([&](Guid workload, int /*slot*/, TensorHandle& output) {
    bytes += sizeof(Tensor) + output.Info().ByteSize();
    if (limit != 0 && bytes > limit) {
      FailAtMemoryLimit("keeping the workloads' results to find the one at fault", limit);
    }
    results[workload].push_back(CopyOf(output));
  });
  SetInputs(context, inputs);
  context.Run(arguments.NextRun());
  return results;
}

/// For each of the model's layers whose result lies inside no workload, the workloads that it ends.
/// A layer that was lowered to several, or gained a transpose, has more than one.
std::map<Guid, std::vector<const PlacedWorkload*>> FindEnds(
    const std::vector<PlacedWorkload>& workloads, const std::vector<ExpectedTensor>& expected) {
  std::map<Guid, size_t> positions;
  for (const ExpectedTensor& tensor : expected) {
    for (const SourceLayer& source : tensor.sources) {
      positions.emplace(source.guid, positions.size());
    }
  }
  std::map<Guid, std::vector<const PlacedWorkload*>> ends;
  std::set<Guid> inside;
  for (const PlacedWorkload& workload : workloads) {
    std::map<size_t, Guid> sources;
    for (const SourceLayer& source : workload.sources) {
      if (positions.contains(source.guid)) {
        sources.emplace(positions.at(source.guid), source.guid);
      }
    }
    for (const auto& [position, guid] : sources) {
      if (position == sources.rbegin()->first) {
        ends[guid].push_back(&workload);
      } else {
        inside.insert(guid);
      }
    }
  }
  std::erase_if(ends, [&](const auto& end) { return inside.contains(end.first); });
  return ends;
}

Shape WithoutOnes(const Shape& shape) {
  Shape squeezed;
  for (const int64_t size : shape) {
    if (size != 1) {
      squeezed.Append(size);
    }
  }
  return squeezed;
}

/// `cpu` keeps float32 where the model has 16-bit floats.
Tensor RoundedAs(DataType type, const Tensor& result) {
  const bool is_wider =
      result.Info().type == DataType::Float32 && IsFloat(type) && SizeOf(type) == 2;
  return is_wider ? Cast(result.View(), type) : result;
}

/// Rewrites reorder axes, so this judges `given` in each order that gives it `expected`'s shape.
std::vector<Difference> JudgeArrangements(const Tensor& given, const TensorView& expected,
                                          std::optional<double> tolerance) {
  const TensorInfo& wanted = expected.Info();
  const Tensor result = RoundedAs(wanted.type, given);
  const Shape stored = WithoutOnes(result.Info().shape);
  const Shape target = WithoutOnes(wanted.shape);
  std::vector<Difference> differences;
  if (result.Info().type != wanted.type || !std::ranges::is_permutation(stored, target)) {
    return differences;
  }
  const Tensor squeezed = result.WithInfo({wanted.type, stored});
  std::vector<int> axes(stored.Rank());
  std::iota(axes.begin(), axes.end(), 0);
  do {
    if (std::ranges::equal(axes, target, {}, [&](int axis) { return stored[axis]; })) {
      const Tensor arranged = Transpose(squeezed.View(), axes).WithInfo(wanted);
      differences.push_back(Judge(arranged.View(), expected, tolerance));
    }
  } while (std::ranges::next_permutation(axes).found);
  return differences;
}

/// A fault if the workloads have results that could be `tensor`, and none of them is.
std::optional<FaultyWorkload> Check(const ExpectedTensor& tensor,
                                    const std::vector<const PlacedWorkload*>& workloads,
                                    Results& results, std::optional<double> tolerance) {
  std::optional<FaultyWorkload> closest;
  double closest_error = 0;
  for (const PlacedWorkload* workload : workloads) {
    for (const Tensor& result : results[workload->guid]) {
      for (const Difference& difference : JudgeArrangements(result, tensor.values, tolerance)) {
        if (difference.divergence.empty()) {
          return std::nullopt;
        }
        if (!closest || difference.relative_error < closest_error) {
          closest = {*workload, tensor.name, difference.divergence};
          closest_error = difference.relative_error;
        }
      }
    }
  }
  return closest;
}

}  // namespace

std::optional<FaultyWorkload> FindFaultyWorkload(const Engine& engine,
                                                 const std::vector<Tensor>& inputs,
                                                 const std::vector<ExpectedTensor>& expected,
                                                 const Arguments& arguments) {
  Results results = RecordResults(engine, inputs, arguments);
  const std::vector<PlacedWorkload> workloads = GroupByWorkload(engine.GetPlacement());
  auto ends = FindEnds(workloads, expected);
  for (const ExpectedTensor& tensor : expected) {
    for (const SourceLayer& source : tensor.sources) {
      if (auto fault = Check(tensor, ends[source.guid], results, arguments.tolerance)) {
        return fault;
      }
    }
  }
  return std::nullopt;
}

}  // namespace tenon::cli
