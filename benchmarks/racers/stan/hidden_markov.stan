data { int N; vector[N] y; }
parameters { simplex[2] p, q; ordered[2] mu; }
model {
  matrix[2, N] emissions;
  for (k in 1:2) emissions[k] = -0.5 * square(y' - mu[k]);
  mu ~ normal([3, 10]', 1);
  target += hmm_marginal(emissions, append_row(p', q'), [0.5, 0.5]');
}
