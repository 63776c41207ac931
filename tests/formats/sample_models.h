// One small network, written in each format with the formats' own encoders.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::testing {

/// Enough for weights that stay in the file.
constexpr int64_t kSampleChannels = 300;
constexpr float kSampleWeight = 0.25F;

/// The input "x" is a batch of 2 x 2 images of one channel. "sums" is its 2 x 2 convolution into
/// `channels`, with every weight `kSampleWeight`. "rows" is that as [batch, channels], and the
/// output "y" is a ReLU of it or, if `custom`, the operator "test.Limit" with a limit of 2.
std::string SampleOnnx(int64_t channels = kSampleChannels, bool custom = false);
std::string SampleTflite(int64_t channels = kSampleChannels, bool custom = false);

}  // namespace tenon::testing
