#pragma once

#include "armnn/Tensor.hpp"

namespace armnn {

struct QuantizedLstmInputParams {
  const ConstTensor* m_InputToInputWeights = nullptr;
  const ConstTensor* m_InputToForgetWeights = nullptr;
  const ConstTensor* m_InputToCellWeights = nullptr;
  const ConstTensor* m_InputToOutputWeights = nullptr;
  const ConstTensor* m_RecurrentToInputWeights = nullptr;
  const ConstTensor* m_RecurrentToForgetWeights = nullptr;
  const ConstTensor* m_RecurrentToCellWeights = nullptr;
  const ConstTensor* m_RecurrentToOutputWeights = nullptr;
  const ConstTensor* m_InputGateBias = nullptr;
  const ConstTensor* m_ForgetGateBias = nullptr;
  const ConstTensor* m_CellBias = nullptr;
  const ConstTensor* m_OutputGateBias = nullptr;

  static const ConstTensor& Deref(const ConstTensor* tensor) {
    return tensor != nullptr ? *tensor
                             : throw InvalidArgumentException("a QuantizedLstm lacks a tensor");
  }
  const ConstTensor& GetInputToInputWeights() const { return Deref(m_InputToInputWeights); }
  const ConstTensor& GetInputToForgetWeights() const { return Deref(m_InputToForgetWeights); }
  const ConstTensor& GetInputToCellWeights() const { return Deref(m_InputToCellWeights); }
  const ConstTensor& GetInputToOutputWeights() const { return Deref(m_InputToOutputWeights); }
  const ConstTensor& GetRecurrentToInputWeights() const { return Deref(m_RecurrentToInputWeights); }
  const ConstTensor& GetRecurrentToForgetWeights() const {
    return Deref(m_RecurrentToForgetWeights);
  }
  const ConstTensor& GetRecurrentToCellWeights() const { return Deref(m_RecurrentToCellWeights); }
  const ConstTensor& GetRecurrentToOutputWeights() const {
    return Deref(m_RecurrentToOutputWeights);
  }
  const ConstTensor& GetInputGateBias() const { return Deref(m_InputGateBias); }
  const ConstTensor& GetForgetGateBias() const { return Deref(m_ForgetGateBias); }
  const ConstTensor& GetCellBias() const { return Deref(m_CellBias); }
  const ConstTensor& GetOutputGateBias() const { return Deref(m_OutputGateBias); }
};

}  // namespace armnn
