#include <array>
#include <numeric>

#include "support/allocation_count.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;

/// "present" is "past" [2, ?, 3] with "new" appended, and "copy" is that transposed.
Network GrowingCache() {
  Network network;
  const TensorId past = network.AddInput("past", Floats({2, -1, 3}));
  const TensorId added = network.Add(kNegate, {network.AddInput("new", Floats({2, -1, 3}))});
  const TensorId present = network.Add(ops::Concat{.axis = 1}, {past, added});
  network.AddOutput("present", present);
  network.AddOutput("copy", network.Add(ops::Transpose{{1, 0, 2}}, {present}));
  return network;
}

/// "next" is `cache` [8, 2] with a row replaced, and "picked" is another row of that.
Network ScatteredCache(bool is_state, bool reads_old_later = false, bool is_shown = false) {
  Network network;
  const TensorId at = network.AddInput("at", {DataType::Int64, {1, 1}});
  const TensorId row = network.AddInput("row", Floats({1, 2}));
  const TensorId pick = network.AddInput("pick", {DataType::Int64, {1, 1}});
  const TensorId cache = is_state ? network.AddState("cache", Tensor(Floats({8, 2})).View())
                                  : network.AddInput("cache", Floats({8, 2}));
  const TensorId next = network.Add(ops::ScatterNd{}, {cache, at, row});
  is_state ? network.UpdateState("cache", next) : network.AddOutput("next", next);
  if (is_shown) {
    network.AddOutput("shown", next);
  }
  const TensorId read = reads_old_later
                            ? network.Add(ops::Binary{ops::BinaryFunction::Subtract}, {next, cache})
                            : next;
  network.AddOutput("picked", network.Add(ops::GatherNd{}, {read, pick}));
  return network;
}

std::vector<float> Scatter(Context& context, int64_t at, float value, int64_t pick) {
  const std::array row = {value, -value};
  context.SetInput("at", TensorView(&at, {1, 1}));
  context.SetInput("row", TensorView(row, {1, 2}));
  context.SetInput("pick", TensorView(&pick, {1, 1}));
  context.Run();
  return ValuesOf<float>(context.Output("picked"));
}

TEST(FeedBack, AGrowingCacheMatchesFeedingByHand) {
  const Network network = GrowingCache();
  for (const char* backend : {"cpu", "reference"}) {
    Context context = Compile(network, {.backends = {backend}}).CreateContext();
    context.FeedBack("present", "past");
    Tensor past(Floats({2, 0, 3}));
    const Tensor empty = past;
    context.SetInput("past", empty.View());
    for (int step = 0; step < 60; ++step) {
      if (step % 17 == 16) {
        const int64_t length = step == 33 ? 0 : past.Info().shape[1] / 2;
        context.Truncate("past", 1, length);
        Network cut;
        const auto list = [&](int64_t value) { return cut.AddConstant(Integers({value}).View()); };
        cut.AddOutput("y", cut.Add(ops::Slice{}, {cut.AddInput("x", past.Info()), list(0),
                                                  list(length), list(1)}));
        past = Expected(cut, {past})[0];
      }
      const Tensor added = RandomTensor(Floats({2, step % 4, 3}), step);
      context.SetInput("new", added.View());
      context.Run();
      const std::vector<Tensor> expected = Expected(network, {past, added});
      past = expected[0];
      ASSERT_TRUE(Matches(context.Output("copy"), expected[1].View())) << step;
      if (step % 5 == 0) {
        ASSERT_TRUE(Matches(context.Output("present"), past.View())) << step;
      }
      if (step % 13 == 0) {
        context.Trim();
      }
    }
  }
}

TEST(FeedBack, AGrowingCacheMovesOnlyWhenItDoubles) {
  struct Counting : Allocator {
    void* Allocate(size_t bytes, size_t alignment) override {
      total += bytes;
      return ::operator new(bytes, std::align_val_t{std::max<size_t>(alignment, 64)});
    }
    void Free(void* memory, size_t /*bytes*/) noexcept override {
      ::operator delete(memory, std::align_val_t{64});
    }
    size_t total = 0;
  };
  Network network;
  const TensorId past = network.AddInput("past", Floats({-1, 64}));
  network.AddOutput("present",
                    network.Add(ops::Concat{}, {past, network.AddInput("new", Floats({1, 64}))}));
  const auto allocator = std::make_shared<Counting>();
  Context context = Compile(network, {.allocator = allocator}).CreateContext();
  context.FeedBack(0, 0);
  const Tensor row = RandomTensor(Floats({1, 64}), 1);
  context.SetInput("past", row.View());
  context.SetInput("new", row.View());
  int moves = 0;
  for (const void* address = nullptr;
       address == nullptr || context.OutputInfo(0).shape[0] < 1000;) {
    context.Run();
    moves += std::exchange(address, context.Output(0).Data()) != address ? 1 : 0;
  }
  EXPECT_LE(moves, 11);
  EXPECT_LE(allocator->total, 2100 * row.Info().ByteSize());
}

