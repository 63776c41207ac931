#include "cpu/fusion/chain.h"

#include <algorithm>
#include <array>

#include "cpu/fusion/pieces.h"
#include "cpu/fusion/strips.h"
#include "cpu/products/winograd.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

std::vector<LinkRequest> RequestsOf(const Request& whole, std::span<const Link> links) {
  std::vector<LinkRequest> requests;
  requests.reserve(links.size());
  for (const Link& link : links) {
    LinkRequest request{link, whole.specialization,
                        &link == &links.back()
                            ? whole.outputs[0]
                            : Layout::Dense(whole.specialization.InfoOf(*link.group.Output()))};
    for (const int slot : link.slots) {
      if (slot == Link::kCarried) {
        request.carried = static_cast<int>(request.inputs.size());
      }
      request.inputs.push_back(slot == Link::kCarried ? requests.back().output
                                                      : whole.inputs[slot]);
    }
    requests.push_back(std::move(request));
  }
  return requests;
}

/// The way that takes the most links together. It has no routine if there is nothing to compute.
JoinedLinks PlanLeading(const Request& whole, std::span<const LinkRequest> links) {
  if (std::unique_ptr<Routine> winograd = PlanLeakyWinograd(whole, links)) {
    return {std::move(winograd), 2};
  }
  const size_t pieces = std::max<size_t>(CountLinksInPieces(links), 1);
  if (JoinedLinks strips = PlanStrips(whole, links, pieces + 1); strips.routine != nullptr) {
    return strips;
  }
  if (pieces > 1) {
    return {PlanPieces(whole, links.first(pieces)), pieces};
  }
  const bool is_empty = links[0].output.info.shape.ElementCount() == 0;
  return {is_empty ? nullptr : PlanGroup(links[0].With(whole.resources)), 1};
}

class Chain final : public Routine {
 public:
  Chain(const Request& request, std::span<const Link> links) : Routine("", request) {
    const std::vector<LinkRequest> requests = RequestsOf(request, links);
    std::array<size_t, 2> result_bytes{};
    size_t shared_bytes = 0;
    std::string name;
    for (size_t first = 0; first < links.size();) {
      auto [routine, count] = PlanLeading(request, std::span(requests).subspan(first));
      std::vector<int> slots;
      for (const Link& link : links.subspan(first, count)) {
        slots.insert(slots.end(), link.slots.begin(), link.slots.end());
      }
      first += count;
      size_t& bytes = result_bytes[parts_.size() % 2];
      bytes =
          std::max(bytes, first < links.size() ? requests[first - 1].output.info.ByteSize() : 0);
      if (routine != nullptr) {
        shared_bytes = std::max(shared_bytes, routine->ScratchBytes());
        name.append(name.empty() ? "" : ", ").append(routine->Name());
      }
      parts_.push_back({std::move(routine), std::move(slots)});
    }
    Rename(std::move(name));
    results_ = {Scratch().Reserve(result_bytes[0]), Scratch().Reserve(result_bytes[1])};
    shared_ = Scratch().Reserve(shared_bytes);
  }

  void Run(const Addresses& addresses) const override {
    std::byte* carried = nullptr;
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Part& part = parts_[index];
      std::ranges::transform(part.slots, part.inputs.begin(), [&](int slot) {
        return slot == Link::kCarried ? carried : addresses.inputs[slot];
      });
      carried = index + 1 == parts_.size() ? addresses.outputs[0]
                                           : addresses.scratch + results_[index % 2];
      if (part.routine != nullptr) {
        const ScopedFloatMode mode = part.routine->EnterFloatMode();
        part.routine->Run({part.inputs, std::span(&carried, 1), addresses.scratch + shared_});
      }
    }
  }

 private:
  /// One link, or several in strips or in pieces.
  struct Part {
    std::unique_ptr<Routine> routine;
    std::vector<int> slots;
    /// A routine belongs to one context, so it has one run at a time.
    mutable std::vector<const std::byte*> inputs = std::vector<const std::byte*>(slots.size());
  };

  std::vector<Part> parts_;
  /// The parts' results take turns in two buffers.
  std::array<size_t, 2> results_{};
  size_t shared_ = 0;
};

std::vector<Link> Unfuse(const FusionGroup& group) {
  std::vector<Link> links;
  for (const Layer* layer : group.Layers()) {
    Link& link = links.emplace_back(Link{{layer}, {}});
    link.group.fusion.flushes_denormals = layer == group.head && group.fusion.flushes_denormals;
    for (const Value* value : layer->Inputs()) {
      link.slots.push_back(layer == group.head              ? static_cast<int>(link.slots.size())
                           : value == group.fusion.residual ? kResidualSlot
                           : value == group.fusion.slopes   ? kSlopesSlot
                                                            : Link::kCarried);
    }
  }
  return links;
}

}  // namespace

bool AddBroadcasts(const Request& request) {
  const Specialization& shapes = request.specialization;
  return request.fusion.residual != nullptr && shapes.InfoOf(*request.fusion.residual).shape !=
                                                   shapes.InfoOf(*request.layer.Output()).shape;
}

std::unique_ptr<Routine> PlanGroup(const Request& request) {
  return AddBroadcasts(request) ? PlanChain(request, Unfuse({&request.layer, request.fusion}))
                                : FindImplementation(request.layer.Op())->plan(request);
}

std::unique_ptr<Routine> PlanChain(const Request& request, std::span<const Link> links) {
  // What runs the links has no fusion of its own, and so flushes no denormals.
  const Fusion none;
  return std::make_unique<Chain>(Request{request.resources, request.layer, none,
                                         request.specialization, request.inputs, request.outputs},
                                 links);
}

}  // namespace tenon::cpu
