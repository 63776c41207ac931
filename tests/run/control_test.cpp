// What Python cannot see of branches, loops and state: allocation, and bound memory.
#include "support/allocation_count.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

TEST(Control, AWarmRunAllocatesNothingAndABranchWritesBoundMemory) {
  Context context = Compile(SteeredNetwork()).CreateContext();
  const Tensor x = MakeTensor<float>({2}, {1, 2});
  std::array<float, 2> y{};
  bool negate = false;
  context.SetInput("x", x.View());
  context.SetInput("negate", {&negate, Shape()});
  context.BindOutput("y", Memory::FromPointer(y.data(), sizeof(y)), {.allow_copy = false});
  const auto allocations_in_two_runs = [&] {
    context.ResetState();
    const int64_t before = AllocationCount();
    for (const bool choice : {false, true}) {
      negate = choice;
      context.Run();
    }
    return AllocationCount() - before;
  };
  EXPECT_GT(allocations_in_two_runs(), 0);
  allocations_in_two_runs();
  EXPECT_EQ(allocations_in_two_runs(), 0);
  EXPECT_EQ(y, (std::array<float, 2>{-72, -144}));
}

TEST(Control, StatesOfOneNameMustAgree) {
  Network other;
  other.AddOutput("y", other.AddState("kept", Tensor(Floats({3})).View()));
  Network network = SteeredNetwork();
  network.AddSignature("other", other);
  EXPECT_TRUE(Fails([&] { Compile(network); }, ErrorCode::InvalidArgument, "in one signature"));
}

}  // namespace
}  // namespace tenon::testing
