#pragma once

#include "armnn/Tensor.hpp"

namespace armnn {

struct LstmInputParams {
  const ConstTensor* m_InputToInputWeights = nullptr;
  const ConstTensor* m_InputToForgetWeights = nullptr;
  const ConstTensor* m_InputToCellWeights = nullptr;
  const ConstTensor* m_InputToOutputWeights = nullptr;
  const ConstTensor* m_RecurrentToInputWeights = nullptr;
  const ConstTensor* m_RecurrentToForgetWeights = nullptr;
  const ConstTensor* m_RecurrentToCellWeights = nullptr;
  const ConstTensor* m_RecurrentToOutputWeights = nullptr;
  const ConstTensor* m_CellToInputWeights = nullptr;
  const ConstTensor* m_CellToForgetWeights = nullptr;
  const ConstTensor* m_CellToOutputWeights = nullptr;
  const ConstTensor* m_InputGateBias = nullptr;
  const ConstTensor* m_ForgetGateBias = nullptr;
  const ConstTensor* m_CellBias = nullptr;
  const ConstTensor* m_OutputGateBias = nullptr;
  const ConstTensor* m_ProjectionWeights = nullptr;
  const ConstTensor* m_ProjectionBias = nullptr;
  const ConstTensor* m_InputLayerNormWeights = nullptr;
  const ConstTensor* m_ForgetLayerNormWeights = nullptr;
  const ConstTensor* m_CellLayerNormWeights = nullptr;
  const ConstTensor* m_OutputLayerNormWeights = nullptr;
};

}  // namespace armnn
