// Binding and running through the C interface.
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ctime>
#include <stdexcept>
#include <thread>

#include "c_api/models.h"
#include "support/allocation_count.h"

namespace tenon::testing {
namespace {

using Dimensions = std::vector<int64_t>;
using Values = std::vector<float>;

tenon_tensor TensorOver(const Values& values, const Dimensions& shape) {
  return {sizeof(tenon_tensor),
          values.data(),
          values.size() * sizeof(float),
          TENON_FLOAT32,
          static_cast<int32_t>(shape.size()),
          shape.data()};
}

Owned<tenon_memory> MemoryOver(Values& values) {
  tenon_memory* memory = nullptr;
  EXPECT_TRUE(
      Succeeded(tenon_memory_from_pointer(values.data(), values.size() * sizeof(float), &memory)));
  return {memory, tenon_memory_destroy};
}

int64_t NanosecondsNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

/// A context that negates [n, 2] floats, with an input set. Its engine and network are destroyed.
class CContext : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(Succeeded(tenon_context_set_input(context, 0, &tensor))); }

  Values Output() const {
    auto output = Sized<tenon_tensor>();
    EXPECT_TRUE(Succeeded(tenon_context_get_output(context, 0, &output)));
    const auto* first = static_cast<const float*>(output.data);
    const size_t count = output.byte_size / sizeof(float);
    return {first, first + count};
  }

  tenon_status RunAsking(int (*should_cancel)(void*)) {
    const tenon_run_options options{sizeof(options), should_cancel, context, nullptr, 0};
    return tenon_context_run(context, &options);
  }

  const Owned<tenon_context> owned = ContextInC(OnnxChain({"Neg"}, Dimensions{-1, 2}));
  tenon_context* const context = owned.get();
  Values input = {1, 2, 3, 4};
  const Values negated = {-1, -2, -3, -4};
  const Dimensions shape = {2, 2};
  const tenon_tensor tensor = TensorOver(input, shape);
};

TEST_F(CContext, RunsAndTakesItsOutputBack) {
  auto output = Sized<tenon_tensor>();
  EXPECT_TRUE(Refused(tenon_context_get_output(context, 0, &output), "until a run succeeds"));
  ASSERT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
  EXPECT_EQ(Output(), negated);
  ASSERT_TRUE(Succeeded(tenon_context_get_output(context, 0, &output)));
  EXPECT_EQ(output.type, TENON_FLOAT32);
  EXPECT_EQ(Dimensions(output.shape, output.shape + output.rank), shape);
  ASSERT_TRUE(Succeeded(tenon_context_set_input(context, 0, &output)));
  ASSERT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
  EXPECT_EQ(Output(), input);
}

TEST_F(CContext, ARepeatedRunAllocatesNothing) {
  const auto memory = MemoryOver(input);
  const tenon_bind_options binding{sizeof(binding), 0, 0, 0, shape.data(), 2, 1};
  auto output = Sized<tenon_tensor>();
  const auto cycle = [&] {
    return tenon_context_set_input(context, 0, &tensor) == TENON_OK &&
           tenon_context_bind_input(context, 0, memory.get(), &binding) == TENON_OK &&
           RunAsking([](void*) { return 0; }) == TENON_OK &&
           tenon_context_get_output(context, 0, &output) == TENON_OK;
  };
  ASSERT_TRUE(cycle()) << tenon_last_error();
  const int64_t before = AllocationCount();
  ASSERT_TRUE(cycle());
  EXPECT_EQ(AllocationCount(), before);
}

TEST_F(CContext, ABadTensorIsRefusedAndTheInputStays) {
  const Dimensions unknown = {-1, 2};
  const Dimensions wide = {1, 4};
  const auto set = [&](const auto& change) {
    tenon_tensor bad = tensor;
    change(bad);
    return tenon_context_set_input(context, 0, &bad);
  };
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.type = 0; }), "0 is not a data type"));
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.type = TENON_INT32; }), "input 'x' must be float32"));
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.byte_size = 12; }), "has 16 bytes"));
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.rank = -1; }), "the rank is -1"));
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.rank = 9; }), "the rank is 9"));
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.shape = nullptr; }), "shape is null"));
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.data = nullptr; }), "null pointer"));
  EXPECT_TRUE(Refused(set([](auto& bad) { bad.struct_size = 0; }), "tensor->struct_size"));
  EXPECT_TRUE(Refused(set([&](auto& bad) { bad.shape = unknown.data(); }), "every dimension"));
  EXPECT_TRUE(Refused(set([&](auto& bad) { bad.shape = wide.data(); }), "has [1, 4]"));
  ASSERT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
  EXPECT_EQ(Output(), negated);
}

