#include "commands/lanes.h"

#include <algorithm>
#include <set>

#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr size_t kRowHeight = 22;
constexpr size_t kLaneWidth = 14;
/// Lanes beyond this one share it.
constexpr size_t kLastLane = 15;

size_t Centre(size_t lane) {
  return std::min(lane, kLastLane) * kLaneWidth + kLaneWidth / 2;
}

class LanePainter {
 public:
  explicit LanePainter(const std::vector<GraphNode>& nodes)
      : nodes_(nodes), last_reader_(nodes.size()), lane_of_(nodes.size()) {
    for (size_t index = 0; index < nodes.size(); ++index) {
      last_reader_[index] = index;
      for (const GraphLink& link : nodes[index].inputs) {
        last_reader_[link.from] = index;
      }
    }
  }

  /// Call it for each row in turn.
  std::string Paint(size_t row, std::string_view colour) {
    for (const GraphLink& link : nodes_[row].inputs) {
      if (last_reader_[link.from] == row) {
        free_.insert(lane_of_[link.from]);
      }
    }
    std::string lines = PassingLines();
    const size_t centre = Centre(lane_of_[row] = TakeLane());
    std::string copies;
    for (const GraphLink& link : nodes_[row].inputs) {
      const size_t from = Centre(lane_of_[link.from]);
      (link.copy.empty() ? lines : copies) +=
          Format("M{0} 0Q{0} {1} {2} {1}", from, kRowHeight / 2, centre);
    }
    if (last_reader_[row] > row) {
      lines += Format("M{} {}V{}", centre, kRowHeight / 2, kRowHeight);
    } else {
      free_.insert(lane_of_[row]);
    }
    return Format(R"(<path d="{}"/>{}<circle cx="{}" cy="{}" r="4.5" fill="{}"/>)", lines,
                  copies.empty() ? "" : Format(R"(<path class="copy" d="{}"/>)", copies), centre,
                  kRowHeight / 2, colour);
  }

  size_t Width() const { return Centre(lane_count_ - 1) + kLaneWidth / 2; }

 private:
  std::string PassingLines() const {
    std::string lines;
    size_t passing = lane_count_ - free_.size();
    for (size_t lane = 0; lane <= kLastLane && passing > 0; ++lane) {
      if (lane == kLastLane || !free_.contains(lane)) {
        lines += Format("M{} 0V{}", Centre(lane), kRowHeight);
        --passing;
      }
    }
    return lines;
  }

  size_t TakeLane() { return free_.empty() ? lane_count_++ : free_.extract(free_.begin()).value(); }

  const std::vector<GraphNode>& nodes_;
  std::vector<size_t> last_reader_;
  std::vector<size_t> lane_of_;
  std::set<size_t> free_;
  size_t lane_count_ = 0;
};

}  // namespace

std::vector<std::string> DrawLanes(const std::vector<GraphNode>& nodes,
                                   const Placement& placement) {
  LanePainter painter(nodes);
  std::vector<std::string> rows(nodes.size());
  for (size_t row = 0; row < nodes.size(); ++row) {
    rows[row] = painter.Paint(row, ColourOf(nodes[row].side, placement));
  }
  for (std::string& row : rows) {
    row = Format(R"(<svg width="{}" height="{}">{}</svg>)", painter.Width(), kRowHeight, row);
  }
  return rows;
}

}  // namespace tenon::cli
