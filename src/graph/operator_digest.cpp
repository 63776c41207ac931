#include "graph/operator_digest.h"

#include <ranges>

#include "graph/dispatch.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

template <class Field>
Digest DigestOfField(const Field& field) {
  if constexpr (std::is_scalar_v<Field>) {
    return DigestOfList<Field>({&field, 1});
  } else if constexpr (requires { field.has_value(); }) {
    return field ? DigestOfField(*field) : Digest{};
  } else if constexpr (std::is_same_v<Field, Quantization>) {
    return Combine({DigestOfField(field.Axis()), DigestOfList(field.Scales()),
                    DigestOfList(field.ZeroPoints())});
  } else if constexpr (std::is_same_v<Field, Encoding> || std::is_same_v<Field, Network>) {
    // An encoding is the result's, whose digest has it. A layer with a body is never folded.
    return {};
  } else if constexpr (std::ranges::range<Field>) {
    Digest digest{};
    for (const auto& item : field) {
      digest = Combine({digest, DigestOfField(item)});
    }
    return digest;
  } else {
    Digest digest{};
    ForEachField(field, [&](std::string_view /*name*/, const auto& inner) {
      digest = Combine({digest, DigestOfField(inner)});
    });
    return digest;
  }
}

template <class... Descriptors>
std::optional<Digest> DigestIfListed(const Operator& op, ops::List<Descriptors...> /*list*/) {
  return VisitDescriptor<std::optional<Digest>, ops::Attention, ops::Normalize,
                         ops::RotaryEmbedding, Descriptors...>(op, [&](const auto& descriptor) {
    return Combine({DigestOf(op.GetDefinition().name), DigestOfField(descriptor)});
  });
}

}  // namespace

std::optional<Digest> DigestOf(const Operator& op) {
  return DigestIfListed(op, ops::All());
}

}  // namespace tenon
