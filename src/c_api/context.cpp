// Binding memory and running, from C.
#include <algorithm>
#include <chrono>
#include <string>

#include "c_api/handles.h"
#include "c_api/reports.h"
#include "c_api/status.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

constexpr size_t kImageRowRank = 2;

Context& Unwrap(tenon_context* context) {
  return Need(context, "context").context;
}

/// Here and below, a structured binding stops the build when the library gains an option.
BindOptions ReadBindOptions(const tenon_bind_options& given, const Port& port) {
  BindOptions options;
  auto& [bound_shape, row_stride, row_axis, allow_copy] = options;
  row_stride = given.row_stride;
  allow_copy = given.no_copy == 0;
  if (given.shape != nullptr || given.rank != 0) {
    bound_shape = ReadShape(given.shape, given.rank);
  }
  if (row_stride != 0) {
    // The context's own message would name `row_axis`, which C does not have.
    const size_t row_rank = given.row_rank != 0 ? given.row_rank : kImageRowRank;
    const Shape& shape = bound_shape ? *bound_shape : port.info.shape;
    if (row_rank >= static_cast<size_t>(shape.HasRank() ? shape.Rank() : Shape::kMaxRank)) {
      Refuse("'" + port.name + "' is " + ToString(shape) + ", which has no rows of " +
             std::to_string(row_rank) + " axes: set row_rank");
    }
    row_axis = -1 - static_cast<int>(row_rank);
  }
  return options;
}

RunOptions ReadRunOptions(const tenon_run_options& given) {
  RunOptions options;
  // Only asynchronous runs have a priority.
  auto& [deadline, priority, wait_for, should_cancel] = options;
  if (given.deadline_ns != 0) {
    // On Linux the steady clock is CLOCK_MONOTONIC.
    deadline.emplace(std::chrono::nanoseconds(given.deadline_ns));
  }
  if (given.wait_for != nullptr) {
    wait_for = Fence::FromDescriptor(*given.wait_for);
  }
  if (given.should_cancel != nullptr) {
    should_cancel = [ask = given.should_cancel, data = given.user_data] { return ask(data) != 0; };
  }
  return options;
}

}  // namespace

tenon_status tenon_memory_from_pointer(void* data, size_t size, tenon_memory** memory) {
  return Create(__func__, memory, [&] { return Memory::FromPointer(data, size); });
}

tenon_status tenon_memory_from_const_pointer(const void* data, size_t size, tenon_memory** memory) {
  return Create(__func__, memory, [&] { return Memory::FromPointer(data, size); });
}

tenon_status tenon_memory_from_dma_buf(int descriptor, tenon_memory** memory) {
  return Create(__func__, memory, [&] { return Memory::FromDmaBuf(descriptor); });
}

void tenon_memory_destroy(tenon_memory* memory) {
  delete memory;
}

tenon_status tenon_context_create(const tenon_engine* engine, tenon_context** context) {
  return Create(__func__, context, [&] {
    const auto& described = Need(engine, "engine").described;
    Context created = described->engine.CreateContext();
    created.SelectSignature(described->signature);
    return tenon_context{described,
                         std::move(created),
                         std::deque<Shape>(described->outputs.size()),
                         {{described->signature, described}}};
  });
}

tenon_status tenon_context_select_signature(tenon_context* context, const char* name) {
  return Guard(__func__, [&] {
    const std::string wanted = &Need(name, "name");
    auto& selected = Need(context, "context").selected;
    if (!selected.contains(wanted)) {
      selected.emplace(wanted,
                       std::make_shared<DescribedEngine>(context->described->engine, wanted));
    }
    const auto& described = selected.at(wanted);
    context->output_shapes.resize(
        std::max(context->output_shapes.size(), described->outputs.size()));
    context->context.SelectSignature(wanted);
    context->described = described;
  });
}

void tenon_context_destroy(tenon_context* context) {
  delete context;
}

tenon_status tenon_context_set_input(tenon_context* context, size_t index,
                                     const tenon_tensor* tensor) {
  return Guard(__func__,
               [&] { Unwrap(context).SetInput(index, ReadTensor(Read(tensor, "tensor"))); });
}

tenon_status tenon_context_bind_input(tenon_context* context, size_t index,
                                      const tenon_memory* memory,
                                      const tenon_bind_options* options) {
  return Guard(__func__, [&] {
    const tenon_bind_options given = ReadOptions(options);
    const Port& port = At(Need(context, "context").described->input_ports, index, "input");
    context->context.BindInput(index, Need(memory, "memory").memory.From(given.offset),
                               ReadBindOptions(given, port));
  });
}

tenon_status tenon_context_bind_output(tenon_context* context, size_t index,
                                       const tenon_memory* memory,
                                       const tenon_bind_options* options) {
  return Guard(__func__, [&] {
    const tenon_bind_options given = ReadOptions(options);
    const Port& port = At(Need(context, "context").described->output_ports, index, "output");
    context->context.BindOutput(index, Need(memory, "memory").memory.From(given.offset),
                                ReadBindOptions(given, port));
  });
}

tenon_status tenon_context_unbind_output(tenon_context* context, size_t index) {
  return Guard(__func__, [&] { Unwrap(context).UnbindOutput(index); });
}

tenon_status tenon_context_feed_back(tenon_context* context, size_t output, size_t input) {
  return Guard(__func__, [&] { Unwrap(context).FeedBack(output, input); });
}

tenon_status tenon_context_truncate(tenon_context* context, size_t input, int32_t axis,
                                    int64_t length) {
  return Guard(__func__, [&] { Unwrap(context).Truncate(input, axis, length); });
}

tenon_status tenon_context_run(tenon_context* context, const tenon_run_options* options) {
  return Guard(__func__, [&] { Unwrap(context).Run(ReadRunOptions(ReadOptions(options))); });
}

tenon_status tenon_context_cancel(tenon_context* context) {
  return Guard(__func__, [&] { Unwrap(context).Cancel(); });
}

tenon_status tenon_context_get_output(tenon_context* context, size_t index, tenon_tensor* tensor) {
  return Guard(__func__, [&] {
    const TensorView output = Unwrap(context).Output(index);
    const Shape& shape = context->output_shapes[index] = output.GetShape();
    Write(tensor, "tensor", DescribeTensor(output, shape));
  });
}

tenon_status tenon_context_describe_output(tenon_context* context, size_t index, tenon_port* port) {
  return Guard(__func__, [&] {
    const TensorInfo info = Unwrap(context).OutputInfo(index);
    const Shape& shape = context->output_shapes[index] = info.shape;
    Write(port, "port", context->described->outputs[index].Describe(shape));
  });
}

tenon_status tenon_context_get_memory(const tenon_context* context, tenon_context_memory* usage) {
  return Guard(__func__, [&] {
    const ContextMemory memory = Need(context, "context").context.GetMemoryUsage();
    Write(usage, "usage", Mirror<tenon_context_memory>(memory));
  });
}

tenon_status tenon_context_trim(tenon_context* context) {
  return Guard(__func__, [&] { Unwrap(context).Trim(); });
}
