#define FMT_HEADER_ONLY
#include "gpu/common/text.h"

#include <fmt/format.h>

namespace tenon::gpu {

std::string Render(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace tenon::gpu
