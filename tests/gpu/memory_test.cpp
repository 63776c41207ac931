#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "gpu/application.h"
#include "tenon/backend/tensor_handle_factory.h"

namespace tenon::testing {
namespace {

class DeviceMemory : public OnEachDevice {};

INSTANTIATE_TEST_SUITE_P(Gpu, DeviceMemory, Devices());

Network Negation(const Shape& shape) {
  Network network;
  network.AddOutput("y", network.Add(kNegate, {network.AddInput("x", Floats(shape))}));
  return network;
}

TEST_P(DeviceMemory, TheApplicationsBuffersAreBoundAndItsContextIsLeftAlone) {
  const auto application = Application::For(GetParam());
  Context context = Compile(Negation({2, 4}), Sharing(*application)).CreateContext();
  for (const float first : {1.0F, 9.0F}) {
    const Memory output = application->MakeBuffer(std::vector<float>(8));
    context.BindInput(0, application->MakeBuffer({first, 2, 3, 4, 5, 6, 7, 8}));
    context.BindOutput(0, output);
    context.Run();
    EXPECT_TRUE(context.GetCopies().empty());
    EXPECT_TRUE(application->IsUndisturbed());
    EXPECT_EQ(application->Read(output), (std::vector<float>{-first, -2, -3, -4, -5, -6, -7, -8}));
  }
}

TEST_P(DeviceMemory, ABufferThatCannotBeUsedIsRefused) {
  const auto application = Application::For(GetParam());
  const auto run = [](const Shape& shape, const CompileOptions& options, const Memory& memory) {
    return [=] {
      Context context = Compile(Negation(shape), options).CreateContext();
      context.BindInput(0, memory);
      context.Run();
    };
  };
  const Memory buffer = application->MakeBuffer(std::vector<float>(12));
  const Memory overstated = Memory::FromDevice(buffer.Source(), buffer.Handle(), 64);
  EXPECT_TRUE(Fails(run({4, 4}, Sharing(*application), overstated), ErrorCode::InvalidArgument,
                    "has 48 bytes, and not 64"));
  EXPECT_THROW(run({3, 4}, Options(), buffer)(), Error) << "the context is not shared";
  EXPECT_THROW(run({4, 3}, Sharing(*application), buffer)(), Error) << "it would need padding";
}

TEST_P(DeviceMemory, ADmaBufThatCannotBeImportedIsCopiedWithTheReason) {
  const std::vector<float> values{1, 2, 3, 4};
  const int descriptor = memfd_create("frame", 0);
  ASSERT_EQ(write(descriptor, values.data(), 16), 16);
  Context context = Compile(Negation({4}), Options()).CreateContext();
  context.BindInput(0, Memory::FromDmaBuf(descriptor));
  close(descriptor);
  context.Run();
  EXPECT_EQ(context.Output(0).As<float>()[3], -4);
  ASSERT_FALSE(context.GetCopies().empty());
  EXPECT_EQ(context.GetCopies()[0].reason, "the back end cannot import this kind of memory");
}

TEST_P(DeviceMemory, HandlesKeepTheirContract) {
  Context context = Compile(Negation({2, 3}), Options()).CreateContext();
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  context.SetInput(0, TensorView(values.data(), {2, 3}));
  const TensorHandleFactory* factory = nullptr;
  context.RegisterDebugCallback([&](Guid /*workload*/, int /*slot*/, TensorHandle& output) {
    factory = &output.Factory();
    EXPECT_EQ(output.GetStrides()[0], 4);
    EXPECT_EQ(static_cast<const float*>(ScopedMap(output).Data())[4], -4);
  });
  context.Run();
  ASSERT_NE(factory, nullptr);
  EXPECT_EQ(factory->GetId(), GetParam());

  const size_t alignment = factory->GetAlignment();
  EXPECT_FALSE(factory->SupportsSubTensor(alignment / 2));
  TensorHandle whole =
      factory->CreateTensorHandle(Floats({static_cast<int64_t>(alignment)}), false);
  whole.Allocate();
  {
    TensorHandle part = factory->CreateSubTensorHandle(whole, Floats({4}), {1}, alignment);
    *static_cast<float*>(ScopedMap(part).Data()) = 7;
    EXPECT_TRUE(whole.IsInUse());
  }
  {
    const ScopedMap started(whole, false);
    const ScopedMap awaited(whole);
    EXPECT_EQ(static_cast<const float*>(started.Data())[alignment / sizeof(float)], 7);
  }
  EXPECT_FALSE(whole.IsInUse());
  whole.Free();
  EXPECT_FALSE(whole.HasMemory());
}

TEST_P(DeviceMemory, ContextsRunOnAnyThreadAtOnce) {
  const Network network = SmallConvolutionalNetwork({1, -1, -1, 3});
  const Engine engine = Compile(network, Options());
  std::vector<std::jthread> threads;
  for (int64_t size = 3; size < 7; ++size) {
    threads.emplace_back([&, size, context = engine.CreateContext()]() mutable {
      for (int run = 0; run < 10; ++run) {
        EXPECT_TRUE(RunsRight(context, network, {1, size, 4 + run % 2, 3}));
      }
    });
  }
}

}  // namespace

}  // namespace tenon::testing
