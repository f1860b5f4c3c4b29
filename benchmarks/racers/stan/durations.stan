data { int N; vector[N] y; }
parameters { real<lower=0> rate; }
model {
  rate ~ gamma(2, 60);
  y ~ exponential(rate);
}
