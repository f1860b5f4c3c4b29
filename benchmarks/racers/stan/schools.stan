data { int N; vector[N] y, s; }
parameters { real mu; real<lower=0> tau; vector<offset=mu, multiplier=tau>[N] theta; }
model {
  mu ~ normal(0, 5);
  tau ~ cauchy(0, 5);
  theta ~ normal(mu, tau);
  y ~ normal(theta, s);
}
