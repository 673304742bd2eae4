/* The programs of workloads.py, line for line. These are what Enzyme differentiates. */
#include "baselines.h"

static inline double logsumexp(long n, const double* restrict x) {
  double top = x[0], total = 0;
  for (long i = 1; i < n; i++) top = fmax(top, x[i]);
  FOR(i, n) total += exp(x[i] - top);
  return top + log(total);
}

double lse_primal(long n, const double* restrict x) { return logsumexp(n, x); }

double gmm_primal(long n, long d, long k, long packed, const double* restrict alphas,
                  const double means[restrict k][d], const double factors[restrict k][packed],
                  const double x[restrict n][d], double gamma, double dof) {
  double (*diagonal)[d] = malloc(sizeof(double[k][d]));
  double* logdet = calloc(k, sizeof(double));
  double *centred = malloc(sizeof(double[d])), *scores = malloc(sizeof(double[k]));
  double total = 0;
  FOR(c, k) {
    double squares = 0;
    FOR(i, d) {
      diagonal[c][i] = exp(factors[c][i]);
      logdet[c] += factors[c][i];
      squares += square(diagonal[c][i]);
    }
    for (long i = d; i < packed; i++) squares += square(factors[c][i]);
    total += dof * logdet[c] - 0.5 * gamma * gamma * squares;
  }
  FOR(p, n) {
    FOR(c, k) {
      FOR(i, d) centred[i] = x[p][i] - means[c][i];
      double norm = 0;
      FOR(i, d) {
        long start = d + i * (i - 1) / 2;
        double z = diagonal[c][i] * centred[i];
        FOR(j, i) z += factors[c][start + j] * centred[j];
        norm += z * z;
      }
      scores[c] = alphas[c] + logdet[c] - 0.5 * norm;
    }
    total += logsumexp(k, scores);
  }
  free(diagonal), free(logdet), free(centred), free(scores);
  return total - n * (logsumexp(k, alphas) + 0.5 * d * log(2 * M_PI));
}

double lstm_primal(long steps, long d, long h, const double w[restrict 4 * h][d + h],
                   const double* restrict b, const double w_out[restrict d][h],
                   const double* restrict b_out, const double sequence[restrict steps + 1][d]) {
  double *joined = malloc(sizeof(double[d + h])), *gates = malloc(sizeof(double[4 * h]));
  double *hidden = calloc(h, sizeof(double)), *cell = calloc(h, sizeof(double));
  double* guess = malloc(sizeof(double[d]));
  double loss = 0;
  FOR(t, steps) {
    FOR(i, d) joined[i] = sequence[t][i];
    FOR(i, h) joined[d + i] = hidden[i];
    affine(4 * h, d + h, w, b, joined, gates);
    FOR(i, h) {
      double keep = sigmoid(gates[i]), write = sigmoid(gates[h + i]);
      double show = sigmoid(gates[2 * h + i]);
      cell[i] = keep * cell[i] + write * tanh(gates[3 * h + i]);
      hidden[i] = show * tanh(cell[i]);
    }
    affine(d, h, w_out, b_out, hidden, guess);
    FOR(i, d) loss += square(guess[i] - sequence[t + 1][i]);
  }
  free(joined), free(gates), free(hidden), free(cell), free(guess);
  return loss / steps;
}

double llsq_primal(long n, long m, const double* restrict coefficients, const double* restrict t,
                   const double* restrict y) {
  double total = 0;
  FOR(i, n) {
    double residual = y[i], power = 1;
    FOR(j, m) {
      residual -= coefficients[j] * power;
      power *= t[i];
    }
    total += residual * residual;
  }
  return 0.5 * total;
}

static inline void populations_rate(long n, const double* restrict y, const double* restrict growth,
                                    const double coupling[restrict n][n], double* restrict out) {
  FOR(i, n) {
    double rate = growth[i];
    FOR(j, n) rate += coupling[i][j] * y[j];
    out[i] = rate * y[i];
  }
}

double ode_primal(long n, const double* restrict y0, const double* restrict growth,
                  const double coupling[restrict n][n], double dt, long steps) {
  size_t bytes = sizeof(double[n]);
  double *y = malloc(bytes), *trial = malloc(bytes);
  double *k1 = malloc(bytes), *k2 = malloc(bytes), *k3 = malloc(bytes), *k4 = malloc(bytes);
  double loss = 0;
  FOR(i, n) y[i] = y0[i];
  FOR(step, steps) {
    populations_rate(n, y, growth, coupling, k1);
    FOR(i, n) trial[i] = y[i] + 0.5 * dt * k1[i];
    populations_rate(n, trial, growth, coupling, k2);
    FOR(i, n) trial[i] = y[i] + 0.5 * dt * k2[i];
    populations_rate(n, trial, growth, coupling, k3);
    FOR(i, n) trial[i] = y[i] + dt * k3[i];
    populations_rate(n, trial, growth, coupling, k4);
    FOR(i, n) {
      y[i] += dt / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
      loss += dt * square(y[i] - 1);
    }
  }
  free(y), free(trial), free(k1), free(k2), free(k3), free(k4);
  return loss;
}