TEST_F(CContext, NullsAndBadIndicesAreRefused) {
  ASSERT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
  const auto memory = MemoryOver(input);
  auto output = Sized<tenon_tensor>();
  auto port = Sized<tenon_port>();
  auto usage = Sized<tenon_context_memory>();
  const auto expect_refusals = [&](tenon_context* target, size_t index, std::string_view words) {
    EXPECT_TRUE(Refused(tenon_context_set_input(target, index, &tensor), words));
    EXPECT_TRUE(Refused(tenon_context_bind_input(target, index, memory.get(), nullptr), words));
    EXPECT_TRUE(Refused(tenon_context_bind_output(target, index, memory.get(), nullptr), words));
    EXPECT_TRUE(Refused(tenon_context_unbind_output(target, index), words));
    EXPECT_TRUE(Refused(tenon_context_get_output(target, index, &output), words));
    EXPECT_TRUE(Refused(tenon_context_describe_output(target, index, &port), words));
  };
  expect_refusals(nullptr, 0, "context is null");
  expect_refusals(context, 1, "there is no");
  expect_refusals(context, SIZE_MAX, "there is no");
  EXPECT_TRUE(Refused(tenon_context_run(nullptr, nullptr), "context is null"));
  EXPECT_TRUE(Refused(tenon_context_cancel(nullptr), "context is null"));
  EXPECT_TRUE(Refused(tenon_context_get_memory(nullptr, &usage), "context is null"));
  EXPECT_TRUE(Refused(tenon_context_get_memory(context, nullptr), "usage is null"));
  EXPECT_TRUE(Refused(tenon_context_set_input(context, 0, nullptr), "tensor is null"));
  EXPECT_TRUE(Refused(tenon_context_get_output(context, 0, nullptr), "tensor is null"));
  EXPECT_TRUE(Refused(tenon_context_describe_output(context, 0, nullptr), "port is null"));
  EXPECT_TRUE(Refused(tenon_context_bind_input(context, 0, nullptr, nullptr), "memory is null"));
  EXPECT_TRUE(Refused(tenon_context_bind_output(context, 0, nullptr, nullptr), "memory is null"));

  tenon_context* no_context = context;
  tenon_memory* no_memory = memory.get();
  EXPECT_TRUE(Refused(tenon_context_create(nullptr, &no_context), "engine is null"));
  EXPECT_TRUE(Refused(tenon_memory_from_pointer(nullptr, 4, &no_memory), "is null"));
  EXPECT_TRUE(Refused(tenon_memory_from_const_pointer(nullptr, 4, &no_memory), "is null"));
  EXPECT_TRUE(Refused(tenon_memory_from_dma_buf(-1, &no_memory), "descriptor -1"));
  EXPECT_TRUE(Refused(tenon_memory_from_pointer(&usage, 4, nullptr), "new handle is null"));
  ASSERT_EQ(no_context, nullptr);
  ASSERT_EQ(no_memory, nullptr);
  tenon_context_destroy(no_context);
  tenon_memory_destroy(no_memory);
  tenon_engine_destroy(nullptr);
  tenon_network_destroy(nullptr);
  tenon_backend_list_destroy(nullptr);
}

