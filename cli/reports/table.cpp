#include "reports/table.h"

#include <algorithm>

#include "reports/text.h"

namespace tenon::cli {

void PrintTable(const std::vector<Column>& columns, std::vector<Row> rows, int indent) {
  if (std::ranges::any_of(columns, [](const Column& column) { return !column.title.empty(); })) {
    Row titles;
    for (const Column& column : columns) {
      titles.push_back(column.title);
    }
    rows.insert(rows.begin(), titles);
  }
  // One very long name should not push every other row's later columns off the screen.
  constexpr size_t kWidestColumn = 48;
  std::vector<size_t> widths(columns.size());
  for (const Row& row : rows) {
    for (size_t index = 0; index < columns.size(); ++index) {
      widths[index] = std::clamp(DisplayWidth(row.at(index)), widths[index], kWidestColumn);
    }
  }
  for (const Row& row : rows) {
    std::string line(indent, ' ');
    for (size_t index = 0; index < columns.size(); ++index) {
      const std::string gap(widths[index] - std::min(DisplayWidth(row[index]), widths[index]), ' ');
      line += columns[index].align == Align::Left ? row[index] + gap : gap + row[index];
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    PrintLine(line);
  }
}

}  // namespace tenon::cli
