// The best layout is NP-hard to find. Placing the largest requests first, each at the lowest offset
// that is free, usually reaches the lower bound. Where it does not, the requests that stuck out go
// to the front of the order, and the placement is tried again; and then from other orders. That
// takes time for each pair of requests that are live at once, so with too many pairs one walk
// through time does instead, as a heap would.
#include "sdk/arena_layout.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <numeric>
#include <queue>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/interruption.h"

namespace tenon {
namespace {

constexpr int kAttemptsPerOrder = 16;
/// A layout within 1/kGoodEnough of the lower bound is not worth another attempt.
constexpr size_t kGoodEnough = 50;
constexpr size_t kMostConflictsEach = 128;
constexpr int64_t kCyclesPerRequest = 500;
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

/// Walks through time, and calls `begin` and `end` with the index of each request in its turn. The
/// last to be live are not ended.
template <class Begin, class End>
void Sweep(Requests requests, const Begin& begin, const End& end) {
  using Ending = std::pair<int, int>;  // A time and an index.
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  for (const int index : SortedIndices(requests, StartsEarlier)) {
    for (; !live.empty() && live.top().first < requests[index].lifetime.first; live.pop()) {
      end(live.top().second);
    }
    CountWork(kCyclesPerRequest);
    begin(index);
    live.emplace(requests[index].lifetime.last, index);
  }
}

struct Crowding {
  size_t most_bytes = 0;
  /// The pairs of requests that are live at once.
  size_t conflicts = 0;
};

Crowding MeasureCrowding(Requests requests) {
  Crowding crowding;
  size_t bytes = 0;
  size_t live = 0;
  const auto begin = [&](int index) {
    bytes = CheckedAdd(bytes, requests[index].bytes);
    crowding.most_bytes = std::max(crowding.most_bytes, bytes);
    crowding.conflicts += live++;
  };
  const auto end = [&](int index) {
    bytes -= requests[index].bytes;
    --live;
  };
  Sweep(requests, begin, end);
  return crowding;
}

Conflicts FindConflicts(Requests requests) {
  Conflicts conflicts(requests.size());
  std::vector<int> live;
  const auto begin = [&](int index) {
    conflicts[index] = live;
    for (const int other : live) {
      conflicts[other].push_back(index);
    }
    live.push_back(index);
  };
  Sweep(requests, begin, [&](int index) { std::erase(live, index); });
  return conflicts;
}

/// The free ranges of an arena that has no end.
class Gaps {
 public:
  Gaps() { Insert(0, kUnplaced); }

  /// From the smallest gap that is large enough.
  size_t Take(size_t bytes) {
    const auto [size, start] = *by_size_.lower_bound({bytes, 0});
    Erase(by_start_.find(start));
    Insert(start + bytes, size - bytes);
    return start;
  }

  void Return(size_t start, size_t bytes) {
    if (const auto after = by_start_.find(start + bytes); after != by_start_.end()) {
      bytes += Erase(after);
    }
    if (auto before = by_start_.lower_bound(start); before != by_start_.begin()) {
      if (--before; before->first + before->second == start) {
        start = before->first;
        bytes += Erase(before);
      }
    }
    Insert(start, bytes);
  }

 private:
  void Insert(size_t start, size_t bytes) {
    if (bytes > 0) {
      by_start_.emplace(start, bytes);
      by_size_.emplace(bytes, start);
    }
  }

  size_t Erase(std::map<size_t, size_t>::iterator gap) {
    const size_t bytes = gap->second;
    by_size_.erase({bytes, gap->first});
    by_start_.erase(gap);
    return bytes;
  }

  std::map<size_t, size_t> by_start_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

ArenaLayout PlaceInTime(Requests requests) {
  ArenaLayout layout{std::vector<size_t>(requests.size())};
  Gaps gaps;
  const auto begin = [&](int index) {
    // The last gap must hold it, wherever it does go.
    CheckedAdd(CheckedAdd(layout.bytes, requests[index].bytes), 1);
    layout.offsets[index] = gaps.Take(requests[index].bytes);
    layout.bytes = std::max(layout.bytes, layout.offsets[index] + requests[index].bytes);
  };
  const auto end = [&](int index) {
    if (requests[index].bytes > 0) {
      gaps.Return(layout.offsets[index], requests[index].bytes);
    }
  };
  Sweep(requests, begin, end);
  return layout;
}

ArenaLayout PlaceInOrder(Requests requests, const Conflicts& conflicts,
                         const std::vector<int>& order) {
  ArenaLayout layout{std::vector<size_t>(requests.size(), kUnplaced)};
  std::vector<std::pair<size_t, size_t>> taken;
  for (const int index : order) {
    CountWork(kCyclesPerRequest);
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
  return MeasureCrowding(requests).most_bytes;
}

ArenaLayout LayOutArena(Requests requests) {
  const Crowding crowding = MeasureCrowding(requests);
  if (crowding.conflicts > kMostConflictsEach * requests.size()) {
    return PlaceInTime(requests);
  }
  const size_t bound = crowding.most_bytes;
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
