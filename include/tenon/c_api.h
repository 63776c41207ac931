/// Tenon's C interface, which is C99 and has a stable ABI.
///
/// Errors. A function that can fail returns a status, and `tenon_last_error` has the message. No
/// pointer may be null unless its description says so. A failure sets a returned handle to null.
///
/// Structs. Each starts with its own size, so that later versions can append fields:
///
///     tenon_compile_options options = {.struct_size = sizeof(options), .threads = 2};
///
/// Zero is every option's default, and a null pointer to options takes all the defaults. An option
/// that this version of the library does not know is refused unless it is zero. In a struct that
/// the library fills, the fields that it does not know become zero.
///
/// Handles. They may be destroyed in any order, and destroying null does nothing. A context is for
/// one thread at a time; the other handles are for any number.
#ifndef TENON_C_API_H
#define TENON_C_API_H

#include <stddef.h>
#include <stdint.h>

#include "tenon/export.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C

typedef struct tenon_network tenon_network;
typedef struct tenon_engine tenon_engine;
typedef struct tenon_context tenon_context;
typedef struct tenon_memory tenon_memory;
typedef struct tenon_state tenon_state;
typedef struct tenon_backend_list tenon_backend_list;

/// Later versions may add codes.
typedef int32_t tenon_status;
enum {
  TENON_OK = 0,
  TENON_ERROR_INVALID_ARGUMENT = 1,
  TENON_ERROR_INVALID_MODEL = 2,
  TENON_ERROR_UNSUPPORTED = 3,
  TENON_ERROR_IO = 4,
  TENON_ERROR_OUT_OF_MEMORY = 5,
  TENON_ERROR_BACKEND_FAILURE = 6,
  TENON_ERROR_CANCELLED = 7,
  TENON_ERROR_DEADLINE_EXCEEDED = 8,
  TENON_ERROR_BUSY = 9,
  /// A plug-in, a callback or the C++ runtime threw an exception of its own.
  TENON_ERROR_UNEXPECTED = 10
};

/// The message of this thread's latest failure, or "". It is valid until the thread's next failure.
TENON_API const char* tenon_last_error(void);
/// The version of the library in use, as "major.minor.patch".
TENON_API const char* tenon_version(void);

// Tensors

typedef int32_t tenon_data_type;
enum {
  TENON_FLOAT32 = 1,
  TENON_FLOAT16 = 2,
  TENON_BFLOAT16 = 3,
  TENON_FLOAT64 = 4,
  TENON_INT8 = 5,
  TENON_UINT8 = 6,
  TENON_INT16 = 7,
  TENON_UINT16 = 8,
  TENON_INT32 = 9,
  TENON_UINT32 = 10,
  TENON_INT64 = 11,
  TENON_UINT64 = 12,
  TENON_BOOL = 13,
  // Each element of these takes one byte, and is in its low bits.
  TENON_FLOAT8_E4M3FN = 14,
  TENON_FLOAT8_E4M3FNUZ = 15,
  TENON_FLOAT8_E5M2 = 16,
  TENON_FLOAT8_E5M2FNUZ = 17,
  TENON_FLOAT8_E8M0 = 18,
  TENON_FLOAT6_E2M3 = 19,
  TENON_FLOAT6_E3M2 = 20,
  TENON_FLOAT4_E2M1 = 21,
  TENON_INT4 = 22,
  TENON_UINT4 = 23,
  TENON_INT2 = 24,
  TENON_UINT2 = 25
};

/// A dimension or a rank that only a run decides.
enum { TENON_UNKNOWN = -1 };

/// A dense row-major tensor in memory that someone else owns.
typedef struct tenon_tensor {
  size_t struct_size;
  const void* data;
  /// The bytes at `data`, which must be exactly what the type and the shape need.
  size_t byte_size;
  tenon_data_type type;
  int32_t rank;
  /// May be null for a scalar.
  const int64_t* shape;
} tenon_tensor;

