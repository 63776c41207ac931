// One harness for every back end. A case only builds a network. The harness runs it on each target,
// on one thread and on several, in guarded memory, and compares the results with `reference`'s.
#pragma once

#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tenon/ops.h"
#include "tenon/tenon.h"

namespace tenon::testing {

/// How a bound tensor lies in memory.
enum class Gaps {
  None,
  /// After each run of the last axis, as in a part of a concatenation of channels.
  Pixels,
  /// After each row of a channels-last image, as in a camera's frame.
  Rows,
};

/// A network, its inputs, and what to expect of it. Its random choices follow from the seed.
class Case {
 public:
  explicit Case(int seed) : random_(seed) {}

  /// Both ends are included.
  int64_t Between(int64_t lowest, int64_t highest);
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  Shape AnyShape(int rank, int64_t longest);
  /// Float32, int8 or uint8.
  DataType AnyType();
  /// For 8 bits, a random zero point and a scale of about `scale`.
  Encoding AnyEncoding(DataType type, float scale = 0.02F);
  Gaps AnyGaps() { return OneOf({Gaps::None, Gaps::None, Gaps::Pixels, Gaps::Rows}); }

  Tensor Random(const Encoding& encoding, const Shape& shape);
  /// `declared` is the shape that the network knows, by default all of it.
  TensorId Input(const Tensor& values, Gaps gaps = Gaps::None,
                 const std::optional<Shape>& declared = std::nullopt);
  TensorId Constant(const Tensor& values) { return network_.AddConstant(values.View()); }
  TensorId List(const std::vector<int64_t>& values);
  TensorId Add(const Operator& op, const std::vector<TensorId>& inputs,
               const std::optional<Encoding>& encoding = std::nullopt);
  std::vector<TensorId> AddLayer(const Operator& op, const std::vector<TensorId>& inputs);
  int InputCount() const { return static_cast<int>(inputs_.size()); }
  TensorInfo InfoOf(TensorId tensor) const { return network_.GetInfo(tensor); }
  void Output(TensorId tensor, Gaps gaps = Gaps::None);

  /// Targets are compiled without the float kernels of Winograd's method.
  void SumDirectly() { sums_directly_ = true; }
  /// The same, and with `float16_storage`.
  void StoreFloat16() { stores_float16_ = sums_directly_ = true; }

  /// The run on several threads takes 16.
  void UseManyThreads() { uses_many_threads_ = true; }

  /// Float results are sums of this many terms of about 1, and may be off by as many roundings.
  void SetSumLength(int64_t terms) { sum_length_ = terms; }
  /// Float results may not be off at all.
  void ExpectSameBits() { sum_length_.reset(); }
  /// On a target that fuses, the run takes this many workloads.
  void ExpectWorkloads(int count) { workloads_ = count; }
  /// On a target that fuses, a workload's kernel has a name that starts so.
  void ExpectKernel(std::string prefix) { kernel_ = std::move(prefix); }
  /// On a target that takes strides, no input or output is copied.
  void ExpectNoCopies() { is_copy_free_ = true; }

 private:
  friend class CaseRunner;

  struct Feed {
    Tensor values;
    Gaps gaps;
  };

  std::mt19937 random_;
  Network network_;
  std::vector<Feed> inputs_;
  std::vector<Gaps> outputs_;
  std::optional<int64_t> sum_length_ = 0;
  std::optional<int> workloads_;
  std::string kernel_;
  bool is_copy_free_ = false;
  bool sums_directly_ = false;
  bool stores_float16_ = false;
  bool uses_many_threads_ = false;
};

/// Checks the cases that `build` makes from the seeds [0, count). It stops at the first failure.
void CheckCases(int count, const std::function<void(Case&, int seed)>& build);

/// A pool that takes every second core for a little one.
std::shared_ptr<ThreadPool> PoolOfUnevenCores(int threads);

/// Sets an environment variable for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace tenon::testing
