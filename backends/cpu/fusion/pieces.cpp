#include "cpu/fusion/pieces.h"

#include <algorithm>
#include <array>

#include "cpu/fusion/chaining.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kPieceElements = 3 * 1024;

class Pieces final : public Routine {
 public:
  Pieces(const Request& whole, std::span<const LinkRequest> links)
      : Routine("", whole), shape_(links.back().output.info.shape), axis_(shape_.Rank() - 1) {
    int64_t inner = 1;
    for (; axis_ > 0 && inner * shape_[axis_] <= kPieceElements; --axis_) {
      inner *= shape_[axis_];
    }
    length_ = std::min(shape_[axis_], kPieceElements / inner);
    pieces_ = DivideRoundingUp(shape_[axis_], length_);
    std::string name;
    size_t buffer_bytes = 0;
    for (size_t index = 0; index < links.size(); ++index) {
      AddLink(links[index].With(*whole.resources.serial), index > 0 ? links[index].carried : -1,
              index + 1 == links.size());
      name.append(index == 0 ? "pieces of " : " + ").append(links_.back().routines[0]->Name());
      buffer_bytes =
          std::max<size_t>(buffer_bytes, length_ * inner * links[index].output.ElementSize());
    }
    Rename(std::move(name));
    output_strides_ = ByteStrides(links.back().output);
    threads_ =
        ThreadsFor(Pool(), 0.3 * static_cast<double>(shape_.ElementCount() * std::ssize(links)));
    buffer_bytes_ = RoundUp<size_t>(buffer_bytes, 64);
    Scratch().Reserve(2 * buffer_bytes_ * threads_);
  }

  void Run(const Addresses& addresses) const override {
    RunTasks(Pool(), threads_, DimensionProduct(shape_, 0, axis_) * pieces_,
             [&](int64_t index, int thread) {
               Strides position = PositionOf(index / pieces_, shape_, axis_);
               position[axis_] = index % pieces_ * length_;
               RunPiece(addresses, position, addresses.scratch + 2 * buffer_bytes_ * thread);
             });
  }

 private:
  struct PlannedLink {
    /// For a whole piece, and for the shorter one that may end the axis. Neither has scratch.
    std::array<std::unique_ptr<Routine>, 2> routines;
    std::vector<Strides> input_strides;
    int carried;
  };

  /// Over the result, for a tensor outside the chain.
  Strides ByteStrides(const Layout& layout) const {
    Strides strides = layout.BroadcastTo(shape_);
    for (int64_t& stride : strides) {
      stride *= layout.ElementSize();
    }
    return strides;
  }

  Layout PieceOf(Layout layout, int64_t length, bool is_outside) const {
    Shape& shape = layout.info.shape;
    const int missing = shape_.Rank() - shape.Rank();
    for (int axis = missing; axis <= axis_; ++axis) {
      shape[axis - missing] = std::min(shape[axis - missing], axis == axis_ ? length : 1);
    }
    return is_outside ? layout : Layout::Dense(layout.info);
  }

  void AddLink(const Request& request, int carried, bool is_last) {
    PlannedLink& link = links_.emplace_back();
    link.carried = carried;
    for (const Layout& input : request.inputs) {
      link.input_strides.push_back(ByteStrides(input));
    }
    const std::array lengths{length_, shape_[axis_] % length_};
    for (size_t kind = 0; kind < lengths.size() && lengths[kind] > 0; ++kind) {
      std::vector<Layout> inputs;
      for (const Layout& input : request.inputs) {
        inputs.push_back(PieceOf(input, lengths[kind], std::ssize(inputs) != carried));
      }
      const Layout output = PieceOf(request.outputs[0], lengths[kind], is_last);
      link.routines[kind] = FindImplementation(request.layer.Op())
                                ->plan({request.resources, request.layer, request.fusion,
                                        request.specialization, inputs, std::span(&output, 1)});
    }
  }

  void RunPiece(const Addresses& addresses, const Strides& position, std::byte* buffers) const {
    const bool is_short = position[axis_] + length_ > shape_[axis_];
    const auto offset = [&](const Strides& steps) { return OffsetAt(position, steps, axis_ + 1); };
    const std::byte* const* slot = addresses.inputs.data();
    std::byte* result = nullptr;
    for (size_t index = 0; index < links_.size(); ++index) {
      const PlannedLink& link = links_[index];
      std::array<const std::byte*, 3> inputs{};
      for (int input = 0; input < std::ssize(link.input_strides); ++input, ++slot) {
        inputs[input] = input == link.carried ? result : *slot + offset(link.input_strides[input]);
      }
      result = index + 1 == links_.size() ? addresses.outputs[0] + offset(output_strides_)
                                          : buffers + index % 2 * buffer_bytes_;
      link.routines[is_short ? 1 : 0]->Run({inputs, std::span(&result, 1)});
    }
  }

  Shape shape_;
  /// A piece is `length_` positions along this axis, and all of the axes after it.
  int axis_;
  int64_t length_ = 1;
  int64_t pieces_ = 1;
  std::vector<PlannedLink> links_;
  Strides output_strides_{};
  int threads_ = 1;
  size_t buffer_bytes_ = 0;
};

}  // namespace

size_t CountLinksInPieces(std::span<const LinkRequest> links) {
  const Shape& shape = links[0].output.info.shape;
  const auto suits = [&](const LinkRequest& request) {
    return FindImplementation(request.link.group.head->Op())->is_elementwise &&
           request.output.info.shape == shape && shape.ElementCount() >= kLeastChainedElements;
  };
  return std::ranges::find_if_not(links, suits) - links.begin();
}

std::unique_ptr<Routine> PlanPieces(const Request& whole, std::span<const LinkRequest> links) {
  return std::make_unique<Pieces>(whole, links);
}

}  // namespace tenon::cpu
