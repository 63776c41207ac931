// Kernels are templates, so that their tiles are unrolled whatever a driver's compiler would do.
//
//   <name>          the value of that variable
//   @each r ROWS:   what follows, for <r> from 0 to the variable ROWS less one
//   @if NAME:       what follows, if the variable is not "0"; @unless is the opposite
//
// "What follows" is the rest of the line, or else the lines after it that are indented further.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tenon::gpu {

using Variables = std::map<std::string, std::string, std::less<>>;

std::string Expand(std::string_view text, const Variables& variables);

}  // namespace tenon::gpu
