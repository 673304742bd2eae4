"""A use of each function of the NumPy prelude, for the property test in test_numpy.py.

A parameter's name says what is drawn for it: see `draw` there.

    x, y, z    arrays of any rank, which broadcast together
    p          one that broadcasts with those, and is positive
    u, v       vectors of length n          w       one of length k
    a, b       matrices of m by n           c       one of n by k
    t          a stack of those like a      s       a stack of square matrices of order n
    i          indices below n              n, k    the integers themselves
    axis       an axis of t, which the compiler does not know
"""

import numpy as np
import scipy.integrate as si
import scipy.linalg as sl
import scipy.sparse as sp
import scipy.spatial.distance as sd
import scipy.special as ss
from numpy import linalg as la
from numpy.lib import stride_tricks
from scipy.stats import norm


def in_place(change, target, *others):
    target = target.copy()
    change(target, *others)
    return target


def assign(target, index, value):
    target[index] = value


def add_to(target, index, value):
    target[index] += value


def definite(s):
    return s @ s.mT + np.eye(s.shape[-1], dtype=s.dtype)


def from_triples(cls, u, i):
    return cls((u[i], (i % len(u), i[::-1] % len(u))), shape=(len(u), len(u)))


def compressed(cls, u):
    n = len(u)
    return cls((u, np.arange(n)[::-1].copy(), np.arange(n + 1)), shape=(n, n))


def visited(a):
    with np.errstate(all="ignore"):
        total = sum(x * k for k, x in enumerate(a.flat)) + sum(a[i] for i in np.ndindex(a.shape))
        return total + sum(x * (i - j) for (i, j), x in np.ndenumerate(a)) + 0.5


def banded(u):
    return sp.diags_array([u[1:], 2.0, u[:-1]], offsets=[-1, 0, 1], shape=(len(u), len(u)))


def positive(s):
    return definite(s[0])


