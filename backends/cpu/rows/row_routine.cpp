#include "cpu/rows/row_routine.h"

#include "base/strided_copy.h"
#include "cpu/rows/row_loop.h"

namespace tenon::cpu {
namespace {

/// Rows that are too short to fill vectors, as of coordinates or of a colour's channels, as a few
/// long ones. An operand that broadcasts is spelled out for each.
class JoinedRows {
 public:
  JoinedRows(const Rows& rows, std::span<const int64_t> element_sizes, int64_t output_size)
      : rows_(rows), element_sizes_(element_sizes), output_size_(output_size) {}

  bool Pays() const {
    // Spelling out an operand anew for each row costs as much as a few vectors save.
    constexpr int64_t kLeastRows = 32;
    constexpr int64_t kMostColumns = 40;
    constexpr int64_t kMostBytesToGather = 28;
    if (rows_.rows < kLeastRows || rows_.output_stride != rows_.columns) {
      return false;
    }
    bool gathers = false;
    for (size_t slot = 0; slot < element_sizes_.size(); ++slot) {
      const RowOperand& operand = rows_.*kOperands[slot];
      gathers = gathers || (operand.row_stride != 0 && !IsDense(operand));
    }
    const int64_t bytes = rows_.columns * output_size_;
    return gathers ? bytes <= kMostBytesToGather : rows_.columns <= kMostColumns;
  }

  template <class Kernel>
  void Run(const Kernel& kernel) const {
    alignas(64) std::array<std::array<std::byte, kLength * sizeof(int64_t)>, kOperands.size()>
        spelled;
    const int64_t columns = rows_.columns;
    const int64_t step = kLength / columns;
    for (int64_t first = 0; first < rows_.rows; first += step) {
      const int64_t count = std::min(step, rows_.rows - first);
      Rows joined{1,
                  count * columns,
                  {},
                  {},
                  static_cast<std::byte*>(rows_.output) + first * columns * output_size_,
                  0};
      for (size_t slot = 0; slot < element_sizes_.size(); ++slot) {
        const RowOperand& operand = rows_.*kOperands[slot];
        const int64_t size = element_sizes_[slot];
        const void* source =
            static_cast<const std::byte*>(operand.data) + first * operand.row_stride * size;
        if (IsDense(operand) || (operand.repeats && operand.row_stride == 0)) {
          joined.*kOperands[slot] = {source, 0, !IsDense(operand)};
          continue;
        }
        if (first == 0 || operand.row_stride != 0) {
          CopyStrided({columns, count}, size, source, {operand.repeats ? 0 : 1, operand.row_stride},
                      spelled[slot].data(), {1, columns});
        }
        joined.*kOperands[slot] = {spelled[slot].data(), 0, false};
      }
      kernel(joined);
    }
  }

 private:
  static constexpr int64_t kLength = 512;
  static constexpr std::array kOperands = {&Rows::a, &Rows::b, &Rows::c};

  bool IsDense(const RowOperand& operand) const {
    return !operand.repeats && operand.row_stride == rows_.columns;
  }

  const Rows& rows_;
  std::span<const int64_t> element_sizes_;
  int64_t output_size_;
};

class RowRoutine final : public Routine {
 public:
  RowRoutine(std::string_view name, const Request& request, double cycles_each,
             RowFunction function)
      : Routine(name, request),
        output_size_(request.outputs[0].ElementSize()),
        loop_(request.inputs.first(request.layer.Inputs().size()), request.outputs[0]),
        cycles_each_(cycles_each),
        function_(std::move(function)) {
    for (const Layout& input : request.inputs.first(request.layer.Inputs().size())) {
      element_sizes_.push_back(input.ElementSize());
    }
  }

  void Run(const Addresses& addresses) const override {
    RowLoop::Operands operands{};
    std::copy_n(addresses.inputs.begin(), element_sizes_.size(), operands.begin());
    const auto kernel = [&](const Rows& rows) { function_(Kernels(), rows); };
    loop_.Run(Pool(), operands, addresses.outputs[0], cycles_each_, [&](const Rows& rows) {
      const JoinedRows joined(rows, element_sizes_, output_size_);
      joined.Pays() ? joined.Run(kernel) : kernel(rows);
    });
  }

 private:
  std::vector<int64_t> element_sizes_;
  int64_t output_size_;
  RowLoop loop_;
  double cycles_each_;
  RowFunction function_;
};

}  // namespace

std::unique_ptr<Routine> PlanRows(std::string_view name, const Request& request, double cycles_each,
                                  RowFunction function) {
  return std::make_unique<RowRoutine>(name, request, cycles_each, std::move(function));
}

std::unique_ptr<Routine> PlanRows(std::string_view name, const Request& request, double cycles_each,
                                  RowKernel kernel) {
  return PlanRows(name, request, cycles_each,
                  [kernel](const KernelTable&, const Rows& rows) { kernel(rows); });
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
       writer = RunWriter(request.outputs[0].info)](const KernelTable&, const Rows& rows) {
        ForEachRun(rows, [&](ElementRun a_run, ElementRun b_run, ElementRun to) {
          kernel(op, {{a, rows.a.data, a_run}, {b, rows.b.data, b_run}, writer, rows.output, to});
        });
      });
}

bool AcceptsRuns(int /*slot*/, const Layout& layout) {
  return layout.HasDenseRuns();
}

}  // namespace tenon::cpu
