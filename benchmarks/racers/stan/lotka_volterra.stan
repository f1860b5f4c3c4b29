functions {
  vector slopes(real t, vector z, real birth, real death, real eaten, real fed) {
    return [birth - eaten * z[2], fed * z[1] - death]' .* z;
  }
}
data { int N; array[N] real t, prey, hunters; }
parameters { real<lower=0> birth, death, eaten, fed; vector<lower=0>[2] start, s; }
model {
  array[N] vector[2] z;
  z[1] = start;
  z[2:] = ode_rk45_tol(slopes, start, t[1], t[2:], 1e-6, 1e-5, 1000, birth, death, eaten, fed);
  [birth, death] ~ normal(1, 0.5);
  [eaten, fed] ~ normal(0.05, 0.05);
  start ~ lognormal(log(10), 1);
  s ~ lognormal(-1, 1);
  prey ~ lognormal(log(z[:, 1]), s[1]);
  hunters ~ lognormal(log(z[:, 2]), s[2]);
}
