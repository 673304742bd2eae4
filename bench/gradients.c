/* Hand-written gradients of workloads.py. They keep the programs' loop nests, and win by fusing the
 * two sweeps and by storing little. */
#include "baselines.h"

/* Returns logsumexp(x), and leaves its gradient, times `seed`, in dx. */
static inline double softmax(long n, const double* restrict x, double seed, double* restrict dx) {
  double top = x[0], total = 0;
  FOR(i, n) top = fmax(top, x[i]);
  FOR(i, n) total += dx[i] = exp(x[i] - top);
  double scale = seed / total;
  FOR(i, n) dx[i] *= scale;
  return top + log(total);
}

double lse_gradient(long n, const double* restrict x, double* restrict dx) {
  return softmax(n, x, 1, dx);
}

/* The terms that do not depend on the points, and their gradient. Fills `diagonal` and `offset`. */
static double gmm_prior(long n, long d, long k, long packed, const double* restrict alphas,
                        const double factors[restrict k][packed], double gamma, double dof,
                        double diagonal[restrict k][d], double* restrict offset,
                        double* restrict dalphas, double dfactors[restrict k][packed]) {
  double total = -n * (softmax(k, alphas, -n, dalphas) + 0.5 * d * log(2 * M_PI));
  FOR(c, k) {
    double logdet = 0, squares = 0;
    FOR(i, d) {
      diagonal[c][i] = exp(factors[c][i]);
      logdet += factors[c][i];
      squares += square(diagonal[c][i]);
      dfactors[c][i] = dof - square(gamma * diagonal[c][i]);
    }
    for (long i = d; i < packed; i++) {
      squares += square(factors[c][i]);
      dfactors[c][i] = -gamma * gamma * factors[c][i];
    }
    offset[c] = alphas[c] + logdet;
    total += dof * logdet - 0.5 * gamma * gamma * squares;
  }
  return total;
}

/* Runs each point forward and back before the next. */
double gmm_gradient(long n, long d, long k, long packed, const double* restrict alphas,
                    const double means[restrict k][d], const double factors[restrict k][packed],
                    const double x[restrict n][d], double gamma, double dof,
                    double* restrict dalphas, double dmeans[restrict k][d],
                    double dfactors[restrict k][packed]) {
  double diagonal[k][d], z[k][d], offset[k], scores[k], share[k], centred[d], dcentred[d];
  double total =
      gmm_prior(n, d, k, packed, alphas, factors, gamma, dof, diagonal, offset, dalphas, dfactors);
  FOR(p, n) {
    FOR(c, k) {
      FOR(i, d) centred[i] = x[p][i] - means[c][i];
      double norm = 0;
      for (long i = 0, start = d; i < d; start += i++) {
        double sum = diagonal[c][i] * centred[i];
        FOR(j, i) sum += factors[c][start + j] * centred[j];
        norm += square(z[c][i] = sum);
      }
      scores[c] = offset[c] - 0.5 * norm;
    }
    total += softmax(k, scores, 1, share);
    FOR(c, k) {
      dalphas[c] += share[c];
      FOR(i, d) {
        centred[i] = x[p][i] - means[c][i];
        dcentred[i] = -share[c] * z[c][i] * diagonal[c][i];
        dfactors[c][i] += share[c] + dcentred[i] * centred[i];
      }
      for (long i = 0, start = d; i < d; start += i++) {
        double dz = -share[c] * z[c][i];
        FOR(j, i) {
          dfactors[c][start + j] += dz * centred[j];
          dcentred[j] += dz * factors[c][start + j];
        }
      }
      FOR(i, d) dmeans[c][i] -= dcentred[i];
    }
  }
  return total;
}

/* Applies the nonlinearities to `gates` in place, and advances the state. */
static inline void lstm_cell(long h, double* restrict gates, const double* restrict before,
                             double* restrict cell, double* restrict squashed,
                             double* restrict hidden) {
  FOR(i, 3 * h) gates[i] = sigmoid(gates[i]);
  FOR(i, h) gates[3 * h + i] = tanh(gates[3 * h + i]);
  FOR(i, h) {
    cell[i] = gates[i] * before[i] + gates[h + i] * gates[3 * h + i];
    hidden[i] = gates[2 * h + i] * (squashed[i] = tanh(cell[i]));
  }
}

