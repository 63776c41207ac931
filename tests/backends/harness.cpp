#include "backends/harness.h"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <numeric>

#include "backends/device_coverage.h"
#include "backends/guarded_memory.h"
#include "backends/targets.h"
#include "support/allocation_count.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

/// A tensor in guarded memory, as rows with poison between them.
class BoundTensor {
 public:
  BoundTensor(const TensorInfo& info, Gaps gaps, GuardedMemory::Edge edge)
      : info_(info),
        row_axis_(gaps == Gaps::Rows ? -3 : -2),
        has_gaps_(gaps != Gaps::None && info.shape.Rank() >= -row_axis_ && info.ByteSize() > 0),
        row_bytes_(has_gaps_
                       ? DenseStrides(info.shape)[info.shape.Rank() + row_axis_] * SizeOf(info.type)
                       : info.ByteSize()),
        rows_(has_gaps_ ? info.ByteSize() / row_bytes_ : 1),
        gap_(3 * SizeOf(info.type)),
        memory_(rows_ * (row_bytes_ + gap_) - gap_, edge) {}

  BindOptions Options() const {
    return {.shape = info_.shape,
            .row_stride = has_gaps_ ? row_bytes_ + gap_ : 0,
            .row_axis = row_axis_};
  }
  Memory Bytes() const {
    return Memory::FromPointer(static_cast<void*>(memory_.Data()), memory_.Size());
  }

  void Fill(const Tensor& values) {
    for (size_t row = 0; row < rows_; ++row) {
      std::memcpy(Row(row), static_cast<const std::byte*>(values.Data()) + row * row_bytes_,
                  row_bytes_);
    }
    memory_.MakeReadOnly();
  }

  Tensor Read() const {
    Tensor values(info_);
    auto* target = static_cast<std::byte*>(values.MutableView().MutableData());
    for (size_t row = 0; row < rows_; ++row) {
      std::memcpy(target + row * row_bytes_, Row(row), row_bytes_);
    }
    return values;
  }

  bool IsOutsideIntact() const {
    const std::vector<std::byte> poison(gap_, GuardedMemory::kPoison);
    for (size_t row = 1; row < rows_; ++row) {
      if (std::memcmp(Row(row) - gap_, poison.data(), gap_) != 0) {
        return false;
      }
    }
    return memory_.IsSlackIntact();
  }

 private:
  std::byte* Row(size_t row) const { return memory_.Data() + row * (row_bytes_ + gap_); }

  TensorInfo info_;
  int row_axis_;
  bool has_gaps_;
  size_t row_bytes_;
  size_t rows_;
  size_t gap_;
  GuardedMemory memory_;
};

double RealAt(const Tensor& tensor, int64_t index) {
  if (tensor.Info().type == DataType::Float32) {
    return static_cast<const float*>(tensor.Data())[index];
  }
  if (tensor.Info().type == DataType::Float64) {
    return static_cast<const double*>(tensor.Data())[index];
  }
  const uint32_t bits = static_cast<const uint16_t*>(tensor.Data())[index];
  if (tensor.Info().type == DataType::BFloat16) {
    return std::bit_cast<float>(bits << 16);
  }
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const double fraction = bits & 1023;
  const double size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

/// A float may be off by a few roundings, and one for each term of its sum. Sums of 16-bit floats
/// are taken in float32, so only the value that is about as large as such a sum is rounded.
double Tolerance(DataType type, double wanted, double terms) {
  const double size = std::fmax(1, std::fabs(wanted));
  return SizeOf(type) == 2
             ? (type == DataType::Float16 ? 0x1p-10 : 0x1p-7) * (size + std::sqrt(terms))
             : (type == DataType::Float32 ? FLT_EPSILON : DBL_EPSILON) * (8 * size + terms);
}

/// Integers are exact, and so are floats without a count of `terms`.
::testing::AssertionResult IsClose(const Tensor& actual, const Tensor& expected,
                                   std::optional<int64_t> terms) {
  const DataType type = expected.Info().type;
  if (!IsFloat(type) || type > DataType::Bool) {
    return Matches(actual.View(), expected.View());
  }
  for (int64_t i = 0, count = expected.Info().shape.ElementCount(); i < count; ++i) {
    const double got = RealAt(actual, i);
    const double wanted = RealAt(expected, i);
    const double tolerance = terms ? Tolerance(type, wanted, static_cast<double>(*terms)) : 0;
    const bool is_close = std::isfinite(wanted) ? std::fabs(got - wanted) <= tolerance
                          : std::isnan(wanted)  ? std::isnan(got)
                                                : got == wanted;
    if (!is_close) {
      return ::testing::AssertionFailure() << "element " << i << " of " << ToString(expected.Info())
                                           << " is " << got << ", expected " << wanted;
    }
  }
  return ::testing::AssertionSuccess();
}

/// `TENON_MOST_CASES` thins out long runs of seeds, for a slow compiler or a simulator.
int SeedStep(int count) {
  const char* most = std::getenv("TENON_MOST_CASES");
  if (most == nullptr || count <= std::stoi(most)) {
    return 1;
  }
  // Cases choose by a seed's remainders, which a step must not keep the same.
  int step = (count + std::stoi(most) - 1) / std::stoi(most);
  while (std::gcd(step, 30 * count) != 1) {
    ++step;
  }
  return step;
}

}  // namespace

