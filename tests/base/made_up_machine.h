#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace tenon::testing {

/// A folder that stands for "/", with the kernel's files that a test writes.
class MadeUpMachine : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }

  const std::filesystem::path root = ::testing::TempDir() + "machine" + std::to_string(getpid());
};

}  // namespace tenon::testing
