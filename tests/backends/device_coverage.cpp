#include "backends/device_coverage.h"

#include <gtest/gtest.h>

#include <array>
#include <iostream>
#include <map>

namespace tenon::testing {
namespace {

constexpr auto kRequired = std::to_array<const char*>(
    {"Add", "AveragePooling", "Clamp", "Concat", "Convolution", "Dequantize", "Gather", "MatMul",
     "MaxPooling", "Multiply", "Pad", "Quantize", "ReduceMean", "Resize", "Slice", "Softmax",
     "Transpose", "TransposedConvolution"});

class Coverage : public ::testing::Environment {
 public:
  void Record(const Placement& placement) {
    for (const PlacedLayer& layer : placement.layers) {
      Tally& tally = tallies_[layer.op];
      ++(layer.backend == placement.backends[0].id ? tally.taken : tally.refused);
    }
  }

  void TearDown() override {
    for (const char* op : kRequired) {
      if (const auto found = tallies_.find(op); found != tallies_.end()) {
        const auto [taken, refused] = found->second;
        std::cout << op << ": " << taken << " of " << taken + refused << " on the device\n";
        // Most of what is refused is of a type that devices do not have.
        EXPECT_GE(5 * taken, refused) << op;
      }
    }
  }

 private:
  struct Tally {
    int taken = 0;
    int refused = 0;
  };

  std::map<std::string, Tally> tallies_;
};

// NOLINTNEXTLINE(cert-err58-cpp,bugprone-throwing-static-initialization): as every TEST is
Coverage* const kCoverage =
    static_cast<Coverage*>(::testing::AddGlobalTestEnvironment(new Coverage));

}  // namespace

void RecordPlacement(const Placement& placement) {
  kCoverage->Record(placement);
}

}  // namespace tenon::testing
