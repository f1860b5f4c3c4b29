data { int N; array[N] int n, y; }
parameters { real<lower=0, upper=1> m; real<lower=0> k; vector<lower=0, upper=1>[N] theta; }
model {
  k ~ lognormal(3, 2);
  theta ~ beta_proportion(m, k);
  y ~ binomial(n, theta);
}
