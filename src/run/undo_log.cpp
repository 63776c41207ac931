#include "run/undo_log.h"

#include <array>
#include <span>

#include "base/interruption.h"
#include "tenon/ops/indexing.h"

namespace tenon {

void UndoLog::Record(const Layer& scatter, const MutableTensorView& data, const TensorView& indices,
                     const Shape& updates) {
  if (updates.ElementCount() == 0) {
    return;
  }
  Entry& entry = count_ < entries_.size() ? entries_[count_] : entries_.emplace_back();
  if (entry.scatter != &scatter) {
    entry.scatter = nullptr;
    const auto* elements = scatter.Op().If<ops::ScatterElements>();
    entry.read = elements ? Operator(ops::GatherElements{elements->axis}) : ops::GatherNd{};
    entry.write = elements ? Operator(ops::ScatterElements{elements->axis}) : ops::ScatterNd{};
    entry.scatter = &scatter;
  }
  // The indices lie in the arena, where the rest of the run may overwrite them.
  const auto* first = static_cast<const std::byte*>(indices.Data());
  entry.index_bytes.assign(first, first + indices.Info().ByteSize());
  entry.indices = {entry.index_bytes.data(), indices.Info()};
  const TensorInfo info{data.Type(), updates, data.Info().quantization};
  entry.value_bytes.resize(info.ByteSize());
  entry.values = {entry.value_bytes.data(), info};
  entry.data = data;
  const std::array<const TensorView*, 2> operands = {&data, &indices};
  entry.read.GetDefinition().evaluate(entry.read, Operands(operands), {&entry.values, 1});
  ++count_;
}

void UndoLog::Undo() {
  const WatchScope unwatched(nullptr);
  for (const Entry& entry : std::span(entries_).first(std::exchange(count_, 0))) {
    const std::array<const TensorView*, 3> operands = {&entry.data, &entry.indices, &entry.values};
    entry.write.GetDefinition().evaluate(entry.write, Operands(operands), {&entry.data, 1});
  }
}

}  // namespace tenon
