#pragma once

// Depthwise convolution of channels-last images. Each input is loaded and widened once for all the
// outputs of a strip that use it, and loads run ahead of the arithmetic.

#include "engine/cuda/kernels/channel_map.cuh"
#include "engine/cuda/kernels/depthwise.h"

namespace sampan::cuda {

/// The activations are numbered as the host's.
template <class Element, int Size, int Stride, bool IsTransposed, bool MapsInput,
          int InputActivation, int Activation, bool HasBias, bool HasStatistics>
struct DepthwiseForm {
  using T = Element;
  static constexpr DepthwiseWalk walk() { return {Size, Stride, IsTransposed, kIsNarrowFloat<T>}; }
  static constexpr int kSize = Size;
  static constexpr int kWidth = walk().channels();
  static constexpr int kReach = walk().reach();
  static constexpr int kTaken = walk().taken();
  static constexpr int kGiven = walk().given();
  static constexpr int kInputColumns = walk().span(walk().column_groups());
  static constexpr int kOutputColumns = walk().column_groups() * kGiven;
  static constexpr bool kMapsInput = MapsInput;
  static constexpr int kInputActivation = InputActivation;
  static constexpr int kActivation = Activation;
  static constexpr bool kHasBias = HasBias;
  static constexpr bool kHasStatistics = HasStatistics;

  using Values = Vector<float, kWidth>;
  using Words = Loaded<T, kWidth>;

  static Values unpack(Words stored, bool is_inside = true) {
#pragma unroll
    for (auto& word : stored.words.lanes) word = is_inside ? word : 0;
    return stored.widened();
  }

  template <int Kind>
  static Words activate_and_pack(const Values& values) {
    Words stored;
#pragma unroll
    for (int i = 0; i < kWidth / Words::kPerWord; ++i) {
      auto& word = stored.words[i];
      if constexpr (kIsNarrowFloat<T>) {
        constexpr bool kIsBFloat = kSame<T, BFloat>;
        constexpr unsigned kSixes = kIsBFloat ? 0x40C040C0 : 0x46004600;
        word = round_pair<kIsBFloat, Kind != 0>(values[2 * i], values[2 * i + 1]);
        if (Kind == 2) word = smaller_pair<kIsBFloat>(word, kSixes);
      } else {
        word = Gate<T, Kind>::activate(values[i]);
      }
    }
    return stored;
  }
};

template <int Width>
void add_products(Vector<float, Width>& sums, const Vector<float, Width>& a,
                  const Vector<float, Width>& b) {
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) sums[lane] = fma(a[lane], b[lane], sums[lane]);
}

/// A thread's place in a tile of an image, which moves down by `Rows` at each step.
template <class Form, int Rows, int Columns>
struct Strip {
  using Words = typename Form::Words;
  struct Patch {
    Words words[Rows][Columns];
  };

  /// `image` is the thread's first channel of pixel (0, 0). The ends lie within the image.
  Strip(typename Form::T* image, int channels, int width, int first_row, int row_end,
        int first_column, int column_end)
      : image(reinterpret_cast<char*>(image)),
        row_bytes(width * channels * sizeof(*image)),
        row(first_row),
        row_end(row_end < 0 ? 0 : row_end) {
#pragma unroll
    for (int i = 0; i < Columns; ++i) {
      has_column[i] = first_column + i >= 0 && first_column + i < column_end;
      column_bytes[i] = nearest(first_column + i, column_end) * channels * sizeof(*image);
    }
  }

  static int nearest(int place, int end) {
    place = place < end ? place : end - 1;
    return place < 0 ? 0 : place;
  }

  [[nodiscard]] bool has(int down, int across) const {
    return static_cast<unsigned>(row + down) < row_end && has_column[across];
  }
  [[nodiscard]] Words& at(int place, int across) const {
    return *reinterpret_cast<Words*>(image + (place * row_bytes + column_bytes[across]));
  }

  /// Outside the strip it reads the nearest pixel, which is quicker than a condition on each load.
  Patch read() {
    Patch patch;
#pragma unroll
    for (int i = 0; i < Rows * Columns; ++i) {
      patch.words[i / Columns][i % Columns] = at(nearest(row + i / Columns, row_end), i % Columns);
    }
    row += Rows;
    return patch;
  }

  char* image;
  unsigned row_bytes;
  unsigned column_bytes[Columns];
  int row;
  unsigned row_end;
  bool has_column[Columns];
};

