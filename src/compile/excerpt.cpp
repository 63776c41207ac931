#include "compile/excerpt.h"

#include <algorithm>
#include <ranges>

namespace tenon {

Excerpt::Excerpt(Graph& body) : body_(body), copies_(body.ValueCount()) {
  for (int port = 0; const Port& input : body.InputPorts()) {
    copies_[body.InputLayer(port++).Output()->Id()] = graph_.AddInput(input);
  }
}

void Excerpt::StandFor(const Layer& layer) {
  body_.BeginRewrite({&layer});
  graph_.AdoptSource(body_);
}

Term Excerpt::CopyOf(const Value* value) {
  if (value == nullptr) {
    return nullptr;
  }
  const Constant* constant = value->GetConstant();
  return {lowering_, constant != nullptr ? graph_.ShareConstant(*constant) : copies_[value->Id()]};
}

void Excerpt::CopyWhatLeadsTo(std::span<const Value* const> values) {
  const std::vector<const Layer*> layers = body_.Layers();
  std::vector<bool> is_needed(body_.LayerCount());
  const auto need = [&](const Value* value) {
    if (value != nullptr && value->GetConstant() == nullptr && copies_[value->Id()] == nullptr) {
      is_needed[value->Producer()->Id()] = true;
    }
  };
  std::ranges::for_each(values, need);
  for (const Layer* layer : std::views::reverse(layers)) {
    if (is_needed[layer->Id()]) {
      std::ranges::for_each(layer->Inputs(), need);
    }
  }
  for (const Layer* layer : layers) {
    if (!is_needed[layer->Id()]) {
      continue;
    }
    StandFor(*layer);
    Values inputs;
    for (const Value* input : layer->Inputs()) {
      inputs.push_back(CopyOf(input));
    }
    const Terms outputs = lowering_.AddLayer(layer->Op(), inputs, layer->OutputEncoding());
    for (int slot = 0; slot < std::ssize(outputs); ++slot) {
      copies_[layer->Output(slot)->Id()] = outputs[slot];
    }
  }
}

}  // namespace tenon