/// The machine that a run is planned for.
struct PretendedMachine {
  PretendedMachine Opposite() const { return {!is_intel, !streams}; }

  bool is_intel;
  /// Its last-level cache holds next to nothing, so small cases take the paths of large tensors.
  bool streams;
};

class CaseRunner {
 public:
  explicit CaseRunner(const Case& built) : case_(built), expected_(Expect({"reference"})) {}

  void Check(const Target& target, int seed) const {
    static const auto kOneThread = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 1});
    static const auto kThreeThreads = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 3});
    static const auto kManyThreads = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 16});
    static const auto kUnevenThreads = PoolOfUnevenCores(3);
    SCOPED_TRACE(target.description);
    ASSERT_FALSE(expected_.empty());
    const PretendedMachine machine{.is_intel = seed % 4 < 2, .streams = seed % 2 == 0};
    const std::vector<Tensor> alone = Run(target, machine, kOneThread, GuardedMemory::Edge::End);
    const auto& several = case_.uses_many_threads_ ? kManyThreads
                          : seed % 3 == 2          ? kUnevenThreads
                                                   : kThreeThreads;
    const std::vector<Tensor> shared =
        Run(target, machine.Opposite(), several, GuardedMemory::Edge::Start);
    // A device rounds float16 after each layer, and so does `reference` when it is listed before
    // one.
    const bool rounds =
        target.has_device && std::ranges::any_of(case_.inputs_, [](const auto& feed) {
          return feed.values.Info().type == DataType::Float16;
        });
    const std::vector<Tensor> expected = rounds ? Expect({"reference", target.backend}) : expected_;
    for (size_t index = 0; index < expected.size(); ++index) {
      EXPECT_TRUE(IsClose(alone[index], expected[index], case_.sum_length_)) << "output " << index;
      EXPECT_EQ(
          std::memcmp(alone[index].Data(), shared[index].Data(), alone[index].Info().ByteSize()), 0)
          << "output " << index << " depends on the number of threads, or the machine";
    }
  }

 private:
  std::vector<Tensor> Expect(const std::vector<std::string>& backends) const {
    Context context =
        Compile(case_.network_, {.backends = backends, .threads = 1, .optimize = false})
            .CreateContext();
    for (size_t index = 0; index < case_.inputs_.size(); ++index) {
      context.SetInput(index, case_.inputs_[index].values.View());
    }
    context.Run();
    std::vector<Tensor> results;
    results.reserve(case_.outputs_.size());
    for (size_t index = 0; index < case_.outputs_.size(); ++index) {
      results.emplace_back(context.Output(index));
    }
    return results;
  }

  std::vector<Tensor> Run(const Target& target, PretendedMachine machine,
                          const std::shared_ptr<ThreadPool>& pool, GuardedMemory::Edge edge) const {
    const ScopedVariable variant(target.variable, target.description);
    const ScopedVariable kind_of_core("TENON_CPU_CORE", machine.is_intel ? "intel" : "other");
    const ScopedVariable last_cache("TENON_CPU_LAST_CACHE", machine.streams ? "1" : "6144");
    // The cases are sized to meet the edges of blocks and strips with this cache.
    const ScopedVariable cache("TENON_CPU_CACHE", "512");
    const auto allocator = std::make_shared<GuardedAllocator>(edge);
    const Engine engine = Compile(case_.network_, {.backends = {target.backend},
                                                   .strict = !target.has_device,
                                                   .optimize = false,
                                                   .thread_pool = pool,
                                                   .allocator = allocator,
                                                   .winograd = !case_.sums_directly_,
                                                   .float16_storage = case_.stores_float16_});
    const Placement& placement = engine.GetPlacement();
    EXPECT_EQ(placement.backends.at(0).id, target.backend);
    if (target.has_device) {
      RecordPlacement(placement);
    } else {
      EXPECT_EQ(placement.backends[0].description, target.description);
    }
    std::deque<BoundTensor> inputs;
    std::deque<BoundTensor> outputs;
    Context context = engine.CreateContext();
    for (const Case::Feed& feed : case_.inputs_) {
      inputs.emplace_back(feed.values.Info(), feed.gaps, edge).Fill(feed.values);
      context.BindInput(inputs.size() - 1, inputs.back().Bytes(), inputs.back().Options());
    }
    for (size_t index = 0; index < expected_.size(); ++index) {
      outputs.emplace_back(expected_[index].Info(), case_.outputs_[index], edge);
      context.BindOutput(index, outputs.back().Bytes(), outputs.back().Options());
    }
    context.SetProfiling(true);
    context.Run();
    if (target.fuses_and_strides) {
      CheckPlan(target, context);
    }
    context.SetProfiling(false);
    const int64_t allocations = AllocationCount();
    context.Run();
    EXPECT_TRUE(target.has_device || AllocationCount() == allocations) << "a second run allocates";
    EXPECT_TRUE(allocator->IsSlackIntact());
    std::vector<Tensor> results;
    for (const BoundTensor& output : outputs) {
      EXPECT_TRUE(output.IsOutsideIntact());
      results.push_back(output.Read());
    }
    return results;
  }

  void CheckPlan(const Target& target, Context& context) const {
    int workloads = 0;
    std::string names;
    std::string kernels = " ";
    for (const ProfileEvent& event : context.TakeProfile()) {
      if (event.kind == ProfileEvent::Kind::Workload && !event.sources.empty()) {
        ++workloads;
        names += " " + event.op;
        kernels += event.kernel + " ";
      }
    }
    EXPECT_EQ(workloads, case_.workloads_.value_or(workloads)) << "they are" << names;
    const bool wants_winograd = case_.kernel_.starts_with("winograd");
    const bool is_float = IsFloat(expected_[0].Info().type);
    // Only sets of eight lanes or more have thin kernels.
    const bool lacks_thin =
        case_.kernel_.starts_with("thin") && !std::string(target.description).starts_with("avx");
    const std::string kernel = lacks_thin ? ""
                               : wants_winograd && !is_float && !target.has_integer_winograd
                                   ? "convolution_q8"
                                   : case_.kernel_;
    EXPECT_NE(kernels.find(" " + kernel), std::string::npos) << "the kernels are" << kernels;
    for (const BoundaryCopy& copy : context.GetCopies()) {
      EXPECT_FALSE(case_.is_copy_free_) << copy.port << " was copied: " << copy.reason;
    }
  }

  const Case& case_;
  std::vector<Tensor> expected_;
};

