#include "gpu/gles/translation.h"

#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

constexpr std::string_view kPreamble = R"(#version 310 es
precision highp float;
precision highp int;
layout(std430) buffer;
#define TAKE
#define PASS
#define V4 vec4
#define I4 ivec4
#define U2 uvec2
#define FLOAT float
#define INT int
#define UINT uint
#define VEC4 vec4
#define AsFloat intBitsToFloat
#define AsInt floatBitsToInt
#define AsVec4 intBitsToFloat
#define Abs abs
#define RoundEven roundEven
#define PARAMETER(k) parameters[k / 4][k % 4]
vec4 WidenHalves(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }
)";

}  // namespace

std::string ToGlsl(const KernelText& text) {
  std::string blocks;
  int binding = 0;
  for (const auto& [name, type, is_written] : text.arrays) {
    blocks += Format("layout(binding = {0}) {1}buffer Block{0} {{ {2} {3}[]; }};\n", binding++,
                     is_written ? "" : "readonly ", type, name);
  }
  return Format(R"({}
layout(local_size_x = {}) in;
layout(location = 0) uniform ivec4 parameters[{}];
{}{}
void main() {{
  uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  uint index = group * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (index < uint(PARAMETER(0))) Run(int(index));
}}
)",
                kPreamble, text.group, text.parameter_count / 4, blocks, text.functions);
}

}  // namespace tenon::gpu