/* Replaces the four gates with their adjoints. */
static inline void lstm_cell_back(long h, double* restrict keep, double* restrict write,
                                  double* restrict show, double* restrict fresh,
                                  const double* restrict before, const double* restrict squashed,
                                  const double* restrict dhidden, double* restrict dcell) {
  FOR(i, h) {
    double dc = dcell[i] + dhidden[i] * show[i] * (1 - square(squashed[i]));
    double dfresh = dc * write[i] * (1 - square(fresh[i]));
    dcell[i] = dc * keep[i];
    keep[i] *= dc * before[i] * (1 - keep[i]);
    write[i] *= dc * fresh[i] * (1 - write[i]);
    show[i] *= dhidden[i] * squashed[i] * (1 - show[i]);
    fresh[i] = dfresh;
  }
}

static inline void affine_back(long m, long n, const double w[restrict m][n],
                               const double* restrict x, const double* restrict dout,
                               double dw[restrict m][n], double* restrict db, double* restrict dx) {
  FOR(i, m) {
    db[i] += dout[i];
    FOR(j, n) dw[i][j] += dout[i] * x[j], dx[j] += dout[i] * w[i][j];
  }
}

/* Stores each step's input, gates, cell and error. */
double lstm_gradient(long steps, long d, long h, const double w[restrict 4 * h][d + h],
                     const double* restrict b, const double w_out[restrict d][h],
                     const double* restrict b_out, const double sequence[restrict steps + 1][d],
                     double dw[restrict 4 * h][d + h], double* restrict db,
                     double dw_out[restrict d][h], double* restrict db_out) {
  double (*joined)[d + h] = allocate(sizeof(double[steps + 1][d + h]));
  double (*gates)[4 * h] = allocate(sizeof(double[steps][4 * h]));
  double (*cell)[h] = allocate(sizeof(double[steps + 1][h]));
  double (*squashed)[h] = allocate(sizeof(double[steps][h]));
  double (*error)[d] = allocate(sizeof(double[steps][d]));
  double *djoined = zeros(sizeof(double[d + h])), *dcell = zeros(sizeof(double[h])), loss = 0;
  FOR(i, h) joined[0][d + i] = cell[0][i] = 0;
  FOR(t, steps) {
    FOR(i, d) joined[t][i] = sequence[t][i];
    affine(4 * h, d + h, w, b, joined[t], gates[t]);
    lstm_cell(h, gates[t], cell[t], cell[t + 1], squashed[t], joined[t + 1] + d);
    affine(d, h, w_out, b_out, joined[t + 1] + d, error[t]);
    FOR(i, d) {
      double miss = error[t][i] - sequence[t + 1][i];
      loss += miss * miss;
      error[t][i] = 2.0 / steps * miss;
    }
  }
  for (long t = steps - 1; t >= 0; t--) {
    double* g = gates[t];
    affine_back(d, h, w_out, joined[t + 1] + d, error[t], dw_out, db_out, djoined + d);
    lstm_cell_back(h, g, g + h, g + 2 * h, g + 3 * h, cell[t], squashed[t], djoined + d, dcell);
    FOR(i, d + h) djoined[i] = 0;
    affine_back(4 * h, d + h, w, joined[t], g, dw, db, djoined);
  }
  free(joined), free(gates), free(cell), free(squashed), free(error), free(djoined), free(dcell);
  return loss / steps;
}

double llsq_gradient(long n, long m, const double* restrict coefficients, const double* restrict t,
                     const double* restrict y, double* restrict dcoefficients) {
  double powers[m], total = 0;
  FOR(i, n) {
    double residual = y[i], power = 1;
    FOR(j, m) {
      residual -= coefficients[j] * (powers[j] = power);
      power *= t[i];
    }
    total += residual * residual;
    FOR(j, m) dcoefficients[j] -= residual * powers[j];
  }
  return 0.5 * total;
}

