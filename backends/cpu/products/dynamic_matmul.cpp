#include "ops/dynamic_matmul.h"

#include "base/memory_budget.h"
#include "cpu/encodings.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

/// The 8-bit GEMM, with a zero point and scales that are read in each run.
class DynamicMatMul final : public Routine {
 public:
  explicit DynamicMatMul(const Request& request)
      : Routine("matmul_dynamic_q8", request),
        type_(request.inputs[0].info.type),
        depth_(request.inputs[1].info.shape[0]),
        columns_(request.inputs[1].info.shape[1]),
        epilogue_(request, columns_),
        weights_(Pack(request)),
        schedule_(request, Kernels().integer_gemm,
                  {.rows = request.inputs[0].info.shape.ElementCount() / depth_,
                   .columns = columns_,
                   .segment_depth = depth_,
                   .row_elements = depth_},
                  Scratch()) {}

  void Run(const Addresses& addresses) const override {
    const auto stored = static_cast<uint8_t>(*addresses.inputs[ops::DynamicMatMul::kZeroPoint]);
    IntegerEpilogue integers{};
    integers.input =
        FormatOf(type_, type_ == DataType::Int8 ? static_cast<int8_t>(stored) : stored);
    integers.result_size = sizeof(float);
    integers.float_bias = reinterpret_cast<const float*>(addresses.inputs[2]);
    const auto* scales =
        reinterpret_cast<const float*>(addresses.inputs[ops::DynamicMatMul::kScales]);
    schedule_.Run(Pool(), addresses.scratch, [&](const GemmTask& task, GemmBlock& block) {
      PointEvenly(addresses.inputs[0] + task.first_row * depth_, depth_, block.rows, task.pointers);
      block.weights = weights_.get();
      block.destination = epilogue_.At(addresses, scales, task.first_row, 0);
      block.destination.bias = nullptr;
      block.destination.integers = &integers;
    });
  }

 private:
  std::shared_ptr<const std::byte> Pack(const Request& request) const {
    const GemmKernel& kernel = Kernels().integer_gemm;
    const TensorInfo& info = request.inputs[1].info;
    const Constant& weights = *request.layer.Input(1)->GetConstant();
    const std::string packing = Format("cpu {} dynamic", request.resources.instruction_set);
    return request.resources.cache.GetLasting(
        {weights, nullptr, packing, kernel.packed_bytes(columns_, depth_)}, [&](std::byte* packed) {
          BudgetedVector<ByteFormat> formats;
          formats.reserve(columns_);
          for (int64_t column = 0; column < columns_; ++column) {
            formats.push_back(FormatOf(info.type, info.quantization.ZeroPoint(column)));
          }
          PackAtOnce(kernel, {weights.Load().Data(), columns_, depth_, 1, columns_, formats.data()},
                     packed);
        });
  }

  DataType type_;
  int64_t depth_;
  int64_t columns_;
  Epilogue epilogue_;
  std::shared_ptr<const std::byte> weights_;
  GemmSchedule schedule_;
};

}  // namespace

const Implementation kDynamicMatMul{
    .supports = SupportsAny, .plan = Plan<DynamicMatMul>, .packs_weights = true};

}  // namespace tenon::cpu
