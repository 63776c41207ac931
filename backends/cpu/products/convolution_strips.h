// A convolution in strips. Some columns of an image are a narrower image with other padding.
#pragma once

#include <array>

#include "cpu/products/convolution_geometry.h"

namespace tenon::cpu {

/// For a routine that is made from a request and a geometry, and has a `RunStrip` for dense rows.
template <class Convolution>
class StripsOf final : public StripRoutine {
 public:
  StripsOf(const Request& request, const StripPlace& place)
      : StripRoutine("", request),
        whole_(request),
        columns_(place.columns),
        read_(SpanUnder(whole_.x, columns_)),
        part_(Narrowed(place.carried >= 0)),
        result_pixel_bytes_(PixelBytes(request.outputs[0])),
        residual_pixel_bytes_(
            request.fusion.residual != nullptr ? PixelBytes(request.inputs[kResidualSlot]) : 0),
        convolution_(request, part_) {
    Rename(std::string(convolution_.Name()));
    Scratch().Reserve(convolution_.ScratchBytes());
  }

  StripWindow Window() const override { return {whole_.y, whole_.x}; }

  void RunStrip(const Addresses& addresses, const Strip& strip) const override {
    if (columns_.Size() == whole_.x.output) {
      return convolution_.RunStrip(addresses, strip);
    }
    std::array<const std::byte*, kSlopesSlot + 1> inputs{};
    std::ranges::copy(addresses.inputs, inputs.begin());
    if (strip.ring == nullptr) {
      inputs[0] += read_.first * whole_.strides.pixel * whole_.element_size;
    }
    const bool joins_rows = residual_pixel_bytes_ == 0 &&
                            strip.output_row_bytes == columns_.Size() * result_pixel_bytes_;
    for (Strip rows = strip; rows.first_row < strip.end_row; rows.first_row = rows.end_row) {
      rows.end_row = joins_rows ? strip.end_row : rows.first_row + 1;
      if (residual_pixel_bytes_ > 0) {
        const int64_t skipped = whole_.FirstPixel(rows.image, rows.first_row) + columns_.first -
                                part_.FirstPixel(rows.image, rows.first_row);
        inputs[kResidualSlot] = addresses.inputs[kResidualSlot] + skipped * residual_pixel_bytes_;
      }
      convolution_.RunStrip({inputs, std::span(&rows.output, 1), addresses.scratch}, rows);
      rows.output += rows.end_row < strip.end_row ? strip.output_row_bytes : 0;
    }
  }

 private:
  static int64_t PixelBytes(const Layout& image) {
    return image.PixelStride().value() * image.ElementSize();
  }

  ConvolutionGeometry Narrowed(bool reads_ring) const {
    ConvolutionGeometry part = whole_;
    part.x.input = read_.Size();
    part.x.output = columns_.Size();
    part.x.padding += read_.first - columns_.first * whole_.x.stride;
    if (reads_ring) {
      part.strides.row = read_.Size() * part.strides.pixel;
    }
    return part;
  }

  ConvolutionGeometry whole_;
  Span columns_;
  Span read_;
  ConvolutionGeometry part_;
  int64_t result_pixel_bytes_;
  /// Zero if there is no residual.
  int64_t residual_pixel_bytes_;
  Convolution convolution_;
};

}  // namespace tenon::cpu
