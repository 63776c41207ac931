#include "gpu/common/fused_kernel.h"

#include "gpu/common/epilogue.h"
#include "gpu/common/expressions.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

/// Longer epilogues would outgrow the parameters that every driver must take.
constexpr size_t kMostNodes = 12;
constexpr int kMostParameters = 192;

Kernel MakeKernel(const Node& node) {
  struct Family {
    bool (*includes)(const Node& node);
    Kernel (*make)(const Node& node);
  };
  constexpr auto kFamilies = std::to_array<Family>(
      {{IsOneOf<ops::MatMul, ops::Convolution, ops::TransposedConvolution>, MakeProduct},
       {IsElementwise, MakeElementwise},
       {IsOneOf<ops::Pooling>, MakePooling},
       {IsOneOf<ops::Reduce>, MakeReduction},
       {IsOneOf<ops::Softmax, ops::Normalize>, MakeNormalization},
       {IsOneOf<Mask>, MakeMask},
       {IsOneOf<ops::RotaryEmbedding>, MakeRotaryEmbedding},
       {IsOneOf<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>, MakeReshape},
       {IsOneOf<ops::Transpose, ops::Slice, ops::Split, ops::Pad, ops::Expand, ops::Tile>,
        MakeRearrangement},
       {IsOneOf<ops::Resize>, MakeResize},
       {IsOneOf<ops::Gather>, MakeGather},
       {IsOneOf<ops::Concat>, MakeConcatenation}});
  for (const Family& family : kFamilies) {
    if (family.includes(node)) {
      return family.make(node);
    }
  }
  Fail(ErrorCode::Unsupported, "it has no kernel for this operator");
}

void RequireFitting(const Operand* operand, const DeviceInfo& device) {
  if (operand != nullptr && operand->info.shape.IsKnown()) {
    RefuseUnless(Layout(operand->info).Bytes() <= device.most_array_bytes,
                 "{} is larger than the {} bytes that the device can bind", ToString(operand->info),
                 device.most_array_bytes);
  }
}

}  // namespace

FusedKernel::FusedKernel(Resources& resources, const Node& node)
    : resources_(resources), kernel_(MakeKernel(node)), nodes_{&node} {
  const DeviceInfo& device = resources.GetDevice().Info();
  for (const std::vector<const Operand*>* operands : {&node.inputs, &node.outputs}) {
    for (const Operand* operand : *operands) {
      RequireFitting(operand, device);
    }
  }
  std::erase_if(kernel_.forms, [&](const Form& form) { return form.group > device.most_group; });
  RefuseUnless(!kernel_.forms.empty(), "the device's work groups are too small");
  variants_.resize(kernel_.forms.size());
  for (const ArraySource& array : GetRecipe().arrays) {
    RefuseUnless(!array.resident || array.resident->bytes <= device.most_array_bytes,
                 "its packed weights are larger than the {} bytes that the device can bind",
                 device.most_array_bytes);
  }
}

bool FusedKernel::TryToAppend(const Node& next) {
  if (!kernel_.takes_epilogue || nodes_.size() == kMostNodes ||
      !CanFollow(*nodes_.back()->outputs[0], next)) {
    return false;
  }
  nodes_.push_back(&next);
  try {
    variants_[0].recipe = Write(kernel_.forms[0]);
    return true;
  } catch (const Error& error) {
    nodes_.pop_back();
    if (error.Code() != ErrorCode::Unsupported) {
      throw;
    }
    return false;
  }
}

Recipe FusedKernel::Write(const Form& form) const {
  Source source(form, resources_.Environment().float16_storage);
  WriteFinish(source, *nodes_[0]->outputs[0], std::span(nodes_).subspan(1));
  kernel_.write(source, *nodes_[0]);
  Recipe recipe = std::move(source).Finish();
  RefuseUnless(recipe.text.parameter_count <= kMostParameters, "it needs too many parameters");
  return recipe;
}

const Recipe& FusedKernel::GetRecipe(size_t form) const {
  const std::lock_guard lock(mutex_);
  std::optional<Recipe>& recipe = variants_.at(form).recipe;
  return recipe ? *recipe : recipe.emplace(Write(kernel_.forms[form]));
}

const Program& FusedKernel::GetProgram(size_t form) const {
  const std::lock_guard lock(mutex_);
  const Program*& program = variants_.at(form).program;
  if (program == nullptr) {
    program =
        &resources_.GetDevice().GetProgram(GetRecipe(form).text, resources_.Environment().cache);
  }
  return *program;
}

std::deque<Launch> FusedKernel::Plan(Frame& frame, size_t form) const {
  LaunchBuilder builder(frame, *nodes_[0], GetRecipe(form));
  kernel_.plan(builder, *nodes_[0]);
  return std::move(builder).Launches();
}

}  // namespace tenon::gpu
