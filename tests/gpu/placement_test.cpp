#include "gpu/application.h"
#include "gpu/driver_spy.h"

namespace tenon::testing {
namespace {

/// The convolutions "a", "b" and "c", in a row.
Network ThreeConvolutions(const Shape& image, int64_t channels) {
  Network network;
  TensorId tensor = network.AddInput("x", Floats(image));
  for (const char* name : {"a", "b", "c"}) {
    tensor = AddConvolution(network, tensor, channels, name);
  }
  network.AddOutput("y", tensor);
  return network;
}

PlacedEdge EdgeTo(const Engine& engine, const std::string& reader) {
  const std::vector<PlacedEdge> edges = engine.GetPlacement().edges;
  return edges.at(std::ranges::find(edges, reader, &PlacedEdge::to_layer) - edges.begin());
}

TEST(GpuPlacement, OneModelIsSplitOverThreeBackEnds) {
  for (const int64_t channels : {6, 8}) {
    const Shape shape{1, 7, 5, 3};
    const Network network = ThreeConvolutions(shape, channels);
    const std::map<std::string, std::string> places{{"a", "gles"}, {"b", "opencl"}, {"c", "cpu"}};
    const Engine engine = Compile(network, {.pinned_layers = places});
    for (const auto& [layer, backend] : places) {
      EXPECT_EQ(PlaceOf(engine, layer).backend, backend);
    }
    Context context = engine.CreateContext();
    EXPECT_TRUE(RunsRight(context, network, shape));
    EXPECT_TRUE(RunsRight(context, network, shape));
  }
}

TEST(GpuPlacement, OpenClSharesTheProcessorsMemoryUnlessChannelsArePadded) {
  for (const int64_t channels : {6, 8}) {
    const Shape shape{1, 7, 5, 3};
    const Network network = ThreeConvolutions(shape, channels);
    const Engine engine = Compile(network, {.pinned_layers = {{"b", "opencl"}}});
    const bool is_padded = channels % 4 != 0;
    const PlacedEdge edge = EdgeTo(engine, "b");
    EXPECT_EQ(edge.from_backend, "cpu");
    EXPECT_EQ(edge.strategy, is_padded ? EdgeStrategy::CopyToTarget : EdgeStrategy::ExportToTarget)
        << edge.reason;
    Context context = engine.CreateContext();
    EXPECT_TRUE(RunsRight(context, network, shape));
    Spy().uploads = 0;
    EXPECT_TRUE(RunsRight(context, network, shape));
    EXPECT_EQ(Spy().uploads, is_padded ? 1 : 0);
  }
}

class DevicePlacement : public OnEachDevice {};

INSTANTIATE_TEST_SUITE_P(Gpu, DevicePlacement, Devices());

TEST_P(DevicePlacement, ARefusedLayerAndTheSmallIslandAfterItGoToTheNextBackEnd) {
  const Shape shape{1, 7, 5, 4};
  Network network;
  TensorId tensor = AddConvolution(network, network.AddInput("x", Floats(shape)), 8, "large");
  tensor = network.Add(ops::Unary{ops::UnaryFunction::Sin}, {tensor}, {.name = "refused"});
  network.AddOutput("y", network.Add(ops::Softmax{}, {tensor}, {.name = "small"}));
  const Engine engine = Compile(network, {.backends = {GetParam(), "cpu"}});
  EXPECT_EQ(PlaceOf(engine, "large").backend, GetParam());
  EXPECT_EQ(PlaceOf(engine, "refused").refusals.at(0).reason, "it has no kernel for Sin");
  EXPECT_EQ(PlaceOf(engine, "small").backend, "cpu");
  EXPECT_EQ(PlaceOf(engine, "small").refusals.at(0).reason,
            "its island of one layer is too small to pay for its copies");
  Context context = engine.CreateContext();
  EXPECT_TRUE(RunsRight(context, network, shape));
  EXPECT_EQ(context.CountMultiplyAdds().at(GetParam()), 7 * 5 * 8 * 3 * 3 * 4);
}

TEST_P(DevicePlacement, ATensorOverTheDevicesLimitGoesToTheNextBackEnd) {
  Network network;
  const TensorId input = network.AddInput("x", Floats({1 << 15, 1 << 15}));
  network.AddOutput("y", network.Add(kNegate, {input}, {.name = "huge"}));
  const PlacedLayer place = PlaceOf(Compile(network, {.backends = {GetParam(), "cpu"}}), "huge");
  EXPECT_EQ(place.backend, "cpu");
  EXPECT_NE(place.refusals.at(0).reason.find("that the device can bind"), std::string::npos);
}

}  // namespace

}  // namespace tenon::testing