/// What the convolution and the weight's gradient share.
template <class Form>
struct DepthwiseThread {
  using T = typename Form::T;
  using Values = typename Form::Values;
  using Input = Strip<Form, Form::kTaken, Form::kInputColumns>;
  using Output = Strip<Form, Form::kGiven, Form::kOutputColumns>;

  explicit DepthwiseThread(const DepthwiseParameters& given)
      : parameters(given),
        slot(given.lanes.divide(threadIdx.x)),
        channel(channel_of(threadIdx.x - slot * given.lanes.value)) {
    if (Form::kMapsInput && is_active()) map = map.from(given.map, channel);
  }

  [[nodiscard]] int channel_of(unsigned lane) const {
    return (blockIdx.x * parameters.lanes.value + lane) * Form::kWidth;
  }
  [[nodiscard]] bool is_active() const {
    return slot < parameters.slots && channel < parameters.channels;
  }

  /// Calls `visit(input, output, steps)` for each of this thread's tiles.
  template <class Visit>
  void for_each_tile(const Visit& visit) const {
    const DepthwiseAxis& rows = parameters.rows;
    const DepthwiseAxis& columns = parameters.columns;
    const auto least = [](int a, int b) { return a < b ? a : b; };
#pragma unroll 1
    for (unsigned tile = blockIdx.y * parameters.slots + slot; tile < parameters.tiles;
         tile += gridDim.y * parameters.slots) {
      const unsigned band = columns.tiles.divide(tile);
      const unsigned image = rows.tiles.divide(band);
      const int top = (band - image * rows.tiles.value) * rows.groups_per_tile;
      const int left = (tile - band * columns.tiles.value) * columns.groups_per_tile;
      const int high = least(rows.groups_per_tile, rows.groups - top);
      const int wide = least(columns.groups_per_tile, columns.groups - left);
      const auto start = [&](void* images, int height, int width) {
        return static_cast<T*>(images) + channel +
               Index{image} * (height * width * parameters.channels);
      };
      int row = rows.input_origin + top * Form::kTaken;
      int column = columns.input_origin + left * Form::kTaken;
      const Input input(start(parameters.input, rows.input, columns.input), parameters.channels,
                        columns.input, row, least(rows.input, row + Form::walk().span(high)),
                        column, least(columns.input, column + Form::walk().span(wide)));
      row = rows.output_origin + top * Form::kGiven;
      column = columns.output_origin + left * Form::kGiven;
      const Output output(start(parameters.output, rows.output, columns.output),
                          parameters.channels, columns.output, row,
                          least(rows.output, row + high * Form::kGiven), column, columns.output);
      visit(input, output, high + Form::kReach - 1);
    }
  }

  /// A mapped input is rounded as if it had been stored, and its padding stays zero.
  [[nodiscard]] Values input_values(typename Form::Words words, bool is_inside) const {
    if constexpr (Form::kMapsInput) {
      Values values = Form::unpack(words);
#pragma unroll
      for (int lane = 0; lane < Form::kWidth; ++lane) values[lane] = map(values[lane], lane);
      words = Form::template activate_and_pack<Form::kInputActivation>(values);
    }
    return Form::unpack(words, is_inside);
  }

  /// Calls `visit(values, row, column, tap)` for each product of a step, and reads into `patch` the
  /// one that comes `ahead` steps later. The rows are those of the open groups, the newest first.
  template <class Visit>
  void step(Input& input, typename Input::Patch& patch, int ahead, const Visit& visit) const {
    Values values[Form::kTaken][Form::kInputColumns];
#pragma unroll
    for (int i = 0; i < Form::kTaken * Form::kInputColumns; ++i) {
      const int down = i / Form::kInputColumns;
      const int across = i % Form::kInputColumns;
      values[down][across] =
          input_values(patch.words[down][across], input.has(down - ahead * Form::kTaken, across));
    }
    // Only now are its registers free: moving what was loaded would wait for it.
    patch = input.read();
#pragma unroll
    for (int i = 0; i < Form::kTaken * Form::kInputColumns; ++i) {
      const int down = i / Form::kInputColumns;
      const int across = i % Form::kInputColumns;
#pragma unroll
      for (int j = 0; j < Form::kReach * Form::kGiven * Form::kOutputColumns; ++j) {
        const int row = j / Form::kOutputColumns;
        const int column = j % Form::kOutputColumns;
        const int y =
            Form::walk().tap(row / Form::kGiven * Form::kTaken + down, row % Form::kGiven);
        const int x = Form::walk().tap(across, column);
        if (y >= 0 && x >= 0) visit(values[down][across], row, column, y * Form::kSize + x);
      }
    }
  }

