#include "gpu/common/fused_kernel.h"

#include "gpu/common/epilogue.h"

namespace tenon::gpu {
namespace {

/// Longer epilogues would outgrow the parameters that every driver must take.
constexpr size_t kMostNodes = 12;
constexpr int kMostParameters = 192;

std::unique_ptr<Kernel> MakeKernel(const Node& node, const KernelOptions& options) {
  std::unique_ptr<Kernel> kernel = MakeProduct(node, options);
  for (const auto make :
       {MakeElementwise, MakePooling, MakeReduction, MakeNormalization, MakeMask,
        MakeRotaryEmbedding, MakeRearrangement, MakeResize, MakeGather, MakeConcatenation}) {
    kernel = kernel != nullptr ? std::move(kernel) : make(node);
  }
  RefuseUnless(kernel != nullptr, "it has no kernel for this operator");
  return kernel;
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
    : resources_(resources),
      kernel_(MakeKernel(node, {resources.Environment().float16_storage})),
      nodes_{&node},
      forms_(kernel_->Forms()) {
  const DeviceInfo& device = resources.GetDevice().Info();
  for (const std::vector<const Operand*>* operands : {&node.inputs, &node.outputs}) {
    for (const Operand* operand : *operands) {
      RequireFitting(operand, device);
    }
  }
  std::erase_if(forms_, [&](const Form& form) { return form.group > device.most_group; });
  RefuseUnless(!forms_.empty(), "the device's work groups are too small");
  variants_.resize(forms_.size());
  for (const ArraySource& array : GetRecipe().arrays) {
    RefuseUnless(!array.resident || array.resident->bytes <= device.most_array_bytes,
                 "its packed weights are larger than the {} bytes that the device can bind",
                 device.most_array_bytes);
  }
}

bool FusedKernel::TryToAppend(const Node& next) {
  if (!kernel_->Finishes() || nodes_.size() == kMostNodes ||
      !CanFollow(*nodes_.back()->outputs[0], next)) {
    return false;
  }
  nodes_.push_back(&next);
  try {
    variants_[0].recipe = Write(forms_[0]);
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
  Source source;
  if (kernel_->Finishes()) {
    WriteFinish(source, *nodes_[0]->outputs[0], std::span(nodes_).subspan(1));
  }
  kernel_->Write(source, form);
  Recipe recipe = std::move(source).Finish(form.group);
  RefuseUnless(recipe.text.parameter_count <= kMostParameters, "it needs too many parameters");
  return recipe;
}

const Recipe& FusedKernel::GetRecipe(size_t form) const {
  const std::lock_guard lock(mutex_);
  std::optional<Recipe>& recipe = variants_.at(form).recipe;
  return recipe ? *recipe : recipe.emplace(Write(forms_[form]));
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

LaunchBuilder FusedKernel::Plan(const Frame& frame, size_t form, ScratchLayout& scratch) const {
  LaunchBuilder builder(frame, GetRecipe(form), forms_[form], scratch);
  kernel_->Plan(builder);
  return builder;
}

}  // namespace tenon::gpu
