// `Rnn`, `Gru` and `Lstm`. A group of sequences advances together, so that a step reads the weights
// once for all of them. The states live in the outputs that end up holding them.
#include "ops/recurrent.h"

#include <array>
#include <cmath>
#include <cstring>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/products/state_product.h"
#include "cpu/routines.h"
#include "ops/integer_lstm.h"

namespace tenon::cpu {
namespace {

using recurrent::Geometry;

/// Enough rows for the GEMM to run at its full speed.
constexpr int64_t kLargestGroup = 24;
/// With fewer rows, a product's time goes in reading the weights.
constexpr int64_t kLeastEfficientGroup = 4;

StateProduct::Sharing ChooseSharing(const Resources& resources, const Geometry& sizes) {
  const ThreadPool& pool = resources.pool;
  const auto step_cycles = static_cast<double>(std::max(sizes.batch, kLeastEfficientGroup)) *
                           static_cast<double>(sizes.gates * sizes.units * sizes.hidden) /
                           resources.machine.rates.floats;
  const int inner_threads = ThreadsFor(pool, step_cycles);
  // Sharing sequences needs no hand-over between steps, but only a large batch has enough of them.
  if (sizes.batch < kLeastEfficientGroup * inner_threads) {
    return {std::clamp<int64_t>(sizes.batch, 1, kLargestGroup), 1, inner_threads};
  }
  const int threads = ThreadsFor(pool, step_cycles * static_cast<double>(sizes.steps));
  return {std::clamp<int64_t>(DivideRoundingUp(sizes.batch, threads), 2, kLargestGroup), threads,
          1};
}

template <class T>
const T* InputAt(const Addresses& addresses, int slot) {
  return slot < std::ssize(addresses.inputs) ? reinterpret_cast<const T*>(addresses.inputs[slot])
                                             : nullptr;
}

/// Walks the sequences, and leaves the arithmetic of a step to `Advance`.
class Recurrent : public Routine {
 public:
  void Run(const Addresses& addresses) const final {
    sizes_.CheckLengths(InputAt<int32_t>(addresses, recurrent::kLengths));
    StartState(addresses, recurrent::kHidden, 1, hidden_bytes_);
    if (cell_bytes_ > 0) {
      StartState(addresses, recurrent::kCell, 2, cell_bytes_);
    }
    for (const StateProduct& product : products_) {
      product.Prepare(addresses);
    }
    RunSequences(addresses);
  }

 protected:
  using Pointers = std::array<void*, kLargestGroup>;

  /// The sequences of a group that have not ended, and their thread's memory.
  struct Group {
    const Addresses& addresses;
    int thread;
    int64_t turn = 0;
    int64_t count = 0;
    std::array<const std::byte*, kLargestGroup> x{};
    std::array<void*, kLargestGroup> hidden{};
    std::array<void*, kLargestGroup> cell{};
    /// A row for each product's sums, and a spare one with an element for each unit.
    std::array<std::byte*, kLargestGroup> sums{};
    std::array<void*, kLargestGroup> spare{};
  };

  Recurrent(std::string_view name, const Request& request)
      : Routine(name, request),
        sizes_(recurrent::Resolve(request.layer.Op(), Request::ShapeOperands(request).Get())),
        sharing_(ChooseSharing(request.resources, sizes_)),
        hidden_bytes_(sizes_.hidden * request.outputs[1].ElementSize()),
        cell_bytes_(request.outputs.size() > 2 ? sizes_.units * request.outputs[2].ElementSize()
                                               : 0),
        zero_point_(request.outputs[1].info.quantization.ZeroPoint()),
        sums_stride_(RoundUp<int64_t>(std::max(Width(), sizes_.hidden) + sizes_.units, 16)),
        rows_offset_(Scratch().Reserve(CheckedMultiply(
            sums_stride_ * kSumBytes, sharing_.most_vectors * sharing_.outer_threads))) {}

  virtual void RunSequences(const Addresses& addresses) const {
    RunTurns(addresses, 0, sizes_.steps);
  }

  void RunTurns(const Addresses& addresses, int64_t first_turn, int64_t end_turn) const {
    RunTasks(Pool(), sharing_.outer_threads, DivideRoundingUp(sizes_.batch, sharing_.most_vectors),
             [&](int64_t index, int thread) {
               RunGroup({addresses, thread, first_turn}, index * sharing_.most_vectors, end_turn);
             });
  }