  /// Adds up `sums` over all the threads with the same channels, in a fixed order. The last block
  /// to finish gets them as [Count][lanes], and the others get null.
  template <class Sum, int Count>
  const Vector<Sum, Form::kWidth>* total(const Vector<Sum, Form::kWidth>* sums) const {
    using Sums = Vector<Sum, Form::kWidth>;
    constexpr unsigned kFanIn = DepthwiseParameters::kFanIn;
    const auto add_up = [](const Sums* terms, unsigned count, Index stride) {
      Sums sum{};
#pragma unroll 8
      for (unsigned i = 0; i < count; ++i) {
        const Sums term = terms[i * stride];
#pragma unroll
        for (int lane = 0; lane < Form::kWidth; ++lane) sum[lane] += term[lane];
      }
      return sum;
    };
    __shared__ Sums of_threads[Count][kDepthwiseThreads];
#pragma unroll
    for (int i = 0; i < Count; ++i) of_threads[i][threadIdx.x] = sums[i];
    __syncthreads();
    const unsigned lanes = parameters.lanes.value;
    const unsigned items = Count * lanes;
    Sums* of_blocks =
        static_cast<Sums*>(parameters.partial_sums) + Index{blockIdx.x} * gridDim.y * items;
#pragma unroll 1
    for (unsigned item = threadIdx.x; item < items; item += kDepthwiseThreads) {
      const unsigned i = parameters.lanes.divide(item);
      of_blocks[blockIdx.y * items + item] =
          add_up(&of_threads[i][item - i * lanes], parameters.slots, lanes);
    }
    unsigned* counters =
        parameters.counters + blockIdx.x * (gridDim.y + DepthwiseParameters::kSpareCounters);
#pragma unroll 1
    for (unsigned stride = 1; stride < gridDim.y; stride *= kFanIn, ++counters) {
      const unsigned first = blockIdx.y & -(stride * kFanIn);
      const unsigned left = (gridDim.y - first + stride - 1) / stride;
      const unsigned members = left < kFanIn ? left : kFanIn;
      if (!is_last_block(counters + first, members)) return nullptr;
#pragma unroll 1
      for (unsigned item = threadIdx.x; item < items; item += kDepthwiseThreads) {
        Sums* terms = of_blocks + first * items + item;
        *terms = add_up(terms, members, stride * items);
      }
    }
    __syncthreads();
    return of_blocks;
  }

  const DepthwiseParameters& parameters;
  unsigned slot;
  int channel;
  ChannelMap<float, Form::kWidth> map;
};

/// Sums of the distances from a thread's first value, so that a large mean costs no precision.
template <int Width>
struct Spread {
  void add(const Vector<float, Width>& values) {
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      const float distance = values[lane] - pivot[lane];
      sums[lane] += distance;
      squares[lane] = fma(distance, distance, squares[lane]);
    }
    ++count;
  }

  template <class Thread>
  void finish(const Thread& thread) const {
    Vector<double, Width> moments[2];
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      const double centre = pivot[lane];
      moments[0][lane] = centre * count + sums[lane];
      moments[1][lane] = centre * (moments[0][lane] + sums[lane]) + squares[lane];
    }
    const Vector<double, Width>* totals = thread.template total<double, 2>(moments);
    if (totals == nullptr || thread.slot != 0 || !thread.is_active()) return;
    const DepthwiseParameters& parameters = thread.parameters;
    const double share = 1 / parameters.pixels;
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      const double mean = totals[threadIdx.x][lane] * share;
      const double square = totals[parameters.lanes.value + threadIdx.x][lane] * share;
      const double variance = square - mean * mean;
      parameters.mean[thread.channel + lane] = mean;
      parameters.variance[thread.channel + lane] = variance < 0 ? 0 : variance;
    }
  }

  Vector<float, Width> pivot{};
  Vector<float, Width> sums{};
  Vector<float, Width> squares{};
  unsigned count = 0;
};

