// The best layout is NP-hard to find. Placing the largest requests first, each at the lowest offset
// that is free, usually reaches the lower bound. Where it does not, the requests that stuck out go
// to the front of the order, and the placement is tried again.
#include "sdk/arena_layout.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"

namespace tenon {
namespace {

constexpr int kMaxAttempts = 32;
/// A layout within 1/kGoodEnough of the lower bound is not worth another attempt.
constexpr size_t kGoodEnough = 50;
constexpr size_t kUnplaced = std::numeric_limits<size_t>::max();

using Requests = std::span<const ArenaRequest>;
using Conflicts = std::vector<std::vector<int>>;

template <class Less>
std::vector<int> SortedIndices(Requests requests, const Less& less) {
  std::vector<int> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int a, int b) {
    return less(requests[a], requests[b]) || (!less(requests[b], requests[a]) && a < b);
  });
  return order;
}

/// Calls `visit(index, live)` in order of first use, with the earlier requests that are still live.
template <class Visit>
void Sweep(Requests requests, const Visit& visit) {
  const auto starts_earlier = [](const ArenaRequest& a, const ArenaRequest& b) {
    return a.lifetime.first < b.lifetime.first;
  };
  std::vector<int> live;
  for (const int index : SortedIndices(requests, starts_earlier)) {
    std::erase_if(live, [&](int other) {
      return requests[other].lifetime.last < requests[index].lifetime.first;
    });
    visit(index, live);
    live.push_back(index);
  }
}

Conflicts FindConflicts(Requests requests) {
  Conflicts conflicts(requests.size());
  Sweep(requests, [&](int index, const std::vector<int>& live) {
    conflicts[index] = live;
    for (const int other : live) {
      conflicts[other].push_back(index);
    }
  });
  return conflicts;
}

ArenaLayout PlaceInOrder(Requests requests, const Conflicts& conflicts,
                         const std::vector<int>& order) {
  ArenaLayout layout{std::vector<size_t>(requests.size(), kUnplaced)};
  std::vector<std::pair<size_t, size_t>> taken;
  for (const int index : order) {
    taken.clear();
    for (const int other : conflicts[index]) {
      if (const size_t start = layout.offsets[other]; start != kUnplaced) {
        taken.emplace_back(start, start + requests[other].bytes);
      }
    }
    std::ranges::sort(taken);
    size_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (start >= offset && start - offset >= requests[index].bytes) {
        break;
      }
      offset = std::max(offset, end);
    }
    layout.offsets[index] = offset;
    layout.bytes = std::max(layout.bytes, CheckedAdd(offset, requests[index].bytes));
  }
  return layout;
}

}  // namespace

size_t ArenaLowerBound(Requests requests) {
  size_t bound = 0;
  Sweep(requests, [&](int index, const std::vector<int>& live) {
    size_t sum = requests[index].bytes;
    for (const int other : live) {
      sum = CheckedAdd(sum, requests[other].bytes);
    }
    bound = std::max(bound, sum);
  });
  return bound;
}

ArenaLayout LayOutArena(Requests requests) {
  const size_t bound = ArenaLowerBound(requests);
  const Conflicts conflicts = FindConflicts(requests);
  std::vector<int> order = SortedIndices(
      requests, [](const ArenaRequest& a, const ArenaRequest& b) { return a.bytes > b.bytes; });
  ArenaLayout latest = PlaceInOrder(requests, conflicts, order);
  ArenaLayout best = latest;
  for (int attempt = 1; attempt < kMaxAttempts && best.bytes - bound > bound / kGoodEnough;
       ++attempt) {
    const auto sticks_out = [&](int index) {
      return latest.offsets[index] + requests[index].bytes > bound;
    };
    std::vector<int> reordered;
    std::ranges::copy_if(order, std::back_inserter(reordered), sticks_out);
    std::ranges::remove_copy_if(order, std::back_inserter(reordered), sticks_out);
    order = std::move(reordered);
    latest = PlaceInOrder(requests, conflicts, order);
    if (latest.bytes < best.bytes) {
      best = latest;
    }
  }
  return best;
}

}  // namespace tenon