/// What a port holds. docs/formats.md says how an ONNX sequence or optional takes several ports.
/// The last two are states that only seeded random numbers depend on.
enum {
  TENON_PORT_VALUES = 1,
  TENON_PORT_SHAPES = 2,
  TENON_PORT_PRESENCE = 3,
  TENON_PORT_GENERATOR = 4,
  TENON_PORT_RUN_COUNT = 5
};

/// An input, an output or a state.
typedef struct tenon_port {
  size_t struct_size;
  const char* name;
  tenon_data_type type;
  /// The rank, and any entry of the shape, may be `TENON_UNKNOWN`.
  int32_t rank;
  const int64_t* shape;
  /// The model's name for each dimension, or "". Null if it names none.
  const char* const* dimension_names;
  int32_t element_size;
  /// A stored integer `q` stands for `scale * (q - zero_point)`. There is no scale, or one, or one
  /// for each index along `quantization_axis`.
  int32_t quantization_axis;
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  /// One of `TENON_PORT_`.
  size_t role;
} tenon_port;

// Networks

typedef struct tenon_load_options {
  size_t struct_size;
  /// Makes `tenon_network_load_bytes` use the bytes in place. If it succeeds, this is called once,
  /// on any thread, when no network, engine or context needs them. If it fails, this is not called.
  void (*release_bytes)(void* user_data);
  void* user_data;
  /// Where an ONNX model's external data is. By default that is the folder of the model's file; a
  /// model given as bytes has none.
  const char* external_data_folder;
  /// Load this one of a TFLite model's signatures as the main graph.
  const char* signature;
  /// Nonzero to read the file and its external data into memory, so that they are never needed
  /// again.
  size_t copy_file;
  /// Input `shaped_inputs[i]` has the shape `input_shapes[i]`, of rank `input_ranks[i]`, in place
  /// of the file's. An ONNX model's overridable initializer becomes an input if it is named here.
  const char* const* shaped_inputs;
  const int64_t* const* input_shapes;
  const int32_t* input_ranks;
  size_t shaped_input_count;
} tenon_load_options;

/// Reads a TFLite, ONNX or Arm NN model. Large weights stay in the file until an engine packs them,
/// which fails if the file has been written to meanwhile.
TENON_API tenon_status tenon_network_load_file(const char* path, const tenon_load_options* options,
                                               tenon_network** network);
/// The bytes are copied, unless the options have `release_bytes`.
TENON_API tenon_status tenon_network_load_bytes(const void* bytes, size_t size,
                                                const tenon_load_options* options,
                                                tenon_network** network);
TENON_API void tenon_network_destroy(tenon_network* network);

// Engines. The strings and arrays that an engine gives out are valid until it is destroyed.

/// Which device a back end works on. Its layout never changes.
typedef struct tenon_device_choice {
  const char* backend;
  /// The device's index or a part of its name. Null for the default.
  const char* device;
  /// The application's `cl_context`, or its `EGLContext` and `EGLDisplay`. Null for none.
  void* context;
  void* display;
} tenon_device_choice;

/// A list may be null if its count is zero.
typedef struct tenon_compile_options {
  size_t struct_size;
  /// Each layer goes to the first that supports it, or else to "reference". The default is "cpu".
  const char* const* backends;
  size_t backend_count;
  /// Where to look for plug-ins, before `TENON_BACKEND_PATH` and the installation's own directory.
  const char* const* backend_directories;
  size_t backend_directory_count;
  /// The model's layer `pinned_layers[k]` must run on `pinned_backends[k]`.
  const char* const* pinned_layers;
  const char* const* pinned_backends;
  size_t pin_count;
  /// Threads for a run, the caller's included. The default is one for each usable core.
  int32_t threads;
  /// How many sets of input shapes to keep a plan for. The default is 16.
  int32_t plan_cache_size;
  /// Nonzero to fail, naming the layers that the back ends refuse, and not to use "reference".
  int32_t strict;
  /// Nonzero to run the layers as they were read, with only constants folded.
  int32_t no_optimize;
  /// Nonzero to sum each float convolution directly: slower, and with a smaller rounding error.
  size_t no_winograd;
  /// Nonzero to pack each large weight as a run reaches it: less memory, and slower runs.
  size_t prefer_memory;
  /// A folder that keeps packed weights for later engines and other processes. Null for none.
  const char* cache_dir;
  /// The bound on that folder's entries. The default is 2 GiB.
  size_t max_cache_bytes;
  /// Nonzero to let back ends store float32 numbers as float16. Sums stay float32.
  size_t float16_storage;
  /// The devices of some of the back ends.
  const tenon_device_choice* devices;
  size_t device_count;
  /// Nonzero to time several forms of each GPU kernel, and keep the quickest.
  size_t tune;
  /// Bounds the host memory of the engine and its contexts. The default is no bound.
  size_t max_memory_bytes;
} tenon_compile_options;

