#include "formats/tflite/input_metadata.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/check.h"
#include "formats/flat_buffer.h"

namespace tenon::tflite {
namespace {

using Metadata = std::map<std::string, std::string>;

/// The union that is a table's first field, if it holds this member, and else an absent table.
FlatTable Member(const FlatTable& table, uint8_t member) {
  return table.Get(Field<uint8_t>{0}) == member ? table.Table(1) : FlatTable();
}

void DescribeContent(const FlatTable& content, const std::string& key, Metadata& metadata) {
  constexpr uint8_t kImageProperties = 2;
  constexpr uint8_t kAudioProperties = 4;
  constexpr Field<int8_t> kColourSpace{0};
  constexpr int8_t kRgb = 1;
  constexpr int8_t kGrey = 2;
  constexpr Field<uint32_t> kSampleRate{0};
  const int8_t colours = Member(content, kImageProperties).Get(kColourSpace);
  if (colours == kRgb || colours == kGrey) {
    metadata[key + "pixel_format"] = colours == kRgb ? "rgb" : "gray";
  }
  if (const uint32_t rate = Member(content, kAudioProperties).Get(kSampleRate); rate > 0) {
    metadata[key + "sample_rate"] = Format("{}", rate);
  }
}

void DescribeNormalization(const FlatTable& unit, const std::string& key, Metadata& metadata) {
  constexpr uint8_t kNormalizationOptions = 1;
  const auto [mean, deviation] =
      Member(unit, kNormalizationOptions).Fields<std::vector<float>, std::vector<float>>();
  const auto is_finite = [](float value) { return std::isfinite(value); };
  const auto can_divide = [](float value) { return std::isnormal(value); };
  if (!mean.empty() && !deviation.empty() && std::ranges::all_of(mean, is_finite) &&
      std::ranges::all_of(deviation, can_divide)) {
    metadata[key + "mean"] = Join(mean, ",");
    metadata[key + "std"] = Join(deviation, ",");
  }
}

Metadata DescribeInputs(const FlatTable& root, size_t subgraph, size_t input_count) {
  constexpr int kSubgraphs = 3;
  constexpr int kInputs = 2;
  constexpr int kContent = 3;
  constexpr int kProcessUnits = 4;
  const std::vector<FlatTable> subgraphs = root.Tables(kSubgraphs);
  const std::vector<FlatTable> inputs =
      subgraph < subgraphs.size() ? subgraphs[subgraph].Tables(kInputs) : std::vector<FlatTable>();
  if (inputs.size() != input_count) {
    return {};
  }
  Metadata metadata;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::string key = Format("input.{}.", index);
    DescribeContent(inputs[index].Table(kContent), key, metadata);
    for (const FlatTable& unit : inputs[index].Tables(kProcessUnits)) {
      DescribeNormalization(unit, key, metadata);
    }
  }
  return metadata;
}

}  // namespace

Metadata InputMetadata(std::span<const std::byte> buffer, size_t subgraph, size_t input_count) {
  if (buffer.size() < 8) {
    return {};
  }
  // The buffer may lie at any offset in the file, and a copy is aligned.
  const ModelBytes copy(buffer, nullptr);
  if (copy.Text().substr(4, 4) != "M001") {
    return {};
  }
  try {
    return DescribeInputs(FlatTable::Root(copy), subgraph, input_count);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace tenon::tflite
