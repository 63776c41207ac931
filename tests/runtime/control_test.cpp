// What Python cannot see of branches, loops and state: allocation, and bound memory.
#include "support/allocation_count.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

Network Applying(ops::UnaryFunction function) {
  Network network;
  network.AddOutput("y", network.Add(ops::Unary{function}, {network.AddInput("x", Floats({2}))}));
  return network;
}

/// Doubles the sum of its state and "x" three times, keeps that, and gives it negated or as it is.
Network Steered() {
  const TensorInfo flag{DataType::Bool};
  Network body;
  body.AddInput("i", {DataType::Int64});
  const TensorId carried = body.AddInput("x", Floats({2}));
  body.AddOutput("more", body.AddConstant(MakeTensor<bool>({}, {true}).View()));
  body.AddOutput("x", body.Add(ops::Binary{ops::BinaryFunction::Add}, {carried, carried}));
  body.AddOutput("before", carried);

  Network network;
  const TensorId sum = network.Add(
      ops::Binary{ops::BinaryFunction::Add},
      {network.AddState("kept", Tensor(Floats({2})).View()), network.AddInput("x", Floats({2}))});
  const TensorId doubled = network.Add(
      ops::Loop{body, 1}, {network.AddConstant(Integers({3}).View()),
                           network.AddConstant(MakeTensor<bool>({}, {true}).View()), sum});
  network.UpdateState("kept", doubled);
  const ops::If branch{Applying(ops::UnaryFunction::Negate), Applying(ops::UnaryFunction::Abs)};
  network.AddOutput("y", network.Add(branch, {network.AddInput("negate", flag), doubled, doubled}));
  return network;
}

TEST(Control, AWarmRunAllocatesNothingAndABranchWritesBoundMemory) {
  Context context = Compile(Steered()).CreateContext();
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
  Network network = Steered();
  network.AddSignature("other", other);
  EXPECT_TRUE(Fails([&] { Compile(network); }, ErrorCode::InvalidArgument, "in one signature"));
}

}  // namespace
}  // namespace tenon::testing