TENON_API tenon_status tenon_compile(const tenon_network* network,
                                     const tenon_compile_options* options, tenon_engine** engine);
TENON_API void tenon_engine_destroy(tenon_engine* engine);

/// The counts bound the indices of the `tenon_engine_get_` functions.
typedef struct tenon_engine_info {
  size_t struct_size;
  size_t input_count;
  size_t output_count;
  size_t backend_count;
  size_t layer_count;
  size_t edge_count;
  size_t threads;
  size_t state_count;
  size_t signature_count;
} tenon_engine_info;

TENON_API tenon_status tenon_engine_get_info(const tenon_engine* engine, tenon_engine_info* info);
TENON_API tenon_status tenon_engine_get_input(const tenon_engine* engine, size_t index,
                                              tenon_port* port);
TENON_API tenon_status tenon_engine_get_output(const tenon_engine* engine, size_t index,
                                               tenon_port* port);
TENON_API tenon_status tenon_engine_find_input(const tenon_engine* engine, const char* name,
                                               size_t* index);
TENON_API tenon_status tenon_engine_find_output(const tenon_engine* engine, const char* name,
                                                size_t* index);

TENON_API tenon_status tenon_engine_get_state(const tenon_engine* engine, size_t index,
                                              tenon_port* port);
TENON_API tenon_status tenon_engine_get_signature(const tenon_engine* engine, size_t index,
                                                  const char** name);
/// Another handle to the same engine, whose inputs and outputs are a signature's under its own
/// names, and whose contexts start with it selected. Destroy it as any other.
TENON_API tenon_status tenon_engine_for_signature(const tenon_engine* engine, const char* name,
                                                  tenon_engine** view);

typedef struct tenon_placed_backend {
  size_t struct_size;
  const char* id;
  /// The device or instruction set, or why it is unavailable.
  const char* description;
} tenon_placed_backend;

/// A layer of the rewritten network. Layers are in the order of execution.
typedef struct tenon_placed_layer {
  size_t struct_size;
  const char* name;
  const char* op;
  /// "" for a branch, a loop or shape arithmetic, which the runtime does itself.
  const char* backend;
  /// The back ends that were asked first, and the reason that each gave.
  const char* const* refusing_backends;
  const char* const* refusal_reasons;
  size_t refusal_count;
  /// The names of the model's layers that it came from.
  const char* const* sources;
  size_t source_count;
  /// Layers that a back end fused have the same one.
  uint64_t workload;
  /// Identifies the layer, as the edges refer to it.
  uint64_t guid;
} tenon_placed_layer;

enum {
  TENON_EDGE_DIRECT_COMPATIBILITY = 1,
  TENON_EDGE_EXPORT_TO_TARGET = 2,
  TENON_EDGE_COPY_TO_TARGET = 3
};

/// How a tensor passes between two workloads, or between one and the "application" or the
/// "runtime".
typedef struct tenon_placed_edge {
  size_t struct_size;
  const char* tensor;
  const char* from_layer;
  const char* to_layer;
  const char* from_backend;
  const char* to_backend;
  const char* reason;
  /// One of `TENON_EDGE_`.
  size_t strategy;
  /// The layers that write and read the tensor. Zero for the application, and for the runtime as a
  /// reader.
  uint64_t from_guid;
  uint64_t to_guid;
} tenon_placed_edge;