# These take integers and bools as well as floats.
FOR_ANY_DTYPE = [
    lambda x, y: (x + y, x * y, -x + 2, np.add(x, y), np.multiply(x, 2.5), np.positive(y * 1)),
    lambda x, p: (x / p, x - p, np.subtract(p, 1), np.divide(2, p), np.negative(p), abs(x)),
    lambda x, p: (x // p, x % p, np.floor_divide(x, 0.7), np.mod(x, 0.7), np.fmod(x, p)),
    lambda x, p: (x**2, p**x, p**0.5, np.power(p, 3), np.float_power(p, x), np.square(x)),
    lambda x, y: (x < y, x >= 0, x == y, np.less(x, y), np.less_equal(x, y), np.greater(x, y)),
    lambda x, y: (np.greater_equal(x, y), np.equal(x, y), np.not_equal(x, 1), np.isclose(x, y)),
    lambda x, y: (np.logical_and(x, y), np.logical_or(x > 0, y), np.logical_xor(x, y > 0)),
    lambda x, y: (np.logical_not(x), (x > 0) & (y > 0), (x > 0) | ~(y > 0), np.invert(x > 0)),
    lambda i: (np.bitwise_and(i, 3), np.bitwise_or(i, 4), np.bitwise_xor(i, i[::-1])),
    lambda i: (np.left_shift(i, 2), np.right_shift(i, 1), i << 1, np.reciprocal(i | 1)),
    lambda x, y: (np.maximum(x, y), np.minimum(x, 0.1), np.fmax(x, y), np.fmin(x, y)),
    lambda x, y: (np.absolute(x), np.sign(y * 1), np.conjugate(x), np.real(x), (x * 1).conj()),
    lambda x, y: (np.allclose(x, y), np.array_equal(x, y), np.array_equal(x, x), x.conjugate()),
    lambda x, y, z: (np.where(x > 0, y, z), np.where(x, 1.0, y), np.where(y > 0, 1, 0)),
    lambda x, y: (np.clip(x, -0.4, 0.6), np.clip(x, None, y), x.clip(0), np.clip(x, max=1)),
    lambda x: (np.round(x * 7), np.around(x * 3, 1), (x * 99).round(-1), np.nan_to_num(x)),
    lambda x: (np.floor(x * 3), np.ceil(x * 3), np.trunc(x * 3), np.rint(x * 2.5)),
    lambda x: (np.isnan(x), np.isinf(x), np.isfinite(x), np.signbit(x), np.isscalar(x)),
    lambda x, u: np.polyval(u, x),
    # Conversions and constructors.
    lambda x: (np.array(x), np.asarray(x, float), np.asanyarray(x), np.copy(x), x.copy()),
    lambda x: (x.astype(float), np.astype(x, bool), np.float64(x), np.ascontiguousarray(x)),
    lambda x: np.asfortranarray(x),
    lambda x: (np.zeros_like(x), np.ones_like(x), np.full_like(x, 2), np.empty_like(x).shape),
    lambda u, n: (np.zeros((n, 2)), np.ones(n, int), np.full((2, n), u), np.empty(n).size),
    lambda u, v: (np.array([u, v]), np.array([[u.sum(), 1], [2, v.sum()]]), u * [2]),
    lambda n, k: (np.arange(n), np.arange(k, n), np.arange(1, n, 0.5), np.arange(n, dtype=float)),
    lambda n, k: (np.eye(n), np.eye(n, k, 1), np.identity(k, int), np.tri(n, k, -1)),
    lambda n, k: (np.tril_indices(n), np.triu_indices(n, 1, k), np.diag_indices(n)),
    lambda t, u: (np.tril(t), np.triu(t, 1), np.diag(u), np.diag(u, -1)),
    lambda u, w: (*np.meshgrid(u, w), *np.meshgrid(u, w, u, indexing="ij", sparse=True)),
    lambda x, y: np.zeros(np.broadcast_shapes(np.shape(x), y.shape), np.result_type(x, y, 1.0)),
    lambda x, y: np.zeros((np.ndim(x), np.size(y)), np.promote_types(x.dtype, np.dtype("f4"))),
    lambda u, w: (np.r_[u, 1, w], np.c_[u, u], np.r_[0:3, 0:1:3j], np.ones_like(u, shape=[2, 1])),
    lambda n, k: (np.mgrid[:n, 0 : 1 : k * 1j], *np.ogrid[1:n, :k], np.indices((n, k))),
    lambda u, k: (np.vander(u), np.vander(u, k, True)),
    lambda s: (
        np.tril_indices_from(s[0]),
        np.triu_indices_from(s[0], 1),
        np.diag_indices_from(s[0]),
    ),
    lambda x, y: (np.select([x > 0, y > 0], [x * 2, y], 1), *np.broadcast_arrays(x, y)),
    # Reductions.
    lambda x, y: (np.sum(x), (x * y).sum(), np.prod(x), np.mean(y), np.any(x), np.all(x)),
    lambda t: (t.sum(0), t.sum((0, 2), keepdims=True), np.sum(t, -1, float), t.prod(1)),
    lambda t, axis: np.sum(t * 2, axis, keepdims=axis > 0),
    lambda t: (np.sum(t, 1, where=t > 0), t.sum(initial=2), t.mean((0, 1)), t.any(1), t.all(0)),
    lambda t: (np.max(t), t.max(0), np.amax(t, (1, 2))),
    lambda t: (np.min(t, 1, keepdims=True), t.min(initial=0), np.amin(t, -1), np.ptp(t * 1, 0)),
    lambda a: (np.nanmax(a, 0), np.nanmin(a), np.nansum(a, 1), np.count_nonzero(a, 0)),
    lambda a: (np.var(a), a.var(0, keepdims=True), np.average(a, 1)),
    lambda a, u: (np.average(a, 1, u * u + 1), np.average(a, weights=a * a + 1)),
    lambda a: (np.cumsum(a), a.cumsum(0), np.cumprod(a, 1), a.cumprod()),
    lambda a, u: (np.add.reduce(a), np.maximum.accumulate(a, 1), np.multiply.outer(a, u)),
    lambda i, u: (np.bincount(i % 3), np.bincount(i % 3, u[i], 4)),
    lambda t: (np.argmax(t), t.argmax(1), np.argmin(t, 0, keepdims=True), t.argmin()),
    # Views and subscripts.
    lambda t: (t.reshape(-1), t.reshape(len(t), -1), np.reshape(t, (-1, 1, len(t)), order="F")),
    lambda x: (np.ravel(x), x.ravel("F"), x.flatten(), x.T, np.squeeze(x[None], 0)),
    lambda t: (np.transpose(t, (1, 2, 0)), t.transpose(2, 0, 1), np.permute_dims(t), t.mT),
    lambda t, axis: (np.moveaxis(t, axis, -1), np.expand_dims(t, axis), np.flip(t, axis)),
    lambda t: (np.swapaxes(t, 0, 2), t.swapaxes(0, 1), np.matrix_transpose(t), t.squeeze()),
    lambda a: (np.flip(a), np.flipud(a), np.fliplr(a), la.matrix_transpose(a)),
    lambda x, u: (np.atleast_1d(x), *np.atleast_2d(x, u), np.broadcast_to(u, (2, len(u)))),
    lambda t: (t[1:, None, ::-2, ..., :-1], t[..., None], t[:, :1] * t, t[:, -1:] + t[::-1]),
    lambda t, i: (t[..., i], t[0, :, i], t[[0], :, i], t[:, None, [[0], [-1]], i]),
    lambda t, u: (t[t > 0], t[:, :, u > 0], t[t[..., 0] > 0], u[[]]),
    lambda a, u, i: in_place(assign, a, (slice(None), i), u[i]),
    lambda a, u: (in_place(assign, a, a > 0, 2), in_place(assign, a, slice(1, None), u)),
    lambda u, v, i: (in_place(add_to, u, i, v[i]), in_place(add_to, u, slice(1, None), v[1:])),
    lambda u, v, i: (in_place(np.add.at, u, i, v[i]), in_place(np.maximum.at, u, i, v[i][::-1])),
    lambda a, i: in_place(np.multiply.at, a, (0, i), 2),
    lambda a, u: (in_place(np.copyto, a, u), in_place(np.fill_diagonal, a, u)),
    lambda a, u: (in_place(lambda a: a.fill(2), a), in_place(lambda u: u.sort(), u), u[:1].item()),
    lambda a, b: (np.add(a, b, out=a * b), np.multiply(a, 2, out=b * 1.0, where=a > 0)),
    lambda a, i: (np.take(a, i, 1), a.take(i), np.take_along_axis(a, i[None], 1)),
    lambda a: (np.nonzero(a > 0), a.nonzero(), np.flatnonzero(a > 0), np.where(a > 0)),
    lambda t, a: (np.diagonal(t, 0, 1, 2), a.diagonal(1), np.diag(a), np.trace(a), t.trace(-1)),
    lambda a, i: (a[np.ix_([0], i)], np.argwhere(a > 0), np.unravel_index(abs(i[0]) // 2, a.shape)),
    lambda a, i: (a.flat[i[0]], a.flat[::2], in_place(lambda a: assign(a.flat, -1, 2), a)),
    lambda a: (visited(a * 1.0), a.tolist()),
    lambda a, i: (np.delete(a, i, 1), in_place(np.put_along_axis, a, i[None], 2, 1)),
    lambda t: (
        np.apply_along_axis(lambda u: u[:1] * u.sum(), 1, t),
        np.rot90(t),
        np.atleast_3d(t[0]),
    ),
    lambda a: (stride_tricks.sliding_window_view(a, (1, 1)), np.hsplit(a, 1), np.vsplit(a, [1])),
    lambda a, k: stride_tricks.sliding_window_view(np.tile(a, 4), k, -1) * 2,
    lambda a: (np.split(a, [1, 2], 1), np.array_split(a, 2), np.split(a, len(a))),
    # Joining.
    lambda a, b, u: (np.concatenate([a, b * 2, u[None]]), np.concatenate((a, u), None)),
    lambda t, axis: np.concatenate([t, t * t], axis),
    lambda a, b: (np.stack([a, b], -1), np.stack([row * 2 for row in a]), np.append(a, b, 1)),
    lambda a, u, v: (np.hstack([u, 1, v]), np.vstack([a, u]), np.column_stack([u, a.T])),
    lambda a, b, u: (np.block([[a, b], [u, u]]), np.dstack([a, b]), np.insert(a, 1, u, 0)),
    lambda a, k: (np.roll(a, k), np.roll(a, (1, -k), (0, 1)), np.tile(a, (2, 1, k))),
    lambda a, i: (np.repeat(a, 2, 0), i.repeat(abs(i)), np.repeat(a, 2)),
    lambda a: (np.pad(a, 1), np.pad(a, ((0, 2), (1, 0)), constant_values=3)),
    lambda u: (np.pad(u, (2, 7), "edge"), np.pad(u, 5, "wrap")),
    lambda u: (np.pad(u, (2, 7), "reflect"), np.pad(u, 5, "symmetric")),
    # Order and samples.
    lambda a: (np.sort(a), np.sort(a, 0), np.argsort(a, None, stable=True)),
    lambda a, u: (np.median(a, 1), np.median(u), u.argsort(kind="stable")),
    lambda u, x: (np.searchsorted(np.sort(u), x), np.sort(u).searchsorted(u, "right")),
    lambda u, x: (
        np.partition(u, 0)[0],
        u[np.argpartition(u, -1)[-1]],
        np.digitize(x, [-0.5, 0.5]),
    ),
    lambda a: (np.diff(a), np.diff(a, 2, 0), np.diff(a, prepend=0, append=a)),
    lambda a, u: (np.trapezoid(a), np.trapezoid(a, u * 1), np.trapezoid(a, dx=0.5, axis=0)),
    lambda u, w: (np.convolve(u, w), np.convolve(u, w, "same"), np.convolve(u, w, "valid")),
    lambda u, w: (np.correlate(u, w), np.correlate(u, w, "same")),
    lambda a, u: (si.trapezoid(a), si.cumulative_trapezoid(a, u * 1, initial=0), np.ediff1d(a * 1)),
    lambda a, i: (np.add.reduceat(a, abs(i) // 2, 1), np.fromiter((k for k in i), float), a.imag),
    lambda x: np.imag(x),
    # Products.
    lambda a, c, u, v: (a @ c, a @ u, u @ c, u @ v, np.matmul(a, c), la.matmul(u, v)),
    lambda t, c, u: (t @ c, t @ u, u @ t.mT),
    lambda t, s: (t @ s, t[:1] @ s[:, None]),
    lambda a, c, t: (np.dot(a, c), a.dot(2), np.dot(a, t.mT), np.inner(a, t)),
    lambda a, b, u: (np.vdot(a, b), np.vecdot(a, u), la.vecdot(a, b, axis=0), np.outer(a, u)),
    lambda a, u, w: (np.kron(a, w), np.kron(u, w), la.outer(u, w)),
    lambda u, a: (np.cross(u[[0, -1, 0]], a[:, [-1, 0, 0]]), la.cross(u[[0, 0, -1]], [1, 2, 3])),
    lambda t, c, a: (np.tensordot(t, c, 1), np.tensordot(t, a), np.tensordot(t, a, ([1], [0]))),
    lambda a, b, c: (np.einsum("ij,jk", a, c), np.einsum("ij,ij->", a, b), np.einsum("ij->ji", a)),
    lambda s, u: (np.einsum("bii->bi", s), np.einsum("...ii", s), np.einsum("i,bij,j->b", u, s, u)),
    lambda t, s, u: (np.einsum("bij,bjk->kbi", t, s), np.einsum("...j,k->k...", t, u)),
    lambda s, k, u: (la.matrix_power(s, k), la.multi_dot([u, s[0], s[0]])),
]

FOR_FLOATS = [
    lambda x, p: (np.exp(x), np.exp2(x), np.expm1(x), np.sqrt(p), np.cbrt(p), np.reciprocal(p)),
    lambda p: (np.log(p), np.log2(p), np.log10(p), np.log1p(p), np.arccosh(p + 1), np.fabs(-p)),
    lambda x: (np.sin(x), np.cos(x), np.tan(x), np.arcsin(x / 2), np.arccos(x / 2), np.arctan(x)),
    lambda x: (np.sinh(x), np.cosh(x), np.tanh(x), np.arcsinh(x), np.arctanh(x / 2), np.sinc(x)),
    lambda x, y: (np.arctan2(x, y), np.hypot(x, y), np.copysign(x, y), np.heaviside(x, y)),
    lambda x: (np.deg2rad(x), np.radians(x), np.rad2deg(x), np.degrees(x), np.finfo(x.dtype).eps),
    lambda x, y: (np.logaddexp(x, y), np.logaddexp2(x, y), np.logaddexp(x, x)),
    lambda u, n: (np.linspace(u[0], 2, n), np.linspace(0, u, 3, False), np.logspace(0, u[0], n)),
    lambda a: (np.std(np.append(a, 3)), np.vstack([a, a + 1]).std(0, ddof=1), np.nanmean(a, 1)),
    lambda a: (
        np.cov(np.hstack([a, a * a])),
        np.corrcoef(np.append(a, (2, 4)), np.append((3, 5), a)),
    ),
    lambda a: (np.nanvar(a, 1), np.nanstd(np.append(a, (3, np.nan)), ddof=1)),
    lambda a: (np.quantile(a, 0.3), np.percentile(a, [0, 45, 100], 1, keepdims=True)),
    lambda p, u: (np.geomspace(p, 3, 4), np.gradient(np.pad(u, 1), np.arange(len(u) + 2) ** 2)),
    lambda a: (np.logaddexp.reduce(a, 1), np.mean(a, where=a < 2)),
    lambda a: np.gradient(np.pad(a, 1), 0.5),
    lambda x, u, v: np.interp(x, np.cumsum(u * u + 0.1) - 1, v),
    lambda t: (la.norm(t), la.norm(t, axis=1, keepdims=True), la.norm(t, "fro", (1, 2))),
    lambda u, a: (la.norm(u, 1), la.norm(u, np.inf), la.norm(u, 3), la.norm(a, 1)),
    lambda t: (la.vector_norm(t, axis=(0, 2), ord=1), la.matrix_norm(t)),
    lambda s, u: (sl.cholesky(positive(s)), sl.cho_solve(sl.cho_factor(positive(s), True), u)),
    lambda s, c: (
        sl.solve_triangular(positive(s), c, "T"),
        sl.solve(positive(s), c, assume_a="sym"),
    ),
    lambda s: (sl.expm(3 * s[0]), sl.inv(positive(s)), sl.det(s[0])),
    lambda s: (sl.norm(s), sl.norm(s[0], 1), sl.norm(s, axis=-1, keepdims=True)),
    lambda a, b: (sd.cdist(a, b), sd.pdist(a, "sqeuclidean"), sd.pdist(b, "cityblock")),
    lambda x, y, p: (norm.logpdf(x, y, p), norm.pdf(x), norm.cdf(x, y), norm.sf(x, scale=p)),
    lambda x: (norm.logcdf(40 * x), norm.logsf(x), ss.log_ndtr(x), ss.softplus(x)),
    lambda x, p: (
        ss.rel_entr(p, x * x),
        ss.kl_div(x * x, p),
        ss.huber(p / 3, x),
        ss.betaln(p, p + 1),
    ),
    lambda s, u, c: (la.solve(definite(s), u), la.solve(definite(s), c), la.inv(definite(s)[0])),
    lambda s: (la.cholesky(definite(s)), la.cholesky(definite(s)[0], upper=True)),
    lambda s: (la.det(s), la.slogdet(s[0] + 3 * np.eye(s.shape[-1])).logabsdet, la.slogdet(s)[0]),
    lambda s: (la.eigvalsh(s, "U"), la.eigh(s[0]).eigenvectors ** 2),
    lambda x: (ss.expit(x), ss.log_expit(x), ss.logit(x / 3 + 0.5), ss.erf(x), ss.erfc(x)),
    lambda p: (ss.gammaln(p), ss.gamma(p), ss.digamma(p), ss.ndtr(p), ss.entr(p), ss.exp10(p)),
    lambda p: (ss.j0(p), ss.j1(p), ss.y0(p), ss.y1(p), ss.expm1(p), ss.log1p(p)),
    lambda x, p: (ss.xlogy(x, p), ss.xlog1py(x, p)),
    lambda t: (ss.logsumexp(t), ss.logsumexp(t, 1, keepdims=True), ss.logsumexp(t, 0, t * t)),
    lambda t: (ss.softmax(t), ss.softmax(t, -1), ss.log_softmax(t, 0)),
    lambda u, c: (compressed(sp.csr_array, u) @ c, c.T @ compressed(sp.csc_array, u) / 2),
    lambda u, v: (compressed(sp.csr_matrix, u).T * v, v * (compressed(sp.csc_matrix, u) / 2)),
    lambda u, i: (
        np.ravel(from_triples(sp.coo_array, u, i).dot(u)),
        from_triples(sp.coo_matrix, u, i).shape,
    ),
    lambda u, i: (2 * from_triples(sp.csr_array, u, i)).transpose().toarray(),
    lambda u, v: (banded(u) @ v, (sp.diags(u) - banded(v).tocsc()).toarray()),
    lambda u: (
        (-banded(u).T.tocsr() + np.diag(u)),
        banded(u).sum(0),
        sp.dia_matrix(banded(u)).sum(),
    ),
    lambda u: sp.dia_array(compressed(sp.csr_array, u)) @ u,
    lambda u: [
        (m.data * m.indices + m.indptr[1:], m.toarray().astype(m.dtype))
        for m in (compressed(sp.csc_array, u),)
    ],
]
