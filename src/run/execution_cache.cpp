#include "run/execution_cache.h"

#include <algorithm>
#include <utility>

#include "base/digest.h"

namespace tenon {
namespace {

size_t HashOf(const ExecutionKey& key) {
  return DigestOfList<int64_t>(key.shapes)[0];
}

}  // namespace

Execution* ExecutionCache::Find(const ExecutionKey& key) {
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found == entries_.end()) {
    return nullptr;
  }
  std::rotate(entries_.begin(), found, found + 1);
  return Latest();
}

Execution& ExecutionCache::Plan(const ExecutionKey& key, std::span<const TensorView> inputs,
                                bool keeps_latest) {
  const size_t hash = HashOf(key);
  const bool is_back = std::erase(displaced_, hash) > 0;
  if (entries_.empty()) {
    Shapes shapes = *stage_.open_shapes;
    shapes.Update(inputs);
    return Insert(key, hash, std::move(shapes));
  }
  Shapes& shapes = Latest()->GetShapes();
  shapes.Update(inputs);
  const bool is_worth_keeping = shapes.ReachedMostLayers() && entries_.size() < Capacity();
  const bool keeps =
      Capacity() > 1 && (keeps_latest || entries_.front().is_pinned || is_back || is_worth_keeping);
  std::optional<Shapes> changed;
  try {
    if (!keeps && key.boundaries == entries_.front().key.boundaries) {
      return ResizeLatest(key, hash);
    }
    changed.emplace(shapes);
  } catch (...) {
    shapes.Revert();
    throw;
  }
  shapes.Revert();
  return Insert(key, hash, *std::move(changed));
}

Execution& ExecutionCache::ResizeLatest(const ExecutionKey& key, size_t hash) {
  Entry& latest = entries_.front();
  if (displaced_.size() == Capacity()) {
    displaced_.erase(displaced_.begin());
  }
  displaced_.push_back(latest.hash);
  // The last step that can fail, so that the key and the shapes change together or not at all.
  latest.key.shapes = key.shapes;
  latest.hash = hash;
  latest.execution->NoteChangedShapes();
  return *latest.execution;
}

Execution& ExecutionCache::Insert(const ExecutionKey& key, size_t hash, Shapes shapes) {
  if (entries_.size() == Capacity()) {
    entries_.pop_back();
  }
  entries_.insert(entries_.begin(),
                  {key, hash, std::make_unique<Execution>(workspace_, stage_, std::move(shapes))});
  return *Latest();
}

}  // namespace tenon
