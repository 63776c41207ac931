#include "cpu/fusion/chain.h"

#include <algorithm>
#include <array>

#include "cpu/fusion/pieces.h"
#include "cpu/fusion/strips.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

bool AddBroadcasts(const Request& request) {
  const Specialization& shapes = request.specialization;
  return request.fusion.residual != nullptr && shapes.InfoOf(*request.fusion.residual).shape !=
                                                   shapes.InfoOf(*request.layer.Output()).shape;
}

/// A link with the layouts of its own slots.
class LinkRequest {
 public:
  LinkRequest(const Request& whole, const Link& link, const Layout& carried, bool is_last)
      : whole_(whole),
        link_(link),
        output_(is_last ? whole.outputs[0]
                        : Layout::Dense(whole.specialization.InfoOf(*link.group.Output()))) {
    for (const int slot : link.slots) {
      inputs_.push_back(slot == Link::kCarried ? carried : whole.inputs[slot]);
    }
  }

  const Layout& Output() const { return output_; }

  const std::vector<int>& Slots() const { return link_.slots; }
  Request Serial() const { return With(*whole_.resources.serial); }
  bool IsElementwise() const { return FindImplementation(link_.group.head->Op())->is_elementwise; }

  /// The slot of the result of the link before, or -1.
  int Carried() const {
    const auto carried = std::ranges::find(link_.slots, Link::kCarried);
    return carried != link_.slots.end() ? static_cast<int>(carried - link_.slots.begin()) : -1;
  }

  /// Null if there is nothing to compute.
  std::unique_ptr<Routine> Plan() const {
    return IsEmpty() ? nullptr : PlanGroup(With(whole_.resources));
  }

  /// Without a routine, unless the link can run in strips.
  StripLink PlanStrips() const {
    const Request request = Serial();
    const auto plan = FindImplementation(request.layer.Op())->plan_strips;
    const bool may =
        plan != nullptr && output_.info.shape.Rank() == 4 && !IsEmpty() && !AddBroadcasts(request);
    return {may ? plan(request, Carried()) : nullptr, link_.slots, output_};
  }

 private:
  bool IsEmpty() const { return output_.info.shape.ElementCount() == 0; }
  Request With(const Resources& resources) const {
    return {resources, *link_.group.head,     link_.group.fusion, whole_.specialization,
            inputs_,   std::span(&output_, 1)};
  }

  const Request& whole_;
  const Link& link_;
  std::vector<Layout> inputs_;
  Layout output_;
};

class Chain final : public Routine {
 public:
  Chain(const Request& request, std::span<const Link> links) : Routine("", request) {
    std::vector<LinkRequest> requests;
    requests.reserve(links.size());
    for (const Link& link : links) {
      requests.emplace_back(request, link, requests.empty() ? Layout{} : requests.back().Output(),
                            &link == &links.back());
    }
    std::array<size_t, 2> result_bytes{};
    size_t shared_bytes = 0;
    std::string name;
    for (size_t first = 0; first < links.size();) {
      Part part = PlanPart(request, std::span(requests).subspan(first));
      first += part.links;
      size_t& bytes = result_bytes[parts_.size() % 2];
      bytes =
          std::max(bytes, first < links.size() ? requests[first - 1].Output().info.ByteSize() : 0);
      if (part.routine != nullptr) {
        shared_bytes = std::max(shared_bytes, part.routine->ScratchBytes());
        name.append(name.empty() ? "" : ", ").append(part.routine->Name());
      }
      parts_.push_back(std::move(part));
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
    size_t links;
    std::vector<int> slots;
    /// A routine belongs to one context, so it has one run at a time.
    mutable std::vector<const std::byte*> inputs = std::vector<const std::byte*>(slots.size());
  };

  /// The way that takes the most links together.
  static Part PlanPart(const Request& whole, std::span<const LinkRequest> requests) {
    std::vector<StripLink> strips = LeadingStrips(whole, requests);
    std::vector<Request> pieces;
    std::vector<int> carried;
    for (const LinkRequest& request : requests) {
      if (!request.IsElementwise() || !IsWorthPieces(request.Output()) ||
          request.Output().info.shape != requests[0].Output().info.shape) {
        break;
      }
      pieces.push_back(request.Serial());
      carried.push_back(request.Carried());
    }
    const size_t count = std::max({strips.size(), pieces.size(), size_t{1}});
    std::vector<int> slots;
    for (const LinkRequest& request : requests.first(count)) {
      slots.insert(slots.end(), request.Slots().begin(), request.Slots().end());
    }
    return {count == 1               ? requests[0].Plan()
            : count == pieces.size() ? PlanPieces(whole, pieces, carried)
                                     : PlanStrips(whole, std::move(strips)),
            count, std::move(slots)};
  }

  static std::vector<StripLink> LeadingStrips(const Request& whole,
                                              std::span<const LinkRequest> requests) {
    std::vector<StripLink> strips;
    for (const LinkRequest& request : requests) {
      const bool is_candidate = strips.empty()
                                    ? requests.size() > 1 && IsWorthStrips(request.Output())
                                    : IsWorthStrips(strips.back().output);
      StripLink link = is_candidate ? request.PlanStrips() : StripLink{};
      if (link.routine == nullptr || !CanJoinStrips(strips, link, whole.resources.pool.Size())) {
        break;
      }
      strips.push_back(std::move(link));
    }
    return strips;
  }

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