/// The convolution, or the input's gradient.
template <class Form>
void depthwise(const DepthwiseParameters& parameters) {
  using T = typename Form::T;
  using Values = typename Form::Values;
  using Thread = DepthwiseThread<Form>;
  using Patch = typename Thread::Input::Patch;
  constexpr int kWidth = Form::kWidth;
  constexpr int kTaps = Form::kSize * Form::kSize;
  constexpr int kRows = Form::kReach * Form::kGiven;
  constexpr int kColumns = Form::kOutputColumns;
  // Loads run two steps ahead where there are registers for that.
  constexpr int kAhead = sizeof(Patch) <= 48 && Form::kSize == 3 &&
                                 !(kWidth == 4 && (Form::kMapsInput || Form::kHasStatistics))
                             ? 2
                             : 1;
  const Thread thread(parameters);
  Spread<kWidth> spread;

  if (thread.is_active()) {
    Values weights[kTaps];
    const T* stored = static_cast<const T*>(parameters.weight) + Index{thread.channel} * kTaps;
#pragma unroll
    for (int i = 0; i < kTaps; ++i) {
      const Values run = convert_all<float>(load<kWidth>(stored + i * kWidth));
#pragma unroll
      for (int j = 0; j < kWidth; ++j) {
        weights[(i * kWidth + j) % kTaps][(i * kWidth + j) / kTaps] = pinned(run[j]);
      }
    }
    Values bias{};
    if constexpr (Form::kHasBias) {
      bias =
          convert_all<float>(load<kWidth>(static_cast<const T*>(parameters.bias) + thread.channel));
    }

    thread.for_each_tile([&](auto input, auto output, int steps) {
      Patch patches[kAhead];
#pragma unroll
      for (Patch& patch : patches) patch = input.read();
      Values sums[kRows][kColumns]{};
#pragma unroll 1
      for (int first = 0; first < steps; first += kAhead) {
#pragma unroll
        for (int ahead = 0; ahead < kAhead; ++ahead) {
          if (first + ahead >= steps) break;
#pragma unroll
          for (int i = kRows * kColumns - 1; i >= 0; --i) {
            const int row = i / kColumns;
            sums[row][i % kColumns] =
                row < Form::kGiven ? bias : sums[row - Form::kGiven][i % kColumns];
          }
          thread.step(input, patches[ahead], kAhead,
                      [&](const Values& values, int row, int column, int tap) {
                        add_products(sums[row][column], values, weights[tap]);
                      });
          if (first + ahead < Form::kReach - 1) continue;
#pragma unroll
          for (int i = 0; i < Form::kGiven * kColumns; ++i) {
            const int down = i / kColumns;
            const int across = i % kColumns;
            const auto words = Form::template activate_and_pack<Form::kActivation>(
                sums[kRows - Form::kGiven + down][across]);
            if (!output.has(down, across)) continue;
            output.at(output.row + down, across) = words;
            if constexpr (Form::kHasStatistics) {
              if (i == 0 && spread.count == 0) spread.pivot = Form::unpack(words);
              spread.add(Form::unpack(words));
            }
          }
          output.row += Form::kGiven;
        }
      }
    });
  }
  if constexpr (Form::kHasStatistics) spread.finish(thread);
}

template <class Form>
void depthwise_weight_gradient(const DepthwiseParameters& parameters) {
  using T = typename Form::T;
  using Values = typename Form::Values;
  constexpr int kTaps = Form::kSize * Form::kSize;
  constexpr int kColumns = Form::kOutputColumns;
  const DepthwiseThread<Form> thread(parameters);
  Values sums[kTaps]{};

  if (thread.is_active()) {
    thread.for_each_tile([&](auto input, auto output, int steps) {
      auto patch = input.read();
      auto next_gradients = output.read();
      Values gradients[Form::kReach][kColumns]{};
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = Form::kReach * kColumns - 1; i >= 0; --i) {
          const int age = i / kColumns;
          gradients[age][i % kColumns] =
              age == 0 ? Form::unpack(next_gradients.words[0][i], output.has(-1, i))
                       : gradients[age - 1][i % kColumns];
        }
        next_gradients = output.read();
        thread.step(input, patch, 1, [&](const Values& values, int age, int column, int tap) {
          add_products(sums[tap], values, gradients[age][column]);
        });
      }
    });
  }

  const Values* totals = thread.template total<float, kTaps>(sums);
  if (totals == nullptr) return;
  for (unsigned item = threadIdx.x; item < kTaps * parameters.lanes.value; item += blockDim.x) {
    const unsigned tap = parameters.lanes.divide(item);
    const Index channel = thread.channel_of(item - tap * parameters.lanes.value);
    if (channel >= parameters.channels) continue;
    const Values total = totals[item];
#pragma unroll
    for (int lane = 0; lane < Form::kWidth; ++lane) {
      static_cast<T*>(parameters.weight)[(channel + lane) * kTaps + tap] = convert<T>(total[lane]);
    }
  }
}

}  // namespace sampan::cuda