void CheckCases(int count, const std::function<void(Case&, int seed)>& build) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); seed += SeedStep(count)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    try {
      Case built(seed);
      build(built, seed);
      const CaseRunner runner(built);
      for (const Target& target : ExpectedTargets()) {
        runner.Check(target, seed);
      }
    } catch (const Error& error) {
      FAIL() << error.what();
    }
  }
}

int64_t Case::Between(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(random_() % static_cast<uint64_t>(highest - lowest + 1));
}

Shape Case::AnyShape(int rank, int64_t longest) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape.Append(Between(1, axis + 1 == rank ? longest : 5));
  }
  return shape;
}

DataType Case::AnyType() {
  return OneOf({DataType::Float32, DataType::Float32, DataType::Int8, DataType::UInt8});
}

Encoding Case::AnyEncoding(DataType type, float scale) {
  if (type != DataType::Int8 && type != DataType::UInt8) {
    return {type};
  }
  // Scales that are powers of two put many results on ties.
  const float chosen = OneIn(3) ? std::exp2(std::round(std::log2(scale)))
                                : scale * static_cast<float>(Between(700, 1400)) / 1000;
  const int64_t offset = OneIn(4) ? OneOf({0, 255}) : Between(90, 160);
  return {type, {chosen, static_cast<int32_t>(offset - (type == DataType::Int8 ? 128 : 0))}};
}

Tensor Case::Random(const Encoding& encoding, const Shape& shape) {
  return RandomTensor({encoding.type, shape, encoding.quantization}, random_());
}

TensorId Case::Input(const Tensor& values, Gaps gaps, const std::optional<Shape>& declared) {
  TensorInfo info = values.Info();
  info.shape = declared.value_or(info.shape);
  inputs_.push_back({values, gaps});
  return network_.AddInput("input" + std::to_string(inputs_.size()), info);
}

TensorId Case::List(const std::vector<int64_t>& values) {
  return Constant(CopyOf(values.data(), values.size() * sizeof(int64_t),
                         {DataType::Int64, {std::ssize(values)}}));
}

TensorId Case::Add(const Operator& op, const std::vector<TensorId>& inputs,
                   const std::optional<Encoding>& encoding) {
  return network_.Add(op, inputs, {.output = encoding});
}

std::vector<TensorId> Case::AddLayer(const Operator& op, const std::vector<TensorId>& inputs) {
  return network_.AddLayer(op, inputs);
}

void Case::Output(TensorId tensor, Gaps gaps) {
  outputs_.push_back(gaps);
  network_.AddOutput("output" + std::to_string(outputs_.size()), tensor);
}

std::shared_ptr<ThreadPool> PoolOfUnevenCores(int threads) {
  std::string speeds = "3";
  for (int core = 1; core < CPU_SETSIZE; ++core) {
    speeds += core % 2 == 0 ? ",3" : ",1";
  }
  const ScopedVariable variable("TENON_CORE_SPEEDS", speeds.c_str());
  return std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = threads});
}

ScopedVariable::ScopedVariable(const char* name, const char* value) : name_(name) {
  if (const char* before = std::getenv(name)) {
    before_ = before;
  }
  setenv(name, value, 1);
}

ScopedVariable::~ScopedVariable() {
  before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_);
}

}  // namespace tenon::testing