  /// Takes one step, which updates the states in place.
  virtual void Advance(const Group& group) const = 0;

  const Geometry& Sizes() const { return sizes_; }
  const StateProduct::Sharing& GetSharing() const { return sharing_; }
  int64_t Width() const { return sizes_.gates * sizes_.units; }
  int32_t HiddenZeroPoint() const { return zero_point_; }
  int ProductCount() const { return static_cast<int>(products_.size()); }

  void AddProduct(const Request& request, int slot, int64_t first, int64_t count) {
    products_.emplace_back(request, slot, first, count, sharing_, Scratch());
  }

  /// The LSTM's products: that of the recurrent weights, and that of a projection.
  void AddLstmProducts(const Request& request) {
    AddProduct(request, recurrent::kWeights, 0, Width());
    if (request.layer.Input(recurrent::kProjection) != nullptr) {
      AddProduct(request, recurrent::kProjection, 0, sizes_.hidden);
    }
  }

  void Multiply(int product, const Group& group, const Pointers& vectors, int32_t zero_point,
                const float* bias = nullptr, const ops::Clamp& bounds = {}) const {
    MultiplySome(product, group, vectors, 0, group.count, zero_point, bias, bounds);
  }

  void MultiplySome(int product, const Group& group, const Pointers& vectors, int64_t first,
                    int64_t end, int32_t zero_point, const float* bias = nullptr,
                    const ops::Clamp& bounds = {}) const {
    products_[product].Run(group.addresses, group.thread,
                           {&vectors[first], end - first, zero_point, bias, bounds,
                            group.sums[first], sums_stride_, group.turn % 2 == 1});
  }

 private:
  /// Data and sums are float or int32.
  static constexpr int64_t kSumBytes = 4;

  void StartState(const Addresses& addresses, int slot, int output, int64_t row_bytes) const {
    if (const auto* initial = InputAt<std::byte>(addresses, slot)) {
      std::memmove(addresses.outputs[output], initial, sizes_.batch * row_bytes);
    } else if (sizes_.batch > 0) {
      std::memset(addresses.outputs[output], 0, sizes_.batch * row_bytes);
    }
  }

  void RunGroup(Group group, int64_t first, int64_t end_turn) const {
    const Addresses& addresses = group.addresses;
    const auto* lengths = InputAt<int32_t>(addresses, recurrent::kLengths);
    const int64_t end = std::min(first + sharing_.most_vectors, sizes_.batch);
    for (int64_t index = 0; index < end - first; ++index) {
      const int64_t row = group.thread * sharing_.most_vectors + index;
      group.sums[index] = addresses.scratch + rows_offset_ + row * sums_stride_ * kSumBytes;
      group.spare[index] = group.sums[index] + (sums_stride_ - sizes_.units) * kSumBytes;
    }
    std::array<std::byte*, kLargestGroup> results{};
    const WorkMeter meter;
    const int64_t turn_cycles = (end - first) * (64 + Width() * (8 + sizes_.hidden / 8));
    for (; group.turn < end_turn; ++group.turn) {
      meter.Count(turn_cycles);
      group.count = 0;
      for (int64_t sequence = first; sequence < end; ++sequence) {
        const int64_t length = sizes_.Length(lengths, sequence);
        const int64_t row = sizes_.Row(sequence, group.turn, length);
        std::byte* result = addresses.outputs[0] + row * hidden_bytes_;
        if (group.turn >= length) {
          std::memset(result, zero_point_, hidden_bytes_);
          continue;
        }
        const int64_t index = group.count++;
        results[index] = result;
        group.x[index] = addresses.inputs[recurrent::kData] + row * Width() * kSumBytes;
        group.hidden[index] = addresses.outputs[1] + sequence * hidden_bytes_;
        group.cell[index] =
            cell_bytes_ > 0 ? addresses.outputs[2] + sequence * cell_bytes_ : nullptr;
      }
      if (group.count > 0) {
        Advance(group);
      }
      for (int64_t index = 0; index < group.count; ++index) {
        std::memcpy(results[index], group.hidden[index], hidden_bytes_);
      }
    }
  }

