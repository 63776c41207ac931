#include "commands/commands.h"
#include "reports/table.h"
#include "reports/text.h"

namespace tenon::cli {

void DevicesCommand(const Arguments& arguments) {
  std::vector<Row> rows;
  for (const auto& [id, path, available, detail, devices] :
       ListBackends(arguments.compile.backend_directories)) {
    rows.push_back({id.empty() ? "-" : id, available ? "available" : "unavailable",
                    path.empty() ? "built in" : path.string(), detail});
    for (size_t index = 0; index < devices.size(); ++index) {
      rows.push_back({"", Format("device {}", index), "", devices[index]});
    }
  }
  PrintTable({{"back end"}, {"status"}, {"source"}, {"detail"}}, rows);
}

}  // namespace tenon::cli