TENON_API tenon_status tenon_engine_get_backend(const tenon_engine* engine, size_t index,
                                                tenon_placed_backend* backend);
TENON_API tenon_status tenon_engine_get_layer(const tenon_engine* engine, size_t index,
                                              tenon_placed_layer* layer);
TENON_API tenon_status tenon_engine_get_edge(const tenon_engine* engine, size_t index,
                                             tenon_placed_edge* edge);

typedef struct tenon_engine_memory {
  size_t struct_size;
  /// Packed weights, and constants that workloads read as they are.
  size_t weight_bytes;
  /// Host memory that the engine and all its contexts hold.
  size_t total_bytes;
  size_t cached_plans;
} tenon_engine_memory;

TENON_API tenon_status tenon_engine_get_memory(const tenon_engine* engine,
                                               tenon_engine_memory* usage);
/// Frees the plans, and the packed weights that no context uses. They are rebuilt when needed.
TENON_API tenon_status tenon_engine_trim(const tenon_engine* engine);

// The back ends on this machine

/// A back end that was found, or a file that was tried as one. The list owns the strings.
typedef struct tenon_backend_status {
  size_t struct_size;
  const char* id;
  /// The plug-in's file; "" for a built-in back end.
  const char* path;
  /// The device or instruction set. Null if it is unavailable.
  const char* description;
  /// Why it is unavailable. Null if it is available.
  const char* failure;
  size_t available;
  /// Whichever of `description` and `failure` is not null.
  const char* detail;
  /// Every device that it tried, in the order of `tenon_device_choice`'s indices.
  const char* const* devices;
  size_t device_count;
} tenon_backend_status;

/// Tries the built-in back ends, and every plug-in that `tenon_compile` would find with
/// `directories`, which may be null if there are none.
TENON_API tenon_status tenon_list_backends(const char* const* directories, size_t directory_count,
                                           tenon_backend_list** list, size_t* count);
TENON_API tenon_status tenon_backend_list_get(const tenon_backend_list* list, size_t index,
                                              tenon_backend_status* status);
TENON_API void tenon_backend_list_destroy(tenon_backend_list* list);

// The application's memory

/// The bytes must outlive every run that uses them. `data` may be null if `size` is zero.
TENON_API tenon_status tenon_memory_from_pointer(void* data, size_t size, tenon_memory** memory);
/// The same, for inputs only.
TENON_API tenon_status tenon_memory_from_const_pointer(const void* data, size_t size,
                                                       tenon_memory** memory);
/// Duplicates the descriptor, and maps the buffer once for all its bindings.
TENON_API tenon_status tenon_memory_from_dma_buf(int descriptor, tenon_memory** memory);
/// Bindings that were made with it stay.
TENON_API void tenon_memory_destroy(tenon_memory* memory);

// Contexts

TENON_API tenon_status tenon_context_create(const tenon_engine* engine, tenon_context** context);
/// No run may be under way.
TENON_API void tenon_context_destroy(tenon_context* context);

/// Turns all later calls to a signature, or with "" to the main graph. They share the states.
TENON_API tenon_status tenon_context_select_signature(tenon_context* context, const char* name);

/// Borrows the tensor's data for every run until the input is set again, and never writes it. It
/// may be one of this context's own outputs, as streaming state is.
TENON_API tenon_status tenon_context_set_input(tenon_context* context, size_t index,
                                               const tenon_tensor* tensor);

/// How a tensor of the port's type lies in bound memory.
typedef struct tenon_bind_options {
  size_t struct_size;
  /// Bytes before the first element.
  size_t offset;
  /// Bytes from one row to the next. By default rows have no gap between them.
  size_t row_stride;
  /// How many innermost axes make a row. The default, 2, is an image's width and channels.
  size_t row_rank;
  /// Needed for an input whose shape the network leaves open. An output's comes from the run.
  const int64_t* shape;
  int32_t rank;
  /// Nonzero makes a run fail if the memory cannot be used in place.
  int32_t no_copy;
} tenon_bind_options;

