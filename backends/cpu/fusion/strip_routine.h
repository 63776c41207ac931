// A layer's part in a chain that runs in strips.
#pragma once

#include <optional>

#include "cpu/routine.h"

namespace tenon::cpu {

/// Some of an image's rows, or some of its columns.
struct Span {
  int64_t Size() const { return end - first; }

  int64_t first;
  int64_t end;
};

inline int64_t Extent(const SlidingAxis& window) {
  return (window.kernel - 1) * window.dilation + 1;
}

/// The part of the input under some results. The last result is given all that is left.
inline Span SpanUnder(const SlidingAxis& window, Span results) {
  const auto inside = [&](int64_t at) { return std::clamp<int64_t>(at, 0, window.input); };
  const int64_t end = (results.end - 1) * window.stride - window.padding + Extent(window);
  return {inside(results.first * window.stride - window.padding),
          results.end == window.output ? window.input : inside(end)};
}

/// Some rows of one image of a result, in a chain of layers.
struct Strip {
  int64_t image;
  int64_t first_row;
  int64_t end_row;
  /// The latest rows from the layer before, each in place `row % ring_rows`. They are dense, and
  /// have only the columns under the routine's. Null for the first layer, which reads whole
  /// tensors.
  const std::byte* ring;
  int64_t ring_rows;
  /// Where the routine's first column of `first_row` goes.
  std::byte* output;
  int64_t output_row_bytes;
};

/// What a routine is planned for, beside a request that has the shapes of the whole images.
struct StripPlace {
  /// The slot that comes from a ring, or -1.
  int carried;
  /// Of the result.
  Span columns;
};

/// Which of the input's pixels each pixel of the result needs, in the whole images.
struct StripWindow {
  SlidingAxis rows;
  /// Nothing if only whole rows can be made.
  std::optional<SlidingAxis> columns;
};

/// A layer over images that makes a few rows at a time. It is planned for one thread.
class StripRoutine : public Planned {
 public:
  virtual StripWindow Window() const = 0;
  /// Threads may call it at once, each with scratch of its own.
  virtual void RunStrip(const Addresses& addresses, const Strip& strip) const = 0;

 protected:
  using Planned::Planned;
};

}  // namespace tenon::cpu