  Geometry sizes_;
  StateProduct::Sharing sharing_;
  int64_t hidden_bytes_;
  int64_t cell_bytes_;
  int32_t zero_point_;
  /// Each row of sums is followed by its spare row.
  int64_t sums_stride_;
  size_t rows_offset_;
  std::vector<StateProduct> products_;
};

class FloatRecurrent : public Recurrent {
 protected:
  FloatRecurrent(std::string_view name, const Request& request, const ops::GateActivation& gate)
      : Recurrent(name, request) {
    cell_.units = Sizes().units;
    cell_.clip = Sizes().recurrence.clip;
    cell_.sum_scale = 1;
    cell_.gate = gate;
  }

  static CellRow RowOf(const Group& group, int64_t index, const Pointers& states,
                       const Pointers& outputs) {
    return {reinterpret_cast<const float*>(group.x[index]),
            reinterpret_cast<float*>(group.sums[index]), static_cast<float*>(states[index]),
            static_cast<float*>(outputs[index])};
  }

  static void ForEachRow(void (*kernel)(const FloatCell&, const CellRow&), const FloatCell& cell,
                         const Group& group, const Pointers& states, const Pointers& outputs) {
    for (int64_t index = 0; index < group.count; ++index) {
      kernel(cell, RowOf(group, index, states, outputs));
    }
  }

  FloatCell cell_{};
};

class Rnn final : public FloatRecurrent {
 public:
  explicit Rnn(const Request& request)
      : FloatRecurrent("rnn_f32", request, request.layer.Op().As<ops::Rnn>().activation) {
    AddProduct(request, recurrent::kWeights, 0, Width());
  }

 private:
  void Advance(const Group& group) const override {
    Multiply(0, group, group.hidden, 0);
    ForEachRow(Kernels().recurrent.rnn, cell_, group, group.hidden, group.hidden);
  }
};

class Gru final : public FloatRecurrent {
 public:
  explicit Gru(const Request& request)
      : FloatRecurrent("gru_f32", request, request.layer.Op().As<ops::Gru>().gate) {
    const auto& gru = request.layer.Op().As<ops::Gru>();
    cell_.candidate = gru.candidate;
    cell_.reset_after = gru.reset_after;
    AddProduct(request, recurrent::kWeights, 0, (gru.reset_after ? 3 : 2) * cell_.units);
    if (!gru.reset_after) {
      AddProduct(request, recurrent::kWeights, 2 * cell_.units, cell_.units);
    }
  }

 private:
  void Advance(const Group& group) const override {
    const auto* bias = InputAt<float>(group.addresses, recurrent::kGruBias);
    Multiply(0, group, group.hidden, 0, bias);
    if (!cell_.reset_after) {
      ForEachRow(Kernels().recurrent.reset_gru, cell_, group, group.hidden, group.spare);
      Multiply(1, group, group.spare, 0, bias);
    }
    ForEachRow(Kernels().recurrent.gru, cell_, group, group.hidden, group.hidden);
  }
};

class FloatLstm : public FloatRecurrent {
 public:
  explicit FloatLstm(const Request& request, std::string_view name = "lstm_f32")
      : FloatRecurrent(name, request, recurrent::LstmOf(request.layer.Op())->gate) {
    const ops::Lstm& lstm = *recurrent::LstmOf(request.layer.Op());
    cell_.candidate = lstm.candidate;
    cell_.output = lstm.output;
    cell_.coupling = lstm.coupling;
    cell_.cell_bounds = lstm.cell_bounds;
    projection_bounds_ = lstm.projection_bounds;
    AddLstmProducts(request);
  }

 protected:
  FloatCell CellOf(const Addresses& addresses) const {
    FloatCell cell = cell_;
    cell.peepholes = InputAt<float>(addresses, recurrent::kPeepholes);
    cell.normalization = InputAt<float>(addresses, recurrent::kNormalization);
    cell.normalization_bias = InputAt<float>(addresses, recurrent::kNormalizationBias);
    return cell;
  }

  const ops::Clamp& ProjectionBounds() const { return projection_bounds_; }