/* Stores each stage's input and rates. The reverse sweep needs nothing else. */
double ode_gradient(long n, const double* restrict y0, const double* restrict growth,
                    const double coupling[restrict n][n], double dt, long steps,
                    double* restrict dy, double* restrict dgrowth,
                    double dcoupling[restrict n][n]) {
  const double weight[4] = {dt / 6, dt / 3, dt / 3, dt / 6}, reach[4] = {dt / 2, dt / 2, dt, 0};
  double (*stage)[4][n] = allocate(sizeof(double[steps + 1][4][n]));
  double (*rate)[4][n] = allocate(sizeof(double[steps][4][n]));
  double sum[n], dtrial[n], drate[n], dstep[n], loss = 0;
  FOR(i, n) stage[0][0][i] = y0[i];
  FOR(t, steps) {
    const double* y = stage[t][0];
    FOR(i, n) sum[i] = y[i];
    FOR(s, 4) {
      const double* restrict in = stage[t][s];
      double* restrict next = s < 3 ? stage[t][s + 1] : stage[t + 1][0];
      FOR(i, n) {
        double r = growth[i];
        FOR(j, n) r += coupling[i][j] * in[j];
        rate[t][s][i] = r;
        sum[i] += weight[s] * r * in[i];
        next[i] = s < 3 ? y[i] + reach[s] * r * in[i] : sum[i];
      }
    }
    FOR(i, n) loss += square(sum[i] - 1);
  }
  for (long t = steps - 1; t >= 0; t--) {
    FOR(i, n) dstep[i] = dy[i] += 2 * dt * (stage[t + 1][0][i] - 1), dtrial[i] = 0;
    for (long s = 3; s >= 0; s--) {
      const double* restrict in = stage[t][s];
      FOR(i, n) {
        double dk = weight[s] * dstep[i] + reach[s] * dtrial[i];
        dgrowth[i] += drate[i] = dk * in[i];
        dtrial[i] = dk * rate[t][s][i];
      }
      FOR(i, n)
        FOR(j, n) {
          dcoupling[i][j] += drate[i] * in[j];
          dtrial[j] += drate[i] * coupling[i][j];
        }
      FOR(i, n) dy[i] += dtrial[i];
    }
  }
  free(stage), free(rate);
  return dt * loss;
}

/* Only the nearest centre has an adjoint, so only its index is kept. */
double kmeans_gradient(long n, long k, long d, const double centres[restrict k][d],
                       const double points[restrict n][d], double dcentres[restrict k][d]) {
  double cost = 0;
  FOR(p, n) {
    double best = DBL_MAX;
    long nearest = 0;
    FOR(c, k) {
      double distance = 0;
      FOR(f, d) distance += square(points[p][f] - centres[c][f]);
      if (distance < best) best = distance, nearest = c;
    }
    cost += best;
    FOR(f, d) dcentres[nearest][f] += 2 * (centres[nearest][f] - points[p][f]);
  }
  return cost;
}

/* Returns a pixel's share of the loss, and replaces the pixel with its adjoint. */
static inline float conv2d_loss(long outputs, float* restrict pixel, float* restrict dbias) {
  float squares = 0;
  FOR(o, outputs) {
    float y = tanhf(pixel[o]);
    squares += y * y;
    dbias[o] += pixel[o] = y * (1 - y * y);
  }
  return 0.5f * squares;
}

/* Runs each pixel forward and back before the next. */
double conv2d_gradient(long batch, long height, long width, long rows, long columns, long inputs,
                       long outputs, const float x[restrict batch][height][width][inputs],
                       const float w[restrict rows][columns][inputs][outputs],
                       const float* restrict bias, float dx[restrict batch][height][width][inputs],
                       float dw[restrict rows][columns][inputs][outputs], float* restrict dbias) {
  float* pixel = allocate(sizeof(float[outputs]));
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
        loss += conv2d_loss(outputs, pixel, dbias);
        FOR(p, rows)
          FOR(q, columns)
            FOR(c, inputs) {
              float value = x[n][i + p][j + q][c], dvalue = 0;
              FOR(o, outputs)
                dw[p][q][c][o] += value * pixel[o], dvalue += pixel[o] * w[p][q][c][o];
              dx[n][i + p][j + q][c] += dvalue;
            }
      }
  free(pixel);
  return loss;
}

