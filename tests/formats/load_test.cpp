#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "formats/sample_models.h"
#include "support/tensors.h"
#include "tenon/tenon.h"

namespace tenon::testing {
namespace {

struct Format {
  const char* name;
  std::string (*sample)(int64_t channels, bool custom);
  Shape image;
  Shape sums;
};

void PrintTo(const Format& format, std::ostream* stream) {
  *stream << format.name;
}

class Load : public ::testing::TestWithParam<Format> {
 protected:
  static std::string Sample(int64_t channels = kSampleChannels, bool custom = false) {
    return GetParam().sample(channels, custom);
  }

  /// The output for an image whose pixels sum to 10.
  static std::vector<float> Output(const Network& network) {
    const float pixels[] = {1, 2, 3, 4};
    Context context = Compile(network, {.threads = 1}).CreateContext();
    context.SetInput(0, TensorView(pixels, GetParam().image));
    context.Run();
    return ValuesOf<float>(context.Output(0));
  }

  static std::vector<float> Expected() {
    return std::vector<float>(kSampleChannels, 10 * kSampleWeight);
  }
};

std::span<const std::byte> BytesOf(std::string_view text) {
  return std::as_bytes(std::span(text));
}

TEST_P(Load, CopiesBytesThatHaveNoOwner) {
  std::string bytes = Sample();
  const Network network = Network::Load(BytesOf(bytes));
  std::ranges::fill(bytes, '\0');
  EXPECT_EQ(Output(network), Expected());
}

TEST_P(Load, ReplacesAnInputsShapeAndKeepsMetadataInACopy) {
  const std::string bytes = Sample();
  Shape images = GetParam().image;
  images[0] = 5;
  const Network network = Network::Load(BytesOf(bytes), nullptr, {.input_shapes = {{"x", images}}});
  EXPECT_EQ(network.Inputs()[0].info.shape, images);
  EXPECT_EQ(network.Outputs()[0].info.shape, (Shape{5, kSampleChannels}));
  EXPECT_TRUE(network.Metadata().contains("format"));
  EXPECT_EQ(Network(network).Metadata(), network.Metadata());
}

TEST_P(Load, KeepsAnOwnerAsLongAsItsWeightsAreNeeded) {
  auto bytes = std::make_shared<const std::string>(Sample());
  const std::weak_ptr<const std::string> watcher = bytes;
  Network network = Network::Load(BytesOf(*bytes), bytes);
  bytes.reset();
  EXPECT_FALSE(watcher.expired());
  EXPECT_EQ(Output(network), Expected());
  network = Network();
  EXPECT_TRUE(watcher.expired());
}

TEST_P(Load, TakesBytesAtAnyAlignment) {
  for (size_t shift = 1; shift < 8; ++shift) {
    const auto bytes = std::make_shared<const std::string>(std::string(shift, ' ') + Sample());
    EXPECT_EQ(Output(Network::Load(BytesOf(*bytes).subspan(shift), bytes)), Expected());
  }
}

TEST_P(Load, KeepsAFilesWeightsAfterItIsRemovedAndTheirPagesAreDropped) {
  constexpr int64_t kChannels = 5000;
  const std::string path = ::testing::TempDir() + "tenon_load_" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << Sample(kChannels);
  const Network network = Network::Load(path);
  std::filesystem::remove(path);
  for (int compilation = 0; compilation < 2; ++compilation) {
    EXPECT_EQ(Output(network), std::vector<float>(kChannels, 10 * kSampleWeight));
  }
  EXPECT_TRUE(Fails([&] { Network::Load(path); }, ErrorCode::Io, path));
}

TEST_P(Load, KeepsTheModelsNamesAndLayouts) {
  const Network network = Network::Load(BytesOf(Sample()));
  Shape image = GetParam().image;
  image[0] = Shape::kUnknown;
  ASSERT_EQ(network.Inputs().size(), 1U);
  EXPECT_EQ(network.Inputs()[0].name, "x");
  EXPECT_EQ(network.Inputs()[0].info.shape, image);
  EXPECT_EQ(network.Outputs().at(0).name, "y");
  EXPECT_EQ(network.TensorNames(), (std::vector<std::string>{"sums", "rows", "y"}));
  EXPECT_EQ(network.GetInfo(network.FindTensor("sums")).shape, GetParam().sums);
  EXPECT_EQ(network.Layers().size(), 3U);
}

TEST(LoadOnnx, KeepsTheNamesOfDimensionsAndNodes) {
  const Network network = Network::Load(BytesOf(SampleOnnx()));
  EXPECT_EQ(network.Inputs().at(0).dimension_names,
            (std::vector<std::string>{"batch", "", "", ""}));
  EXPECT_EQ(network.Layers().at(0).name, "first");
  EXPECT_EQ(network.Layers().at(0).kind, "Conv");
}

TEST_P(Load, GivesACustomOperatorItsAttributes) {
  const std::string bytes = Sample(kSampleChannels, true);
  EXPECT_TRUE(Fails([&] { Network::Load(BytesOf(bytes)); }, ErrorCode::Unsupported, "test.Limit"));
  LoadOptions options;
  options.custom_operators["test.Limit"] = [](const CustomLayer& layer) -> Operator {
    const int64_t limit = layer.options.empty() ? layer.integers.at("limit").at(0)
                                                : std::to_integer<int64_t>(layer.options[0]);
    return ops::Clamp{.highest = static_cast<float>(limit)};
  };
  EXPECT_EQ(Output(Network::Load(BytesOf(bytes), nullptr, options)),
            std::vector<float>(kSampleChannels, 2));
}

TEST_P(Load, RefusesEveryTruncation) {
  const std::string bytes = Sample(2);
  // A FlatBuffer may end in padding, which nothing refers to.
  const size_t needed = bytes.find_last_not_of('\0') + 1;
  for (size_t length = 0; length < needed; ++length) {
    EXPECT_TRUE(Fails([&] { Network::Load(BytesOf(bytes).first(length)); }, ErrorCode::InvalidModel,
                      "the model in memory"))
        << length;
  }
}

TEST_P(Load, AnswersAMutatedModelWithAResultOrAnError) {
  constexpr int kTrials = 4000;
  constexpr uint8_t kEdges[] = {0, 1, 2, 3, 0x7f, 0x80, 0xfe, 0xff};
  const std::string original = Sample(2);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  int results = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = original;
    for (int change = 0; change <= trial % 3; ++change) {
      const uint32_t value = trial % 2 == 0 ? kEdges[random() % std::size(kEdges)] : random();
      bytes[random() % bytes.size()] = static_cast<char>(value);
    }
    std::optional<Network> network;
    try {
      network = Network::Load(BytesOf(bytes));
      Output(*network);
      ++results;
    } catch (const Error& error) {
      EXPECT_TRUE(network || error.Code() == ErrorCode::InvalidModel ||
                  error.Code() == ErrorCode::Unsupported)
          << "trial " << trial << ": " << error.what();
    }
  }
  // Both outcomes must be common, or the mutations test little.
  EXPECT_GT(results, kTrials / 50);
  EXPECT_LT(results, kTrials / 2);
}

INSTANTIATE_TEST_SUITE_P(
    Formats, Load,
    ::testing::Values(Format{"Onnx", SampleOnnx, {1, 1, 2, 2}, {-1, kSampleChannels, 1, 1}},
                      Format{"Tflite", SampleTflite, {1, 2, 2, 1}, {-1, 1, 1, kSampleChannels}}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace tenon::testing
