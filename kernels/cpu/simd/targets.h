#pragma once

// Highway compiles AVX-512, AVX2, NEON and its baseline. Each further target would add a minute of
// build time and no speed, and the lane types need vectors of a fixed size, which rules out SVE.
#define HWY_DISABLED_TARGETS \
  ((HWY_AVX3 - 1) | HWY_SSE4 | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

// The baseline is then one plain lane. Highway's emulated vectors take ten times as long to
// compile.
#define HWY_BROKEN_EMU128 1
