// A file's times can stand for its contents, if every write moves them.
#pragma once

#include <chrono>
#include <ctime>

namespace tenon {

inline std::chrono::nanoseconds SinceEpoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Whether the file's system stamps every write. That includes one through a mapping, if the page
/// was clean.
bool StampsEveryWrite(int descriptor);
/// Makes all the file's pages clean, and returns whether it could.
bool WriteBack(int descriptor);
/// Whether the kernel has given all the file's data to the disk. This does not wait.
bool IsWrittenBack(int descriptor);

}  // namespace tenon
