// The example device's two kernels. Both work a row at a time, so either layout suits them.
#pragma once

#include <tenon/backend/backend.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "lane_memory.h"

namespace example {

/// A float tensor as a matrix whose rows may be padded.
struct Rows {
  Rows() = default;
  explicit Rows(tenon::TensorHandle& handle) {
    const tenon::Shape& shape = handle.Info().shape;
    // This device's addresses stay valid after the mapping ends.
    data = static_cast<float*>(tenon::ScopedMap(handle).Data());
    length = shape[shape.Rank() - 1];
    count = shape.ElementCount() / length;
    pitch = shape.Rank() > 1 ? handle.GetStrides()[shape.Rank() - 2] : 0;
  }

  float* operator[](int64_t row) const { return data + row * pitch; }

  float* data = nullptr;
  int64_t length = 0;
  int64_t count = 0;
  int64_t pitch = 0;
};

template <class Descriptor>
class RowWorkload : public tenon::BaseWorkload<Descriptor> {
 protected:
  RowWorkload(std::string name, const Descriptor& data, const tenon::WorkloadSetup& setup)
      : tenon::BaseWorkload<Descriptor>(std::move(name), data, setup) {}

  void Reconfigure() override {
    input = Rows(*this->Inputs()[0]);
    output = Rows(*this->Outputs()[0]);
  }

  Rows input;
  Rows output;
};

class ClampWorkload final : public RowWorkload<tenon::ops::Clamp> {
 public:
  ClampWorkload(const tenon::ops::Clamp& clamp, const tenon::WorkloadSetup& setup)
      : RowWorkload("lanes_clamp", clamp, setup) {}

  void Execute() override {
    for (int64_t row = 0; row < input.count; ++row) {
      std::transform(input[row], input[row] + input.length, output[row], [&](float x) {
        return std::min(std::max(x, GetData().lowest), GetData().highest);
      });
    }
  }
};

class SoftmaxWorkload final : public RowWorkload<tenon::ops::Softmax> {
 public:
  SoftmaxWorkload(const tenon::ops::Softmax& softmax, const tenon::WorkloadSetup& setup)
      : RowWorkload("lanes_softmax", softmax, setup) {}

  void Execute() override {
    for (int64_t row = 0; row < input.count; ++row) {
      const float* x = input[row];
      float* y = output[row];
      const float largest = *std::max_element(x, x + input.length);
      float sum = 0;
      ForEachLane([&](int64_t i, bool is_real) {
        const float exponential = std::exp(x[i] - largest);
        y[i] = is_real ? exponential : 0;
        sum += y[i];
      });
      ForEachLane([&](int64_t i, bool /*is_real*/) { y[i] /= sum; });
    }
  }

 private:
  /// Visits whole groups of lanes, and so runs into the padding.
  template <class Visit>
  void ForEachLane(const Visit& visit) const {
    for (int64_t first = 0; first < input.length; first += kLanes) {
      for (int64_t i = first; i < first + kLanes; ++i) {
        visit(i, i < input.length);
      }
    }
  }
};

}  // namespace example