TEST(FeedBack, AScatterIsInPlaceAndLeavesTheFirstInputAlone) {
  Context context = Compile(ScatteredCache(false)).CreateContext();
  context.FeedBack("next", "cache");
  const Tensor zeros(Floats({8, 2}));
  context.SetInput("cache", zeros.View());
  Scatter(context, 0, 1, 0);
  const void* address = context.Output("next").Data();
  Scatter(context, 1, 2, 0);
  EXPECT_EQ(Scatter(context, 2, 3, 1), (std::vector<float>{2, -2}));
  EXPECT_EQ(context.Output("next").Data(), address);
  EXPECT_EQ(context.GetMemoryUsage().held_bytes, zeros.Info().ByteSize() + 2 * sizeof(float));
  EXPECT_EQ(ValuesOf<float>(zeros.View()), std::vector<float>(16));
  const int64_t before = AllocationCount();
  const int64_t row = 3;
  const std::array<float, 2> values{};
  context.SetInput("at", TensorView(&row, {1, 1}));
  context.SetInput("pick", TensorView(&row, {1, 1}));
  context.SetInput("row", TensorView(values, {1, 2}));
  context.Run();
  EXPECT_EQ(AllocationCount(), before);
}

TEST(FeedBack, AFailedRunLeavesWhatItScatteredIntoAsItWas) {
  for (const auto& [is_state, is_shown] :
       {std::pair(false, false), {true, false}, {false, true}, {true, true}}) {
    Context context = Compile(ScatteredCache(is_state, false, is_shown)).CreateContext();
    const Tensor zeros(Floats({8, 2}));
    if (!is_state) {
      context.FeedBack("next", "cache");
      context.SetInput("cache", zeros.View());
    }
    Scatter(context, 5, 1, 0);
    Scatter(context, 6, 2, 0);
    EXPECT_TRUE(Fails([&] { Scatter(context, 5, 9, 8); }, kInvalid, "out of range"));
    EXPECT_TRUE(Fails([&] { Scatter(context, 8, 9, 0); }, kInvalid, "out of range"));
    EXPECT_EQ(Scatter(context, 0, 3, 5), (std::vector<float>{1, -1}));
  }
}

TEST(FeedBack, AScatterIsNotInPlaceWhileTheOldValueIsNeeded) {
  Context context = Compile(ScatteredCache(true, true)).CreateContext();
  Scatter(context, 1, 2, 1);
  EXPECT_EQ(Scatter(context, 1, 7, 1), (std::vector<float>{5, -5}));
}

TEST(FeedBack, OneOutputMayFeedTwoInputs) {
  Network network;
  const TensorId a = network.AddInput("a", Floats({-1}));
  const TensorId b = network.AddInput("b", Floats({-1}));
  network.AddOutput("y", network.Add(ops::Concat{}, {a, network.Add(kNegate, {b})}));
  Context context = Compile(network).CreateContext();
  context.FeedBack("y", "a");
  context.FeedBack("y", "b");
  const Tensor one = MakeTensor<float>({1}, {1});
  context.SetInput("a", one.View());
  context.SetInput("b", one.View());
  for (int step = 0; step < 3; ++step) {
    context.Run();
  }
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), (std::vector<float>{1, -1, -1, 1, -1, 1, 1, -1}));
}

TEST(FeedBack, AnInputThatBorrowsTheOutputIsNotWritten) {
  Network network;
  const TensorId sum = network.AddInput("sum", Floats({1}));
  const TensorId term = network.AddInput("term", Floats({1}));
  network.AddOutput("next", network.Add(ops::Binary{}, {sum, term}));
  Context context = Compile(network).CreateContext();
  context.FeedBack("next", "sum");
  const Tensor one = MakeTensor<float>({1}, {1});
  context.SetInput("sum", one.View());
  context.SetInput("term", one.View());
  context.Run();
  context.SetInput("term", context.Output("next"));
  for (const float expected : {4.0F, 6.0F, 8.0F, 10.0F}) {
    context.Run();
    EXPECT_EQ(context.Output("next").As<float>()[0], expected);
  }
}

