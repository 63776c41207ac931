#include <sys/eventfd.h>
#include <sys/mman.h>

#include <cstring>

#include "support/allocation_count.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;

/// Mappable memory behind a descriptor, which is all that a dma-buf is to the CPU.
Memory SharedBuffer(size_t bytes) {
  const int descriptor = memfd_create("frame", 0);
  EXPECT_EQ(ftruncate(descriptor, static_cast<off_t>(bytes)), 0);
  Memory memory = Memory::FromDmaBuf(descriptor);
  close(descriptor);
  return memory;
}

Memory Over(std::vector<float>& values) {
  return Memory::FromPointer(values.data(), values.size() * sizeof(float));
}

Network Negation(const Shape& shape) {
  Network network;
  network.AddOutput("y", network.Add(kNegate, {network.AddInput("x", Floats(shape))}));
  return network;
}

TEST(Binding, AThousandFramesPassThroughARingWithNoAllocationAndNoCopy) {
  constexpr int64_t kHeight = 6;
  constexpr size_t kRowBytes = sizeof(float) * 5 * 3;
  constexpr size_t kRowStride = 128;
  constexpr size_t kHeader = 64;
  const Network network = SmallConvolutionalNetwork({1, kHeight, 5, 3});
  const Engine engine = Compile(network, {.strict = true});
  std::vector<Tensor> images;
  std::vector<Tensor> expected;
  for (uint32_t image = 0; image < 7; ++image) {
    images.push_back(RandomTensor(Floats({1, kHeight, 5, 3}), image));
    expected.push_back(RunOnce(engine, {images.back()})[0]);
  }
  const size_t result_bytes = expected[0].Info().ByteSize();
  std::vector<Memory> frames;
  std::vector<Memory> results;
  for (int buffer = 0; buffer < 4; ++buffer) {
    frames.push_back(SharedBuffer(kHeader + kHeight * kRowStride).From(kHeader));
    std::memset(frames.back().Pointer(), 0xFF, frames.back().Size());  // NaN between the rows.
    results.push_back(SharedBuffer(result_bytes));
  }

  Context context = engine.CreateContext();
  const auto process = [&](size_t frame) {
    const Memory& input = frames[frame % frames.size()];
    const Memory& output = results[frame % results.size()];
    for (int64_t row = 0; row < kHeight; ++row) {
      std::memcpy(input.From(row * kRowStride).Pointer(),
                  static_cast<const char*>(images[frame % 7].Data()) + row * kRowBytes, kRowBytes);
    }
    context.BindInput("image", input, {.row_stride = kRowStride, .allow_copy = false});
    context.BindOutput("scores", output, {.allow_copy = false});
    context.Run();
    return std::memcmp(output.Pointer(), expected[frame % 7].Data(), result_bytes) == 0;
  };
  ASSERT_TRUE(process(0) && process(1));
  const int64_t allocations = AllocationCount();
  int right = 0;
  for (size_t frame = 0; frame < 1000; ++frame) {
    right += process(frame) ? 1 : 0;
  }
  EXPECT_EQ(AllocationCount(), allocations);
  EXPECT_EQ(right, 1000);
  EXPECT_TRUE(context.GetCopies().empty());
  // The convolutions write the output themselves, through views that follow it.
  for (const std::string& work : WorkDone(context)) {
    EXPECT_TRUE(work.starts_with("Convolution")) << work;
  }
}

TEST(Binding, TwoBuffersCanTradePlaces) {
  std::vector<float> a = {1, 2};
  std::vector<float> b = {0, 0};
  Context context = Compile(Negation({2})).CreateContext();
  for (int run = 0; run < 3; ++run) {
    context.BindInput(0, Over(run % 2 == 0 ? a : b));
    context.BindOutput(0, Over(run % 2 == 0 ? b : a));
    context.Run();
  }
  EXPECT_EQ(b, (std::vector<float>{-1, -2}));
  context.UnbindOutput(0);
  context.Run();
  EXPECT_NE(context.Output(0).Data(), b.data());
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), b);
}

