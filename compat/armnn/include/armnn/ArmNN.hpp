// Arm NN's application API, release 24.02, over Tenon. docs/from-arm-nn.md lists the differences.
#pragma once

#include "armnn/BackendId.hpp"
#include "armnn/Descriptors.hpp"
#include "armnn/Exceptions.hpp"
#include "armnn/INetwork.hpp"
#include "armnn/IRuntime.hpp"
#include "armnn/IWorkingMemHandle.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/Optional.hpp"
#include "armnn/QuantizedLstmParams.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"
#include "armnn/TypesUtils.hpp"
#include "armnn/Utils.hpp"
#include "armnn/Version.hpp"
#include "armnn/utility/IgnoreUnused.hpp"
