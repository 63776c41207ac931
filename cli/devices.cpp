#include "commands.h"
#include "table.h"

namespace tenon::cli {

void DevicesCommand(const Arguments& arguments) {
  std::vector<Row> rows;
  for (const BackendStatus& backend : ListBackends(arguments.compile.backend_directories)) {
    rows.push_back({backend.id.empty() ? "-" : backend.id,
                    backend.available ? "available" : "unavailable",
                    backend.path.empty() ? "built in" : backend.path.string(), backend.detail});
  }
  PrintTable({{"back end"}, {"status"}, {"source"}, {"detail"}}, rows);
}

}  // namespace tenon::cli
