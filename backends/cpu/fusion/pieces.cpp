#include "cpu/fusion/pieces.h"

#include <array>
#include <numeric>

#include "cpu/fusion/chaining.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kPieceElements = 3 * 1024;

class Pieces final : public Routine {
 public:
  Pieces(const Request& whole, std::span<const Request> links, std::span<const int> carried)
      : Routine("", whole), shape_(links.back().outputs[0].info.shape), axis_(shape_.Rank() - 1) {
    int64_t inner = 1;
    for (; axis_ > 0 && inner * shape_[axis_] <= kPieceElements; --axis_) {
      inner *= shape_[axis_];
    }
    length_ = std::min(shape_[axis_], kPieceElements / inner);
    pieces_ = DivideRoundingUp(shape_[axis_], length_);
    std::string name;
    size_t buffer_bytes = 0;
    for (size_t index = 0; index < links.size(); ++index) {
      AddLink(links[index], index > 0 ? carried[index] : -1, index + 1 == links.size());
      name.append(index == 0 ? "pieces of " : " + ").append(links_.back().routines[0]->Name());
      buffer_bytes =
          std::max<size_t>(buffer_bytes, length_ * inner * links[index].outputs[0].ElementSize());
    }
    Rename(std::move(name));
    threads_ =
        ThreadsFor(Pool(), 0.3 * static_cast<double>(shape_.ElementCount() * std::ssize(links)));
    buffer_bytes_ = RoundUp<size_t>(buffer_bytes, 64);
    Scratch().Reserve(2 * buffer_bytes_ * threads_);
  }

  void Run(const Addresses& addresses) const override {
    RunTasks(Pool(), threads_, DimensionProduct(shape_, 0, axis_) * pieces_,
             [&](int64_t index, int thread) {
               Strides position{};
               position[axis_] = index % pieces_ * length_;
               for (int64_t axis = axis_ - 1, rest = index / pieces_; axis >= 0;
                    rest /= shape_[static_cast<int>(axis--)]) {
                 position[axis] = rest % shape_[static_cast<int>(axis)];
               }
               RunPiece(addresses, position, addresses.scratch + 2 * buffer_bytes_ * thread);
             });
  }

 private:
  /// A tensor outside the chain, with its strides over the result in bytes.
  struct Outer {
    int64_t Offset(const Strides& position) const {
      return std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
    }

    Strides strides;
  };

  struct Link {
    /// For a whole piece, and for the shorter one that may end the axis. Neither has scratch.
    std::array<std::unique_ptr<Routine>, 2> routines;
    std::vector<Outer> inputs;
    int carried;
  };

  Outer OuterOf(const Layout& layout) const {
    Outer tensor{layout.BroadcastTo(shape_)};
    for (int64_t& stride : tensor.strides) {
      stride *= layout.ElementSize();
    }
    return tensor;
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
    Link& link = links_.emplace_back();
    link.carried = carried;
    for (const Layout& input : request.inputs) {
      link.inputs.push_back(OuterOf(input));
    }
    output_ = OuterOf(request.outputs[0]);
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
    const std::byte* const* slot = addresses.inputs.data();
    std::byte* result = nullptr;
    for (size_t index = 0; index < links_.size(); ++index) {
      const Link& link = links_[index];
      std::array<const std::byte*, 3> inputs{};
      for (int input = 0; input < std::ssize(link.inputs); ++input, ++slot) {
        inputs[input] =
            input == link.carried ? result : *slot + link.inputs[input].Offset(position);
      }
      result = index + 1 == links_.size() ? addresses.outputs[0] + output_.Offset(position)
                                          : buffers + index % 2 * buffer_bytes_;
      link.routines[is_short ? 1 : 0]->Run({inputs, std::span(&result, 1)});
    }
  }

  Shape shape_;
  /// A piece is `length_` positions along this axis, and all of the axes after it.
  int axis_;
  int64_t length_ = 1;
  int64_t pieces_ = 1;
  std::vector<Link> links_;
  Outer output_{};
  int threads_ = 1;
  size_t buffer_bytes_ = 0;
};

}  // namespace

bool IsWorthPieces(const Layout& result) {
  return result.info.shape.ElementCount() >= kLeastChainedElements;
}

std::unique_ptr<Routine> PlanPieces(const Request& whole, std::span<const Request> links,
                                    std::span<const int> carried) {
  return std::make_unique<Pieces>(whole, links, carried);
}

}  // namespace tenon::cpu