/// Binding other memory of the same shape and strides neither plans nor allocates.
TENON_API tenon_status tenon_context_bind_input(tenon_context* context, size_t index,
                                                const tenon_memory* memory,
                                                const tenon_bind_options* options);
TENON_API tenon_status tenon_context_bind_output(tenon_context* context, size_t index,
                                                 const tenon_memory* memory,
                                                 const tenon_bind_options* options);
/// Lets the context keep this output in its own memory again.
TENON_API tenon_status tenon_context_unbind_output(tenon_context* context, size_t index);

/// After every run that succeeds, makes an output the value of an input, with no copy. Set the
/// input for the first run, and again to start anew. A KV cache is updated in place.
TENON_API tenon_status tenon_context_feed_back(tenon_context* context, size_t output, size_t input);
/// Keeps the first `length` indices along `axis` of an input, usually a fed-back one.
TENON_API tenon_status tenon_context_truncate(tenon_context* context, size_t input, int32_t axis,
                                              int64_t length);

typedef struct tenon_run_options {
  size_t struct_size;
  /// Asked before each workload and often during a long one, on the thread that runs. Nonzero
  /// cancels the run.
  int (*should_cancel)(void* user_data);
  void* user_data;
  /// Points to a fence: a sync file's or an event's descriptor. Work starts once it is readable.
  const int* wait_for;
  /// A run that has not ended by this time of `CLOCK_MONOTONIC` stops, and fails.
  int64_t deadline_ns;
} tenon_run_options;

TENON_API tenon_status tenon_context_run(tenon_context* context, const tenon_run_options* options);
/// Stops the current run, if any, which then fails. Any thread may call it.
TENON_API tenon_status tenon_context_cancel(tenon_context* context);

/// The last run's result, whose data and shape are valid until the next run. It fails for an
/// output that was bound with gaps between its rows.
TENON_API tenon_status tenon_context_get_output(tenon_context* context, size_t index,
                                                tenon_tensor* tensor);
/// The output's port with the last run's shape, wherever the values are. Valid until the next run.
TENON_API tenon_status tenon_context_describe_output(tenon_context* context, size_t index,
                                                     tenon_port* port);

/// Copies the states. The copy suits any context of the same network.
TENON_API tenon_status tenon_context_save_state(const tenon_context* context, tenon_state** state);
TENON_API tenon_status tenon_context_restore_state(tenon_context* context,
                                                   const tenon_state* state);
TENON_API tenon_status tenon_context_reset_state(tenon_context* context);
/// To keep a saved state in a file, read and replace its tensors by the names of the engine's
/// states. A tensor's data and shape are valid until it is replaced.
TENON_API tenon_status tenon_state_get(const tenon_state* state, const char* name,
                                       tenon_tensor* tensor);
TENON_API tenon_status tenon_state_set(tenon_state* state, const char* name,
                                       const tenon_tensor* tensor);
TENON_API void tenon_state_destroy(tenon_state* state);

typedef struct tenon_context_memory {
  size_t struct_size;
  /// The arenas that the current plan needs, for intermediate tensors and scratch.
  size_t arena_bytes;
  /// The largest sum of those that are live at once: no layout can be smaller.
  size_t arena_lower_bound;
  /// What the context holds now: arenas, which only grow until it is trimmed, and outputs.
  size_t held_bytes;
} tenon_context_memory;

TENON_API tenon_status tenon_context_get_memory(const tenon_context* context,
                                                tenon_context_memory* usage);
/// Frees the plans and arenas. Bindings, states and the last outputs stay.
TENON_API tenon_status tenon_context_trim(tenon_context* context);

// NOLINTEND(modernize-use-using, readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif
