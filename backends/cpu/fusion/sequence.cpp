#include "cpu/fusion/sequence.h"

#include <algorithm>
#include <array>

#include "cpu/fusion/strips.h"
#include "cpu/routines.h"
#include "cpu/rows/elementwise_chain.h"

namespace tenon::cpu {
namespace {

bool AddBroadcasts(const Request& request) {
  const Specialization& shapes = request.specialization;
  return request.fusion.residual != nullptr && shapes.InfoOf(*request.fusion.residual).shape !=
                                                   shapes.InfoOf(*request.layer.Output()).shape;
}

/// A stage with the layouts of its own slots.
class StageRequest {
 public:
  StageRequest(const Request& whole, const Stage& stage, const Layout& carried, bool is_last)
      : whole_(whole),
        stage_(stage),
        output_(is_last ? whole.outputs[0]
                        : Layout::Dense(whole.specialization.InfoOf(*stage.link.Output()))) {
    for (const int slot : stage.slots) {
      inputs_.push_back(slot == Stage::kCarried ? carried : whole.inputs[slot]);
    }
  }

  const Layout& Output() const { return output_; }

  const std::vector<int>& Slots() const { return stage_.slots; }
  Request Serial() const { return With(*whole_.resources.serial); }
  bool IsElementwise() const { return FindImplementation(stage_.link.head->Op())->is_elementwise; }

  /// The slot of the result of the stage before, or -1.
  int Carried() const {
    const auto carried = std::ranges::find(stage_.slots, Stage::kCarried);
    return carried != stage_.slots.end() ? static_cast<int>(carried - stage_.slots.begin()) : -1;
  }

  /// Null if there is nothing to compute.
  std::unique_ptr<Routine> Plan() const {
    return IsEmpty() ? nullptr : PlanLink(With(whole_.resources));
  }

  /// Without a routine, unless the stage can run in strips.
  StripStage PlanStrips() const {
    const Request request = Serial();
    const auto plan = FindImplementation(request.layer.Op())->plan_strips;
    const bool may =
        plan != nullptr && output_.info.shape.Rank() == 4 && !IsEmpty() && !AddBroadcasts(request);
    return {may ? plan(request, Carried()) : nullptr, stage_.slots, output_};
  }

 private:
  bool IsEmpty() const { return output_.info.shape.ElementCount() == 0; }
  Request With(const Resources& resources) const {
    return {resources, *stage_.link.head,     stage_.link.fusion, whole_.specialization,
            inputs_,   std::span(&output_, 1)};
  }

  const Request& whole_;
  const Stage& stage_;
  std::vector<Layout> inputs_;
  Layout output_;
};

class Sequence final : public Routine {
 public:
  Sequence(const Request& request, std::span<const Stage> stages) : Routine("", request) {
    std::vector<StageRequest> requests;
    requests.reserve(stages.size());
    for (const Stage& stage : stages) {
      requests.emplace_back(request, stage, requests.empty() ? Layout{} : requests.back().Output(),
                            &stage == &stages.back());
    }
    std::array<size_t, 2> result_bytes{};
    size_t shared_bytes = 0;
    std::string name;
    for (size_t first = 0; first < stages.size();) {
      Part part = PlanPart(request, std::span(requests).subspan(first));
      first += part.stages;
      size_t& bytes = result_bytes[parts_.size() % 2];
      bytes =
          std::max(bytes, first < stages.size() ? requests[first - 1].Output().info.ByteSize() : 0);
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
        return slot == Stage::kCarried ? carried : addresses.inputs[slot];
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
  /// One stage, or several in strips or in pieces.
  struct Part {
    std::unique_ptr<Routine> routine;
    size_t stages;
    std::vector<int> slots;
    /// A routine belongs to one context, so it has one run at a time.
    mutable std::vector<const std::byte*> inputs = std::vector<const std::byte*>(slots.size());
  };

  /// The way that takes the most stages together.
  static Part PlanPart(const Request& whole, std::span<const StageRequest> requests) {
    std::vector<StripStage> strips = LeadingStrips(whole, requests);
    std::vector<Request> pieces;
    std::vector<int> carried;
    for (const StageRequest& request : requests) {
      if (!request.IsElementwise() || !IsWorthPieces(request.Output()) ||
          request.Output().info.shape != requests[0].Output().info.shape) {
        break;
      }
      pieces.push_back(request.Serial());
      carried.push_back(request.Carried());
    }
    const size_t count = std::max({strips.size(), pieces.size(), size_t{1}});
    std::vector<int> slots;
    for (const StageRequest& request : requests.first(count)) {
      slots.insert(slots.end(), request.Slots().begin(), request.Slots().end());
    }
    return {count == 1               ? requests[0].Plan()
            : count == pieces.size() ? PlanElementwiseChain(whole, pieces, carried)
                                     : PlanStrips(whole, std::move(strips)),
            count, std::move(slots)};
  }

  static std::vector<StripStage> LeadingStrips(const Request& whole,
                                               std::span<const StageRequest> requests) {
    std::vector<StripStage> strips;
    for (const StageRequest& request : requests) {
      const bool is_candidate = strips.empty()
                                    ? requests.size() > 1 && IsWorthStrips(request.Output())
                                    : IsWorthStrips(strips.back().output);
      StripStage stage = is_candidate ? request.PlanStrips() : StripStage{};
      if (stage.routine == nullptr || !CanJoinStrips(strips, stage, whole.resources.pool.Size())) {
        break;
      }
      strips.push_back(std::move(stage));
    }
    return strips;
  }

  std::vector<Part> parts_;
  /// The parts' results take turns in two buffers.
  std::array<size_t, 2> results_{};
  size_t shared_ = 0;
};

std::vector<Stage> Unfuse(const Link& link) {
  std::vector<Stage> stages;
  for (const Layer* layer : link.Layers()) {
    Stage& stage = stages.emplace_back(Stage{{layer}, {}});
    stage.link.fusion.flushes_denormals = layer == link.head && link.fusion.flushes_denormals;
    for (const Value* value : layer->Inputs()) {
      stage.slots.push_back(layer == link.head              ? static_cast<int>(stage.slots.size())
                            : value == link.fusion.residual ? kResidualSlot
                            : value == link.fusion.slopes   ? kSlopesSlot
                                                            : Stage::kCarried);
    }
  }
  return stages;
}

}  // namespace

std::unique_ptr<Routine> PlanLink(const Request& request) {
  return AddBroadcasts(request) ? PlanSequence(request, Unfuse({&request.layer, request.fusion}))
                                : FindImplementation(request.layer.Op())->plan(request);
}

std::unique_ptr<Routine> PlanSequence(const Request& request, std::span<const Stage> stages) {
  // What runs the stages has no fusion of its own, and so flushes no denormals.
  const Fusion none;
  return std::make_unique<Sequence>(
      Request{request.resources, request.layer, none, request.specialization, request.inputs,
              request.outputs},
      stages);
}

}  // namespace tenon::cpu
