data { int N; vector[N] y; }
parameters { real mu; real<lower=0> a; real<lower=0, upper=1> b; real<lower=0, upper=1 - b> c; }
model {
  vector[N] v;
  v[1] = 0.25;
  for (n in 2:N) v[n] = a + b * square(y[n - 1] - mu) + c * v[n - 1];
  mu ~ normal(0, 10);
  a ~ normal(0, 10);
  b ~ beta(1, 2);
  c ~ uniform(0, 1 - b);
  y ~ normal(mu, sqrt(v));
}
