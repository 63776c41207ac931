#define FMT_HEADER_ONLY
#include "base/format.h"

#include <fmt/format.h>

namespace tenon::format_detail {

std::string Render(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace tenon::format_detail