 private:
  void Advance(const Group& group) const override {
    const FloatCell cell = CellOf(group.addresses);
    const bool projects = ProductCount() == 2;
    Multiply(0, group, group.hidden, 0);
    ForEachRow(Kernels().recurrent.lstm, cell, group, group.cell,
               projects ? group.spare : group.hidden);
    if (projects) {
      Multiply(1, group, group.spare, 0,
               InputAt<float>(group.addresses, recurrent::kProjectionBias), projection_bounds_);
      for (int64_t index = 0; index < group.count; ++index) {
        std::memcpy(group.hidden[index], group.sums[index], Sizes().hidden * sizeof(float));
      }
    }
  }

  ops::Clamp projection_bounds_;
};

class DynamicLstm final : public FloatLstm {
 public:
  explicit DynamicLstm(const Request& request)
      : FloatLstm(request, "lstm_dynamic_q8"),
        rule_(request.layer.Op().As<ops::DynamicLstm>().rounding),
        range_offset_(Scratch().Reserve(sizeof(ops::Clamp))),
        row_bytes_(std::max(Sizes().units, Sizes().hidden)),
        bytes_(Scratch().ReserveForEach(GetSharing().outer_threads,
                                        GetSharing().most_vectors * row_bytes_)) {}

 private:
  using Roundings = std::array<recurrent::StateRounding, kLargestGroup>;

  bool SharesRange() const { return rule_ == ops::DynamicLstm::Rounding::WholeBatch; }

  ops::Clamp& SharedRange(const Addresses& addresses) const {
    return *reinterpret_cast<ops::Clamp*>(addresses.scratch + range_offset_);
  }

  /// Sequences that share a range keep in step.
  void RunSequences(const Addresses& addresses) const override {
    if (!SharesRange()) {
      return RunTurns(addresses, 0, Sizes().steps);
    }
    const auto* lengths = InputAt<int32_t>(addresses, recurrent::kLengths);
    const auto* states = reinterpret_cast<const float*>(addresses.outputs[1]);
    for (int64_t turn = 0; turn < Sizes().steps; ++turn) {
      CountWork(Sizes().batch * Width());
      ops::Clamp& range = SharedRange(addresses) = {0, 0};
      for (int64_t sequence = 0; sequence < Sizes().batch; ++sequence) {
        if (turn <= Sizes().Length(lengths, sequence)) {
          Cover(states + sequence * cell_.units, cell_.units, range);
        }
      }
      RunTurns(addresses, turn, turn + 1);
    }
  }

  /// Widens a range to cover `count` states. A bound that is NaN stays so.
  void Cover(const float* states, int64_t count, ops::Clamp& range) const {
    FloatRange found{};
    Kernels().find_ranges({1, count, {states, 0, false}, {}, &found, 0});
    const bool has_nan = std::isnan(found.lowest) || std::isnan(found.highest);
    range = {has_nan ? NAN : std::min(range.lowest, found.lowest),
             std::max(range.highest, found.highest)};
  }

  /// Rounds the vectors and multiplies them. Each row of sums is in units of its rounding's scale.
  Roundings MultiplyRounded(int product, const Group& group, const Pointers& vectors,
                            int64_t depth) const {
    Roundings roundings;
    Pointers bytes{};
    for (int64_t index = 0; index < group.count; ++index) {
      ops::Clamp range = SharesRange() ? SharedRange(group.addresses) : ops::Clamp{0, 0};
      if (!SharesRange()) {
        Cover(static_cast<const float*>(vectors[index]), depth, range);
      }
      roundings[index] = recurrent::StateRounding::Covering(rule_, range.lowest, range.highest);
      bytes[index] = bytes_.Of(group.addresses.scratch, group.thread) + index * row_bytes_;
      Kernels().quantize(roundings[index].scale, {roundings[index].zero_point, 0, UINT8_MAX},
                         {1, depth, {vectors[index], 0, false}, {}, bytes[index], 0});
    }
    // The GEMM takes one zero point at a time.
    for (int64_t first = 0, end = 0; first < group.count; first = end) {
      const int32_t zero_point = roundings[first].zero_point;
      while (end < group.count && roundings[end].zero_point == zero_point) {
        ++end;
      }
      MultiplySome(product, group, bytes, first, end, zero_point);
    }
    return roundings;
  }

