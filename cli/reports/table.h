#pragma once

#include <string>
#include <vector>

namespace tenon::cli {

enum class Align { Left, Right };

struct Column {
  /// A table whose titles are all empty has no title line.
  std::string title{};
  Align align = Align::Left;
};

using Row = std::vector<std::string>;

/// Prints rows in aligned columns. Each row has a cell for each column. A table that shows a report
/// takes it apart with a structured binding, so that a new field stops the build there.
void PrintTable(const std::vector<Column>& columns, std::vector<Row> rows, int indent = 0);

}  // namespace tenon::cli