double kmeans_primal(long n, long k, long d, const double centres[restrict k][d],
                     const double points[restrict n][d]) {
  double cost = 0;
  FOR(p, n) {
    double best = DBL_MAX;
    FOR(c, k) {
      double distance = 0;
      FOR(f, d) distance += square(points[p][f] - centres[c][f]);
      if (distance < best) best = distance;
    }
    cost += best;
  }
  return cost;
}

double conv2d_primal(long batch, long height, long width, long rows, long columns, long inputs,
                     long outputs, const float x[restrict batch][height][width][inputs],
                     const float w[restrict rows][columns][inputs][outputs],
                     const float* restrict bias) {
  float* pixel = malloc(sizeof(float[outputs]));
  double loss = 0;
  FOR(n, batch)
    FOR(i, height - rows + 1)
      FOR(j, width - columns + 1) {
        FOR(o, outputs) pixel[o] = bias[o];
        FOR(p, rows)
          FOR(q, columns)
            FOR(c, inputs) {
              float value = x[n][i + p][j + q][c];
              FOR(o, outputs) pixel[o] += value * w[p][q][c][o];
            }
        FOR(o, outputs) loss += 0.5 * square(tanhf(pixel[o]));
      }
  free(pixel);
  return loss;
}

double gnn_scatter_primal(long nodes, long width, long edges,
                          const double features[restrict nodes][width],
                          const double* restrict weights, const long* restrict source,
                          const long* restrict target) {
  double (*total)[width] = calloc(nodes * width, sizeof(double));
  double (*peak)[width] = malloc(sizeof(double[nodes][width]));
  double* degree = calloc(nodes, sizeof(double));
  FOR(v, nodes)
    FOR(f, width) peak[v][f] = -DBL_MAX;
  FOR(e, edges) {
    long u = source[e], v = target[e];
    degree[v] += 1;
    FOR(f, width) {
      double message = weights[e] * features[u][f];
      total[v][f] += message;
      peak[v][f] = fmax(peak[v][f], message);
    }
  }
  double loss = 0;
  FOR(v, nodes) {
    if (degree[v] > 0)
      FOR(f, width) loss += square(total[v][f] / degree[v] + peak[v][f] - features[v][f]);
  }
  free(total), free(peak), free(degree);
  return loss / nodes;
}

double heat_primal(long n, const double* restrict u0, const double* restrict kappa,
                   const double* restrict goal, double dt, long steps) {
  double *first = malloc(sizeof(double[n])), *second = malloc(sizeof(double[n]));
  double *u = first, *next = second;
  FOR(i, n) u[i] = next[i] = u0[i];
  FOR(step, steps) {
    heat_step(n, u, kappa, dt, next);
    double* old = u;
    u = next, next = old;
  }
  double loss = 0;
  FOR(i, n) loss += square(u[i] - goal[i]);
  free(first), free(second);
  return loss;
}

double trace_ab_primal(long n, long m, const double a[restrict n][m],
                       const double b[restrict m][n]) {
  double total = 0;
  FOR(i, n)
    FOR(j, m) total += a[i][j] * b[j][i];
  return total;
}

double nbody_primal(long n, const double positions[restrict n][3], const double* restrict masses,
                    double softening) {
  double total = 0;
  FOR(i, n) {
    double fx = 0, fy = 0, fz = 0;
    FOR(j, n) {
      double dx = positions[j][0] - positions[i][0], dy = positions[j][1] - positions[i][1];
      double dz = positions[j][2] - positions[i][2];
      double squared = dx * dx + dy * dy + dz * dz + softening;
      double pull = masses[j] / (squared * sqrt(squared));
      fx += pull * dx, fy += pull * dy, fz += pull * dz;
    }
    total += square(masses[i]) * (fx * fx + fy * fy + fz * fz);
  }
  return total;
}

double tridiagonal_primal(long n, const double* restrict lower, const double* restrict diagonal,
                          const double* restrict upper, const double* restrict right) {
  double *ratio = malloc(sizeof(double[n])), *x = malloc(sizeof(double[n])), total = 0;
  ratio[0] = upper[0] / diagonal[0], x[0] = right[0] / diagonal[0];
  for (long i = 1; i < n; i++) {
    double pivot = diagonal[i] - lower[i] * ratio[i - 1];
    ratio[i] = upper[i] / pivot;
    x[i] = (right[i] - lower[i] * x[i - 1]) / pivot;
  }
  for (long i = n - 2; i >= 0; i--) x[i] -= ratio[i] * x[i + 1];
  FOR(i, n) total += square(x[i]);
  free(ratio), free(x);
  return total;
}

double transposed_primal(long n, long m, const double a[restrict n][m], const double* restrict x) {
  double total = 0;
  FOR(j, m) {
    double y = 0;
    FOR(i, n) y += a[i][j] * x[i];
    total += square(tanh(y));
  }
  return total;
}

double flight_primal(const double* restrict launch, double dt) {
  double vx = launch[0], vy = launch[1], drag = launch[2], x = 0, y = 0;
  while (y >= 0) {
    double slowing = 1 - dt * drag * sqrt(vx * vx + vy * vy);
    vx *= slowing, vy = slowing * vy - dt * 9.81;
    x += dt * vx, y += dt * vy;
  }
  return x - y * vx / vy;
}
