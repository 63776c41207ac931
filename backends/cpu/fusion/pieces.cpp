#include "cpu/fusion/pieces.h"

#include <algorithm>
#include <array>
#include <optional>

#include "cpu/fusion/arithmetic_run.h"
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
    size_t buffer_bytes = 0;
    for (const LinkRequest& link : links) {
      buffer_bytes = std::max<size_t>(buffer_bytes, length_ * inner * link.output.ElementSize());
      for (int slot = 0; slot < std::ssize(link.inputs); ++slot) {
        const bool is_carried = &link != links.data() && slot == link.carried;
        input_strides_.push_back(is_carried ? std::nullopt
                                            : std::optional(ByteStrides(link.inputs[slot])));
      }
    }
    passes_ = {PlanPasses(whole, links, length_),
               PlanPasses(whole, links, shape_[axis_] % length_)};
    std::string name;
    for (const Pass& pass : passes_[0]) {
      name.append(name.empty() ? "pieces of " : " + ").append(pass.routine->Name());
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
  /// One link, or a run of arithmetic. It has no scratch.
  struct Pass {
    std::unique_ptr<Routine> routine;
    size_t slots = 0;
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

  std::vector<Pass> PlanPasses(const Request& whole, std::span<const LinkRequest> links,
                               int64_t length) const {
    std::vector<PieceRequest> pieces;
    for (const LinkRequest& link : links.first(length > 0 ? links.size() : 0)) {
      PieceRequest piece{link.link.group,
                         {},
                         PieceOf(link.output, length, &link == &links.back()),
                         pieces.empty() ? -1 : link.carried};
      for (const Layout& input : link.inputs) {
        piece.inputs.push_back(PieceOf(input, length, std::ssize(piece.inputs) != piece.carried));
      }
      pieces.push_back(std::move(piece));
    }
    std::vector<Pass> passes;
    for (std::span<const PieceRequest> left = pieces; !left.empty();) {
      const Request first = left[0].With(*whole.resources.serial, whole.specialization);
      const size_t count = std::max<size_t>(CountArithmeticLinks(left, Kernels()), 1);
      passes.push_back({count > 1 ? PlanArithmeticRun(first, left.first(count))
                                  : FindImplementation(first.layer.Op())->plan(first)});
      for (const PieceRequest& piece : left.first(count)) {
        passes.back().slots += piece.inputs.size();
      }
      left = left.subspan(count);
    }
    return passes;
  }

  void RunPiece(const Addresses& addresses, const Strides& position, std::byte* buffers) const {
    const std::vector<Pass>& passes = passes_[position[axis_] + length_ > shape_[axis_] ? 1 : 0];
    const auto offset = [&](const Strides& steps) { return OffsetAt(position, steps, axis_ + 1); };
    size_t slot = 0;
    std::byte* result = nullptr;
    std::array<const std::byte*, 3 * kMostLinks> inputs;
    for (size_t index = 0; index < passes.size(); ++index) {
      for (size_t input = 0; input < passes[index].slots; ++input, ++slot) {
        const std::optional<Strides>& strides = input_strides_[slot];
        inputs[input] = strides ? addresses.inputs[slot] + offset(*strides) : result;
      }
      result = index + 1 == passes.size() ? addresses.outputs[0] + offset(output_strides_)
                                          : buffers + index % 2 * buffer_bytes_;
      passes[index].routine->Run(
          {std::span(inputs).first(passes[index].slots), std::span(&result, 1)});
    }
  }

  Shape shape_;
  /// A piece is `length_` positions along this axis, and all of the axes after it.
  int axis_;
  int64_t length_ = 1;
  int64_t pieces_ = 1;
  /// For a whole piece, and for the shorter one that may end the axis.
  std::array<std::vector<Pass>, 2> passes_;
  /// By slot. None where a link reads the result of the one before.
  std::vector<std::optional<Strides>> input_strides_;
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
