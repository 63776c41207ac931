#include "cpu/routines/row_routine.h"

#include "cpu/row_loop.h"

namespace tenon::cpu {
namespace {

class RowRoutine final : public Routine {
 public:
  RowRoutine(std::string_view name, const Request& request, double cycles_each,
             RowFunction function)
      : Routine(name, request),
        operands_(request.layer.Inputs().size()),
        loop_(request.inputs.first(operands_), request.outputs[0]),
        cycles_each_(cycles_each),
        function_(std::move(function)) {}

  void Run(const Addresses& addresses) const override {
    RowLoop::Operands operands{};
    std::copy_n(addresses.inputs.begin(), operands_, operands.begin());
    loop_.Run(Pool(), operands, addresses.outputs[0], cycles_each_,
              [&](const Rows& rows) { function_(Kernels(), rows); });
  }

 private:
  size_t operands_;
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

bool AcceptsRuns(int /*slot*/, const Layout& layout) {
  return layout.HasDenseRuns();
}

}  // namespace tenon::cpu
