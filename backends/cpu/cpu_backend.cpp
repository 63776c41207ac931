#include "cpu/cpu_backend.h"

#include <unordered_set>

#include "base/local_arena.h"
#include "cpu/fusion/chaining.h"
#include "cpu/fusion/denormals.h"
#include "cpu/machine/instruction_set.h"
#include "cpu/products/early_packing.h"
#include "cpu/routines.h"
#include "cpu/step.h"
#include "ops/block_matmul.h"
#include "ops/dynamic_products.h"
#include "ops/dynamic_quantization.h"
#include "ops/lookup.h"
#include "ops/recurrent.h"
#include "ops/sizes.h"
#include "sdk/early_packer.h"
#include "tenon/backend/fused_ops.h"

namespace tenon {
namespace cpu {

const Implementation* FindImplementation(const Operator& op) {
  struct Entry {
    const OperatorDefinition& (*definition)();
    const Implementation* implementation;
  };
  static constexpr auto kEntries = std::to_array<Entry>({
      {ops::Convolution::Definition, &kConvolution},
      {ops::TransposedConvolution::Definition, &kPhasedConvolution},
      {ops::MatMul::Definition, &kMatMul},
      {ops::Rnn::Definition, &kRecurrent},
      {ops::Gru::Definition, &kRecurrent},
      {ops::Lstm::Definition, &kRecurrent},
      {ops::DynamicLstm::Definition, &kRecurrent},
      {ops::BlockMatMul::Definition, &kMatMul},
      {ops::DynamicMatMul::Definition, &kDynamicMatMul},
      {ops::DynamicConvolution::Definition, &kDynamicConvolution},
      {ops::DynamicQuantize::Definition, &kDynamicQuantize},
      {ops::Attention::Definition, &kAttention},
      {ops::Normalize::Definition, &kNormalize},
      {ops::RotaryEmbedding::Definition, &kRotaryEmbedding},
      {ops::Unary::Definition, &kActivation},
      {ops::Clamp::Definition, &kActivation},
      {ops::Lookup::Definition, &kActivation},
      {ops::Binary::Definition, &kBinary},
      {ops::Compare::Definition, &kCompare},
      {ops::Select::Definition, &kSelect},
      {ops::Quantize::Definition, &kConversion},
      {ops::Dequantize::Definition, &kConversion},
      {ops::QuantizeLinear::Definition, &kLinearQuantization},
      {ops::DequantizeLinear::Definition, &kLinearQuantization},
      {ops::Cast::Definition, &kCast},
      {ops::Pooling::Definition, &kPooling},
      {ops::MaxPoolingIndices::Definition, &kPoolingIndices},
      {ops::Reduce::Definition, &kReduce},
      {ops::ArgReduce::Definition, &kArgReduce},
      {ops::Softmax::Definition, &kSoftmax},
      {ops::Resize::Definition, &kResize},
      {ops::FourierTransform::Definition, &kFourierTransform},
      {ops::GridSample::Definition, &kGridSample},
      {ops::RegionPooling::Definition, &kRegionPooling},
      {ops::NonMaxSuppression::Definition, &kSuppression},
      {ops::DetectionPostProcess::Definition, &kDetectionPostProcess},
      {ops::TopK::Definition, &kTopK},
      {ops::Transpose::Definition, &kTranspose},
      {ops::Concat::Definition, &kConcat},
      {ops::Split::Definition, &kSplit},
      {ops::Slice::Definition, &kSlice},
      {ops::Pad::Definition, &kPad},
      {ops::Expand::Definition, &kExpand},
      {ops::Gather::Definition, &kGather},
      {ops::Tile::Definition, &kTile},
      {ops::GatherElements::Definition, &kGatherSlices},
      {ops::GatherNd::Definition, &kGatherSlices},
      {ops::ScatterElements::Definition, &kScatter},
      {ops::ScatterNd::Definition, &kScatter},
      {ops::Shape::Definition, &kShapeQuery},
      {ops::Rank::Definition, &kShapeQuery},
      {ops::Sizes::Definition, &kShapeQuery},
  });
  for (const Entry& entry : kEntries) {
    if (&entry.definition() == &op.GetDefinition()) {
      return entry.implementation;
    }
  }
  if (SharesKernel(op)) {
    return &kSharedKernel;
  }
  return op.GetDefinition().is_reshape ? &kReshape : nullptr;
}

namespace {

class CpuBackend final : public Backend, public EarlyPacker {
 public:
  explicit CpuBackend(const BackendEnvironment& environment)
      : factory_(environment.host_factory),
        serial_(ResourcesWith(one_thread_, environment)),
        resources_(ResourcesWith(environment.thread_pool, environment)) {}

  std::string_view GetId() const override { return "cpu"; }
  std::string GetDescription() const override { return std::string(resources_.instruction_set); }

  Support Supports(const Layer& layer) const override {
    const Implementation* implementation = FindImplementation(layer.Op());
    if (implementation == nullptr) {
      return Support::No("it has no kernel for this operator");
    }
    return implementation->supports(layer);
  }

  std::vector<const TensorHandleFactory*> GetHandleFactories() const override {
    return {&factory_};
  }

  std::vector<std::unique_ptr<Step>> Prepare(const Subgraph& subgraph) override {
    std::vector<std::unique_ptr<Step>> steps;
    LocalArena<4096> arena;
    std::pmr::unordered_set<const Layer*> taken(subgraph.Layers().size(), &arena);
    const auto is_free = [&](const Layer* layer) {
      return subgraph.Contains(layer) && !taken.contains(layer);
    };
    for (const Layer* layer : subgraph.Layers()) {
      if (!taken.contains(layer)) {
        std::vector<FusionGroup> groups = FindChain(machine_, *layer, is_free);
        for (FusionGroup& group : groups) {
          group.fusion.flushes_denormals = denormals_.MayFlush(group);
        }
        steps.push_back(CreateStep(resources_, groups));
        taken.insert(steps.back()->Layers().begin(), steps.back()->Layers().end());
      }
    }
    return steps;
  }

  std::shared_ptr<const void> PackEarly(const Layer& layer) const override {
    return PlanEarly(resources_, layer);
  }

 private:
  Resources ResourcesWith(ThreadPool& pool, const BackendEnvironment& environment) const {
    return {set_.name,
            machine_,
            set_.kernels(),
            pool,
            dynamic_cast<WeightStore&>(environment.cache),
            environment.winograd,
            environment.prefer_memory,
            environment.float16_storage,
            environment.thread_pool.Size(),
            &serial_};
  }

  const TensorHandleFactory& factory_;
  Machine machine_ = DescribeMachine();
  const InstructionSet& set_ = ChooseInstructionSet(machine_);
  ThreadPool one_thread_{{.threads = 1}};
  Resources serial_;
  Resources resources_;
  DenormalAnalysis denormals_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> CreateCpuBackend(const BackendEnvironment& environment) {
  return std::make_unique<cpu::CpuBackend>(environment);
}

}  // namespace tenon
