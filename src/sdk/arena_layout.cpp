// The best layout is NP-hard to find. Placing the largest requests first, each at the lowest offset
// that is free, usually reaches the lower bound. Where it does not, the requests that stuck out go
// to the front of the order, and the placement is tried again; and then from other orders.
#include "sdk/arena_layout.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"

namespace tenon {
namespace {

constexpr int kAttemptsPerOrder = 16;
/// A layout within 1/kGoodEnough of the lower bound is not worth another attempt.
constexpr size_t kGoodEnough = 50;
constexpr size_t kUnplaced = std::numeric_limits<size_t>::max();

using Requests = std::span<const ArenaRequest>;
using Conflicts = std::vector<std::vector<int>>;

bool IsLarger(const ArenaRequest& a, const ArenaRequest& b) {
  return a.bytes > b.bytes;
}

bool StartsEarlier(const ArenaRequest& a, const ArenaRequest& b) {
  return a.lifetime.first < b.lifetime.first;
}

bool LivesLonger(const ArenaRequest& a, const ArenaRequest& b) {
  return int64_t{a.lifetime.last} - a.lifetime.first > int64_t{b.lifetime.last} - b.lifetime.first;
}

template <class Predicate>
std::vector<int> MovedToFront(const std::vector<int>& order, const Predicate& is_chosen) {
  std::vector<int> reordered;
  std::ranges::copy_if(order, std::back_inserter(reordered), is_chosen);
  std::ranges::remove_copy_if(order, std::back_inserter(reordered), is_chosen);
  return reordered;
}

std::vector<int> SortedIndices(Requests requests,
                               bool (*less)(const ArenaRequest&, const ArenaRequest&)) {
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
  std::vector<int> live;
  for (const int index : SortedIndices(requests, StartsEarlier)) {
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
  ArenaLayout best{{}, kUnplaced};
  for (const auto less : {IsLarger, StartsEarlier, LivesLonger}) {
    std::vector<int> order = SortedIndices(requests, less);
    for (int attempt = 0; attempt < kAttemptsPerOrder; ++attempt) {
      const ArenaLayout layout = PlaceInOrder(requests, conflicts, order);
      if (layout.bytes < best.bytes) {
        best = layout;
      }
      if (best.bytes - bound <= bound / kGoodEnough) {
        return best;
      }
      order = MovedToFront(
          order, [&](int index) { return layout.offsets[index] + requests[index].bytes > bound; });
    }
  }
  return best;
}

}  // namespace tenon