/* Notes which edge won each maximum, so that nothing is stored for each edge. */
double gnn_scatter_gradient(long nodes, long width, long edges,
                            const double features[restrict nodes][width],
                            const double* restrict weights, const long* restrict source,
                            const long* restrict target, double dfeatures[restrict nodes][width],
                            double* restrict dweights) {
  double (*total)[width] = zeros(sizeof(double[nodes][width]));
  double (*peak)[width] = allocate(sizeof(double[nodes][width]));
  int (*winner)[width] = zeros(sizeof(int[nodes][width]));
  double *degree = zeros(sizeof(double[nodes])), loss = 0;
  FOR(v, nodes)
    FOR(f, width) peak[v][f] = -DBL_MAX;
  FOR(e, edges) {
    long u = source[e], v = target[e];
    degree[v] += 1;
    FOR(f, width) {
      double message = weights[e] * features[u][f], old = peak[v][f];
      total[v][f] += message;
      winner[v][f] = message > old ? (int)e : winner[v][f];
      peak[v][f] = fmax(old, message);
    }
  }
  double (*dpeak)[width] = peak;
  FOR(v, nodes) {
    if (degree[v] == 0) continue;
    double share = 1 / degree[v];
    FOR(f, width) {
      double error = total[v][f] * share + peak[v][f] - features[v][f];
      loss += error * error;
      dpeak[v][f] = 2.0 / nodes * error;
      dfeatures[v][f] = -dpeak[v][f];
    }
  }
  FOR(e, edges) {
    long u = source[e], v = target[e];
    double share = 1 / degree[v], dweight = 0;
    FOR(f, width) {
      double dmessage = dpeak[v][f] * (winner[v][f] == (int)e ? share + 1 : share);
      dweight += dmessage * features[u][f];
      dfeatures[u][f] += dmessage * weights[e];
    }
    dweights[e] = dweight;
  }
  free(total), free(peak), free(winner), free(degree);
  return loss / nodes;
}

/* The adjoint of heat_step, as a gather. `flow` is scratch, and zero at both ends. */
static inline void heat_step_back(long n, const double* restrict u, const double* restrict kappa,
                                  double dt, double* restrict flow, double* restrict du,
                                  double* restrict dkappa) {
  for (long i = 1; i < n - 1; i++) {
    double curvature = u[i - 1] - 2 * u[i] + u[i + 1];
    double seed = dt * du[i], scaled = seed * (1 + u[i] * u[i]);
    dkappa[i] += scaled * curvature;
    flow[i] = scaled * kappa[i];
    du[i] += 2 * (seed * kappa[i] * u[i] * curvature - flow[i]);
  }
  for (long i = 1; i < n - 1; i++) du[i] += flow[i - 1] + flow[i + 1];
  du[0] += flow[1];
  du[n - 1] += flow[n - 2];
}

/* Each step writes straight into the history, which is all that is stored. */
double heat_gradient(long n, const double* restrict u0, const double* restrict kappa,
                     const double* restrict goal, double dt, long steps, double* restrict du,
                     double* restrict dkappa) {
  double (*u)[n] = allocate(sizeof(double[steps + 1][n]));
  double *flow = zeros(sizeof(double[n])), loss = 0;
  FOR(i, n) u[0][i] = u0[i];
  FOR(t, steps) {
    u[t + 1][0] = u0[0];
    heat_step(n, u[t], kappa, dt, u[t + 1]);
    u[t + 1][n - 1] = u0[n - 1];
  }
  FOR(i, n) {
    loss += square(u[steps][i] - goal[i]);
    du[i] = 2 * (u[steps][i] - goal[i]);
  }
  for (long t = steps - 1; t >= 0; t--) heat_step_back(n, u[t], kappa, dt, flow, du, dkappa);
  free(u), free(flow);
  return loss;
}

double trace_ab_gradient(long n, long m, const double a[restrict n][m],
                         const double b[restrict m][n], double da[restrict n][m],
                         double db[restrict m][n]) {
  double total = 0;
  FOR(i, n)
    FOR(j, m) {
      total += a[i][j] * b[j][i];
      da[i][j] = b[j][i];
      db[j][i] = a[i][j];
    }
  return total;
}

/* Runs each body forward and back before the next, and keeps its inverse distances. */
double nbody_gradient(long n, const double positions[restrict n][3], const double* restrict masses,
                      double softening, double dpositions[restrict n][3],
                      double* restrict dmasses) {
  double *inverse = allocate(sizeof(double[n])), total = 0;
  FOR(i, n) {
    const double x = positions[i][0], y = positions[i][1], z = positions[i][2];
    double fx = 0, fy = 0, fz = 0, sx = 0, sy = 0, sz = 0;
    FOR(j, n) {
      double dx = positions[j][0] - x, dy = positions[j][1] - y, dz = positions[j][2] - z;
      double r = inverse[j] = 1 / sqrt(dx * dx + dy * dy + dz * dz + softening);
      double pull = masses[j] * r * r * r;
      fx += pull * dx, fy += pull * dy, fz += pull * dz;
    }
    double force = fx * fx + fy * fy + fz * fz, seed = 2 * square(masses[i]);
    total += square(masses[i]) * force;
    dmasses[i] += 2 * masses[i] * force;
    fx *= seed, fy *= seed, fz *= seed;
    FOR(j, n) {
      double dx = positions[j][0] - x, dy = positions[j][1] - y, dz = positions[j][2] - z;
      double r = inverse[j], cube = r * r * r, along = fx * dx + fy * dy + fz * dz;
      double pull = masses[j] * cube, radial = -3 * along * pull * r * r;
      double gx = pull * fx + radial * dx, gy = pull * fy + radial * dy;
      double gz = pull * fz + radial * dz;
      dmasses[j] += along * cube;
      dpositions[j][0] += gx, dpositions[j][1] += gy, dpositions[j][2] += gz;
      sx += gx, sy += gy, sz += gz;
    }
    dpositions[i][0] -= sx, dpositions[i][1] -= sy, dpositions[i][2] -= sz;
  }
  free(inverse);
  return total;
}

