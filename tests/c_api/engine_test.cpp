// Loading, compiling and inspecting through the C interface, and its rules for structs and errors.
#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <thread>
#include <utility>

#include "c_api/models.h"
#include "tenon/engine.h"
#include "tenon/version.h"

namespace tenon::testing {
namespace {

using Dimensions = std::vector<int64_t>;

std::string Digits() {
  std::ostringstream bytes;
  bytes << std::ifstream(TENON_DIGITS_MODEL, std::ios::binary).rdbuf();
  return bytes.str();
}

tenon_engine_info InfoOf(const Owned<tenon_engine>& engine) {
  auto info = Sized<tenon_engine_info>();
  EXPECT_TRUE(Succeeded(tenon_engine_get_info(engine.get(), &info)));
  return info;
}

tenon_port InputOf(const Owned<tenon_engine>& engine) {
  auto port = Sized<tenon_port>();
  EXPECT_TRUE(Succeeded(tenon_engine_get_input(engine.get(), 0, &port)));
  return port;
}

TEST(CApi, GivesTheVersion) {
  EXPECT_EQ(tenon_version(), Version());
}

TEST(CApi, EachThreadHasItsOwnLastError) {
  EXPECT_TRUE(Refused(tenon_engine_trim(nullptr), "tenon_engine_trim: engine is null"));
  std::thread([] {
    EXPECT_STREQ(tenon_last_error(), "");
    EXPECT_TRUE(Refused(tenon_context_trim(nullptr), "context is null"));
  }).join();
  CompileInC(Digits());
  EXPECT_STREQ(tenon_last_error(), "tenon_engine_trim: engine is null");
}

TEST(CApi, AFailedLoadSaysWhyAndGivesNoHandle) {
  const auto other = LoadInC(Digits());
  tenon_network* network = other.get();
  EXPECT_TRUE(FailedWith(tenon_network_load_file("absent.onnx", nullptr, &network), TENON_ERROR_IO,
                         "absent.onnx"));
  EXPECT_EQ(network, nullptr);
  EXPECT_TRUE(FailedWith(tenon_network_load_bytes("some text", 9, nullptr, &network),
                         TENON_ERROR_INVALID_MODEL, "the model in memory"));
  const std::string unknown = OnnxChain({"Levitate"}, Dimensions{1});
  EXPECT_TRUE(
      FailedWith(tenon_network_load_bytes(unknown.data(), unknown.size(), nullptr, &network),
                 TENON_ERROR_UNSUPPORTED, "Levitate"));
  EXPECT_TRUE(Refused(tenon_network_load_file(nullptr, nullptr, &network), "path is null"));
  EXPECT_TRUE(Refused(tenon_network_load_file("a", nullptr, nullptr), "new handle is null"));
  EXPECT_TRUE(Refused(tenon_network_load_bytes(nullptr, 9, nullptr, &network), "bytes is null"));
  EXPECT_TRUE(Refused(tenon_network_load_bytes("a", 1, nullptr, nullptr), "new handle is null"));
}

TEST(CApi, BorrowedBytesAreReleasedOnceAndOnlyAfterASuccess) {
  const std::string model = Digits();
  int releases = 0;
  auto options = Sized<tenon_load_options>();
  options.release_bytes = [](void* count) { ++*static_cast<int*>(count); };
  options.user_data = &releases;
  tenon_network* network = nullptr;
  EXPECT_EQ(tenon_network_load_bytes(model.data(), model.size() / 2, &options, &network),
            TENON_ERROR_INVALID_MODEL);
  EXPECT_TRUE(
      Refused(tenon_network_load_file(TENON_DIGITS_MODEL, &options, &network), "release_bytes"));
  ASSERT_TRUE(Succeeded(tenon_network_load_bytes(model.data(), model.size(), &options, &network)));
  tenon_engine* engine = nullptr;
  ASSERT_TRUE(Succeeded(tenon_compile(network, nullptr, &engine)));
  tenon_network_destroy(network);
  EXPECT_EQ(releases, 0);
  tenon_engine_destroy(engine);
  EXPECT_EQ(releases, 1);
}

TEST(CApi, LoadsWithOtherInputShapes) {
  const char* name = "image";
  const Dimensions batch = {5, 1, 8, 8};
  const int64_t* shape = batch.data();
  const int32_t rank = 4;
  auto options = Sized<tenon_load_options>();
  options.shaped_inputs = &name;
  options.input_shapes = &shape;
  options.shaped_input_count = 1;
  tenon_network* network = nullptr;
  EXPECT_TRUE(Refused(tenon_network_load_file(TENON_DIGITS_MODEL, &options, &network),
                      "input_ranks is null"));
  options.input_ranks = &rank;
  ASSERT_TRUE(Succeeded(tenon_network_load_file(TENON_DIGITS_MODEL, &options, &network)));
  tenon_engine* handle = nullptr;
  ASSERT_TRUE(Succeeded(tenon_compile(network, nullptr, &handle)));
  tenon_network_destroy(network);
  const Owned<tenon_engine> engine(handle, tenon_engine_destroy);
  const tenon_port port = InputOf(engine);
  EXPECT_EQ(Dimensions(port.shape, port.shape + port.rank), batch);
}

TEST(CApi, DescribesThePortsOfAFile) {
  tenon_network* network = nullptr;
  ASSERT_TRUE(Succeeded(tenon_network_load_file(TENON_DIGITS_MODEL, nullptr, &network)));
  tenon_engine* handle = nullptr;
  ASSERT_TRUE(Succeeded(tenon_compile(network, nullptr, &handle)));
  tenon_network_destroy(network);
  const Owned<tenon_engine> engine(handle, tenon_engine_destroy);

  EXPECT_EQ(InfoOf(engine).input_count, 1);
  EXPECT_EQ(InfoOf(engine).output_count, 1);
  tenon_port port = InputOf(engine);
  EXPECT_STREQ(port.name, "image");
  EXPECT_EQ(Dimensions(port.shape, port.shape + port.rank), (Dimensions{TENON_UNKNOWN, 1, 8, 8}));
  EXPECT_STREQ(port.dimension_names[0], "batch");
  EXPECT_STREQ(port.dimension_names[3], "");
  EXPECT_EQ(port.scale_count, 0);
  ASSERT_TRUE(Succeeded(tenon_engine_get_output(handle, 0, &port)));
  EXPECT_STREQ(port.name, "probabilities");
  EXPECT_EQ(Dimensions(port.shape, port.shape + port.rank), (Dimensions{TENON_UNKNOWN, 10}));

  size_t index = 9;
  EXPECT_TRUE(Succeeded(tenon_engine_find_input(handle, "image", &index)));
  EXPECT_EQ(std::exchange(index, 9), 0);
  EXPECT_TRUE(Succeeded(tenon_engine_find_output(handle, "probabilities", &index)));
  EXPECT_EQ(index, 0);
  EXPECT_TRUE(Refused(tenon_engine_find_input(handle, "x", &index), "has: 'image'"));
  EXPECT_TRUE(Refused(tenon_engine_find_output(handle, "image", &index), "no output named"));
  for (const auto find : {tenon_engine_find_input, tenon_engine_find_output}) {
    EXPECT_TRUE(Refused(find(nullptr, "x", &index), "engine is null"));
    EXPECT_TRUE(Refused(find(handle, nullptr, &index), "name is null"));
  }
  EXPECT_TRUE(Refused(tenon_engine_find_input(handle, "image", nullptr), "index is null"));
  EXPECT_TRUE(Refused(tenon_engine_find_output(handle, "probabilities", nullptr), "index is null"));
}

TEST(CApi, DescribesEveryTypeAndAnUnknownRank) {
  struct Case {
    int onnx;
    tenon_data_type type;
    int size;
  };
  for (const Case& expected : std::vector<Case>{{1, TENON_FLOAT32, 4},
                                                {2, TENON_UINT8, 1},
                                                {3, TENON_INT8, 1},
                                                {4, TENON_UINT16, 2},
                                                {5, TENON_INT16, 2},
                                                {6, TENON_INT32, 4},
                                                {7, TENON_INT64, 8},
                                                {9, TENON_BOOL, 1},
                                                {10, TENON_FLOAT16, 2},
                                                {11, TENON_FLOAT64, 8},
                                                {12, TENON_UINT32, 4},
                                                {13, TENON_UINT64, 8},
                                                {16, TENON_BFLOAT16, 2}}) {
    const auto engine = CompileInC(OnnxChain({"Identity"}, std::nullopt, expected.onnx));
    const tenon_port port = InputOf(engine);
    EXPECT_EQ(port.type, expected.type);
    EXPECT_EQ(port.element_size, expected.size);
    EXPECT_EQ(port.rank, TENON_UNKNOWN);
    EXPECT_EQ(port.dimension_names, nullptr);
  }
}

TEST(CApi, DescribesQuantization) {
  const auto engine = CompileInC(QuantizedTflite());
  const tenon_port port = InputOf(engine);
  ASSERT_EQ(port.scale_count, 2);
  EXPECT_EQ(port.quantization_axis, 1);
  EXPECT_EQ(std::vector(port.scales, port.scales + 2), (std::vector{0.5F, 0.25F}));
  EXPECT_EQ(std::vector(port.zero_points, port.zero_points + 2), (std::vector{3, -4}));
}

void ExpectLayer(const tenon_placed_layer& layer, const PlacedLayer& expected) {
  EXPECT_EQ(layer.name, expected.name);
  EXPECT_EQ(layer.op, expected.op);
  EXPECT_EQ(layer.backend, expected.backend);
  ASSERT_EQ(layer.refusal_count, expected.refusals.size());
  for (size_t index = 0; index < layer.refusal_count; ++index) {
    EXPECT_EQ(layer.refusing_backends[index], expected.refusals[index].backend);
    EXPECT_EQ(layer.refusal_reasons[index], expected.refusals[index].reason);
  }
  ASSERT_EQ(layer.source_count, expected.sources.size());
  for (size_t index = 0; index < layer.source_count; ++index) {
    EXPECT_EQ(layer.sources[index], expected.sources[index].name);
  }
  EXPECT_NE(layer.workload, 0);
}

void ExpectEdge(const tenon_placed_edge& edge, const PlacedEdge& expected) {
  EXPECT_EQ(edge.tensor, expected.tensor);
  EXPECT_EQ(edge.from_layer, expected.from_layer);
  EXPECT_EQ(edge.to_layer, expected.to_layer);
  EXPECT_EQ(edge.from_backend, expected.from_backend);
  EXPECT_EQ(edge.to_backend, expected.to_backend);
  EXPECT_EQ(edge.reason, expected.reason);
  EXPECT_EQ(edge.strategy, static_cast<size_t>(expected.strategy) + 1);
}

TEST(CApi, ThePlacementIsTheOneThatCppGets) {
  const std::string plugins = TestPlugins();
  const char* directory = plugins.c_str();
  const std::array backends = {"example", "cpu"};
  const char* pinned_layer = "dense";
  const char* pinned_backend = "reference";
  for (const bool optimize : {true, false}) {
    auto options = Sized<tenon_compile_options>();
    options.backends = backends.data();
    options.backend_count = 2;
    options.backend_directories = &directory;
    options.backend_directory_count = 1;
    options.pinned_layers = &pinned_layer;
    options.pinned_backends = &pinned_backend;
    options.pin_count = 1;
    options.threads = 3;
    options.no_optimize = optimize ? 0 : 1;
    const auto engine = CompileInC(Digits(), &options);
    const Placement expected =
        Compile(Network::Load(TENON_DIGITS_MODEL), {.backends = {"example", "cpu"},
                                                    .optimize = optimize,
                                                    .backend_directories = {plugins},
                                                    .pinned_layers = {{"dense", "reference"}}})
            .GetPlacement();
    const tenon_engine_info info = InfoOf(engine);
    EXPECT_EQ(info.threads, 3);
    ASSERT_EQ(info.backend_count, 3);
    ASSERT_EQ(info.layer_count, expected.layers.size());
    ASSERT_EQ(info.edge_count, expected.edges.size());
    for (size_t index = 0; index < info.backend_count; ++index) {
      auto backend = Sized<tenon_placed_backend>();
      ASSERT_TRUE(Succeeded(tenon_engine_get_backend(engine.get(), index, &backend)));
      EXPECT_EQ(backend.id, expected.backends[index].id);
      EXPECT_EQ(backend.description, expected.backends[index].description);
    }
    std::map<Guid, uint64_t> guids = {{Guid{}, 0}};
    for (size_t index = 0; index < info.layer_count; ++index) {
      auto layer = Sized<tenon_placed_layer>();
      ASSERT_TRUE(Succeeded(tenon_engine_get_layer(engine.get(), index, &layer)));
      ExpectLayer(layer, expected.layers[index]);
      EXPECT_NE(guids[expected.layers[index].guid] = layer.guid, 0);
    }
    for (size_t index = 0; index < info.edge_count; ++index) {
      auto edge = Sized<tenon_placed_edge>();
      ASSERT_TRUE(Succeeded(tenon_engine_get_edge(engine.get(), index, &edge)));
      ExpectEdge(edge, expected.edges[index]);
      EXPECT_EQ(edge.from_guid, guids.at(expected.edges[index].from_guid));
      EXPECT_EQ(edge.to_guid, guids.at(expected.edges[index].to_guid));
    }
  }
}

template <class Struct>
void ExpectChecked(tenon_status (*get)(const tenon_engine*, size_t, Struct*),
                   const tenon_engine* engine, size_t count) {
  auto result = Sized<Struct>();
  EXPECT_TRUE(Refused(get(engine, count, &result), "the count is " + std::to_string(count)));
  EXPECT_TRUE(Refused(get(nullptr, 0, &result), "engine is null"));
  EXPECT_TRUE(Refused(get(engine, 0, nullptr), "is null"));
}

TEST(CApi, InspectionChecksItsArguments) {
  const auto engine = CompileInC(Digits());
  tenon_engine_info info = InfoOf(engine);
  ExpectChecked(tenon_engine_get_input, engine.get(), info.input_count);
  ExpectChecked(tenon_engine_get_output, engine.get(), info.output_count);
  ExpectChecked(tenon_engine_get_backend, engine.get(), info.backend_count);
  ExpectChecked(tenon_engine_get_layer, engine.get(), info.layer_count);
  ExpectChecked(tenon_engine_get_edge, engine.get(), info.edge_count);
  EXPECT_TRUE(Refused(tenon_engine_get_info(nullptr, &info), "engine is null"));
  EXPECT_TRUE(Refused(tenon_engine_get_info(engine.get(), nullptr), "info is null"));
  auto usage = Sized<tenon_engine_memory>();
  EXPECT_TRUE(Refused(tenon_engine_get_memory(nullptr, &usage), "engine is null"));
  EXPECT_TRUE(Refused(tenon_engine_get_memory(engine.get(), nullptr), "usage is null"));
  EXPECT_TRUE(Succeeded(tenon_engine_get_memory(engine.get(), &usage)));
  const EngineMemory expected = Compile(Network::Load(TENON_DIGITS_MODEL)).GetMemoryUsage();
  EXPECT_EQ(usage.weight_bytes, expected.weight_bytes);
  EXPECT_EQ(usage.total_bytes, expected.total_bytes);
}

TEST(CApi, BadCompileOptionsAreRefused) {
  const auto network = LoadInC(Digits());
  const std::string plugins = TestPlugins();
  const char* directory = plugins.c_str();
  const std::array<const char*, 3> names = {"example", "unavailable", nullptr};
  const std::array twice = {"dense", "dense"};
  tenon_engine* engine = nullptr;
  const auto compile = [&](const auto& change) {
    auto options = Sized<tenon_compile_options>();
    options.backend_directories = &directory;
    options.backend_directory_count = 1;
    change(options);
    return tenon_compile(network.get(), &options, &engine);
  };
  const auto strictly = [&](size_t first, size_t count) {
    return compile([&](auto& options) {
      options.backends = &names[first];
      options.backend_count = count;
      options.strict = 1;
    });
  };
  EXPECT_TRUE(FailedWith(strictly(0, 1), TENON_ERROR_UNSUPPORTED, "conv1"));
  EXPECT_TRUE(FailedWith(strictly(1, 1), TENON_ERROR_BACKEND_FAILURE, "unavailable"));
  EXPECT_TRUE(Refused(strictly(0, 3), "backends[2] is null"));
  EXPECT_TRUE(Refused(strictly(0, 0), "backend_count is 0"));
  EXPECT_TRUE(Refused(compile([](auto& bad) { bad.backend_count = 1; }), "backends is null"));
  EXPECT_TRUE(Refused(compile([](auto& bad) { bad.pin_count = 1; }), "pinned_layers is null"));
  EXPECT_TRUE(Refused(compile([](auto& bad) { bad.threads = -1; }), "threads"));
  EXPECT_TRUE(Refused(compile([](auto& bad) { bad.plan_cache_size = -1; }), "plan_cache_size"));
  const auto pin_twice = [&](auto& bad) {
    bad.pinned_layers = bad.pinned_backends = twice.data();
    bad.pin_count = 2;
  };
  EXPECT_TRUE(Refused(compile(pin_twice), "pinned twice"));
  EXPECT_TRUE(Refused(tenon_compile(nullptr, nullptr, &engine), "network is null"));
  EXPECT_TRUE(Refused(tenon_compile(network.get(), nullptr, nullptr), "new handle is null"));
}

TEST(CApi, OptionsOfAnotherVersionWorkUnlessTheyAskForTheUnknown) {
  auto older = Sized<tenon_compile_options>();
  older.struct_size = offsetof(tenon_compile_options, threads);
  older.threads = -1;  // Not part of the older struct, so it must not be read.
  EXPECT_EQ(InfoOf(CompileInC(Digits(), &older)).threads, InfoOf(CompileInC(Digits())).threads);

  struct {
    tenon_compile_options known;
    size_t later;
  } newer{};
  newer.known.struct_size = sizeof(newer);
  newer.known.threads = 3;
  EXPECT_EQ(InfoOf(CompileInC(Digits(), &newer.known)).threads, 3);

  const auto network = LoadInC(Digits());
  tenon_engine* engine = nullptr;
  newer.later = 1U << 24U;
  EXPECT_TRUE(FailedWith(tenon_compile(network.get(), &newer.known, &engine),
                         TENON_ERROR_UNSUPPORTED, "does not know"));
  for (const size_t size : {size_t{0}, sizeof(older) - 1, size_t{1} << 20U}) {
    older.struct_size = size;
    EXPECT_TRUE(Refused(tenon_compile(network.get(), &older, &engine), "options->struct_size"));
  }
}

TEST(CApi, ResultsFillAStructOfAnyVersion) {
  const auto engine = CompileInC(Digits());
  tenon_engine_info older{
      offsetof(tenon_engine_info, output_count), 77, 77, 77, 77, 77, 77, 77, 77};
  ASSERT_TRUE(Succeeded(tenon_engine_get_info(engine.get(), &older)));
  EXPECT_EQ(older.struct_size, offsetof(tenon_engine_info, output_count));
  EXPECT_EQ(older.input_count, 1);
  EXPECT_EQ(older.output_count, 77);

  struct {
    tenon_engine_info known;
    size_t later;
  } newer{{}, 77};
  EXPECT_TRUE(Refused(tenon_engine_get_info(engine.get(), &newer.known), "struct_size is 0"));
  newer.known.struct_size = sizeof(newer);
  ASSERT_TRUE(Succeeded(tenon_engine_get_info(engine.get(), &newer.known)));
  EXPECT_EQ(newer.known.struct_size, sizeof(newer));
  EXPECT_EQ(newer.known.output_count, 1);
  EXPECT_EQ(newer.later, 0);
}

TEST(CApi, ListsBackEndsWithTheirFailures) {
  const std::string plugins = TestPlugins();
  const char* directory = plugins.c_str();
  tenon_backend_list* list = nullptr;
  size_t count = 0;
  ASSERT_TRUE(Succeeded(tenon_list_backends(&directory, 1, &list, &count)));
  const Owned<tenon_backend_list> owned(list, tenon_backend_list_destroy);
  const std::vector<BackendStatus> expected = ListBackends({plugins});
  ASSERT_EQ(count, expected.size());
  ASSERT_GT(std::ranges::count(expected, false, &BackendStatus::available), 0);
  auto status = Sized<tenon_backend_status>();
  for (size_t index = 0; index < count; ++index) {
    ASSERT_TRUE(Succeeded(tenon_backend_list_get(list, index, &status)));
    const BackendStatus& backend = expected[index];
    EXPECT_EQ(status.id, backend.id);
    EXPECT_EQ(status.path, backend.path);
    EXPECT_STREQ(status.description, backend.available ? backend.detail.c_str() : nullptr);
    EXPECT_STREQ(status.failure, backend.available ? nullptr : backend.detail.c_str());
    EXPECT_EQ(status.available != 0, backend.available);
    EXPECT_EQ(status.detail, backend.detail);
    EXPECT_EQ(std::vector<std::string>(status.devices, status.devices + status.device_count),
              backend.devices);
  }
  EXPECT_TRUE(Refused(tenon_backend_list_get(list, count, &status), "no back end"));
  EXPECT_TRUE(Refused(tenon_backend_list_get(list, 0, nullptr), "status is null"));
  EXPECT_TRUE(Refused(tenon_backend_list_get(nullptr, 0, &status), "list is null"));
  EXPECT_TRUE(Refused(tenon_list_backends(nullptr, 1, &list, &count), "directories is null"));
  EXPECT_TRUE(Refused(tenon_list_backends(nullptr, 0, nullptr, &count), "new handle is null"));
  EXPECT_TRUE(Refused(tenon_list_backends(nullptr, 0, &list, nullptr), "count is null"));
}

}  // namespace
}  // namespace tenon::testing
