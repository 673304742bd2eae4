/* What the workloads in C share. It is plain C: the compiler does the vectorising.
 *
 * Each function takes the sizes that c_builds.py lists, then the workload's arguments, then any
 * gradients, which arrive zeroed. It returns the value. */
#ifndef ADJOIN_BENCH_BASELINES_H
#define ADJOIN_BENCH_BASELINES_H

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FOR(i, n) for (long i = 0; i < (n); i++)

static inline double square(double x) { return x * x; }
static inline void* allocate(size_t bytes) { return aligned_alloc(64, (bytes + 63) / 64 * 64); }
static inline void* zeros(size_t bytes) { return memset(allocate(bytes), 0, bytes); }

static inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static inline void affine(long m, long n, const double w[restrict m][n], const double* restrict b,
                          const double* restrict x, double* restrict out) {
  FOR(i, m) {
    double total = b[i];
    FOR(j, n) total += w[i][j] * x[j];
    out[i] = total;
  }
}

static inline void heat_step(long n, const double* restrict u, const double* restrict kappa,
                             double dt, double* restrict next) {
  for (long i = 1; i < n - 1; i++)
    next[i] = u[i] + dt * kappa[i] * (1 + u[i] * u[i]) * (u[i - 1] - 2 * u[i] + u[i + 1]);
}

#endif
