// `tenon profile --html`. All text from a model passes through `Text`.
#include <algorithm>
#include <filesystem>
#include <map>

#include "commands/lanes.h"
#include "commands/timing.h"
#include "reports/reports.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr size_t kSlowestShown = 10;
/// Charts are drawn in these units, and stretched to the page.
constexpr double kChartWidth = 1000;
constexpr double kChartHeight = 100;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 13px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 1400px; margin: 20px auto; padding: 0 24px; }
h1 { font-size: 22px; margin: 0 0 4px; overflow-wrap: anywhere; }
h2 { font-size: 15px; margin: 18px 0 0; }
p { margin: 2px 0 6px; color: #57606a; }
a { color: #0969da; text-decoration: none; }
b { color: #1c2128; }
i { display: inline-block; width: 10px; height: 10px; border-radius: 5px; margin-right: 4px; }
.charts { display: flex; flex-wrap: wrap; gap: 0 32px; }
.charts section { flex: 1 1 420px; }
.chart { display: block; width: 100%; height: 130px; background: #f6f8fa; }
.chart a:hover rect { fill: #1c2128; }
.axis { display: flex; justify-content: space-between; }
table { border-collapse: collapse; width: 100%; white-space: nowrap; }
th { position: sticky; top: 0; background: #fff; text-align: left; box-shadow: 0 1px #d0d7de; }
th, td { padding: 0 6px; height: 22px; }
td svg { display: block; }
td path { fill: none; stroke: #8c959f; stroke-width: 1.5; }
td path.copy { stroke: #d55e00; stroke-width: 3.5; }
td.name { max-width: 0; width: 30%; overflow: hidden; text-overflow: ellipsis; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.idle { color: #6e7781; }
mark { background: #d55e00; color: #fff; border-radius: 3px; padding: 0 4px; }
.bar, .bar div { height: 12px; }
.bar div { background: #0007; }
tr { scroll-margin-top: 40vh; }
tr:hover { background: #f6f8fa; }
tr:target { background: #fff8c5; }
</style>
)";

std::string Text(std::string_view text, size_t longest_bytes = 400) {
  std::string html;
  for (const char character : Escape(Shorten(text, longest_bytes))) {
    const bool is_markup = std::string_view("<>&\"'").find(character) != std::string_view::npos;
    html += is_markup ? Format("&#{};", int{character}) : std::string(1, character);
  }
  return html;
}

class Page {
 public:
  Page(const ProfileReport& report, const CpuPeak& peak) : report_(report), peak_(peak) {
    for (const TimedWorkload& timed : report.workloads) {
      longest_ = std::max(longest_, timed.milliseconds);
    }
  }

  std::string Write() const {
    return Format("{}{}<div class=\"charts\">{}{}</div>\n{}{}{}</html>\n", kHead, Heading(),
                  TimeChart(), ArenaChart(), Graph(), Slowest(), Copies());
  }

 private:
  std::string_view Colour(const ProfileEvent& event) const {
    return IsCopy(event) ? kCopyColour : ColourOf(event.backend, report_.placement);
  }
  static bool IsCopy(const ProfileEvent& event) { return event.backend == "runtime"; }

  /// The workload's rate over the processor's best for its kind of number; 0 on another device.
  double ShareOfPeak(const TimedWorkload& timed) const {
    const ProfileEvent& event = timed.event;
    if (event.backend != "cpu" && event.backend != "reference") {
      return 0;
    }
    const bool is_integer = !IsFloat(event.output.type) || event.kernel.ends_with("_q8");
    const double peak = (is_integer ? peak_.int8 : peak_.float32) * report_.threads;
    return Ratio(1e9 * timed.gigaflops, peak);
  }

  static std::string Anchor(const ProfileEvent& event) {
    return IsCopy(event) ? "copies" : Format("w{}", static_cast<uint64_t>(event.guid));
  }

  std::string Heading() const {
    const std::string name = Text(std::filesystem::path(report_.model).filename().string());
    std::string legend;
    for (const PlacedBackend& backend : report_.placement.backends) {
      legend += Format(R"(<i style="background:{}"></i><b>{}</b> {} &emsp;)",
                       ColourOf(backend.id, report_.placement), Text(backend.id),
                       Text(backend.description));
    }
    return Format(
        "<title>{0}: Tenon profile</title>\n<h1>{0}</h1>\n<p><b>{1:.4g} ms</b> a run, {2:.1f} "
        "GFLOP/s, {3}. Medians of {4} on {5}. Measured peak of {6}: <b>{7:.0f} GFLOP/s</b> in "
        "float32, and {8:.0f} in int8.</p>\n<p>{9}<mark>copy</mark> a tensor is copied</p>\n",
        name, report_.run_milliseconds, report_.gigaflops,
        Counted(report_.workloads.size(), "workload"), Counted(report_.runs, "run"),
        Counted(report_.threads, "thread"), Counted(report_.threads, "core"),
        peak_.float32 * report_.threads / 1e9, peak_.int8 * report_.threads / 1e9, legend);
  }

  static std::string Column(double x, double width, double share, std::string_view fill) {
    const double height = kChartHeight * share;
    return Format(R"(<rect x="{:.3f}" y="{:.2f}" width="{:.3f}" height="{:.2f}" fill="{}"/>)", x,
                  kChartHeight - height, width, height, fill);
  }

  static std::string Linked(const ProfileEvent& event, std::string_view figure,
                            std::string_view shapes) {
    return Format("<a href=\"#{}\"><title>{}, {}: {}</title>{}</a>\n", Anchor(event), figure,
                  Text(event.op), Text(event.name), shapes);
  }

  static std::string Chart(std::string_view title, std::string_view caption,
                           std::string_view shapes, std::string_view start, std::string_view end) {
    return Format(
        "<section><h2>{}</h2><p>{}</p><svg class=\"chart\" viewBox=\"0 0 {} {}\" "
        "preserveAspectRatio=\"none\">\n{}</svg><p class=\"axis\"><span>{}</span><span>{}</span>"
        "</p></section>\n",
        title, caption, kChartWidth, kChartHeight, shapes, start, end);
  }

  std::string TimeChart() const {
    const double pitch = Ratio(kChartWidth, static_cast<double>(report_.workloads.size()));
    const double width = pitch > 5 ? 0.85 * pitch : pitch;
    std::string shapes;
    double x = 0;
    for (const TimedWorkload& timed : report_.workloads) {
      const double height = Ratio(timed.milliseconds, longest_);
      shapes += Linked(timed.event, Format("{:.4f} ms", timed.milliseconds),
                       Column(x, width, height, Colour(timed.event)) +
                           Column(x, width, height * std::min(ShareOfPeak(timed), 1.0), "#0007"));
      x += pitch;
    }
    return Chart(
        "Time for each workload",
        Format("The top is {:.3g} ms. The dark part is the time at the peak rate.", longest_),
        shapes, "first", "last");
  }

  std::string ArenaChart() const {
    size_t top = report_.arena_bytes;
    for (const TimedWorkload& timed : report_.workloads) {
      top = std::max(top, timed.event.live_bytes);
    }
    std::string shapes;
    double x = 0;
    for (const TimedWorkload& timed : report_.workloads) {
      const size_t live = timed.event.live_bytes;
      const double width = kChartWidth * timed.share;
      const double share = Ratio(static_cast<double>(live), static_cast<double>(top));
      shapes +=
          Linked(timed.event, FormatBytes(live), Column(x, width, share, Colour(timed.event)));
      x += width;
    }
    return Chart(
        "The arena over time",
        Format("Live tensors and scratch. The top is the arena's size, {}.", FormatBytes(top)),
        shapes, "0", Format("{:.4g} ms", report_.milliseconds));
  }

  static constexpr std::string_view kTimeHeadings =
      R"(<th>Kernel<th class="number">ms<th class="number">Share<th style="width:14%">Time)"
      R"(<th class="number">Of peak<th class="number">GB/s<th class="number">Arena)";

  std::string TimeCells(const TimedWorkload& timed) const {
    const double share = ShareOfPeak(timed);
    return Format(
        R"(<td>{}<td class="number">{:.4f}<td class="number">{:.1f}%<td><div class="bar" )"
        R"(style="width:{:.1f}%;background:{}"><div style="width:{:.0f}%"></div></div>)"
        R"(<td class="number">{}<td class="number">{:.1f}<td class="number">{})",
        Text(timed.event.kernel, 40), timed.milliseconds, 100 * timed.share,
        100 * Ratio(timed.milliseconds, longest_), Colour(timed.event), 100 * std::min(share, 1.0),
        share > 0 ? Format("{:.0f}%", 100 * share) : "", GigaRate(timed.bytes, timed.milliseconds),
        FormatBytes(timed.event.live_bytes));
  }

  static std::string NameCells(std::string_view operators, std::string_view name,
                               std::string_view output) {
    return Format(R"(<td title="{0}">{1}<td class="name" title="{2}">{2}<td>{3})", Text(operators),
                  Text(operators, 44), Text(name), output);
  }

  std::string Graph() const {
    std::map<Guid, const TimedWorkload*> times;
    for (const TimedWorkload& timed : report_.workloads) {
      times.emplace(timed.event.guid, &timed);
    }
    const std::vector<GraphNode> nodes = BuildGraph(report_.placement);
    const std::vector<std::string> lanes = DrawLanes(nodes, report_.placement);
    std::string html = Format(
        "<h2>The graph</h2><p>In the order of a run. Grey rows do no work: they are ports, views, "
        "or not reached. Winograd convolutions skip products, and so can pass 100%. "
        "<a href=\"#slowest\">The slowest</a> are listed below.</p>\n"
        "<table id=\"graph\"><tr><th><th><th>Operators<th>Name<th>Output{}\n",
        kTimeHeadings);
    for (size_t row = 0; row < nodes.size(); ++row) {
      const GraphNode& node = nodes[row];
      std::vector<std::string> copies;
      for (const GraphLink& link : node.inputs) {
        if (!link.copy.empty()) {
          copies.push_back(Text(Format("'{}': {}", link.tensor, link.copy)));
        }
      }
      const auto found = node.guid != Guid{} ? times.find(node.guid) : times.end();
      const TimedWorkload* timed = found != times.end() ? found->second : nullptr;
      html +=
          Format("<tr {}><td title=\"{}\">{}<td>{}{}{}\n",
                 timed != nullptr ? Format("id=\"{}\"", Anchor(timed->event)) : "class=\"idle\"",
                 Text(node.side), lanes[row],
                 copies.empty() ? "" : Format("<mark title=\"{}\">copy</mark>", Join(copies, "; ")),
                 NameCells(node.operators, node.name,
                           timed != nullptr ? ToString(timed->event.output) : node.output),
                 timed != nullptr ? TimeCells(*timed) : "<td colspan=\"7\">");
    }
    return html + "</table>\n";
  }

  std::string List(std::string_view id, std::string_view title,
                   const std::vector<TimedWorkload>& workloads) const {
    std::string rows;
    for (const TimedWorkload& timed : workloads) {
      const ProfileEvent& event = timed.event;
      rows += Format("<tr><td><a href=\"#{}\">{}</a>{}{}\n", Anchor(event), Text(event.backend),
                     NameCells(event.op, event.name, ToString(event.output)), TimeCells(timed));
    }
    return rows.empty() ? ""
                        : Format(
                              "<h2>{}</h2><table id=\"{}\"><tr><th>Back end<th>Operators<th>Name"
                              "<th>Output{}\n{}</table>\n",
                              title, id, kTimeHeadings, rows);
  }

  std::string Slowest() const {
    std::vector<TimedWorkload> slowest = report_.workloads;
    std::ranges::sort(slowest, std::greater(), &TimedWorkload::milliseconds);
    slowest.resize(std::min(slowest.size(), kSlowestShown));
    return List("slowest", "The slowest", slowest);
  }

  std::string Copies() const {
    std::vector<TimedWorkload> copies = report_.workloads;
    std::erase_if(copies, [](const TimedWorkload& timed) { return !IsCopy(timed.event); });
    return List("copies", "Copies", copies);
  }

  const ProfileReport& report_;
  const CpuPeak& peak_;
  double longest_ = 0;
};

}  // namespace

std::string ToHtml(const ProfileReport& report, const CpuPeak& peak) {
  return Page(report, peak).Write();
}

}  // namespace tenon::cli
