#include "cpu/rows/row_routine.h"

#include "base/strided_copy.h"
#include "cpu/rows/row_loop.h"

namespace tenon::cpu {
namespace {

class RowRoutine final : public Routine {
 public:
  RowRoutine(std::string_view name, const Request& request, double cycles_each,
             RowFunction function)
      : Routine(name, request),
        operand_count_(request.layer.Inputs().size()),
        loop_(request.inputs.first(operand_count_), request.outputs[0]),
        cycles_each_(cycles_each),
        function_(std::move(function)) {}

  void Run(const Addresses& addresses) const override {
    RowLoop::Operands operands{};
    std::copy_n(addresses.inputs.begin(), operand_count_, operands.begin());
    loop_.Run(Pool(), operands, addresses.outputs[0], cycles_each_,
              [&](const Rows& rows) { JoiningPays(rows) ? RunJoined(rows) : function_(rows); });
  }

 private:
  static constexpr int64_t kJoinedLength = 512;
  static constexpr std::array kOperands = {&Rows::a, &Rows::b, &Rows::c};

  static bool IsDense(const RowOperand& operand, const Rows& rows) {
    return !operand.repeats && operand.row_stride == rows.columns;
  }

  bool JoiningPays(const Rows& rows) const {
    // Spelling out an operand anew for each row costs as much as a few vectors save.
    constexpr int64_t kLeastRows = 32;
    constexpr int64_t kMostColumns = 40;
    constexpr int64_t kMostBytesToGather = 28;
    if (rows.rows < kLeastRows || rows.output_stride != rows.columns) {
      return false;
    }
    const bool gathers =
        std::any_of(kOperands.begin(), kOperands.begin() + operand_count_, [&](auto operand) {
          return (rows.*operand).row_stride != 0 && !IsDense(rows.*operand, rows);
        });
    return gathers ? rows.columns * loop_.OutputSize() <= kMostBytesToGather
                   : rows.columns <= kMostColumns;
  }

  /// Runs rows that are too short to fill vectors, as of coordinates or of a colour's channels, as
  /// a few long ones. An operand that broadcasts is spelled out for each.
  void RunJoined(const Rows& rows) const {
    alignas(64) std::byte spelled[kOperands.size()][kJoinedLength * sizeof(int64_t)];
    const int64_t columns = rows.columns;
    const int64_t step = kJoinedLength / columns;
    for (int64_t first = 0; first < rows.rows; first += step) {
      const int64_t count = std::min(step, rows.rows - first);
      void* output = static_cast<std::byte*>(rows.output) + first * columns * loop_.OutputSize();
      Rows joined{1, count * columns, {}, {}, output, 0};
      for (size_t slot = 0; slot < operand_count_; ++slot) {
        const RowOperand& operand = rows.*kOperands[slot];
        const int64_t size = loop_.OperandSize(slot);
        const void* source =
            static_cast<const std::byte*>(operand.data) + first * operand.row_stride * size;
        if (IsDense(operand, rows) || (operand.repeats && operand.row_stride == 0)) {
          joined.*kOperands[slot] = {source, 0, operand.repeats};
          continue;
        }
        if (operand.repeats) {
          CopyStrided({count, columns}, size, source, {operand.row_stride, 0}, spelled[slot],
                      {columns, 1});
        } else if (first == 0 || operand.row_stride != 0) {
          CopyStrided({columns, count}, size, source, {1, operand.row_stride}, spelled[slot],
                      {1, columns});
        }
        joined.*kOperands[slot] = {spelled[slot], 0, false};
      }
      function_(joined);
    }
  }

  size_t operand_count_;
  RowLoop loop_;
  double cycles_each_;
  RowFunction function_;
};

}  // namespace

std::unique_ptr<Routine> PlanRows(std::string_view name, const Request& request, double cycles_each,
                                  RowFunction function) {
  return std::make_unique<RowRoutine>(name, request, cycles_each, std::move(function));
}

std::unique_ptr<Routine> PlanRuns(std::string_view name, const Request& request, RunKernel kernel) {
  const Operator& op = request.layer.Op();
  const auto reader = [&](size_t slot) {
    const TensorInfo& info = request.inputs[slot].info;
    return RunReader(op.Is<ops::Cast>() ? TensorInfo{info.type} : info);
  };
  return PlanRows(
      name, request, kGeneric,
      [kernel, &op, a = reader(0), b = reader(request.layer.Inputs().size() - 1),
       writer = RunWriter(request.outputs[0].info)](const Rows& rows) {
        ForEachRun(rows, [&](ElementRun a_run, ElementRun b_run, ElementRun to) {
          kernel(op, {{a, rows.a.data, a_run}, {b, rows.b.data, b_run}, writer, rows.output, to});
        });
      });
}

bool AcceptsRuns(int /*slot*/, const Layout& layout) {
  return layout.HasDenseRuns();
}

}  // namespace tenon::cpu