/* Solves the transposed system with the factors that it already has. */
double tridiagonal_gradient(long n, const double* restrict lower, const double* restrict diagonal,
                            const double* restrict upper, const double* restrict right,
                            double* restrict dlower, double* restrict ddiagonal,
                            double* restrict dupper, double* restrict dright) {
  double *ratio = allocate(sizeof(double[n])), *x = allocate(sizeof(double[n])), total = 0;
  double* inverse = ddiagonal;
  FOR(i, n) {
    inverse[i] = 1 / (diagonal[i] - (i > 0 ? lower[i] * ratio[i - 1] : 0));
    ratio[i] = upper[i] * inverse[i];
    x[i] = (right[i] - (i > 0 ? lower[i] * x[i - 1] : 0)) * inverse[i];
  }
  for (long i = n - 2; i >= 0; i--) x[i] -= ratio[i] * x[i + 1];
  FOR(i, n) {
    total += square(x[i]);
    dright[i] = 2 * x[i] - (i > 0 ? ratio[i - 1] * dright[i - 1] : 0);
  }
  for (long i = n - 1; i >= 0; i--) {
    dright[i] = (dright[i] - (i < n - 1 ? lower[i + 1] * dright[i + 1] : 0)) * inverse[i];
    ddiagonal[i] = -dright[i] * x[i];
    if (i > 0) dlower[i] = -dright[i] * x[i - 1];
    if (i < n - 1) dupper[i] = -dright[i] * x[i + 1];
  }
  free(ratio), free(x);
  return total;
}

double transposed_gradient(long n, long m, const double a[restrict n][m], const double* restrict x,
                           double da[restrict n][m], double* restrict dx) {
  double total = 0;
  FOR(j, m) {
    double y = 0;
    FOR(i, n) y += a[i][j] * x[i];
    y = tanh(y);
    total += y * y;
    double dy = 2 * y * (1 - y * y);
    FOR(i, n) da[i][j] = dy * x[i], dx[i] += dy * a[i][j];
  }
  return total;
}

/* Stores each step's speeds. */
double flight_gradient(const double* restrict launch, double dt, double* restrict dlaunch) {
  double vx = launch[0], vy = launch[1], drag = launch[2], x = 0, y = 0;
  long steps = 0, room = 1024;
  double (*speeds)[2] = malloc(sizeof(double[room][2]));
  for (; y >= 0; steps++) {
    if (steps == room) {
      room *= 2;
      void* larger = realloc(speeds, sizeof(double[room][2]));
      if (larger == NULL) abort();
      speeds = larger;
    }
    speeds[steps][0] = vx, speeds[steps][1] = vy;
    double slowing = 1 - dt * drag * sqrt(vx * vx + vy * vy);
    vx *= slowing, vy = slowing * vy - dt * 9.81;
    x += dt * vx, y += dt * vy;
  }
  double dy = -vx / vy, dvx = -y / vy, dvy = y * vx / (vy * vy), ddrag = 0;
  while (steps-- > 0) {
    double u = speeds[steps][0], v = speeds[steps][1], speed = sqrt(u * u + v * v);
    double slowing = 1 - dt * drag * speed, share = dt * drag / speed;
    dvx += dt, dvy += dt * dy;
    double dslowing = dvx * u + dvy * v;
    ddrag -= dt * speed * dslowing;
    dvx = slowing * dvx - share * u * dslowing, dvy = slowing * dvy - share * v * dslowing;
  }
  dlaunch[0] = dvx, dlaunch[1] = dvy, dlaunch[2] = ddrag;
  free(speeds);
  return x - y * vx / vy;
}
