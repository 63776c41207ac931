#pragma once

#include "armnn/Tensor.hpp"
#include "tenon/tensor.h"

namespace armnn::detail {

tenon::DataType ToTenon(DataType type);
tenon::Shape ToTenon(const TensorShape& shape);
TensorShape FromTenon(const tenon::Shape& shape);
/// Throws for a type that Arm NN has no name for.
TensorInfo FromTenon(const tenon::TensorInfo& info);

}  // namespace armnn::detail
