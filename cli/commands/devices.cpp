#include "commands/commands.h"
#include "reports/table.h"
#include "reports/text.h"

namespace tenon::cli {

void DevicesCommand(const Arguments& arguments) {
  std::vector<Row> rows;
  for (const BackendStatus& backend : ListBackends(arguments.compile.backend_directories)) {
    rows.push_back({backend.id.empty() ? "-" : backend.id,
                    backend.available ? "available" : "unavailable",
                    backend.path.empty() ? "built in" : backend.path.string(), backend.detail});
    for (size_t index = 0; index < backend.devices.size(); ++index) {
      rows.push_back({"", Format("device {}", index), "", backend.devices[index]});
    }
  }
  PrintTable({{"back end"}, {"status"}, {"source"}, {"detail"}}, rows);
}

}  // namespace tenon::cli
