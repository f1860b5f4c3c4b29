data { int N, K, G; matrix[N, K] X; array[N] int g; vector[N] y; }
parameters { real mu; real<lower=0> tau, sigma; vector[G] a; vector[K] b; }
model {
  mu ~ normal(0, 5);
  tau ~ normal(0, 2);
  sigma ~ normal(0, 2);
  a ~ normal(mu, tau);
  b ~ normal(0, 5);
  y ~ normal_id_glm(X, a[g], b, sigma);
}
