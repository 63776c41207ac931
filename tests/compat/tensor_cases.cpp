// The cases of layers that keep no weights and have no window. A name starts with the layer's type.

#include <tuple>

#include "case_network.h"

namespace layer_cases {
namespace {

using namespace armnn;

void AddActivations(Table& table) {
  using Function = ActivationFunction;
  const auto add = [&](const std::string& name, const ActivationDescriptor& descriptor,
                       Range result, Range source = kSigned) {
    table.Add("Activation-" + name,
              [=](Network& net) {
                net.Finish(net->AddActivationLayer(descriptor), {net.Input({2, 5, 7}, source)},
                           net.Info({2, 5, 7}, result));
              },
              {DataType::Float32, DataType::QAsymmU8, DataType::QAsymmS8, DataType::QSymmS16});
  };
  add("Sigmoid", {Function::Sigmoid}, {0, 1});
  add("TanH", {Function::TanH, 1, 1}, {-1, 1});
  add("TanH-scaled", {Function::TanH, 1.5F, 0.7F}, {-1.5F, 1.5F});
  add("Linear", {Function::Linear, 1.5F, -0.5F}, {-4, 4});
  add("ReLu", {Function::ReLu}, {0, 3});
  add("BoundedReLu", {Function::BoundedReLu, 2, -0.5F}, {-1, 2.5F});
  add("SoftReLu", {Function::SoftReLu}, {0, 3.1F});
  add("LeakyReLu", {Function::LeakyReLu, 0.2F}, {-0.5F, 3});
  add("Abs", {Function::Abs}, {0, 3});
  add("Sqrt", {Function::Sqrt}, {0, 2}, kPositive);
  add("Square", {Function::Square}, {0, 9});
  add("Elu", {Function::Elu, 0.8F}, {-1, 3});
  add("HardSwish", {Function::HardSwish}, {-0.5F, 5}, {-4, 5});
}

void AddUnary(Table& table) {
  const auto add = [&](const std::string& name, UnaryOperation operation, Range source,
                       Range result) {
    table.Add("ElementwiseUnary-" + name, [=](Network& net) {
      net.Finish(net->AddElementwiseUnaryLayer(operation), {net.Input({3, 17}, source)},
                 net.Info({3, 17}, result));
    });
  };
  add("Abs", UnaryOperation::Abs, kSigned, {0, 3});
  add("Exp", UnaryOperation::Exp, kSigned, {0, 21});
  add("Sqrt", UnaryOperation::Sqrt, kPositive, {0, 2});
  add("Rsqrt", UnaryOperation::Rsqrt, kPositive, {0, 1.5F});
  add("Neg", UnaryOperation::Neg, kSigned, {-3, 2});
  table.Add("Floor",
            [](Network& net) {
              net.Finish(net->AddFloorLayer(), {net.Input({3, 17})}, net.Info({3, 17}));
            },
            {DataType::Float32});
}

void AddBinary(Table& table) {
  using Make = std::function<IConnectableLayer*(Network&)>;
  const auto add = [&](const std::string& name, const Make& make, Range second, Range result) {
    const auto shapes = [&](const std::string& kind, const TensorShape& left,
                            const TensorShape& right, const Types& types) {
      table.Add(
          name + kind,
          [=](Network& net) {
            const float size = net.type == DataType::Signed32 ? 5 : 1;
            net.Finish(make(net),
                       {net.Input(left, {-8 * size, 9 * size}),
                        net.Input(right, {second.low * size, second.high * size})},
                       net.Info({2, 3, 4, 5}, result));
          },
          types);
    };
    shapes("", {2, 3, 4, 5}, {2, 3, 4, 5}, Table::Usual());
    shapes("", {2, 3, 4, 5}, {2, 3, 4, 5}, {DataType::Signed32, DataType::QSymmS16});
    shapes("-broadcast", {2, 1, 4, 5}, {1, 3, 4, 1}, Table::Usual());
  };
  add("Addition", [](Network& net) { return net->AddAdditionLayer(); }, kSigned, {-10, 12});
  add("Subtraction", [](Network& net) { return net->AddSubtractionLayer(); }, kSigned, {-11, 11});
  add("Multiplication", [](Network& net) { return net->AddMultiplicationLayer(); }, kSigned,
      {-24, 27});
  add("Division", [](Network& net) { return net->AddDivisionLayer(); }, kPositive, {-16, 18});
  add("Maximum", [](Network& net) { return net->AddMaximumLayer(); }, kSigned, {-2, 9});
  add("Minimum", [](Network& net) { return net->AddMinimumLayer(); }, kSigned, {-8, 3});
  table.Add("Constant", [](Network& net) {
    net.Finish(net->AddAdditionLayer(), {net.Input({4, 6}), net.Constant(net.Weights({1, 6}))},
               net.Info({4, 6}, {-4, 6}));
  });
  table.Add("Prelu", [](Network& net) {
    net.Finish(net->AddPreluLayer(), {net.Input({2, 3, 4, 5}), net.Input({1, 1, 1, 5}, {-1, 1})},
               net.Info({2, 3, 4, 5}, {-2.5F, 3}));
  });
}

void AddComparisons(Table& table) {
  const auto add = [&](const std::string& name, ComparisonOperation operation) {
    table.Add("Comparison-" + name, [=](Network& net) {
      // Whole numbers, so that many pairs are equal, under two quantizations that hold them
      // exactly.
      const auto input = [&](const TensorShape& shape, Range range) {
        std::vector<float> values = net.Draw(shape.GetNumElements(), kSigned);
        for (float& value : values) {
          value = std::floor(value);
        }
        return net.Input(net.Info(shape, range), values);
      };
      net.Finish(net->AddComparisonLayer(operation),
                 {input({3, 4, 5}, {-10, 117.5F}), input({3, 1, 5}, {-20, 43.75F})},
                 TensorInfo({3, 4, 5}, DataType::Boolean));
    });
  };
  add("Equal", ComparisonOperation::Equal);
  add("NotEqual", ComparisonOperation::NotEqual);
  add("Greater", ComparisonOperation::Greater);
  add("GreaterOrEqual", ComparisonOperation::GreaterOrEqual);
  add("Less", ComparisonOperation::Less);
  add("LessOrEqual", ComparisonOperation::LessOrEqual);
}

void AddReductions(Table& table) {
  const auto mean = [&](const std::string& name, const MeanDescriptor& descriptor,
                        const TensorShape& result) {
    table.Add("Mean-" + name, [=](Network& net) {
      net.Finish(net->AddMeanLayer(descriptor), {net.Input({2, 3, 4, 5})},
                 net.Info(result, {-1.5F, 2.5F}));
    });
  };
  mean("spatial", {{1, 2}, true}, {2, 1, 1, 5});
  mean("apart", {{0, 3}, false}, {3, 4});
  mean("all", {{}, false}, {1});
  mean("all-kept", {{}, true}, {1, 1, 1, 1});
  const auto position = [&](const std::string& name, ArgMinMaxFunction function, int axis,
                            const TensorShape& source, const TensorShape& result) {
    table.Add("ArgMinMax-" + name, [=](Network& net) {
      ArgMinMaxDescriptor descriptor;
      descriptor.m_Function = function;
      descriptor.m_Axis = axis;
      net.Finish(net->AddArgMinMaxLayer(descriptor), {net.Input(source)},
                 TensorInfo(result, DataType::Signed32));
    });
  };
  position("max-last-with-ties", ArgMinMaxFunction::Max, -1, {3, 4, 300}, {3, 4});
  position("min-middle", ArgMinMaxFunction::Min, 1, {2, 5, 3, 4}, {2, 3, 4});
  position("max-vector", ArgMinMaxFunction::Max, 0, {19}, {1});
  for (const int axis : {-1, 0, 1}) {
    SoftmaxDescriptor descriptor;
    descriptor.m_Axis = axis;
    descriptor.m_Beta = axis == -1 ? 1 : 0.6F;
    const std::string name = axis == -1 ? "-last" : "-beta-axis" + std::to_string(axis);
    table.Add("Softmax" + name, [=](Network& net) {
      net.Finish(net->AddSoftmaxLayer(descriptor), {net.Input({3, 4, 5})},
                 net.Info({3, 4, 5}, {0, 255.0F / 256}));
    });
    table.Add("LogSoftmax" + name,
              [=](Network& net) {
                net.Finish(net->AddLogSoftmaxLayer(descriptor), {net.Input({3, 4, 5})},
                           net.Info({3, 4, 5}));
              },
              {DataType::Float32});
  }
}

void AddConversions(Table& table) {
  const Types quantized = {DataType::QAsymmU8, DataType::QAsymmS8, DataType::QSymmS8,
                           DataType::QSymmS16};
  table.Add(
      "Quantize",
      [](Network& net) {
        net.Finish(net->AddQuantizeLayer(), {net.Input({{4, 9}, DataType::Float32}, Range{-4, 4})},
                   net.Info({4, 9}));
      },
      quantized);
  table.Add(
      "Quantize-again",
      [](Network& net) {
        const TensorInfo source = Network::Info({4, 9}, kSigned, DataType::QAsymmU8);
        net.Finish(net->AddQuantizeLayer(), {net.Input(source, kSigned)},
                   net.Info({4, 9}, {-3, 2.5F}));
      },
      quantized);
  table.Add(
      "Dequantize",
      [](Network& net) {
        net.Finish(net->AddDequantizeLayer(), {net.Input({4, 9})},
                   TensorInfo({4, 9}, DataType::Float32));
      },
      quantized);
  table.Add(
      "Fill",
      [](Network& net) {
        const Slot shape =
            net.Constant(net.Weights({{4}, DataType::Signed32}, std::vector<float>{2, 3, 4, 5}));
        const Slot filled = Network::Apply(net->AddFillLayer({7}), {shape}, net.Info({2, 3, 4, 5}));
        net.Finish(net->AddAdditionLayer(), {filled, net.Input({2, 3, 4, 5})},
                   net.Info({2, 3, 4, 5}));
      },
      {DataType::Float32, DataType::Signed32});
  table.Add("Fill-shape-fed",
            [](Network& net) {
              const Slot shape =
                  net.Input({{4}, DataType::Signed32}, std::vector<float>{2, 3, 4, 5});
              net.Finish(net->AddFillLayer({1.5F}), {shape}, net.Info({2, 3, 4, 5}));
            },
            {DataType::Float32});
  table.Add("Rank", [](Network& net) {
    net.Finish(net->AddRankLayer(), {net.Input({2, 3, 4})},
               TensorInfo(TensorShape(Dimensionality::Scalar), DataType::Signed32));
  });
}

void AddRearrangements(Table& table) {
  table.Add("Reshape", [](Network& net) {
    net.Finish(net->AddReshapeLayer(TensorShape{4, 6}), {net.Input({2, 3, 4})}, net.Info({4, 6}));
  });
  // The same mapping means opposite things to these two.
  table.Add("Permute", [](Network& net) {
    net.Finish(net->AddPermuteLayer(PermutationVector{0, 2, 3, 1}), {net.Input({2, 3, 4, 5})},
               net.Info({2, 5, 3, 4}));
  });
  table.Add("Transpose", [](Network& net) {
    net.Finish(net->AddTransposeLayer(PermutationVector{0, 2, 3, 1}), {net.Input({2, 3, 4, 5})},
               net.Info({2, 4, 5, 3}));
  });
  table.AddImage("SpaceToDepth", [](Network& net) {
    net.Finish(net->AddSpaceToDepthLayer({2, net.layout}), {net.Input(net.Image(2, 4, 6, 3))},
               net.Info(net.Image(2, 2, 3, 12)));
  });
  table.AddImage("DepthToSpace", [](Network& net) {
    net.Finish(net->AddDepthToSpaceLayer({2, net.layout}), {net.Input(net.Image(2, 2, 3, 12))},
               net.Info(net.Image(2, 4, 6, 3)));
  });
  table.AddImage("SpaceToBatchNd", [](Network& net) {
    SpaceToBatchNdDescriptor descriptor({2, 3}, {{1, 0}, {2, 3}});
    descriptor.m_DataLayout = net.layout;
    net.Finish(net->AddSpaceToBatchNdLayer(descriptor), {net.Input(net.Image(2, 3, 4, 5))},
               net.Info(net.Image(12, 2, 3, 5)));
  });
  table.AddImage("BatchToSpaceNd", [](Network& net) {
    BatchToSpaceNdDescriptor descriptor({2, 3}, {{1, 0}, {2, 3}});
    descriptor.m_DataLayout = net.layout;
    net.Finish(net->AddBatchToSpaceNdLayer(descriptor), {net.Input(net.Image(12, 2, 3, 5))},
               net.Info(net.Image(2, 3, 4, 5)));
  });
  for (const int value : {0, 2}) {
    table.Add("Pad-with" + std::to_string(value), [=](Network& net) {
      const PadDescriptor descriptor({{0, 1}, {2, 0}, {1, 2}, {0, 0}}, static_cast<float>(value));
      net.Finish(net->AddPadLayer(descriptor), {net.Input({2, 3, 4, 2})}, net.Info({3, 5, 7, 2}));
    });
  }
}

void AddJoins(Table& table) {
  for (const unsigned axis : {0U, 1U, 3U}) {
    const auto with_size = [axis](unsigned size) {
      TensorShape shape = {2, 3, 4, 5};
      shape[axis] = size;
      return shape;
    };
    const std::string name = "-axis" + std::to_string(axis);
    // An input with another quantization is converted.
    for (const bool mixed : {false, true}) {
      table.Add("Concat" + name + (mixed ? "-mixed" : ""), [=](Network& net) {
        const std::vector<TensorShape> shapes = {with_size(2), with_size(1), with_size(3)};
        const auto descriptor =
            CreateDescriptorForConcatenation(shapes.begin(), shapes.end(), axis);
        net.Finish(net->AddConcatLayer(descriptor),
                   {net.Input(shapes[0]), net.Input(shapes[1], mixed ? kPositive : kSigned),
                    net.Input(shapes[2])},
                   net.Info(with_size(6)));
      });
    }
    table.Add("Splitter" + name, [=](Network& net) {
      ViewsDescriptor descriptor(2, 4);
      for (unsigned dimension = 0; dimension < 4; ++dimension) {
        descriptor.SetViewSize(0, dimension, with_size(2)[dimension]);
        descriptor.SetViewSize(1, dimension, with_size(4)[dimension]);
      }
      descriptor.SetViewOriginCoord(1, axis, 2);
      net.Finish(net->AddSplitterLayer(descriptor), {net.Input(with_size(6))},
                 net.Info(with_size(2)), net.Info(with_size(4)));
    });
    table.Add("Stack" + name, [=](Network& net) {
      std::vector<unsigned> result = {3, 4, 5};
      result.insert(result.begin() + axis, 2);
      net.Finish(net->AddStackLayer({axis, 2, {3, 4, 5}}),
                 {net.Input({3, 4, 5}), net.Input({3, 4, 5})},
                 net.Info(TensorShape(4, result.data())));
    });
  }
}

void AddSelections(Table& table) {
  table.Add("Slice", [](Network& net) {
    net.Finish(net->AddSliceLayer({{1, 0, 2}, {2, 3, 2}}), {net.Input({3, 4, 5})},
               net.Info({2, 3, 2}));
  });
  const auto strided = [&](const std::string& name, StridedSliceDescriptor descriptor,
                           std::tuple<int, int, int> masks, const TensorShape& result) {
    std::tie(descriptor.m_BeginMask, descriptor.m_EndMask, descriptor.m_ShrinkAxisMask) = masks;
    table.Add("StridedSlice-" + name, [=](Network& net) {
      net.Finish(net->AddStridedSliceLayer(descriptor), {net.Input({4, 5, 6})}, net.Info(result));
    });
  };
  strided("steps", {{1, 0, 1}, {3, 5, 6}, {1, 2, 3}}, {0, 0, 0}, {2, 3, 2});
  strided("backwards", {{-1, 3, -2}, {0, -5, 100}, {-1, -2, 1}}, {0, 0, 0}, {3, 2, 2});
  strided("masks", {{2, 2, 2}, {3, 3, 3}, {1, 1, -1}}, {5, 6, 0}, {3, 3, 6});
  strided("shrink", {{0, 3, 1}, {4, 4, 5}, {1, 1, 2}}, {0, 0, 2}, {4, 2});
  table.Add("Gather", [](Network& net) {
    net.Finish(net->AddGatherLayer(GatherDescriptor(0)),
               {net.Input({5, 3, 2}), net.Input({{2, 3}, DataType::Signed32}, Range{0, 4})},
               net.Info({2, 3, 3, 2}));
  });
  table.Add("Gather-constant-indices", [](Network& net) {
    const ConstTensor& indices = net.Weights({{7}, DataType::Signed32}, Range{0, 4});
    net.Finish(net->AddGatherLayer(GatherDescriptor(0)), {net.Input({5, 3}), net.Constant(indices)},
               net.Info({7, 3}));
  });
}

void AddResizes(Table& table) {
  const auto add = [&](const std::string& name, bool corners, bool centres, unsigned height,
                       unsigned width) {
    for (const bool bilinear : {false, true}) {
      table.AddImage((bilinear ? "Resize-bilinear-" : "Resize-nearest-") + name, [=](Network& net) {
        ResizeDescriptor descriptor;
        descriptor.m_Method = bilinear ? ResizeMethod::Bilinear : ResizeMethod::NearestNeighbor;
        descriptor.m_TargetHeight = height;
        descriptor.m_TargetWidth = width;
        descriptor.m_AlignCorners = corners;
        descriptor.m_HalfPixelCenters = centres;
        descriptor.m_DataLayout = net.layout;
        net.Finish(net->AddResizeLayer(descriptor), {net.Input(net.Image(2, 4, 7, 3))},
                   net.Info(net.Image(2, height, width, 3)));
      });
    }
  };
  add("double", false, false, 8, 14);
  add("uneven", false, false, 7, 5);
  add("corners", true, false, 7, 5);
  add("centres", false, true, 7, 5);
}

}  // namespace

void AddTensorCases(Table& table) {
  AddActivations(table);
  AddUnary(table);
  AddBinary(table);
  AddComparisons(table);
  AddReductions(table);
  AddConversions(table);
  AddRearrangements(table);
  AddJoins(table);
  AddSelections(table);
  AddResizes(table);
}

}  // namespace layer_cases
