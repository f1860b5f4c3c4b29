data { int N; vector[N] y; }
parameters { real<lower=0> q, s; real<offset=1000, multiplier=500> first; vector[N - 1] z; }
model {
  q ~ normal(0, 100);
  s ~ lognormal(5, 0.5);
  first ~ normal(1000, 500);
  z ~ std_normal();
  y ~ normal(first + q * cumulative_sum(append_row(0, z)), s);
}
