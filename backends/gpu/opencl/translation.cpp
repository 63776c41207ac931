#include "gpu/opencl/translation.h"

#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

constexpr std::string_view kPreamble = R"(
typedef float4 vec4;
typedef int4 ivec4;
typedef uint2 uvec2;
// OpenCL C reserves this word.
#define quad quad_index
#define V4(x, y, z, w) ((float4)(x, y, z, w))
#define I4(x, y, z, w) ((int4)(x, y, z, w))
#define U2(x, y) ((uint2)(x, y))
#define FLOAT(x) ((float)(x))
#define INT(x) ((int)(x))
#define UINT(x) ((uint)(x))
#define VEC4 convert_float4
#define AsFloat as_float
#define AsInt as_int
#define AsVec4 as_float4
#define Abs fabs
#define RoundEven rint
#define PARAMETER(k) (parameters->values[k])
vec4 WidenHalves(uvec2 bits) { return vload_half4(0, (const half*)&bits); }
)";

}  // namespace

std::string ToOpenClC(const KernelText& text) {
  std::string take;
  std::string pass;
  std::string arguments;
  std::string pointers;
  for (const auto& [name, type, is_written] : text.arrays) {
    const std::string_view space = is_written ? "__global" : "__global const";
    take += Format("{} {}* {}, ", space, type, name);
    pass += name + ", ";
    arguments += Format("{0} char* {1}, ulong {1}_offset, ", space, name);
    pointers += Format("({0} {1}*)({2} + {2}_offset), ", space, type, name);
  }
  return Format(R"({}
typedef struct {{ int values[{}]; }} Parameters;
#define TAKE {}const Parameters* parameters,
#define PASS {}parameters,
{}
__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void Main({}Parameters parameters) {{
  if (get_global_id(0) < parameters.values[0]) Run({}&parameters, INT(get_global_id(0)));
}}
)",
                kPreamble, text.parameter_count, take, pass, text.functions, text.group, arguments,
                pointers);
}

}  // namespace tenon::gpu