TEST(Binding, GapsBetweenRowsAreLeftAloneWhetherOrNotItCopies) {
  for (const char* backend : {"cpu", "reference"}) {
    std::vector<float> input = {1, 2, 99, 3, 4};
    std::vector<float> output(6, 7);
    Context context = Compile(Negation({-1, 2}), {.backends = {backend}}).CreateContext();
    context.BindInput(0, Over(input), {.shape = Shape{2, 2}, .row_stride = 12, .row_axis = 0});
    context.BindOutput(0, Over(output), {.row_stride = 16, .row_axis = 0});
    context.Run();
    EXPECT_EQ(output, (std::vector<float>{-1, -2, 7, 7, -3, -4}));
    EXPECT_EQ(context.GetCopies().size(), backend == std::string("cpu") ? 0U : 2U);
    EXPECT_EQ(context.OutputInfo(0).shape, (Shape{2, 2}));
    EXPECT_TRUE(Fails([&] { context.Output(0); }, kInvalid, "not dense"));
  }
}

TEST(Binding, MisalignedMemoryIsCopiedOrRefused) {
  std::vector<float> storage(3);
  const float value = 5;
  const Memory misaligned = Over(storage).From(1);
  std::memcpy(misaligned.Pointer(), &value, sizeof(value));
  Context context = Compile(Negation({1})).CreateContext();
  context.BindInput(0, misaligned);
  context.Run();
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), std::vector<float>{-5});
  ASSERT_EQ(context.GetCopies().size(), 1U);
  EXPECT_EQ(context.GetCopies()[0].port, "x");
  EXPECT_EQ(context.GetCopies()[0].bytes, 4U);
  context.BindInput(0, misaligned, {.allow_copy = false});
  EXPECT_TRUE(Fails([&] { context.Run(); }, ErrorCode::Unsupported, "not aligned"));
}

TEST(Binding, UnsuitableMemoryIsAnError) {
  std::vector<float> values(8);
  Context context = Compile(Negation({-1, 4})).CreateContext();
  const auto bind = [&](const BindOptions& options) {
    return [&, options] { context.BindInput(0, Over(values), options); };
  };
  EXPECT_TRUE(Fails(bind({}), kInvalid, "every dimension given"));
  EXPECT_TRUE(Fails(bind({.shape = Shape{3, 4}}), kInvalid, "needs 48 bytes"));
  EXPECT_TRUE(Fails(bind({.shape = Shape{2, 4}, .row_stride = 16}), kInvalid, "set row_axis"));
  EXPECT_TRUE(Fails(bind({.shape = Shape{2, 4}, .row_stride = 8, .row_axis = 0}), kInvalid,
                    "rows of 16 bytes"));
  const Memory read_only = Memory::FromPointer(static_cast<const void*>(values.data()), 32);
  EXPECT_TRUE(Fails([&] { context.BindOutput(0, read_only); }, kInvalid, "can be written"));
  EXPECT_TRUE(Fails([] { Memory::FromDmaBuf(-1); }, kInvalid, "descriptor -1"));

  bind({.shape = Shape{1, 4}})();
  context.BindOutput(0, Over(values).From(20));
  EXPECT_TRUE(Fails([&] { context.Run(); }, kInvalid, "output 'y' is float32[1, 4] and needs 16"));
  context.BindOutput(0, Over(values).From(12));
  EXPECT_TRUE(Fails([&] { context.Run(); }, kInvalid, "output 'y' overlaps input 'x'"));
  context.BindOutput(0, Over(values).From(16));
  context.Run();
  EXPECT_EQ(context.Output(0).Data(), &values[4]);
}

TEST(Binding, TwoMappingsOfOneBufferAreSeenToOverlap) {
  const Memory first = SharedBuffer(16);
  Context context = Compile(Negation({4})).CreateContext();
  context.BindInput(0, first);
  context.BindOutput(0, Memory::FromDmaBuf(static_cast<int>(first.Handle())));
  EXPECT_TRUE(Fails([&] { context.Run(); }, kInvalid, "overlaps"));
}

TEST(Binding, ARunWaitsForTheFenceOfItsInputs) {
  std::vector<float> input = {3};
  const int camera = eventfd(0, 0);
  const Fence written = Fence::FromDescriptor(camera);
  Context context = Compile(Negation({1})).CreateContext();
  context.BindInput(0, Over(input));
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  EXPECT_TRUE(Fails([&] { context.Run({.deadline = soon, .wait_for = written}); },
                    ErrorCode::DeadlineExceeded, "deadline"));
  std::future<void> done = context.RunAsync({.wait_for = written});
  EXPECT_EQ(done.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  eventfd_write(camera, 1);
  done.get();
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), std::vector<float>{-3});
  close(camera);
}

}  // namespace
}  // namespace tenon::testing
