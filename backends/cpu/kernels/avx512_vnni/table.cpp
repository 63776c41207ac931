#include "cpu/kernels/avx512_vnni/register_depthwise.h"
#include "cpu/kernels/depthwise/quad_depthwise.h"
#include "cpu/kernels/vnni.h"

namespace tenon::cpu::avx512_vnni {
namespace {

struct DepthwiseMethod {
  static constexpr bool kSignedInputs = false;

  static Halves<Ints> Interleave(Bytes a, Bytes b, Bytes c, Bytes d) {
    // Quarter k gets word k of each half of two rows.
    const Ints words{0, 4, 16, 20, 1, 5, 17, 21, 2, 6, 18, 22, 3, 7, 19, 23};
    const auto join = [&](Bytes first, Bytes second) {
      return _mm512_permutex2var_epi32(_mm512_castsi256_si512(Bits(first)), Bits(words),
                                       _mm512_castsi256_si512(Bits(second)));
    };
    const __m512i even = join(a, c);
    const __m512i odd = join(b, d);
    const auto first = reinterpret_cast<Shorts>(_mm512_unpacklo_epi8(even, odd));
    const auto second = reinterpret_cast<Shorts>(_mm512_unpackhi_epi8(even, odd));
    return {PairLow(first, second), PairHigh(first, second)};
  }

  static void AddProducts(Ints& sum, Ints inputs, Ints weights) {
    AddByteProducts(sum, inputs, weights);
  }
};

}  // namespace

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table = WithVnni(avx512::Kernels());
    table.integer_depthwise = RegisterDepthwise<QuadDepthwise<DepthwiseMethod>>::kKernel;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::avx512_vnni
