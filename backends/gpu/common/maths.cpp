// GLSL promises little of its own functions, and nothing of NaN. So these are built from sums,
// products and bits, and give the same results on every driver to within a few roundings.
#include "gpu/common/maths.h"

namespace tenon::gpu {

const std::string_view kMathsLibrary = R"(
#define INFINITE AsFloat(0x7F800000)
#define NOT_A_NUMBER AsFloat(0x7FC00000)
// No compiler can fuse this product with the sum that takes it.
#define ROUNDED(x) AsFloat(AsInt(x) | $zero)

vec4 SPLAT(float x) { return V4(x, x, x, x); }
bool IsNan(float x) { return (AsInt(x) & 0x7FFFFFFF) > 0x7F800000; }
bool IsFinite(float x) { return (AsInt(x) & 0x7FFFFFFF) < 0x7F800000; }
float WithSignOf(float size, float x) { return AsFloat(AsInt(size) | (AsInt(x) & ~0x7FFFFFFF)); }
float Least(float a, float b) { return IsNan(a) ? a : IsNan(b) ? b : min(a, b); }
float Most(float a, float b) { return IsNan(a) ? a : IsNan(b) ? b : max(a, b); }
float Bound(float x, float lowest, float highest) {
  return IsNan(x) ? x : min(max(x, lowest), highest);
}
float SumOfLanes(vec4 v) { return (v.x + v.y) + (v.z + v.w); }
vec4 KeepFirst(vec4 v, int count, float other) {
  return V4(v.x, count > 1 ? v.y : other, count > 2 ? v.z : other, count > 3 ? v.w : other);
}
ivec4 KeepFirstInts(ivec4 v, int count, int other) {
  return I4(v.x, count > 1 ? v.y : other, count > 2 ? v.z : other, count > 3 ? v.w : other);
}
int DivideRoundingUp(int count, int size) { return (max(count, 0) + size - 1) / size; }

float FromHalf(uint bits) {
  int size = INT(bits & 0x7FFFu);
  float x = size < 0x400 ? FLOAT(size) * 5.9604644775390625e-8f
                         : AsFloat((size << 13) + ((size < 0x7C00 ? 112 : 224) << 23));
  return AsFloat(AsInt(x) | INT((bits & 0x8000u) << 16));
}
uint ToHalf(float x) {
  int size = AsInt(x) & 0x7FFFFFFF;
  int rebiased = min(size, 0x477FF000) - (112 << 23);
  int normal = (rebiased + 0xFFF + ((rebiased >> 13) & 1)) >> 13;
  int bits = size < 0x38800000 ? INT(RoundEven(AsFloat(size) * 16777216.0f)) : normal;
  return UINT(IsNan(x) ? 0x7E00 : bits) | (UINT(AsInt(x) >> 16) & 0x8000u);
}

int Narrow(float steps, int lowest, int highest) {
  return IsNan(steps) ? 0 : INT(RoundEven(min(max(steps, FLOAT(lowest)), FLOAT(highest))));
}

// The correctly rounded quotient, by long division, as a device's own may be off by some roundings.
float Divide(float a, float b) {
  int top = AsInt(a) & 0x7FFFFFFF;
  int bottom = AsInt(b) & 0x7FFFFFFF;
  int exponent = (top >> 23) - (bottom >> 23) + 126;
  if (min(top, bottom) < 0x800000 || max(top, bottom) >= 0x7F800000 || exponent < 2 ||
      exponent > 252) {
    return a / b;
  }
  uint rest = UINT((top & 0x7FFFFF) | 0x800000);
  uint divisor = UINT((bottom & 0x7FFFFF) | 0x800000);
  if (rest < divisor) {
    rest <<= 1;
    exponent -= 1;
  }
  rest -= divisor;
  uint digits = 256u + (rest << 8) / divisor;
  rest = (rest << 8) % divisor;
  digits = (digits << 8) + (rest << 8) / divisor;
  rest = (rest << 8) % divisor;
  digits = (digits << 8) + (rest << 8) / divisor;
  // A quotient of two floats never lies exactly between two others.
  int size = (exponent << 23) + INT((digits + 1u) >> 1);
  return AsFloat(size | ((AsInt(a) ^ AsInt(b)) & ~0x7FFFFFFF));
}

// exp(r) - 1, for |r| up to half of ln 2.
float NearExpm1(float r) {
  return r + r * r * (0.5f + r * (0.166666667f + r * (0.0416666667f + r * (0.00833333333f +
         r * (0.00138888889f + r * 0.000198412698f)))));
}
float Exp(float x) {
  float bounded = min(max(x, -104.0f), 89.0f);
  int n = INT(RoundEven(bounded * 1.44269504f));
  // The first part of ln 2 is short, so its product is exact. No compiler can add the parts first.
  float r = (bounded - FLOAT(n * 22713) * 3.0517578125e-5f) - FLOAT(n) * 1.42860677e-6f;
  float y = (1.0f + NearExpm1(r)) * AsFloat(((n >> 1) + 127) << 23);
  return IsNan(x) ? x : y * AsFloat((n - (n >> 1) + 127) << 23);
}
vec4 ExpOfEach(vec4 v) { return V4(Exp(v.x), Exp(v.y), Exp(v.z), Exp(v.w)); }
float Expm1(float x) { return Abs(x) < 0.34f ? NearExpm1(x) : Exp(x) - 1.0f; }

// log((1 + s) / (1 - s)), for |s| up to a third.
float LogOfRatio(float s) {
  float t = s * s;
  return s * (2.0f + t * (0.666666667f + t * (0.4f + t * (0.285714286f + t * (0.222222222f +
         t * (0.181818182f + t * (0.153846154f + t * 0.133333333f)))))));
}
float Log(float x) {
  int shifted = (AsInt(x) & 0x7FFFFFFF) - 0x3F3504F3;
  float m = AsFloat((shifted & 0x7FFFFF) + 0x3F3504F3);
  float y = FLOAT(shifted >> 23) * 0.693147181f + LogOfRatio((m - 1.0f) / (m + 1.0f));
  return IsNan(x) || x < 0.0f ? NOT_A_NUMBER : x < 1.17549435e-38f ? -INFINITE : IsFinite(x) ? y : x;
}
float Log1p(float x) { return Abs(x) < 0.4f ? LogOfRatio(x / (2.0f + x)) : Log(1.0f + x); }
float Sqrt(float x) { return x < 0.0f ? NOT_A_NUMBER : sqrt(x); }
float Sigmoid(float x) { return 1.0f / (1.0f + Exp(-x)); }
float Softplus(float x) { return Most(x, 0.0f) + Log1p(Exp(-Abs(x))); }
float Tanh(float x) {
  float less = Expm1(-2.0f * Abs(x));
  return WithSignOf(Abs(less / (less + 2.0f)), x);
}

// erfc(x) for x >= 0, by formula 7.1.26 of Abramowitz and Stegun.
float Erfc(float x) {
  float t = 1.0f / (1.0f + 0.3275911f * x);
  return t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f +
         t * 1.061405429f)))) * Exp(-x * x);
}
float Erf(float x) {
  float t = x * x;
  float series = x * 1.12837917f * (1.0f + t * (-0.333333333f + t * (0.1f + t * (-0.0238095238f +
                 t * (0.00462962963f - t * 0.000757575758f)))));
  return t < 0.25f && !IsNan(x) ? series : WithSignOf(1.0f - Erfc(Abs(x)), x);
}
float Gelu(float x) {
  float tail = 0.5f * Erfc(Abs(x) * 0.707106781f);
  return x * (x < 0.0f ? tail : 1.0f - tail);
}
)";

}  // namespace tenon::gpu
