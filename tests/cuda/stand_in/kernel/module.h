// What a kernel that is compiled for the host shares with the code that runs it.

namespace stand_in {

struct Dimensions {
  unsigned x, y, z;
};

/// What the running thread sees of the GPU.
struct Machine {
  Dimensions thread, block, block_size, grid_size;
  /// Waits for the whole block, and returns how many threads voted.
  int (*meet_block)(int line, bool vote);
  /// Waits for the lanes in `mask`, and returns each one's value.
  const unsigned long* (*meet_warp)(unsigned mask, unsigned long value);
  /// Ends the launch. It does not return.
  void (*fail)(const char* why, const char* file, unsigned line);
};

struct Module {
  const char* name;
  unsigned most_threads;
  unsigned long parameter_bytes;
  void (*run)(const void* parameters);
  Machine* machine;
  char* shared_begin;
  char* shared_end;
};

}  // namespace stand_in
