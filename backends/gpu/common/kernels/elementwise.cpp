// The first node of an epilogue that has no other kernel to follow.
#include "gpu/common/epilogue.h"
#include "gpu/common/kernel.h"

namespace tenon::gpu {
namespace {

constexpr std::string_view kHead = R"(
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  Finish(PASS row, quad, <HEAD>);
}
)";

void WriteHead(Source& source, const Node& node) {
  source.Add(kHead, {{"HEAD", WriteElementwise(source, node, "Head", *node.outputs[0])}});
}

void PlanHead(LaunchBuilder& builder, const Node& /*node*/) {
  builder.AddForQuads(builder.Result());
}

}  // namespace

Kernel MakeElementwise(const Node& /*node*/) {
  return {"elementwise", WriteHead, PlanHead};
}

}  // namespace tenon::gpu