  void Advance(const Group& group) const override {
    const bool projects = ProductCount() == 2;
    FloatCell cell = CellOf(group.addresses);
    const Roundings states = MultiplyRounded(0, group, group.hidden, Sizes().hidden);
    for (int64_t index = 0; index < group.count; ++index) {
      cell.sum_scale = states[index].scale;
      Kernels().recurrent.lstm(
          cell, RowOf(group, index, group.cell, projects ? group.spare : group.hidden));
    }
    if (!projects) {
      return;
    }
    const Roundings outputs = MultiplyRounded(1, group, group.spare, Sizes().units);
    const auto* bias = InputAt<float>(group.addresses, recurrent::kProjectionBias);
    for (int64_t index = 0; index < group.count; ++index) {
      constexpr float kNoBias = 0;
      Rows row{1,
               Sizes().hidden,
               {group.sums[index], 0, false},
               {&outputs[index].scale, 0, true},
               group.sums[index],
               0};
      Kernels().combine_floats(ops::BinaryFunction::Multiply, {}, row);
      row.b = {bias != nullptr ? bias : &kNoBias, 0, bias == nullptr};
      row.output = group.hidden[index];
      Kernels().combine_floats(ops::BinaryFunction::Add, ProjectionBounds(), row);
    }
  }

  ops::DynamicLstm::Rounding rule_;
  size_t range_offset_;
  int64_t row_bytes_;
  ThreadParts bytes_;
};

class IntegerLstm final : public Recurrent {
 public:
  explicit IntegerLstm(const Request& request)
      : Recurrent("lstm_q8", request),
        cell_(request.layer.Op().As<ops::Lstm>(), Request::ShapeOperands(request).Get(), Sizes()) {
    AddLstmProducts(request);
  }

 private:
  void Advance(const Group& group) const override {
    const Addresses& addresses = group.addresses;
    const bool projects = ProductCount() == 2;
    Multiply(0, group, group.hidden, HiddenZeroPoint());
    for (int64_t index = 0; index < group.count; ++index) {
      cell_.Step({.x = reinterpret_cast<const int32_t*>(group.x[index]),
                  .sums = reinterpret_cast<int32_t*>(group.sums[index]),
                  .peepholes = InputAt<int16_t>(addresses, recurrent::kPeepholes),
                  .normalization = InputAt<int16_t>(addresses, recurrent::kNormalization),
                  .normalization_bias = InputAt<int32_t>(addresses, recurrent::kNormalizationBias),
                  .cell = static_cast<int16_t*>(group.cell[index]),
                  .output = static_cast<int8_t*>((projects ? group.spare : group.hidden)[index])});
    }
    if (projects) {
      Multiply(1, group, group.spare, cell_.OutputZeroPoint());
      for (int64_t index = 0; index < group.count; ++index) {
        cell_.FinishProjection(reinterpret_cast<const int32_t*>(group.sums[index]),
                               InputAt<int32_t>(addresses, recurrent::kProjectionBias),
                               static_cast<int8_t*>(group.hidden[index]));
      }
    }
  }

  recurrent::IntegerCell cell_;
};

Support SupportsRecurrent(const Layer& layer) {
  const TensorInfo& data = layer.Input(recurrent::kData)->Info();
  if (IsFloat(data.type)) {
    return IsFloat32(data) ? Support::Yes() : RefuseEncodings(data, data);
  }
  for (const Value* state : layer.Outputs().subspan(1)) {
    const int64_t depth = state->Info().shape[1];
    if (depth == Shape::kUnknown || depth > kDeepestByteProduct) {
      return Support::No("the length of its integer sums is unknown, or they could overflow int32");
    }
  }
  return Support::Yes();
}

std::unique_ptr<Routine> PlanRecurrent(const Request& request) {
  const Operator& op = request.layer.Op();
  if (op.Is<ops::DynamicLstm>()) {
    return Plan<DynamicLstm>(request);
  }
  if (op.Is<ops::Lstm>()) {
    return IsFloat32(request.inputs[0].info) ? Plan<FloatLstm>(request)
                                             : Plan<IntegerLstm>(request);
  }
  return op.Is<ops::Gru>() ? Plan<Gru>(request) : Plan<Rnn>(request);
}

}  // namespace

const Implementation kRecurrent{.supports = SupportsRecurrent,
                                .plan = PlanRecurrent,
                                .packs_weights = true,
                                .other_weights = recurrent::kProjection};

}  // namespace tenon::cpu
