#pragma once

// cuBLASLt's header, without those of the half types: they need CCCL, and it needs only two names.

#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
struct __half;
struct __nv_bfloat16;

#include <cublasLt.h>