TEST_F(CContext, ReadsADmaBufAndWritesRowsWithGaps) {
  const Values frame = {9, 1, 2, 9, 3, 4};
  const int descriptor = memfd_create("frame", 0);
  ASSERT_EQ(write(descriptor, frame.data(), 24), 24);
  tenon_memory* memory = nullptr;
  ASSERT_TRUE(Succeeded(tenon_memory_from_dma_buf(descriptor, &memory)));
  close(descriptor);
  const tenon_bind_options from{sizeof(from), 4, 12, 1, shape.data(), 2, 0};
  ASSERT_TRUE(Succeeded(tenon_context_bind_input(context, 0, memory, &from)));
  tenon_memory_destroy(memory);
  input.assign(4, 0);

  Values result(8, 7);
  const tenon_bind_options to{sizeof(to), 8, 16, 1, nullptr, 0, 0};
  ASSERT_TRUE(Succeeded(tenon_context_bind_output(context, 0, MemoryOver(result).get(), &to)));
  ASSERT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
  EXPECT_EQ(result, (Values{7, 7, -1, -2, 7, 7, -3, -4}));
  auto output = Sized<tenon_tensor>();
  EXPECT_TRUE(Refused(tenon_context_get_output(context, 0, &output), "not dense"));
  auto port = Sized<tenon_port>();
  ASSERT_TRUE(Succeeded(tenon_context_describe_output(context, 0, &port)));
  EXPECT_STREQ(port.name, "y");
  EXPECT_EQ(Dimensions(port.shape, port.shape + port.rank), shape);

  result.assign(8, 7);
  ASSERT_TRUE(Succeeded(tenon_context_unbind_output(context, 0)));
  ASSERT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
  EXPECT_EQ(Output(), negated);
  EXPECT_EQ(result, Values(8, 7));
}

TEST_F(CContext, BindingsAreChecked) {
  tenon_memory* memory = nullptr;
  ASSERT_TRUE(Succeeded(tenon_memory_from_const_pointer(input.data(), 16, &memory)));
  const Owned<tenon_memory> read_only(memory, tenon_memory_destroy);
  const auto bind = [&](const auto& change) {
    tenon_bind_options options{sizeof(options), 0, 0, 0, shape.data(), 2, 0};
    change(options);
    return tenon_context_bind_input(context, 0, memory, &options);
  };
  EXPECT_TRUE(Refused(tenon_context_bind_output(context, 0, memory, nullptr), "can be written"));
  EXPECT_TRUE(Refused(tenon_context_bind_input(context, 0, memory, nullptr), "every dimension"));
  EXPECT_TRUE(Refused(bind([](auto& bad) { bad.offset = 20; }), "past the end"));
  EXPECT_TRUE(Refused(bind([](auto& bad) { bad.offset = 4; }), "needs 16 bytes"));
  EXPECT_TRUE(Refused(bind([](auto& bad) { bad.shape = nullptr; }), "shape is null"));
  EXPECT_TRUE(
      Refused(bind([](auto& bad) { bad.row_rank = bad.row_stride = SIZE_MAX; }), "row_rank"));
  EXPECT_TRUE(Refused(bind([](auto& bad) { bad.row_stride = 8; }), "row_rank"));

  const Dimensions one_row = {1, 2};
  ASSERT_TRUE(Succeeded(bind([&](auto& misaligned) {
    misaligned.offset = 1;
    misaligned.shape = one_row.data();
    misaligned.no_copy = 1;
  })));
  EXPECT_TRUE(FailedWith(tenon_context_run(context, nullptr), TENON_ERROR_UNSUPPORTED,
                         "must not be copied"));
}

TEST_F(CContext, StopsAtItsDeadlineAndWaitsForItsFence) {
  auto options = Sized<tenon_run_options>();
  options.deadline_ns = NanosecondsNow() - 1;
  EXPECT_TRUE(
      FailedWith(tenon_context_run(context, &options), TENON_ERROR_DEADLINE_EXCEEDED, "deadline"));

  const int fence = eventfd(0, 0);
  options.wait_for = &fence;
  options.deadline_ns = NanosecondsNow() + 5'000'000;
  EXPECT_EQ(tenon_context_run(context, &options), TENON_ERROR_DEADLINE_EXCEEDED);
  eventfd_write(fence, 1);
  options.deadline_ns = NanosecondsNow() + 600'000'000'000;
  EXPECT_TRUE(Succeeded(tenon_context_run(context, &options)));
  EXPECT_EQ(Output(), negated);
  close(fence);
  const int no_descriptor = -1;
  options.wait_for = &no_descriptor;
  EXPECT_TRUE(Refused(tenon_context_run(context, &options), "descriptor -1"));
}

