#include "gpu/common/expressions.h"
#include "gpu/common/kernel.h"

namespace tenon::gpu {
namespace {

/// The first node of an epilogue that has no other kernel to follow.
class Elementwise final : public Kernel {
 public:
  using Kernel::Kernel;

  std::string_view Name() const override { return "elementwise"; }

  void Write(Source& source, const Form& /*form*/) const override {
    std::vector<TensorInfo> infos;
    std::string arguments;
    for (const Operand* input : GetNode().inputs) {
      const std::string name = Format("operand{}", infos.size());
      source.ReadBroadcast(name, *input, Result());
      arguments += Format("{}Broadcast_{}(PASS row, quad)", infos.empty() ? "" : ", ", name);
      infos.push_back(input->info);
    }
    source.AddLanewise("Head", Result().info, infos, ExpressionOf(GetNode(), source));
    source.Add(R"(
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  Finish(PASS row, quad, Head(PASS <ARGUMENTS>));
}
)",
               {{"ARGUMENTS", arguments}});
  }

  void Plan(LaunchBuilder& builder) const override { builder.AddForQuads(Result()); }
};

}  // namespace

std::unique_ptr<Kernel> MakeElementwise(const Node& node) {
  return IsElementwise(node) ? std::make_unique<Elementwise>(node) : nullptr;
}

}  // namespace tenon::gpu
