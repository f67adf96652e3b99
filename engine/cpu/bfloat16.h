#pragma once

namespace sampan::cpu {

/// Whether oneDNN multiplies bfloat16 in hardware here, with AVX-512 BF16 or AMX.
bool has_native_bfloat16();

}  // namespace sampan::cpu
