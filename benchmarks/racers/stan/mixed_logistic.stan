data { int N, K, G; matrix[N, K] X; array[N] int g, y; }
parameters { real mu; real<lower=0> tau; vector[G] a; vector[K] b; }
model {
  mu ~ normal(0, 5);
  tau ~ normal(0, 2);
  a ~ normal(mu, tau);
  b ~ normal(0, 5);
  y ~ bernoulli_logit_glm(X, a[g], b);
}
