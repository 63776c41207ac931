#include "inputs/input_metadata.h"

#include "reports/text.h"

namespace tenon::cli {

InputMetadata MetadataOfInput(const std::map<std::string, std::string>& metadata, size_t index) {
  const auto entry = [&](std::string_view name) {
    const auto found = metadata.find(Format("input.{}.{}", index, name));
    return found != metadata.end() ? found->second : std::string();
  };
  return {entry("pixel_format"),
          entry("gamma"),
          {ParseNumbers(entry("mean")), ParseNumbers(entry("std"))},
          ParseNumber<int64_t>(entry("sample_rate"))};
}

}  // namespace tenon::cli
