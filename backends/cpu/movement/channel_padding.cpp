// Appending zeros to short pixels in one pass. A copy and a fill would take two, and call the C
// library for each pixel in both.
#include "cpu/movement/channel_padding.h"

#include <bit>
#include <cstring>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

/// The floats that are moved at once. Moves overlap where a pixel is no multiple of it.
constexpr int64_t kPadMove = 8;

class ChannelPadding final : public Routine {
 public:
  explicit ChannelPadding(const Request& request)
      : Routine("pad_channels", request),
        kept_(request.inputs[0].Channels()),
        channels_(request.outputs[0].Channels()),
        pixels_(request.outputs[0].info.shape.ElementCount() / channels_),
        input_stride_(request.inputs[0].PixelStride().value()),
        output_stride_(request.outputs[0].PixelStride().value()) {}

  void Run(const Addresses& addresses) const override {
    RunRanges(Pool(), pixels_, static_cast<double>(channels_) / 2, [&](int64_t begin, int64_t end) {
      Pad(reinterpret_cast<const float*>(addresses.inputs[0]) + begin * input_stride_,
          reinterpret_cast<float*>(addresses.outputs[0]) + begin * output_stride_, end - begin);
    });
  }

 private:
  void Pad(const float* input, float* output, int64_t pixels) const {
    constexpr size_t kBytes = kPadMove * sizeof(float);
    const int64_t kept = kept_;
    const int64_t channels = channels_;
    const int64_t input_stride = input_stride_;
    const int64_t output_stride = output_stride_;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const float* from = input + pixel * input_stride;
      float* to = output + pixel * output_stride;
      for (int64_t end = channels; end > kept; end -= kPadMove) {
        std::memset(to + end - kPadMove, 0, kBytes);
      }
      for (int64_t first = 0; first + kPadMove < kept; first += kPadMove) {
        std::memcpy(to + first, from + first, kBytes);
      }
      std::memcpy(to + kept - kPadMove, from + kept - kPadMove, kBytes);
    }
  }

  int64_t kept_;
  int64_t channels_;
  int64_t pixels_;
  int64_t input_stride_;
  int64_t output_stride_;
};

bool PadsWithZeros(const Layer& pad) {
  const Value* value = pad.Input(2);
  const auto is_zero = [](const Constant* constant) {
    return constant != nullptr && std::bit_cast<uint32_t>(constant->Load().As<float>()[0]) == 0;
  };
  return pad.Op().As<ops::Pad>().mode == ops::PadMode::Constant &&
         (value == nullptr || is_zero(value->GetConstant()));
}

}  // namespace

std::unique_ptr<Routine> PlanChannelPadding(const Request& request) {
  // The C library is quicker for longer pixels.
  constexpr int64_t kMostChannels = 256;
  const Layout& input = request.inputs[0];
  const Layout& output = request.outputs[0];
  if (!IsFloat32(input.info) || input.Channels() < kPadMove ||
      output.Channels() <= input.Channels() || output.Channels() > kMostChannels ||
      !input.PixelStride() || !output.PixelStride() || !PadsWithZeros(request.layer)) {
    return nullptr;
  }
  const PadAmounts amounts = ResolvePad(Request::ShapeOperands(request).Get());
  const int rank = input.info.shape.Rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (amounts.before[axis] != 0 ||
        (axis + 1 < rank && amounts.shape[axis] != input.info.shape[axis])) {
      return nullptr;
    }
  }
  return std::make_unique<ChannelPadding>(request);
}

}  // namespace tenon::cpu