TEST(FeedBack, SpareCapacityDoesNotBreakAMemoryLimit) {
  constexpr int64_t kRows = 1024;
  Network network;
  const TensorId past = network.AddInput("past", Floats({-1, 1024}));
  network.AddOutput("present",
                    network.Add(ops::Concat{}, {past, network.AddInput("new", Floats({1, 1024}))}));
  const Tensor first(Floats({kRows, 1024}));
  const Tensor row(Floats({1, 1024}));
  Context context =
      Compile(network, {.max_memory_bytes = first.Info().ByteSize() * 9 / 4}).CreateContext();
  context.FeedBack(0, 0);
  context.SetInput("past", first.View());
  context.SetInput("new", row.View());
  for (int step = 0; step < 40; ++step) {
    context.Run();
  }
  EXPECT_EQ(context.OutputInfo(0).shape[0], kRows + 40);
}

TEST(FeedBack, WhatCannotBeFedBackOrCutIsRefused) {
  Network network;
  const TensorId x = network.AddInput("x", Floats({-1}));
  network.AddInput("pair", Floats({2}));
  network.AddInput("count", {DataType::Int64, {-1}});
  network.AddOutput("y", network.Add(kNegate, {x}));
  Context context = Compile(network).CreateContext();
  EXPECT_TRUE(Fails([&] { context.FeedBack("y", "count"); }, kInvalid, "cannot be fed back"));
  EXPECT_TRUE(Fails([&] { context.Truncate("x", 0, 0); }, kInvalid, "has not been set"));
  std::array<float, 3> values{};
  context.SetInput("x", TensorView(values, {3}));
  context.SetInput("pair", TensorView(std::span(values).first(2), {2}));
  context.SetInput("count", {nullptr, {DataType::Int64, {0}}});
  EXPECT_TRUE(Fails([&] { context.Truncate("x", 1, 0); }, kInvalid, "no axis 1"));
  EXPECT_TRUE(Fails([&] { context.Truncate("x", 0, 4); }, kInvalid, "cannot be cut to 4"));
  EXPECT_TRUE(Fails([&] { context.Truncate("pair", 0, 1); }, kInvalid, "must have the shape [2]"));
  context.FeedBack("y", "pair");
  EXPECT_TRUE(Fails([&] { context.BindOutput("y", Memory::FromPointer(values.data(), 12)); },
                    kInvalid, "is fed back"));
  EXPECT_TRUE(Fails([&] { context.Run(); }, kInvalid, "must have the shape [2]"));
  context.Truncate("x", -1, 2);
  context.Run();
  EXPECT_TRUE(Fails([&] { TensorView(values, {2, 2}); }, kInvalid, "was given 3"));
}

TEST(Loop, PacksWeightsThatItCarriesUnchanged) {
  Network body;
  body.AddInput("iteration", {DataType::Int64});
  const TensorId state = body.AddInput("state", Floats({1, 64}));
  const TensorId carried = body.AddInput("weights", Floats({64, 64}));
  const Tensor yes = MakeTensor<bool>({}, {true});
  body.AddOutput("go on", body.AddConstant(yes.View()));
  body.AddOutput("state", body.Add(ops::MatMul{}, {state, body.Add(kNegate, {carried})}));
  body.AddOutput("weights", carried);

  const Tensor weights = RandomTensor(Floats({64, 64}), 1);
  const auto build = [&](bool is_constant) {
    Network network;
    const TensorId x = network.AddInput("x", Floats({1, 64}));
    const std::vector<TensorId> results =
        network.AddLayer(ops::Loop{body, 2}, {network.AddConstant(Integers({2}).View()),
                                              network.AddConstant(yes.View()), x,
                                              is_constant ? network.AddConstant(weights.View())
                                                          : network.AddInput("w", weights.Info())});
    network.AddOutput("y", results[0]);
    network.AddOutput("same", results[1]);
    return network;
  };
  const Tensor x = RandomTensor(Floats({1, 64}), 2);
  Context context = Compile(build(true)).CreateContext();
  context.SetInput(0, x.View());
  const std::vector<std::string> work = WorkDone(context);
  EXPECT_EQ(std::ranges::count(work, "MatMul"), 2);
  EXPECT_EQ(std::ranges::count(work, "Negate"), 0);
  const std::vector<Tensor> expected = Expected(build(false), {x, weights});
  EXPECT_TRUE(Matches(context.Output("y"), expected[0].View(), 1e-4));
  EXPECT_TRUE(Matches(context.Output("same"), weights.View()));
  EXPECT_TRUE(Matches(expected[1].View(), weights.View()));
}

}  // namespace
}  // namespace tenon::testing
