// The module `tenon_bench`: what the benchmark measures outside Python. It plays a script of calls
// through the C++ or the C interface, and times the processor's peak.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <stdexcept>

#include "tenon/c_api.h"
#include "tenon/cpu.h"
#include "tenon/tenon.h"

namespace {

namespace nb = nanobind;

using Dimensions = std::vector<int64_t>;
/// An input's index, values and shape.
using Input = std::tuple<int, nb::ndarray<nb::ro, nb::c_contig>, Dimensions>;
using Call = std::vector<Input>;
/// An output's values and shape.
using Output = std::pair<nb::bytes, Dimensions>;

struct Job {
  std::string model;
  int threads = 1;
  std::vector<std::string> input_names;
  /// The first has every input, in the model's order.
  std::vector<Call> calls;
  /// Pairs of an output and an input.
  std::vector<std::pair<int, int>> fed_back;
  /// The outputs that the caller reads.
  std::vector<int> results;
};

tenon::Shape ToShape(const Dimensions& dimensions) {
  tenon::Shape shape;
  for (const int64_t size : dimensions) {
    shape.Append(size);
  }
  return shape;
}

class CppCaller {
 public:
  using View = tenon::TensorView;

  explicit CppCaller(const Job& job) : engine_(Load(job)), context_(engine_.CreateContext()) {
    for (const auto& [output, input] : job.fed_back) {
      context_.FeedBack(output, input);
    }
  }

  View Describe(const Input& input) const {
    const auto& [index, values, shape] = input;
    return {values.data(), {engine_.Inputs()[index].info.type, ToShape(shape)}};
  }

  void SetInput(int index, const View& view) { context_.SetInput(index, view); }
  void Run() { context_.Run(); }
  View GetOutput(int index) const { return context_.Output(index); }

  static Output Copy(const View& view) {
    const tenon::TensorInfo& info = view.Info();
    return {nb::bytes(view.Data(), info.ByteSize()), {info.shape.begin(), info.shape.end()}};
  }

 private:
  static tenon::Engine Load(const Job& job) {
    tenon::LoadOptions options;
    for (const auto& [index, values, shape] : job.calls.front()) {
      options.input_shapes.emplace(job.input_names[index], ToShape(shape));
    }
    return Compile(tenon::Network::Load(job.model, options), {.threads = job.threads});
  }

  tenon::Engine engine_;
  tenon::Context context_;
};

void Check(tenon_status status) {
  if (status != TENON_OK) {
    throw std::runtime_error(tenon_last_error());
  }
}

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// A struct of the C interface, with its defaults.
template <class Struct>
Struct Sized() {
  Struct value{};
  value.struct_size = sizeof(value);
  return value;
}

class CCaller {
 public:
  using View = tenon_tensor;

  explicit CCaller(const Job& job) {
    auto options = Sized<tenon_compile_options>();
    options.threads = job.threads;
    tenon_engine* engine = nullptr;
    Check(tenon_compile(Load(job).get(), &options, &engine));
    engine_.reset(engine);
    tenon_context* context = nullptr;
    Check(tenon_context_create(engine, &context));
    context_.reset(context);
    for (const auto& [output, input] : job.fed_back) {
      Check(tenon_context_feed_back(context, output, input));
    }
  }

  View Describe(const Input& input) const {
    const auto& [index, values, shape] = input;
    auto port = Sized<tenon_port>();
    Check(tenon_engine_get_input(engine_.get(), index, &port));
    return {
        sizeof(View), values.data(), values.nbytes(), port.type, static_cast<int32_t>(shape.size()),
        shape.data()};
  }

  void SetInput(int index, const View& view) {
    Check(tenon_context_set_input(context_.get(), index, &view));
  }

  void Run() { Check(tenon_context_run(context_.get(), nullptr)); }

  View GetOutput(int index) const {
    auto view = Sized<View>();
    Check(tenon_context_get_output(context_.get(), index, &view));
    return view;
  }

  static Output Copy(const View& view) {
    return {nb::bytes(view.data, view.byte_size), {view.shape, view.shape + view.rank}};
  }

 private:
  static Owned<tenon_network> Load(const Job& job) {
    std::vector<const char*> names;
    std::vector<const int64_t*> shapes;
    std::vector<int32_t> ranks;
    for (const auto& [index, values, shape] : job.calls.front()) {
      names.push_back(job.input_names[index].c_str());
      shapes.push_back(shape.data());
      ranks.push_back(static_cast<int32_t>(shape.size()));
    }
    auto options = Sized<tenon_load_options>();
    options.shaped_inputs = names.data();
    options.input_shapes = shapes.data();
    options.input_ranks = ranks.data();
    options.shaped_input_count = names.size();
    tenon_network* network = nullptr;
    Check(tenon_network_load_file(job.model.c_str(), &options, &network));
    return {network, tenon_network_destroy};
  }

  Owned<tenon_engine> engine_{nullptr, tenon_engine_destroy};
  Owned<tenon_context> context_{nullptr, tenon_context_destroy};
};

/// Each call sets its inputs, runs, and asks for its outputs, which it does not copy.
template <class Caller>
class Player {
 public:
  explicit Player(Job job) : job_(std::move(job)), caller_(job_) {
    for (const Call& call : job_.calls) {
      Views& views = calls_.emplace_back();
      for (const Input& input : call) {
        views.emplace_back(std::get<int>(input), caller_.Describe(input));
      }
    }
  }

  /// Makes the next call, and returns copies of its outputs.
  std::vector<Output> Step() {
    Make(calls_.at(steps_++));
    std::vector<Output> copies;
    copies.reserve(outputs_.size());
    for (const auto& view : outputs_) {
      copies.push_back(Caller::Copy(view));
    }
    return copies;
  }

  void Play() {
    for (const Views& call : calls_) {
      Make(call);
    }
  }

 private:
  using Views = std::vector<std::pair<int, typename Caller::View>>;

  void Make(const Views& call) {
    for (const auto& [index, view] : call) {
      caller_.SetInput(index, view);
    }
    caller_.Run();
    outputs_.clear();
    for (const int index : job_.results) {
      outputs_.push_back(caller_.GetOutput(index));
    }
  }

  Job job_;
  Caller caller_;
  std::vector<Views> calls_;
  std::vector<typename Caller::View> outputs_;
  size_t steps_ = 0;
};

template <class Caller>
void BindPlayer(nb::module_& module, const char* name) {
  nb::class_<Player<Caller>>(module, name)
      .def("__init__",
           [](Player<Caller>* self, std::string model, int threads, std::vector<std::string> names,
              std::vector<Call> calls, std::vector<std::pair<int, int>> fed_back,
              std::vector<int> results) {
             new (self) Player<Caller>({std::move(model), threads, std::move(names),
                                        std::move(calls), std::move(fed_back), std::move(results)});
           })
      .def("step", &Player<Caller>::Step)
      .def("play", &Player<Caller>::Play);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter
NB_MODULE(tenon_bench, module) {
  BindPlayer<CppCaller>(module, "CppPlayer");
  BindPlayer<CCaller>(module, "CPlayer");
  module.def("measure_peaks", [] {
    const tenon::CpuPeak peak = tenon::MeasureCpuPeaks().back();
    return std::pair(peak.float32, peak.int8);
  });
}
