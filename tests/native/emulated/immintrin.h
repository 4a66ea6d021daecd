// Stands in for the compiler's header, so that the wider builds run, slowly, on any processor.
#pragma once
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#undef _mm512_madd_epi16  // Debian 12's SIMDe gives this alias the wrong parameters.
#define _mm512_madd_epi16 simde_mm512_madd_epi16
