// The whole application API. Back ends also include <tenon/backend/backend.h>.
#pragma once

#include "tenon/context.h"
#include "tenon/cpu.h"
#include "tenon/engine.h"
#include "tenon/error.h"
#include "tenon/network.h"
#include "tenon/ops.h"
#include "tenon/tensor.h"
#include "tenon/version.h"
