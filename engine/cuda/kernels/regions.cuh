#pragma once

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/regions.h"

namespace sampan::cuda {

/// A thread for each result: the sum, or else the place of the largest.
template <class T, bool Sums>
void pool_regions(const RegionParameters& p) {
  const Index channel = thread_in_grid() % p.channels;
  const Index bin = thread_in_grid() / p.channels;
  const Index strip = bin / p.across;
  if (strip >= p.regions * p.down) return;
  const T* images = static_cast<const T*>(p.source) + channel;
  const T* rows = static_cast<const T*>(p.rows) + strip * p.height;
  const T* columns =
      static_cast<const T*>(p.columns) + (strip / p.down * p.across + bin % p.across) * p.width;
  const Index owner = p.owners[bin];
  const bool is_owned = owner >= 0 && owner < p.images;
  if (!is_owned) report_fault(p.fault, owner);
  T found = 0;
  Index place = -1;
  for (Index y = 0; is_owned && y < p.height; ++y) {
    for (Index x = 0; rows[y] != 0 && x < p.width; ++x) {
      if (columns[x] == 0) continue;
      const Index pixel = (owner * p.height + y) * p.width + x;
      const T value = images[pixel * p.channels];
      if (Sums) {
        found += rows[y] * columns[x] * value;
      } else if (place < 0 || value > found || value != value) {
        found = value;
        place = pixel;
      }
    }
  }
  if (Sums) {
    static_cast<T*>(p.result)[thread_in_grid()] = found;
  } else {
    static_cast<Index*>(p.result)[thread_in_grid()] = place;
  }
}

/// A thread for each channel of each row of each image, which adds its bins up in one order.
template <class T>
void spread_regions(const RegionParameters& p) {
  const Index channel = thread_in_grid() % p.channels;
  const Index line = thread_in_grid() / p.channels;
  if (line >= p.images * p.height) return;
  T* pixels = static_cast<T*>(p.result) + line * p.width * p.channels + channel;
  for (Index x = 0; x < p.width; ++x) pixels[x * p.channels] = 0;
  for (Index strip = 0; strip < p.regions * p.down; ++strip) {
    const T row = static_cast<const T*>(p.rows)[strip * p.height + line % p.height];
    for (Index across = 0; row != 0 && across < p.across; ++across) {
      const Index bin = strip * p.across + across;
      if (p.owners[bin] != line / p.height) continue;
      const T value = static_cast<const T*>(p.source)[bin * p.channels + channel];
      const T* columns =
          static_cast<const T*>(p.columns) + (strip / p.down * p.across + across) * p.width;
      for (Index x = 0; x < p.width; ++x) {
        if (columns[x] != 0) pixels[x * p.channels] += row * columns[x] * value;
      }
    }
  }
}

}  // namespace sampan::cuda
