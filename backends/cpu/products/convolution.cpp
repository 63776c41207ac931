// Which routine a `Convolution` gets.
#include "cpu/depthwise/windows.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/products/product_kernels.h"
#include "cpu/products/window_convolution.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

/// Whether the planar routines can run the layer, whatever its encodings.
bool IsPlanar(const Layer& layer) {
  const Shape& weights = layer.Input(1)->Info().shape;
  return weights.IsKnown() && weights.ElementCount() > 0 && weights.Rank() <= 4;
}

Support SupportsConvolution(const Layer& layer) {
  if (!IsPlanar(layer)) {
    return kPhasedConvolution.supports(layer);
  }
  const Support window = SupportWindow(layer.Op().As<ops::Convolution>().window);
  return window.supported ? SupportProducts(layer) : window;
}

/// The phased routine has a kernel for groups of one channel.
bool SuitsWindowsOfVolume(const Request& request) {
  const Shape& weights = request.inputs[1].info.shape;
  return weights.Rank() == 5 && weights.ElementCount() > 0 &&
         (weights[4] > 1 || request.layer.Op().As<ops::Convolution>().groups == 1) &&
         SuitsWindowKernel(request, ConvolutionGeometry(request));
}

std::unique_ptr<Routine> PlanConvolution(const Request& request) {
  if (std::unique_ptr<Routine> winograd = PlanWinograd(request)) {
    return winograd;
  }
  if (!IsPlanar(request.layer)) {
    return SuitsWindowsOfVolume(request)
               ? PlanWindowConvolution(request, ConvolutionGeometry(request))
               : kPhasedConvolution.plan(request);
  }
  if (SuitsThinKernel(request)) {
    return PlanThinConvolution(request);
  }
  return SuitsDepthwiseKernel(request) ? PlanDepthwise(request) : PlanGemmConvolution(request);
}

std::unique_ptr<StripRoutine> PlanConvolutionStrips(const Request& request,
                                                    const StripPlace& place) {
  if (!ConvolvesInStrips(request.layer)) {
    return nullptr;
  }
  if (SuitsThinKernel(request)) {
    return PlanThinStrips(request, place);
  }
  return SuitsDepthwiseKernel(request) ? PlanDepthwiseStrips(request, place)
                                       : PlanGemmStrips(request, place);
}

}  // namespace

bool IsDepthwise(const Layer& layer) {
  const auto* convolution = layer.Op().If<ops::Convolution>();
  if (convolution == nullptr || convolution->groups == 1 || !IsPlanar(layer)) {
    return false;
  }
  const Shape& weights = layer.Input(1)->Info().shape;
  return weights[weights.Rank() - 1] == 1;
}

bool ConvolvesInStrips(const Layer& layer) {
  const Value& weights = *layer.Input(1);
  return IsPlanar(layer) && weights.Info().shape.Rank() == 4 && weights.GetConstant() != nullptr &&
         !MaySuitWinograd(layer) && !MaySuitLineWinograd(layer) &&
         (!IsDepthwise(layer) ||
          weights.Info().shape[0] == layer.Op().As<ops::Convolution>().groups);
}

const Implementation kConvolution{.supports = SupportsConvolution,
                                  .plan = PlanConvolution,
                                  .accepts = AcceptsImages,
                                  .packs_weights = true,
                                  .plan_strips = PlanConvolutionStrips};

}  // namespace tenon::cpu