TEST_F(CContext, IsCancelledByItsCallbackOrByAnotherThread) {
  EXPECT_TRUE(FailedWith(RunAsking([](void*) { return 1; }), TENON_ERROR_CANCELLED, "cancelled"));

  const int never = eventfd(0, 0);
  const auto cancel_elsewhere = [](void* running) {
    std::thread([target = static_cast<tenon_context*>(running)] {
      EXPECT_TRUE(FailedWith(tenon_context_trim(target), TENON_ERROR_BUSY, "running"));
      EXPECT_TRUE(Succeeded(tenon_context_cancel(target)));
    }).join();
    return 0;
  };
  const tenon_run_options options{sizeof(options), cancel_elsewhere, context, &never, 0};
  EXPECT_EQ(tenon_context_run(context, &options), TENON_ERROR_CANCELLED);
  close(never);
  EXPECT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
}

TEST_F(CContext, NoExceptionGetsOut) {
  EXPECT_TRUE(FailedWith(RunAsking([](void*) -> int { throw std::logic_error("their own"); }),
                         TENON_ERROR_UNEXPECTED, "their own"));
  EXPECT_TRUE(FailedWith(RunAsking([](void*) -> int { throw std::bad_alloc(); }),
                         TENON_ERROR_OUT_OF_MEMORY, "out of memory"));
  EXPECT_TRUE(
      FailedWith(RunAsking([](void*) -> int { throw 1; }), TENON_ERROR_UNEXPECTED, "unknown type"));
  EXPECT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
}

TEST_F(CContext, AThreadMayEndInsideARun) {
  bool returned = false;
  std::thread([&] {
    RunAsking([](void*) -> int { pthread_exit(nullptr); });
    returned = true;
  }).join();
  EXPECT_FALSE(returned);
  EXPECT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
}

TEST(CApi, TrimmingFreesArenasAndPlans) {
  auto options = Sized<tenon_compile_options>();
  options.plan_cache_size = 2;
  const auto engine = CompileInC(OnnxChain({"Softmax", "Transpose"}, std::nullopt), &options);
  tenon_context* context = nullptr;
  EXPECT_TRUE(Refused(tenon_context_create(engine.get(), nullptr), "new handle is null"));
  ASSERT_TRUE(Succeeded(tenon_context_create(engine.get(), &context)));
  const Owned<tenon_context> owned(context, tenon_context_destroy);
  for (const int64_t rows : {2, 3, 4}) {
    const Values values(rows * 100, 1);
    const Dimensions shape = {rows, 100};
    const tenon_tensor tensor = TensorOver(values, shape);
    ASSERT_TRUE(Succeeded(tenon_context_set_input(context, 0, &tensor)));
    ASSERT_TRUE(Succeeded(tenon_context_run(context, nullptr)));
  }
  auto before = Sized<tenon_context_memory>();
  auto after = before;
  auto shared = Sized<tenon_engine_memory>();
  ASSERT_TRUE(Succeeded(tenon_context_get_memory(context, &before)));
  EXPECT_GE(before.arena_lower_bound, 1600);
  EXPECT_GE(before.arena_bytes, before.arena_lower_bound);
  ASSERT_TRUE(Succeeded(tenon_engine_get_memory(engine.get(), &shared)));
  EXPECT_EQ(shared.cached_plans, 2);

  ASSERT_TRUE(Succeeded(tenon_context_trim(context)));
  ASSERT_TRUE(Succeeded(tenon_engine_trim(engine.get())));
  ASSERT_TRUE(Succeeded(tenon_context_get_memory(context, &after)));
  EXPECT_LE(after.held_bytes + before.arena_bytes, before.held_bytes);
  ASSERT_TRUE(Succeeded(tenon_engine_get_memory(engine.get(), &shared)));
  EXPECT_EQ(shared.cached_plans, 0);
}

}  // namespace
}  // namespace tenon::testing
