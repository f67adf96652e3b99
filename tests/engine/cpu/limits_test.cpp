#include "engine/cpu/limits.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace sampan::cpu {
namespace {

namespace fs = std::filesystem;

struct Limits : testing::Test {
  ~Limits() override { fs::remove_all(root); }

  void write(const fs::path& path, const char* contents) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << contents;
  }

  fs::path root = fs::path(testing::TempDir()) / ("sampan_limits_" + std::to_string(getpid()));
};

TEST_F(Limits, AreAbsentWithoutFiles) {
  EXPECT_FALSE(cpu_quota(root));
  EXPECT_FALSE(memory_quota(root));
  EXPECT_FALSE(available_memory(root));
}

TEST_F(Limits, AreAbsentInAnUnlimitedGroup) {
  write("proc/self/cgroup", "1:cpu:/\n0::/\n");
  write("sys/fs/cgroup/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/memory.max", "max\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_FALSE(cpu_quota(root));
  EXPECT_FALSE(memory_quota(root));
}

TEST_F(Limits, ComeFromTheTightestGroupOnThePath) {
  write("proc/self/cgroup", "0::/pod/job\n");
  write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pod/memory.max", "9000\n");
  write("sys/fs/cgroup/pod/job/memory.max", "5000\n");
  write("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
  EXPECT_EQ(cpu_quota(root), 2);
  EXPECT_EQ(memory_quota(root), 5000);
}

TEST_F(Limits, ComeFromVersionOneControllersAndLeaveAtLeastOneCore) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/job\n3:cpu,cpuacct:/job\n");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "50000\n");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(cpu_quota(root), 1);
  EXPECT_EQ(memory_quota(root), 7000);
}

TEST_F(Limits, AvailableMemoryIsInBytes) {
  write("proc/meminfo", "MemFree:  1 kB\nMemAvailable:  3 kB\n");
  EXPECT_EQ(available_memory(root), 3072);
}

}  // namespace
}  // namespace sampan::cpu
