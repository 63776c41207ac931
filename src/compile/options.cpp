#include "compile/options.h"

#include <type_traits>
#include <utility>

#include "base/check.h"
#include "tenon/option_table.h"

namespace tenon {

void CheckOptions(const CompileOptions& options) {
  const auto check = []<class T>(const OptionInfo& info, const T& value) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      Require(std::cmp_greater_equal(value, info.least), "{} must be at least {}", info.name,
              info.least);
    } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
      Require(value.native().find('\0') == std::string::npos, "{} has a null character", info.name);
    }
  };
  ForEachOption(check, options);
}

}  // namespace tenon
